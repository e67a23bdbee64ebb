"""The error of each estimator, by Monte Carlo."""

from fadenet.simulation.experiment import simulate
from fadenet.simulation.sample import sample
