"""The theory of Bayesian filters: true errors, observability, and bounds."""

from fadenet.theory.tracking.predict import predict_tracking
