"""Logistic regression: each node sees features, and a label that is more or less likely by them."""

from typing import NamedTuple

import numpy as np

from fadenet.engine import Generator, Table
from fadenet.errors import InputError, within
from fadenet.models.bound import Scores
from fadenet.models.model import Model
from fadenet.models.parameter import Parameter, has_complex_entries, truth_of
from fadenet.parts import Binding, NonNegative, Positive


class Labelled(NamedTuple):
    u: np.ndarray
    d: np.ndarray  # 1 or −1. A log may have 0 for −1

    @property
    def label(self) -> np.ndarray:
        return np.where(self.d > 0, 1.0, -1.0)


def mistakes(margin: np.ndarray) -> np.ndarray:
    """1 for a decision on the wrong side, and ½ for one that a coin would have to make."""
    return 0.5 - 0.5 * np.sign(margin)


def _odds(z: np.ndarray) -> np.ndarray:
    """Of the less likely label, at z = u·w. The draw, the loss and its gradient all share this."""
    return np.exp(-abs(z))


def _chance(z: np.ndarray, label: np.ndarray | float) -> np.ndarray:
    """1 / (1 + exp(−label·z))."""
    return np.where(label * z > 0, 1.0, _odds(z)) / (1 + _odds(z))


class Logistic(Model):
    """The label d is 1 with the probability 1 / (1 + exp(−u·w)), or else −1. u is white Gaussian.

    Its scores are the `risk`, which is the loss log(1 + exp(−d·u·w)) on a new sample, the
    `excess_risk` over the truth's, and the `error_rate` of deciding by the sign of u·w.
    """

    kind = "logistic"
    profile_name = "Logistic"
    parameter: Parameter
    """The true w, as for a regression."""
    regressor_variance: Positive = 1.0
    """Of each feature."""
    regularisation: NonNegative = 0.0
    """Adds this times ‖w‖² / 2 to the loss."""

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("parameter"):
            if has_complex_entries(self.parameter):
                raise InputError("found a complex number; expected real ones")
            return {"parameter": Table(np.atleast_2d(truth_of(self.parameter, to.places, False)))}

    def truth(self) -> np.ndarray:
        return self.parameter

    def draw(self, truth: np.ndarray, rng: Generator) -> Labelled:
        u = np.sqrt(self.regressor_variance) * rng.standard_normal(len(truth))
        z = u @ truth
        is_one = rng.random() * (1 + _odds(z)) < np.where(z > 0, 1.0, _odds(z))
        return Labelled(u, np.where(is_one, 1.0, -1.0))

    def log_likelihood(self, w: np.ndarray, sample: Labelled) -> float:
        z = sample.u @ w
        return np.minimum(sample.label * z, 0) - np.log1p(_odds(z))

    def loss(self, w: np.ndarray, sample: Labelled) -> float:
        return self.regularisation / 2 * (w @ w) - self.log_likelihood(w, sample)

    def gradient(self, w: np.ndarray, sample: Labelled) -> np.ndarray:
        miss = sample.label * _chance(sample.u @ w, -sample.label)
        return self.regularisation * w - miss * sample.u

    def scores(self, estimate: np.ndarray, truth: np.ndarray, sample: Labelled) -> Scores:
        risk = self.loss(estimate, sample)
        return {
            "risk": risk,
            "excess_risk": risk - self.loss(truth, sample),
            "error_rate": mistakes(sample.label * (sample.u @ estimate)),
        }
