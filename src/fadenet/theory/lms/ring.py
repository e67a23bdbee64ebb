"""One estimate that is handed on in turns: round a ring, or through a centre in a single turn.

With b = E e and P = E e·eᴴ, a link's gain of mean m and mean square s, and its noise Q, a turn is

    link:   S = s·P + (m − s)(b·wᴴ + w·bᴴ) + (1 − 2m + s)·w·wᴴ + Q      c = m·b + (1 − m)·w
    adapt:  P = S − μ(R·S + S·R) + μ²(R·tr(R·S) + γ·R·S·R) + μ²σ²·R      b = (I − μR)·c

for the truth w. Only one taps × taps moment is in play, so the time is linear in the nodes.
"""

import functools
from typing import NamedTuple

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
    Moments,
    MomentSystem,
    NodeErrors,
    Stability,
    dagger,
    gradient_covariance,
    trace,
    trace_of_product,
    zero_if_rounding,
)
from fadenet.theory.seen import Seen

_CYCLES_A_TABLE = 30  # that take as long as tabulating them, on a long ring


class EquivalentRing(NamedTuple):
    """The ring without loss that has the same steady state as one with loss.

    Each of its turns includes the cycles in which the node hears nothing, and steps on its own.
    """

    mu_r: np.ndarray
    noises: np.ndarray
    seconds: CycleMap
    waiting: np.ndarray  # how much of its own last second moment a node keeps
    least: np.ndarray  # what a turn of `seconds` has been multiplied by, for its gain to undo


class Ring(MomentSystem):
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
            self.mu_r, self._noises = (
                np.tensordot(each.sum(axis=1), self._covariances, 1)[None]
                for each in (shares, noises)
            )
            sizes = np.linalg.norm(shares, axis=1)[:, None, None]
            self._terms = _fewer(sizes * self._covariances)[None]
        else:
            hops, self.mu_r = recursion.every_hop(), recursion.scaled_covariances()
            self.arrival, self.gains, self.variances = hops.arrival, hops.mean, hops.variance
            self.link_noises, self._noises = hops.noise, recursion.step_noises()
            self._terms = self.mu_r[:, None]
        self._turns, self._rounding = len(self.mu_r), ROUNDING * trace(self.mu_r).sum()
        self._kind = kind_of_cycle(self._turns, self._eye)
        self.rows = recursion.taps if self._kind is Looped else 0
        few = recursion.taps <= MOST_TABULATED_TAPS and self._turns > 1
        # A long ring may well settle before tables would pay.
        self._cycles = 0
        self._direct_cycles = _CYCLES_A_TABLE * (self._turns > 100) if few else np.inf
        self._squares = self.variances + self.gains**2
        self._log_square = np.log1p(self.variances + (self.gains - 1) * (self.gains + 1)).sum()

    def adapt(self, k: int | slice, second: np.ndarray) -> np.ndarray:
        """What a step adds to a second moment, but for the measurement noise."""
        mu_r = self.mu_r[k]
        product = mu_r @ second
        spread = gradient_covariance(self._terms[k], second[..., None, :, :], self._recursion.gamma)
        return np.asarray((product - second) @ mu_r - product + spread.sum(axis=-3))

    @functools.cached_property
    def _means(self) -> Chain:
        return Chain(-self.mu_r, self.arrival * self.gains)

    @functools.cached_property
    def _seconds(self) -> CycleMap:
        gains, means = self.arrival * self._squares, self._means
        return self._kind(self.adapt, gains, self._log_square, lambda: means.product, self._eye)

    def stability(self, radius: bool) -> Stability:
        if not np.isfinite(trace_of_product(self.mu_r, self.mu_r)).all():
            return Stability(False, np.inf, np.inf)
        change, log_scale = self._means.product
        mean = log_radius(np.linalg.eigvals(change)) + log_scale + np.log(abs(self.gains)).sum()
        mean, square = (
            zero_if_rounding(x, self._rounding) for x in (mean, self._seconds.log_radius())
        )
        return Stability(mean < 0 and square < 0, mean, square)

    def _link_terms(
        self, cross: np.ndarray, truth: np.ndarray, forced: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """The terms of S but s·P, times the chance of arrival.

        `cross` is b·wᴴ, and `truth` is w·wᴴ.
        """
        m, variance = self.gains[:, None, None], self.variances[:, None, None]
        added = (m * (1 - m) - variance) * (cross + dagger(cross))
        added += (variance + (1 - m) ** 2) * truth + forced * self.link_noises
        return np.asarray(self.arrival[:, None, None] * added)

    def _readings(self, first: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Each node's MSD, and its EMSE, for what the one before it sent."""
        emse = trace_of_product(self._covariances, sent(first, seconds))
        return np.stack(np.broadcast_arrays(trace(seconds), emse), axis=-2)

    def _seen(self, means: np.ndarray, readings: np.ndarray) -> Seen:
        """A centre has one turn, which stands for every node."""
        each = np.zeros(self._recursion.nodes)
        return Seen(readings + each, means[..., 0] + each[:, None])

    def equivalent(self, log_rate: float) -> EquivalentRing:
        """For second moments that are divided by this rate in each cycle."""
        ones = np.ones((self._turns, 1, 1))
        return EquivalentRing(
            self.mu_r, self._noises, self._seconds.against(log_rate), 0 * ones, ones
        )

    def fixed_point(
        self, ring: EquivalentRing, drift: np.ndarray, forced: bool
    ) -> tuple[np.ndarray, ...]:
        """The steady state. Unless `forced`, only the `drift` feeds it.

        It gives the mean errors, the second moment that starts a cycle, that after each turn, and
        `_link_terms`.
        """
        w = forced * self._recursion.parameter[:, None]
        biases = Chain(-ring.mu_r, self.gains).periodic((1 - self.gains[:, None, None]) * w)
        link_terms = self._link_terms(sent(biases, biases) * dagger(w), w * dagger(w), forced)
        fed = (link_terms + ring.waiting * drift) / ring.least  # the truth moves while a node waits
        return biases, *ring.seconds.periodic(fed, forced * ring.noises, drift), link_terms

    def settled(self) -> NodeErrors:
        drift = 0 * self._eye if self._recursion.drift is None else self._recursion.drift
        biases, first, seconds, _ = self.fixed_point(self.equivalent(0.0), drift, forced=True)
        return NodeErrors.of(self._seen(biases, self._readings(first, seconds)))

    def _pass_means(self, old: np.ndarray, truth: np.ndarray | float) -> np.ndarray:
        """A cycle of the errors' means, or of their products with the truth.

        `old` is each node's. With no loss, the last node's will do.
        """
        p, m = self.arrival[:, None, None], self.gains[:, None, None]
        return self._means.sweep(old[..., -1:, :, :], (1 - p) * old + p * (1 - m) * truth)

    def _pass_seconds(
        self, old: np.ndarray, forced: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same for the whole second moments, with `_readings`. `forced` scales the noises."""
        own, cross, truth = old[..., 0, :, 0, :], old[..., 0, :, 1, :], old[..., 1, :, 1, :]
        crossed, kept = self._pass_means(cross, truth), 1 - self.arrival[:, None, None]
        fed = self._link_terms(sent(cross, crossed), truth, forced) + kept * own
        seconds = self._seconds.sweep(own[..., -1:, :, :], fed, forced * self._noises)
        new, held = old.copy(), np.s_[..., -old.shape[-5] :, :, :]
        new[..., 0, :, 0, :], new[..., 0, :, 1, :] = seconds[held], crossed[held]
        new[..., 1, :, 0, :] = dagger(crossed[held])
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
            for batch in in_batches(units, self.mu_r.size)
        ]
        tables = means, *map(np.concatenate, zip(*passed, strict=True))
        return tuple(table.reshape(len(table), -1) for table in tables)

    def advance(self, moments: Moments) -> tuple[Moments, Seen]:
        mean, second = moments
        self._cycles += 1
        if self._cycles > self._direct_cycles:
            flat = np.append(second.ravel().view(float), 1)
            means = (mean.ravel() @ self._tables[0]).reshape(self._turns, -1, 1)
            second, readings = flat @ self._tables[1], (flat @ self._tables[2]).reshape(2, -1)
        else:
            means = self._pass_means(*mean[:, None, :, None])
            second, readings = self._pass_seconds(second[None])
        moved = Moments(np.array([means[-1, :, 0], mean[1]]), second.reshape(moments.second.shape))
        return moved, self._seen(means, readings)

    def work(self, iterations: float) -> float:
        taps, nodes, terms = len(self._eye), self._recursion.nodes, self._terms.shape[1]
        turn = 3e5 * (self._kind is Looped) + 1500 * taps**2 + 6 * (3 + terms) * taps**3
        cycle = 3e6 + self._turns * turn + 30 * (nodes + self._covariances.size)
        if iterations <= self._direct_cycles:
            return iterations * cycle
        return (self._direct_cycles + _CYCLES_A_TABLE) * cycle + iterations * (
            3e5 + 80 * nodes * taps**2
        )


def sent(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """What each turn's predecessor held: for the first, in the cycle before."""
    return np.concatenate([old[..., -1:, :, :], new[..., :-1, :, :]], axis=-3)


def _fewer(terms: np.ndarray) -> np.ndarray:
    """At most as many matrices as each has entries, with the same sum of T ⊗ T."""
    flat = terms.reshape(len(terms), -1).view(float)
    if len(flat) <= flat.shape[1]:
        return terms
    return np.asarray(np.linalg.qr(flat, mode="r")).view(terms.dtype).reshape(-1, *terms.shape[1:])
