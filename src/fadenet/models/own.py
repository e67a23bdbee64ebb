"""A model that is given by its own methods, as a user's is, bound to its nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fadenet.engine import RandomStream, Service, State, Table, loop, tree_map, when
from fadenet.engine.flattening import as_tree, as_vector, count_numbers
from fadenet.engine.random import fixed_generator
from fadenet.errors import InputError
from fadenet.models.bound import (
    BoundModel,
    DataOutline,
    GenerativeModel,
    NodeSnapshot,
    Sampler,
    Scores,
    deviation_scores,
    require_free_name,
)
from fadenet.parts import Bound

if TYPE_CHECKING:
    from fadenet.models.model import Model

_TRIALS = 4


class Drawn(NamedTuple):
    """A model's own sample, and whether there is one."""

    sample: Any
    present: bool | None = None


class OwnReading(Service):
    """A sample, with its fields as attributes, and what the model makes of it."""

    def __init__(self, model: "Model", sample: Any) -> None:
        self._model, self._sample = model, sample

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._sample._fields:
            fields = ", ".join(self._sample._fields)
            raise InputError(
                f"a sample of {self._model.kind} has no {name}, but {fields}; "
                'the rule "gradient-descent" serves any model'
            )
        return getattr(self._sample, name)

    def gradient(self, w: np.ndarray) -> np.ndarray:
        return self._model.gradient(w, self._sample)

    def loss(self, w: np.ndarray) -> float:
        return self._model.loss(w, self._sample)

    def log_likelihood(self, w: np.ndarray) -> float:
        return self._model.log_likelihood(w, self._sample)


def has_regressors(sample: Any) -> bool:
    return bool(sample._fields == ("u", "d") and np.ndim(sample.u) == 1 and not np.ndim(sample.d))


@dataclass
class BoundOwnModel(BoundModel):
    settings: "Bound[Model]"
    like: Any  # a sample, with a table for each of its arrays

    @staticmethod
    def example(model: "Bound[Model]") -> Any:
        """A sample of the first node, which shows its fields and their shapes."""
        first = model.at(0)
        with np.errstate(all="ignore"):
            sample = first.draw(np.asarray(first.truth()), fixed_generator())
        if not hasattr(sample, "_fields"):
            raise InputError(f"{model.part.kind}.draw gave {sample!r:.60}; expected a named tuple")
        return sample

    @classmethod
    def of(cls, model: "Bound[Model]", outline: DataOutline) -> "BoundOwnModel":
        truth, sample = np.asarray(model.at(0).truth()), cls.example(model)
        if truth.ndim != 1:
            raise InputError(f"{model.part.kind}.truth gave shape {truth.shape}; expected a vector")
        complex = np.iscomplexobj(truth) or np.iscomplexobj(as_vector(sample))
        like = tree_map(
            lambda x: Table.constant(np.zeros(np.shape(x), np.result_type(x, float))), sample
        )
        bound = cls(len(truth), complex, model, like)
        if outline.width not in (None, expected := bound.regressor_count or bound.width):
            fields = ", ".join(sample._fields)
            raise InputError(
                f"the log has {outline.width} columns for {fields}; expected {expected}"
            )
        return bound

    @property
    def _zeros(self) -> Any:
        return tree_map(lambda table: table.values[0], self.like)

    @property
    def regressor_count(self) -> int:
        return len(self._zeros.u) if has_regressors(self._zeros) else 0

    @property
    def width(self) -> int:
        return len(as_vector(self._zeros)) - self.regressor_count

    def from_row(self, values: np.ndarray, regressors: np.ndarray | None) -> Drawn:
        row = values if regressors is None else np.concatenate([regressors, values])
        present = np.isfinite(row).all()
        return Drawn(as_tree(np.where(present, row, 0.0), self._zeros), present)

    def as_row(self, sample: Drawn) -> tuple[np.ndarray, np.ndarray | None]:
        row, count = as_vector(sample.sample), self.regressor_count
        return row[count:], row[:count] if count else None

    def with_row(self, sample: Drawn, values: np.ndarray, regressors: np.ndarray | None) -> Drawn:
        row = values if regressors is None else np.concatenate([regressors, values])
        return sample._replace(sample=as_tree(row, self._zeros))

    def sample_numbers(self, node: int) -> int:
        return count_numbers(self._zeros)

    def prior(self, node: int) -> np.ndarray:
        return self.settings.at(node).first_estimate() + (0j if self.complex else 0.0)

    def readings(self, node: int, sample: Drawn, step: int) -> Iterator[OwnReading]:
        yield OwnReading(self.settings.at(node), sample.sample)

    @property
    def replay_score_names(self) -> tuple[str, ...]:
        has = self.settings.part.overrides
        return ("loss", "log_likelihood") if has("log_likelihood") else ("loss",) * has("loss")

    def replay_scores(self, snapshot: NodeSnapshot, sample: Drawn) -> Scores:
        model, estimate = (
            self.settings.at(snapshot.node),
            snapshot.algorithm.estimate(snapshot.state),
        )
        return {
            name: getattr(model, name)(estimate, sample.sample) for name in self.replay_score_names
        }


@np.errstate(all="ignore")
def _score_names(bound: BoundOwnModel) -> tuple[str, ...]:
    model, sample = bound.settings.at(0), bound.example(bound.settings)
    scores = model.scores(model.first_estimate(), np.asarray(model.truth()), sample)
    if not isinstance(scores, dict) or any(np.ndim(x) for x in scores.values()):
        raise InputError(f"{model.kind}.scores gave {scores!r:.60}; expected a dict of numbers")
    for name in scores:
        require_free_name(name, f"{model.kind}.scores")
    return tuple(scores)


@np.errstate(all="ignore")
def scores_needing_truth(bound: BoundOwnModel) -> dict[str, bool]:
    """For each of the model's own scores, whether it changes with the truth that it is given.

    NaN shows that in any arithmetic. A comparison hides it, so vectors near and far are tried too.
    """
    model, sample = bound.settings.at(0), bound.example(bound.settings)
    needs, rng = dict.fromkeys(_score_names(bound), False), np.random.default_rng(0)
    for shift in rng.standard_normal((_TRIALS, bound.size)) if needs else ():
        estimate = np.asarray(model.truth()) + shift
        truths = estimate, -estimate, 1e6 * shift, np.nan * shift
        first, *others = (model.scores(estimate, truth, sample) for truth in truths)
        for name in needs:
            needs[name] |= not all(
                np.array_equal(x[name], first[name], equal_nan=True) for x in others
            )
    return needs


@dataclass
class GenerativeOwnModel(GenerativeModel):
    sensing: BoundOwnModel
    nodes: int
    names: tuple[str, ...]  # of the model's own scores

    @classmethod
    def of(cls, bound: BoundOwnModel, nodes: int) -> "GenerativeOwnModel":
        return cls(bound, nodes, _score_names(bound))

    @property
    def shares_truth(self) -> bool:
        return False

    @property
    def scale(self) -> float:
        return np.inf  # nothing is known of its errors' size, so only overflow counts

    @property
    def truth_power(self) -> float:
        truths = (self.sensing.settings.at(node).truth() for node in range(self.nodes))
        return max(float(np.linalg.norm(truth)) ** 2 for truth in truths)

    def score_shapes(self) -> dict[str, tuple[int, ...]]:
        error = self.sensing.size * (1 + self.sensing.complex)
        return {"msd": (), **dict.fromkeys(self.names, ()), "error": (error,)}

    def banded_scores(self) -> tuple[str, ...]:
        return "msd", *self.names

    def sampler(self) -> Sampler:
        return _Sampler(self)


class _Sampler(Sampler):
    def __init__(self, world: GenerativeOwnModel) -> None:
        self._world, self._truths = world, State(world.nodes)
        self._samples, self._moves = RandomStream("noise"), RandomStream("drift")

    def _model(self, node: int) -> "Model":
        return self._world.sensing.settings.at(node)

    def begin(self) -> None:
        self._samples.start()
        self._moves.start()
        for node in loop(0, self._world.nodes):
            self._truths[node] = self._model(node).truth() + 0.0

    def advance(self, step: int) -> None:
        if not self._world.sensing.settings.part.overrides("move"):
            return
        for _ in when(step > 0):
            for node in loop(0, self._world.nodes):
                self._truths[node] = self._model(node).move(self._truths[node], self._moves)

    def truth(self, node: int) -> np.ndarray:
        return self._truths[node]

    def sample(self, node: int, step: int) -> Drawn:
        """Its arrays are floats, as they would be from a log."""
        sample = self._model(node).draw(self.truth(node), self._samples)
        return Drawn(tree_map(lambda x: x * 1.0, sample))

    def score_before(self, snapshot: NodeSnapshot, sample: Drawn) -> Scores:
        estimate, model = snapshot.algorithm.estimate(snapshot.state), self._model(snapshot.node)
        scores = model.scores(estimate, self.truth(snapshot.node), sample.sample)
        return {name: scores[name] * 1.0 for name in self._world.names}

    def score_after(self, snapshot: NodeSnapshot) -> Scores:
        return deviation_scores(
            self.truth(snapshot.node) - snapshot.algorithm.estimate(snapshot.state)
        )
