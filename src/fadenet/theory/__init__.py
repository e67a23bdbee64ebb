"""`predict`: the error of each estimator, from its moments and with no simulation."""

from fadenet.theory.predict import predict, rough_msd_curve
