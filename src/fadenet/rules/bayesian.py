"""What the Gaussian and the particle rules have in common."""

from typing import Any, Literal

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.bound import Observation
from fadenet.models.state_space.exactness import determined_components
from fadenet.models.state_space.sensors import Components, wrap
from fadenet.parts import Binding
from fadenet.rules.gaussian import (
    Information,
    from_information,
    linearised_innovation,
    to_information,
    unpack,
)
from fadenet.rules.rule import Rule


class BayesianRule(Rule):
    """A rule that holds a posterior of a state-space model.

    A subclass writes `start`, `predict` and `adapt`. The other methods suit a belief with the
    fields `estimate` and `covariance`. `start` gets the prior's `mean` and `covariance`. A motion
    has `linearised(x)`, which gives f(x) and its Jacobian, and `covariance()`. A reading has `y`,
    `linearised(x)`, `covariance`, `difference(a, b)` and `log_likelihood(x)`.
    """

    has_covariance = True
    adds_readings = True
    sends: Literal["posterior", "mean"] = "posterior"
    """What `atc` pools: the posterior, fitted by a Gaussian, or only its mean."""

    @property
    def analogue(self) -> bool:
        return self.sends == "mean"

    @property
    def angles(self) -> Components:
        """The components of the state that are angles."""
        return tuple(vars(self).get("state_angles", ()))

    def _tables(self, to: Binding) -> dict[str, object]:
        return {"state_angles": to.model.angles}

    @property
    def determined(self) -> Components:
        """The components that the model may tie exactly to the ones before them."""
        return tuple(vars(self).get("determined_components", ()))

    def tables_for_pool(self, model: BoundStateSpace) -> dict[str, object]:
        return {"determined_components": determined_components(model)}

    def covariance(self, belief: Any) -> np.ndarray:
        """Of a finished belief."""
        return belief.covariance

    @classmethod
    def _check_return(cls, method: str, result: Any, first: Any) -> None:
        super()._check_return(method, result, first)
        if method == "start" and not (cls.overrides("covariance") or hasattr(result, "covariance")):
            raise InputError(
                f"{cls.kind}: start gave no field `covariance`; "
                "give the belief one, or the rule a method covariance(belief)"
            )

    def discounted(self, belief: Any) -> float:
        """How many readings the last step took for outliers."""
        return 0.0

    def innovation(self, belief: Any, reading: Observation) -> tuple[float, float]:
        """A reading's normalised squared innovation and its log-likelihood, before it is used."""
        return linearised_innovation(*self.moments(belief), reading)

    def moments(self, belief: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance, at any point of a step."""
        return belief.estimate, self.covariance(belief)

    def moved(self, belief: Any, mean: np.ndarray) -> Any:
        """The belief with its mean elsewhere."""
        return belief._replace(estimate=mean)

    def replaced(
        self, belief: Any, mean: np.ndarray, covariance: np.ndarray, rng: Generator
    ) -> Any:
        """The belief that this Gaussian stands for."""
        return belief._replace(estimate=mean, covariance=covariance)

    def message(self, belief: Any) -> Information | np.ndarray:
        """The mean, or the posterior in information form, which `to_information` explains."""
        mean, covariance = self.moments(belief)
        if self.analogue:
            return mean
        return to_information(mean, covariance, self.angles, self.determined)

    def align(self, heard: Any, own: Any) -> Any:
        """A neighbour's message with its angles moved by whole turns, to lie nearest the own."""
        if not self.angles:
            return heard
        if self.analogue:
            return own + wrap(heard - own, self.angles)
        turns = 2 * np.pi * np.rint((own.angles - heard.angles) / (2 * np.pi))
        return heard._replace(
            vector=heard.vector + unpack(heard.matrix)[:, list(self.angles)] @ turns
        )

    def pool(self, belief: Any, mean: Any, rng: Generator) -> Any:
        if self.analogue:
            return self.moved(belief, mean)
        pooled = from_information(mean, *self.moments(belief), self.determined)
        return self.replaced(belief, *pooled, rng)
