"""Learning curves: the moments, iteration by iteration, from estimates of 0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fadenet.models import GenerativeRegression
from fadenet.theory.limits import MOST_NODE_VALUES, MOST_WORK, TooCostly
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.steady import SteadyState, Subsystems
from fadenet.theory.lms.system import Moments, MomentSystem, NodeErrors

_SETTLED, _CHECK_EVERY = 1e-13, 8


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


def _has_settled(old: Moments, new: Moments) -> bool:
    """Whether the errors' moments are the same to rounding, or have overflowed."""
    sizes = np.sqrt(abs(np.einsum("kiki...->ki...", new.second))).max(axis=1, keepdims=True)
    reach = sizes.max(axis=(0, 1))
    return not (
        (abs(new.mean - old.mean) > _SETTLED * reach).any()
        or (abs(new.second[:-1] - old.second[:-1]) > _SETTLED * _outer(sizes[:-1], sizes)).any()
    )


def _rows(
    system: MomentSystem, truth: TruthMotion, iterations: int
) -> Iterator[tuple[slice, NodeErrors]]:
    """The errors, each with the iterations that it holds for."""
    fixed = truth.drift is None or not truth.scaled  # or else they never settle
    zeros = np.zeros(
        (system.blocks, *system.vector(truth.parameters[0]).shape), truth.parameters.dtype
    )
    moments = Moments(zeros, _outer(zeros, zeros))
    drift = None if truth.drift is None else system.matrix(truth.drift)[:, None]
    for start, stop, jump in truth.spans(iterations):
        moments = earlier = _jumped(moments, system.vector(jump), truth.scaled)
        for i in range(start, stop):
            if drift is not None and i > start:
                moments = moments._replace(second=moments.second + drift)
            moments, errors = system.advance(moments)
            if fixed and i > start and (i - start) % _CHECK_EVERY == 0:
                if _has_settled(earlier, moments):
                    if drift is not None:
                        moments.second[-1, :, -1:] += (stop - 1 - i) * drift
                    yield slice(i, stop), errors
                    break
                earlier = moments
            yield slice(i, i + 1), errors


def _expected_iterations(truth: TruthMotion, iterations: int, steady: SteadyState) -> float:
    """How many it takes for all transients to fall below rounding."""
    slowest = np.fmax(steady.log_radius, steady.mean_log_radius)
    settling = np.log(_SETTLED) / slowest + 2 * _CHECK_EVERY if steady.stable else np.inf
    return float(sum(min(stop - start, settling) for start, stop, _ in truth.spans(iterations)))


def learning_curves(
    parts: Subsystems,
    truth: TruthMotion,
    iterations: int,
    steady: SteadyState,
    most: float = MOST_WORK,
) -> tuple[np.ndarray, np.ndarray | None]:
    """MSD, EMSE and bias by iteration: the network's mean and, if they fit, each node's."""
    expected, nodes = _expected_iterations(truth, iterations, steady), len(steady.msd)
    if sum(system.work(expected) for _, system in parts) > most:
        raise TooCostly
    network, spent = np.zeros((iterations, 3)), 0.0
    by_node = np.empty((iterations, 3, nodes)) if iterations * nodes <= MOST_NODE_VALUES else None
    for members, system in parts:
        count, overflow = 0, system.overflow
        for count, (rows, errors) in enumerate(_rows(system, truth, iterations)):
            values = np.array(errors)
            values[~np.isfinite(values)] = overflow
            network[rows] += values.sum(axis=1)
            if by_node is not None:
                by_node[rows, :, members] = values
            if count % _CHECK_EVERY == 0 and spent + system.work(count) > 2 * most:
                raise TooCostly  # the transient outlasted its estimate
        spent += system.work(count)
    return network.T / nodes, None if by_node is None else by_node.transpose(1, 0, 2)
