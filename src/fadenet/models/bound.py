"""A model once it is bound to nodes and times: the contract between it and the drivers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fadenet.engine import TreeNode
from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.models.state_space.inputs import Inputs

Scores = dict[str, Any]


# Results use these, and what they make of any name.
_TAKEN = re.compile(
    "msd|emse|mse|rmse|bias|error|square_error|nees|nis|nis_dof|log_likelihood|discounted|lost|"
    "diverged|widening|messages|numbers|bits|energy|runs|verdict|node|estimator|iteration|"
    "component|paired_db|baseline|"
    r"(network|theory|formula|given|confidence)_.*|.*_(curve|stderr).*"
)


def is_own_score(name: str) -> bool:
    """Whether a result of this name can only be a score that a user wrote."""
    return not _TAKEN.fullmatch(name)


def require_free_name(name: object, owner: str) -> None:
    """Refuse a name for a user's score that could not be a variable of the results."""
    if not isinstance(name, str) or not (name.isidentifier() and name.isascii()):
        raise InputError(f"{owner} names a score {name!r}; expected letters, digits and _")
    if not is_own_score(name):
        raise InputError(f"{owner} names a score {name!r}, which the results use; choose another")


def deviation_scores(error: np.ndarray) -> Scores:
    """The squared length of an error, and its real numbers, whose mean is the bias."""
    parts = np.concatenate([error.real, error.imag]) if np.iscomplexobj(error) else error
    return {"msd": (np.conj(error) @ error).real, "error": parts}


class NodeSnapshot(NamedTuple):
    """A node at some point of a step."""

    node: int
    step: int
    algorithm: Any  # with this node's settings
    state: Any


@dataclass(frozen=True)
class DataOutline:
    """What a model needs to know of the data: simulated, or from a log."""

    times: np.ndarray
    period: float | None = None  # of a discrete-time model, where the times do not tell
    width: int | None = None  # regressors or values in a row of a log
    complex: bool = False
    partial: bool = False  # whether a reading can lack some of its values
    inputs: "Inputs | None" = None  # to the motion
    settings: tuple[tuple[str, int], ...] = ()  # of the sensor, and their columns after the values


@dataclass
class BoundModel(TreeNode):
    """What estimators know of a model: how to start, how things move, what a sample means.

    A sample is a named tuple with a `present` flag, which is None if none is ever missing.
    """

    size: int  # of an estimate
    complex: bool

    @property
    def width(self) -> int:
        """How many values a row of a log has for one sample, beside any regressors."""
        raise NotImplementedError

    def width_at(self, node: int) -> int:
        """How many of those values this node has, where some have fewer."""
        return self.width

    @property
    def regressor_count(self) -> int:
        """How many regressors a row of a log has for one sample."""
        return 0

    def from_row(self, values: np.ndarray, regressors: np.ndarray | None) -> Any:
        """The sample that a row of a log stands for. What is not finite there is missing."""
        raise NotImplementedError

    def as_row(self, sample: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The values and the regressors, or None, that `from_row` would make this sample of."""
        raise NotImplementedError

    def with_row(self, sample: Any, values: np.ndarray, regressors: np.ndarray | None) -> Any:
        """The sample with other numbers in its row, as an attacker or a noisy link leaves it."""
        raise NotImplementedError

    def packed(self, sample: Any) -> Any:
        """A sample as the arrays that a live node sends, which must be finite."""
        return sample

    def unpacked(self, arrays: Any) -> Any:
        """The sample that `packed` made these arrays of."""
        return arrays

    def open_ended(self) -> "BoundModel":
        """For samples that are yet to come, at times that are not yet known."""
        return self

    def sample_numbers(self, node: int) -> int:
        """How many real numbers it takes to send one of the node's samples."""
        raise NotImplementedError

    def prior(self, node: int) -> Any:
        """What an algorithm starts from at this node."""
        raise NotImplementedError

    def motions(self, step: int) -> Iterator[Any]:
        """A loop over the moves that lead to this step. Without a motion, it yields None."""
        yield None

    @property
    def branching(self) -> bool:
        """Whether `readings` branches, so that results must leave it in a `Variable`."""
        return False

    def readings(self, node: int, sample: Any, step: int) -> Iterator[Any]:
        """Yields once: the node's sample, with all that a rule needs to use it."""
        raise NotImplementedError

    @property
    def replay_score_names(self) -> tuple[str, ...]:
        """The first is the one-step error: a "square_innovation", or else the model's "loss"."""
        return ("square_innovation",)

    def replay_scores(self, snapshot: NodeSnapshot, sample: Any) -> Scores:
        """How well the state foresaw the node's sample, which needs no truth."""
        raise NotImplementedError


class Sampler:
    """The truth and the samples of one simulated run."""

    def begin(self) -> None:
        raise NotImplementedError

    def advance(self, step: int) -> None:
        """Move the truth to this step."""
        raise NotImplementedError

    def truth(self, node: int) -> np.ndarray:
        """What this node is to estimate, as of the last `advance`."""
        raise NotImplementedError

    def take_origin(self) -> np.ndarray:
        """Make the truth the origin of the state, and return where it was."""
        raise NotImplementedError

    def sample(self, node: int, step: int) -> Any:
        """Called once a step for each node in order, so all estimators see the same data."""
        raise NotImplementedError

    def score_before(self, snapshot: NodeSnapshot, sample: Any) -> Scores:
        """Scores of the belief that a node had before it saw the sample."""
        raise NotImplementedError

    def score_after(self, snapshot: NodeSnapshot) -> Scores:
        """Scores of the belief that a node holds at the end of a step."""
        raise NotImplementedError

    def score_run(self, means: Scores) -> Scores:
        """Scores of a whole run at one node, from its means over the tail."""
        return {}


@dataclass
class GenerativeModel(TreeNode):
    """A model with all that it takes to simulate it."""

    sensing: Any  # its `BoundModel`: what the estimators know of it

    @property
    def shares_truth(self) -> bool:
        """Whether all nodes have the same one."""
        return True

    @property
    def scale(self) -> float:
        """A squared error that is large for this model, but no sign of divergence yet."""
        raise NotImplementedError

    @property
    def truth_power(self) -> float:
        """The mean squared length of the truth, at the node where it is greatest."""
        raise NotImplementedError

    def score_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each score of a step. They include `msd` and the `error` vector."""
        raise NotImplementedError

    def banded_scores(self) -> tuple[str, ...]:
        """Those whose curves get standard errors."""
        return "msd", "emse"

    def run_scores(self) -> tuple[str, ...]:
        """The names of those that the sampler's `score_run` gives."""
        return ()

    def sampler(self) -> Sampler:
        raise NotImplementedError
