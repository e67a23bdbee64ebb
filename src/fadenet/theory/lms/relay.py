"""One estimate that passes through turns: round a ring, or once through a centre."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fadenet.theory.lms.chain import Chain
from fadenet.theory.lms.cycle import (
    MOST_TABULATED_TAPS,
    CycleMap,
    Looped,
    in_batches,
    kind_of_cycle,
)
from fadenet.theory.lms.operators import log_radius
from fadenet.theory.lms.recursion import Recursion, distinct
from fadenet.theory.lms.system import (
    ROUNDING,
    Errors,
    Growth,
    Moments,
    MomentSystem,
    adjoint,
    gradient_spread,
    snapped,
    trace,
    trace_of_product,
)

_LAPS_A_TABLE = 30  # that take as long as tabulating them, on a long ring


class Folded(NamedTuple):
    """A ring as if it lost nothing: each turn includes the laps in which its node waits."""

    pulls: np.ndarray
    noises: np.ndarray
    seconds: CycleMap
    waiting: np.ndarray  # how much of its own last second moment a node keeps
    least: np.ndarray  # what a turn of `seconds` has been multiplied by, for its gain to undo


class Relay(MomentSystem):
    """In each turn the estimate crosses a link, and then takes a step.

    Arrays run over the turns. Those of moments may have a batch in front, and a mean is a column.
    """

    blocks = 2

    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._covariances = recursion, distinct(recursion.covariances)
        self._eye = np.eye(recursion.taps, dtype=recursion.parameter.dtype)
        if recursion.order.central:
            self.arrival = self.gains = np.ones(1)
            self.variances, self.link_noises = np.zeros(1), np.zeros(1)
            # A row for each distinct covariance, with the nodes that have it.
            shares = (recursion.node_steps / recursion.nodes).reshape(len(self._covariances), -1)
            noises = shares**2 * recursion.noise_variances.reshape(shares.shape)
            self.pulls, self._noises = (
                np.tensordot(each.sum(axis=1), self._covariances, 1)[None]
                for each in (shares, noises)
            )
            sizes = np.linalg.norm(shares, axis=1)[:, None, None]
            self._terms = _fewer(sizes * self._covariances)[None]
        else:
            hops, self.pulls = recursion.every_hop(), recursion.pulls()
            self.arrival, self.gains, self.variances = hops.arrival, hops.mean, hops.variance
            self.link_noises, self._noises = hops.noise, recursion.step_noises()
            self._terms = self.pulls[:, None]
        self._turns, self._rounding = len(self.pulls), ROUNDING * trace(self.pulls).sum()
        self._kind = kind_of_cycle(self._turns, self._eye)
        self.rows = recursion.taps if self._kind is Looped else 0
        few = recursion.taps <= MOST_TABULATED_TAPS and self._turns > 1
        # A long ring may well settle before tables would pay.
        self._laps, self._direct_laps = 0, _LAPS_A_TABLE * (self._turns > 100) if few else np.inf
        self._squares = self.variances + self.gains**2
        self._log_square = np.log1p(self.variances + (self.gains - 1) * (self.gains + 1)).sum()

    def adapt(self, k: Any, second: np.ndarray) -> np.ndarray:
        """What a step adds to a second moment, but for the measurement noise."""
        pull = self.pulls[k]
        pulled = pull @ second
        spread = gradient_spread(self._terms[k], second[..., None, :, :], self._recursion.gamma)
        return np.asarray((pulled - second) @ pull - pulled + spread.sum(axis=-3))

    @functools.cached_property
    def _means(self) -> Chain:
        return Chain(-self.pulls, self.arrival * self.gains)

    @functools.cached_property
    def _seconds(self) -> CycleMap:
        gains, means = self.arrival * self._squares, self._means
        return self._kind(self.adapt, gains, self._log_square, lambda: means.product, self._eye)

    def growth(self, radius: bool) -> Growth:
        if not np.isfinite(trace_of_product(self.pulls, self.pulls)).all():
            return Growth(False, np.inf, np.inf)
        change, log_scale = self._means.product
        mean = log_radius(np.linalg.eigvals(change)) + log_scale + np.log(abs(self.gains)).sum()
        mean, square = (snapped(x, self._rounding) for x in (mean, self._seconds.log_radius()))
        return Growth(mean < 0 and square < 0, mean, square)

    def _let_in(self, cross: np.ndarray, truth: np.ndarray, forced: Any = 1.0) -> np.ndarray:
        """What the links add to the second moments, beside scaling them."""
        m, variance = self.gains[:, None, None], self.variances[:, None, None]
        added = (m * (1 - m) - variance) * (cross + adjoint(cross))
        added += (variance + (1 - m) ** 2) * truth + forced * self.link_noises
        return np.asarray(self.arrival[:, None, None] * added)

    def _readings(self, first: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Each node's MSD, and its EMSE, for what the one before it sent."""
        emse = trace_of_product(self._covariances, sent(first, seconds))
        return np.stack(np.broadcast_arrays(trace(seconds), emse), axis=-2)

    def _errors(self, means: np.ndarray, readings: np.ndarray) -> Errors:
        bias, each = np.sqrt((abs(means) ** 2).sum(axis=(1, 2))), np.zeros(self._recursion.nodes)
        return Errors(readings[0] + each, readings[1] + each, bias + each)

    def folded(self, log_rate: float) -> Folded:
        """For second moments that are divided by this rate in each lap."""
        ones = np.ones((self._turns, 1, 1))
        return Folded(self.pulls, self._noises, self._seconds.against(log_rate), 0 * ones, ones)

    def fixed_point(self, ring: Folded, drift: np.ndarray, forced: bool) -> tuple[np.ndarray, ...]:
        """The biases, the second moment that a lap starts with, the turns', and `_let_in`."""
        w = forced * self._recursion.parameter[:, None]
        biases = Chain(-ring.pulls, self.gains).periodic((1 - self.gains[:, None, None]) * w)
        let_in = self._let_in(sent(biases, biases) * adjoint(w), w * adjoint(w), forced)
        fed = (let_in + ring.waiting * drift) / ring.least  # the truth moves while a node waits
        return biases, *ring.seconds.periodic(fed, forced * ring.noises, drift), let_in

    def settled(self) -> Errors:
        drift = 0 * self._eye if self._recursion.drift is None else self._recursion.drift
        biases, first, seconds, _ = self.fixed_point(self.folded(0.0), drift, forced=True)
        return self._errors(biases, self._readings(first, seconds))

    def _pass_means(self, old: np.ndarray, truth: Any) -> np.ndarray:
        """A lap of the errors' means, or of their products with the truth.

        `old` is each node's. With no loss, the last node's will do.
        """
        p, m = self.arrival[:, None, None], self.gains[:, None, None]
        return self._means.sweep(old[..., -1:, :, :], (1 - p) * old + p * (1 - m) * truth)

    def _pass_seconds(self, old: np.ndarray, forced: Any = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The same for the whole second moments, with `_readings`. `forced` scales the noises."""
        own, cross, truth = old[..., 0, :, 0, :], old[..., 0, :, 1, :], old[..., 1, :, 1, :]
        crossed, kept = self._pass_means(cross, truth), 1 - self.arrival[:, None, None]
        fed = self._let_in(sent(cross, crossed), truth, forced) + kept * own
        seconds = self._seconds.sweep(own[..., -1:, :, :], fed, forced * self._noises)
        new, held = old.copy(), np.s_[..., -old.shape[-5] :, :, :]
        new[..., 0, :, 0, :], new[..., 0, :, 1, :] = seconds[held], crossed[held]
        new[..., 1, :, 0, :] = adjoint(crossed[held])
        return new, self._readings(own, seconds)

    @functools.cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        """Both passes, so that an iteration is three products."""
        taps, kind = len(self._eye), self._eye.dtype
        units = np.eye(2 * taps, dtype=kind).reshape(-1, 2, 1, taps, 1)
        means = self._pass_means(units[:, 0], units[:, 1])
        units = np.eye(4 * self._eye.view(float).size + 1)  # the last one stands for the noises
        passed = [
            self._pass_seconds(
                batch[:, :-1].copy().view(kind).reshape(-1, 1, 2, taps, 2, taps),
                batch[:, -1, None, None, None],
            )
            for batch in in_batches(units, self.pulls.size)
        ]
        tables = means, *map(np.concatenate, zip(*passed, strict=True))
        return tuple(table.reshape(len(table), -1) for table in tables)

    def advance(self, moments: Moments) -> tuple[Moments, Errors]:
        mean, second = moments
        self._laps += 1
        if self._laps > self._direct_laps:
            flat = np.append(second.ravel().view(float), 1)
            means = (mean.ravel() @ self._tables[0]).reshape(self._turns, -1, 1)
            second, readings = flat @ self._tables[1], (flat @ self._tables[2]).reshape(2, -1)
        else:
            means = self._pass_means(*mean[:, None, :, None])
            second, readings = self._pass_seconds(second[None])
        moved = Moments(np.array([means[-1, :, 0], mean[1]]), second.reshape(moments.second.shape))
        return moved, self._errors(means, readings)

    def work(self, iterations: float) -> float:
        taps, nodes, terms = len(self._eye), self._recursion.nodes, self._terms.shape[1]
        turn = 3e5 * (self._kind is Looped) + 1500 * taps**2 + 6 * (3 + terms) * taps**3
        lap = 3e6 + self._turns * turn + 30 * (nodes + self._covariances.size)
        if iterations <= self._direct_laps:
            return iterations * lap
        return (self._direct_laps + _LAPS_A_TABLE) * lap + iterations * (3e5 + 80 * nodes * taps**2)


def sent(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """What each turn's predecessor held: for the first, in the lap before."""
    return np.concatenate([old[..., -1:, :, :], new[..., :-1, :, :]], axis=-3)


def _fewer(terms: np.ndarray) -> np.ndarray:
    """At most as many matrices as each has entries, with the same sum of T ⊗ T."""
    flat = terms.reshape(len(terms), -1).view(float)
    if len(flat) <= flat.shape[1]:
        return terms
    return np.asarray(np.linalg.qr(flat, mode="r")).view(terms.dtype).reshape(-1, *terms.shape[1:])
