"""Stochastic gradient descent on the model's own loss."""

import numpy as np

from fadenet.engine import Generator
from fadenet.models import Row
from fadenet.parts import Positive
from fadenet.rules.gradient import Estimate
from fadenet.rules.rule import Rule


class GradientDescent(Rule):
    """w −= step · the gradient of the model's loss. On a regression it is LMS."""

    kind = "gradient-descent"
    profile_name = "LMS"
    step: Positive

    def start(self, prior: np.ndarray, rng: Generator) -> Estimate:
        return Estimate(prior)

    def adapt(self, belief: Estimate, reading: Row, weight: float, anchor: Estimate) -> Estimate:
        return Estimate(belief.estimate - weight * self.step * reading.gradient(anchor.estimate))
