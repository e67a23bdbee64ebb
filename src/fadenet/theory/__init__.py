"""`predict`: the error of each estimator, exactly and with no sampling."""

from fadenet.theory.predict import predict
