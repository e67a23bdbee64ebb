"""The theory of any adaptive algorithm: exact if it is affine, and else by Gaussian closure."""

from fadenet.theory.adaptive.predict import predict_adaptive
