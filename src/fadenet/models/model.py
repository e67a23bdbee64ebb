"""The contract for a model: how readings arise, and what they say of the truth."""

from typing import Any, ClassVar

import numpy as np

from fadenet.engine import Generator, linearise
from fadenet.models.bound import BoundModel, DataOutline, GenerativeModel, Scores
from fadenet.models.own import BoundOwnModel, GenerativeOwnModel, has_regressors
from fadenet.network import Nodes
from fadenet.parts import Part


class Model(Part):
    """Each node has a true vector, and draws a sample that depends on it at every step.

    A method sees this node's own value of each setting. A sample is a named tuple of arrays. In a
    log, one with just the fields `u` and `d` is regressors and a response. The values of any other
    fill its fields in order.
    """

    def truth(self) -> np.ndarray:
        """The vector that this node is to estimate, at the first step."""
        raise self.lacking("truth")

    def draw(self, truth: np.ndarray, rng: Generator) -> Any:
        """One sample."""
        raise self.lacking("draw")

    def log_likelihood(self, w: np.ndarray, sample: Any) -> float:
        """The logarithm of the sample's probability or density, if the truth were w."""
        raise self.lacking("log_likelihood")

    def loss(self, w: np.ndarray, sample: Any) -> float:
        """What the nodes try to make small on average: by default −log_likelihood."""
        return -self.log_likelihood(w, sample)

    def gradient(self, w: np.ndarray, sample: Any) -> np.ndarray:
        """Of the loss at w. By default it is derived."""
        return linearise(lambda x: self.loss(x, sample), w)[1]

    def first_estimate(self) -> np.ndarray:
        """The prior that every algorithm starts from."""
        return np.zeros_like(self.truth())

    def move(self, truth: np.ndarray, rng: Generator) -> np.ndarray:
        """The truth a step later."""
        return truth

    def scores(self, estimate: np.ndarray, truth: np.ndarray, sample: Any) -> Scores:
        """Named numbers on an estimate that has not yet seen this sample. Each becomes a curve."""
        return {}

    # The rest is what a scenario asks. A built-in model with samplers of its own overrides it.

    timed: ClassVar[bool] = False  # what it does depends on the times of the steps
    metrics: ClassVar[tuple[str, ...]] = ("msd",)  # the squared errors that are shown in dB
    figures: ClassVar[tuple[str, ...]] = ()  # further ones that suit it, by their files' names
    needs_covariance: ClassVar[bool] = False  # it scores each node's own idea of its error

    def bound_model(self, nodes: Nodes, outline: DataOutline) -> BoundModel:
        """What estimators know of it, for these nodes and this data."""
        return BoundOwnModel.of(self.bind(nodes), outline)

    def world(self, nodes: Nodes, outline: DataOutline) -> GenerativeModel:
        """The bound model, with all that it takes to draw its truth and its samples."""
        return GenerativeOwnModel.of(BoundOwnModel.of(self.bind(nodes), outline), len(nodes))

    def has_regressors(self, nodes: Nodes) -> bool:
        """Whether its log has a response and regressors, in place of values."""
        return has_regressors(BoundOwnModel.example(self.bind(nodes)))

    @property
    def complete(self) -> bool:
        """Whether it has every key that `world` needs."""
        return True

    def gradient_noise(self, nodes: Nodes) -> np.ndarray | None:
        """σ²·tr R at each node, up to a common factor, if the model knows it."""
        return None
