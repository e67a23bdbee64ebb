"""`simulate`: the error of each estimator, by Monte Carlo."""

from fadenet.montecarlo.sample import sample
from fadenet.montecarlo.simulate import simulate, with_settings
