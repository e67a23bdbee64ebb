"""The contract between a model and the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fadenet.engine import Branch
from fadenet.errors import InputError
from fadenet.network import Nodes
from fadenet.parts import Part

Scores = dict[str, Any]


class Turn(NamedTuple):
    """A node at some point of a step."""

    node: Any
    step: Any
    rule: Any
    belief: Any


@dataclass(frozen=True)
class Record:
    """What a model needs to know of the data: simulated, or from a log."""

    times: np.ndarray
    period: float | None = None  # of a discrete-time model, where the times do not tell
    width: int | None = None  # regressors or values in a row of a log
    complex: bool = False
    partial: bool = False  # whether a reading can lack some of its values


@dataclass
class Sensing(Branch):
    """What estimators know of a model: how to start, how things move, what a sample means.

    A sample is a named tuple with a `present` flag, which is None if none is ever missing.
    """

    size: int  # of an estimate
    complex: bool

    def sample_numbers(self, node: Any) -> Any:
        """How many real numbers it takes to send one of the node's samples."""
        raise NotImplementedError

    def prior(self) -> Any:
        raise NotImplementedError

    def motions(self, step: Any) -> Iterator[Any]:
        """A loop over the moves that lead to this step. Without a motion, it yields None."""
        yield None

    @property
    def branching(self) -> bool:
        """Whether `readings` branches, so that results must leave it in a `Variable`."""
        return False

    def readings(self, node: Any, sample: Any, step: Any) -> Iterator[Any]:
        """Yields once: the node's sample, with all that a rule needs to use it."""
        raise NotImplementedError

    def surprise(self, turn: Turn, sample: Any) -> Scores:
        """How well the belief foresaw the node's sample, which needs no truth."""
        raise NotImplementedError


class Source:
    """The truth and the samples of one simulated run."""

    def begin(self) -> None:
        raise NotImplementedError

    def advance(self, step: Any) -> None:
        """Move the truth to this step."""
        raise NotImplementedError

    def truth(self) -> Any:
        raise NotImplementedError

    def take_origin(self) -> Any:
        """Make the truth the origin of the state, and return where it was."""
        raise NotImplementedError

    def sample(self, node: Any, step: Any) -> Any:
        """Called once a step for each node in order, so all estimators see the same data."""
        raise NotImplementedError

    def score_before(self, turn: Turn, sample: Any) -> Scores:
        """Scores of the belief that a node had before it saw the sample."""
        raise NotImplementedError

    def score_after(self, turn: Turn) -> Scores:
        """Scores of the belief that a node holds at the end of a step."""
        raise NotImplementedError

    def score_run(self, means: Scores) -> Scores:
        """Scores of a whole run at one node, from its means over the tail."""
        return {}


@dataclass
class World(Branch):
    """A model with all that it takes to simulate it."""

    sensing: Any

    @property
    def scale(self) -> float:
        """A squared error that is large for this model, but no sign of divergence yet."""
        raise NotImplementedError

    def score_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each score of a step. They include `msd` and the `error` vector."""
        raise NotImplementedError

    def run_scores(self) -> tuple[str, ...]:
        return ()

    def source(self) -> Source:
        raise NotImplementedError


class Model(Part):
    """How measurements arise."""

    bayesian: ClassVar[bool] = False

    def sensing(self, nodes: Nodes, record: Record) -> Sensing:
        raise NotImplementedError

    def world(self, nodes: Nodes, record: Record) -> World:
        raise NotImplementedError

    @property
    def complete(self) -> bool:
        """Whether it has every key that `world` needs."""
        return True

    @property
    def runs_users_code(self) -> bool:
        """Whether laying it out does, so that the result may differ from one time to the next."""
        return not self.is_built_in()

    def gradient_noise(self, nodes: Nodes) -> np.ndarray:
        """σ²·tr R at each node, up to a common factor."""
        raise InputError("these weights are for regression models")
