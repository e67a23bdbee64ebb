"""From a log to the scenario that describes it."""

from fadenet.verbs.fit.api import TARGETS, fit
from fadenet.verbs.fit.outcome import Fit, Fitted
