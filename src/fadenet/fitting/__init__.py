"""From a log to the scenario that describes it."""

from fadenet.fitting.fit import TARGETS, fit
from fadenet.fitting.outcome import Fit, Fitted
