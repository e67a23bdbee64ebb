"""Learning curves: the course of the moments, from estimates of 0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fadenet.models import GenerativeRegression
from fadenet.theory.leaps import STRETCH, Chart, Recurrence, expected_effort
from fadenet.theory.limits import MOST_NODE_VALUES, MOST_WORK, TooCostly
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.steady import SteadyState, Subsystems
from fadenet.theory.lms.system import Moments, MomentSystem
from fadenet.theory.seen import Seen

_SETTLED = 1e-13


@dataclass(frozen=True)
class TruthMotion:
    """How the true parameter changes: by jumps at given iterations, and by a random walk."""

    parameters: np.ndarray  # the first, then the one after each jump
    since: np.ndarray  # the iteration from which each holds
    drift: np.ndarray | None
    scaled: bool  # by some link's gain, which ties the error to the parameter's size

    @classmethod
    def of(cls, world: GenerativeRegression, recursion: Recursion) -> "TruthMotion":
        since = world.since.values if world.since else np.zeros(1, int)
        return cls(world.parameters.values, since, recursion.drift, recursion.hops().scaling)

    def spans(self, iterations: int) -> list[tuple[int, int, np.ndarray]]:
        """The iterations for which each parameter holds, with the jump that led to it."""
        starts = [int(start) for start in self.since if start < iterations]
        jumps = np.diff(self.parameters, axis=0, prepend=0)
        return list(zip(starts, [*starts[1:], iterations], jumps, strict=False))


def _outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(a[:, :, None, None] * b.conj())


def _jumped(moments: Moments, jump: np.ndarray, scaled: bool) -> Moments:
    """The truth jumps, which also undoes its drift, and the estimates stay.

    Unless links scale it, it is counted from the last jump, so that its size costs no digits.
    """
    mean, second = moments.mean - moments.mean[-1], moments.second - moments.second[-1]
    second, new = second - second[:, :, -1:], np.zeros_like(mean) + moments.mean[-1] + jump
    new[-1] *= scaled
    return Moments(mean + new, second + _outer(mean, new) + _outer(new, mean + new))


def _sizes(moments: Moments) -> np.ndarray:
    """For each block, the largest root mean square of its taps."""
    return np.asarray(
        np.sqrt(abs(np.einsum("kiki...->ki...", moments.second))).max(axis=1, keepdims=True)
    )


def _has_settled(old: Moments, new: Moments) -> bool:
    """Whether the errors' moments are the same to rounding, or have overflowed."""
    reach = (sizes := _sizes(new)).max(axis=(0, 1))
    return not (
        (abs(new.mean - old.mean) > _SETTLED * reach).any()
        or (abs(new.second[:-1] - old.second[:-1]) > _SETTLED * _outer(sizes[:-1], sizes)).any()
    )


@dataclass
class _Iteration(Recurrence[Moments]):
    system: MomentSystem
    drift: np.ndarray | None  # what the truth's step adds to the second moment

    def advance(self, state: Moments) -> tuple[Moments, Seen]:
        if self.drift is not None:
            state = state._replace(second=state.second + self.drift)
        return self.system.advance(state)

    def chart(self, state: Moments) -> Chart[Moments]:
        sizes = _sizes(state)
        sizes = np.where(sizes > 0, sizes, sizes.max()) + np.zeros(state.mean.shape)
        units = np.append(sizes, _outer(sizes, sizes))

        def to_point(moments: Moments) -> np.ndarray:
            return np.asarray(np.append(*moments) / units).view(float)

        def to_state(point: np.ndarray) -> Moments:
            mean, second = np.split(point.view(state.second.dtype) * units, [sizes.size])
            return Moments(mean.reshape(sizes.shape), second.reshape(state.second.shape))

        return Chart(to_point(state), to_state, to_point)


def _rows(
    system: MomentSystem, truth: TruthMotion, iterations: int, leaping: float
) -> Iterator[tuple[slice, np.ndarray, int]]:
    """Some iterations, the errors in each of them or in all alike, and the effort that it took."""
    fixed = truth.drift is None or not truth.scaled  # or else they never settle
    zeros = np.zeros(
        (system.blocks, *system.vector(truth.parameters[0]).shape), truth.parameters.dtype
    )
    moments = Moments(zeros, _outer(zeros, zeros))
    drift = None if truth.drift is None else system.matrix(truth.drift)[:, None]
    for start, stop, jump in truth.spans(iterations):
        moments, seen = system.advance(_jumped(moments, system.vector(jump), truth.scaled))
        yield slice(start, i := start + 1), seen.errors()[None], 1
        for part in _Iteration(system, drift).course(moments, stop - i, leaping):
            yield slice(i, i := i + len(part.errors)), part.errors, part.effort
            earlier, moments = moments, part.state
            if fixed and _has_settled(earlier, moments):
                if drift is not None:
                    moments.second[-1, :, -1:] += (stop - i) * drift
                yield slice(i, stop), part.errors[-1:], 0
                break


def learning_curves(
    parts: Subsystems,
    truth: TruthMotion,
    iterations: int,
    steady: SteadyState,
    most: float = MOST_WORK,
) -> tuple[np.ndarray, np.ndarray | None]:
    """MSD, EMSE and bias by iteration: the network's mean and, if they fit, each node's."""
    slowest, nodes = np.fmax(steady.log_radius, steady.mean_log_radius), len(steady.msd)
    # The iterations in which all transients fall below rounding.
    settling = np.log(_SETTLED) / slowest + 2 * STRETCH if steady.stable else np.inf
    lengths = [min(stop - start, settling) for start, stop, _ in truth.spans(iterations)]
    # A leap would lose the mean's digits beside a mean square that explodes.
    leaping = settling if steady.stable or steady.log_radius <= 0 else 0

    def expected_work(system: MomentSystem) -> float:
        size = system.blocks**2 * system.matrix(np.eye(len(truth.parameters[0]))).size
        return system.work(sum(expected_effort(x, size) if leaping else x for x in lengths))

    if sum(expected_work(system) for _, system in parts) > most:
        raise TooCostly
    network, spent = np.zeros((iterations, 3)), 0.0
    by_node = np.empty((iterations, 3, nodes)) if iterations * nodes <= MOST_NODE_VALUES else None
    for members, system in parts:
        count, overflow = 0, system.overflow
        for rows, values, effort in _rows(system, truth, iterations, leaping):
            values = np.where(np.isfinite(values), values, overflow)
            values[:, 2] **= 0.5
            network[rows] += values.sum(axis=2)
            if by_node is not None:
                by_node[rows, :, members] = values
            if spent + system.work(count := count + effort) > 2 * most:
                raise TooCostly  # the transient outlasted its estimate
        spent += system.work(count)
    return network.T / nodes, None if by_node is None else by_node.transpose(1, 0, 2)
