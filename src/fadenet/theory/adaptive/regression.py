"""Gaussian closure: the affine map that stands for a method which is not affine.

The state x that reaches the method is taken as Gaussian, with its mean m and covariance P. The
change that the method makes is then regressed on x, over points of x and of all that it draws:

    change ≈ c + S·(x − m) + r,    with r uncorrelated with x, and of covariance Q.

That moves the first two moments just as the method does, and needs no derivative, so it serves for
sign(e) too. A matrix in the state, such as the covariance of RLS, is held at its mean instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fadenet.engine import leaves
from fadenet.results.assumptions import GAUSSIAN, HELD, Untrusted
from fadenet.theory.adaptive.kernel import CallKernel
from fadenet.theory.adaptive.points import NoiseQuantiles, Points
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.layers import CallLayer
from fadenet.theory.symbolic.linear import AffineMap
from fadenet.theory.symbolic.moments import Moments

LEAST_WIDTH = 1e-6  # of the points, relative to the state's size, so that a slope has its digits
_OVERFLOWING = 1e30  # a state that may give NaN by its size alone
_NUDGE = 0.01  # of a held matrix, to see how fast it relaxes


class Inputs(NamedTuple):
    """What reaches each call."""

    mean: np.ndarray
    covariance: np.ndarray
    held: np.ndarray


class Fit(NamedTuple):
    """By call: c and S; and each held number's mean change, its variance and its slope."""

    change: np.ndarray
    slope: np.ndarray
    noise: np.ndarray  # Q, of all calls together
    held_change: np.ndarray
    held_variance: np.ndarray
    held_rate: np.ndarray


class Regression:
    """Of the calls of one layer. `estimates` marks those of their inputs that are estimates."""

    def __init__(
        self,
        layer: CallLayer,
        data: SymbolicData,
        quantiles: NoiseQuantiles,
        budget: int,
        seed: int,
    ) -> None:
        first, self.layer, self._data = layer.calls[0], layer, data
        if any(x.ndim > 1 and x.shape != (len(x),) * 2 for x, _ in first.inputs):
            raise Untrusted(HELD, "one is not square, as a window of past readings is not")
        owners = np.repeat(np.arange(len(first.inputs)), [len(y) for _, y in first.inputs])
        is_held = np.array([x.ndim > 1 for x, _ in first.inputs])[owners]
        # For each number that it gives, the input that it replaces.
        bases = np.concatenate(
            [np.flatnonzero(owners == k) for k in leaves(first.arguments.trees[0])]
        )
        ranks = np.where(is_held, np.cumsum(is_held), np.cumsum(~is_held)) - 1
        self.bases, self.held_bases = (ranks[bases[is_held[bases] == x]] for x in (False, True))
        self._inputs, self._held_inputs = layer.inputs[:, ~is_held], layer.inputs[:, is_held]
        self._outputs = [layer.outputs[:, is_held[bases] == x] for x in (False, True)]
        self.matrices = owners[is_held][self.held_bases]
        self.estimates = np.isin(owners[~is_held], list(first.estimates))
        self.is_changed_estimate = self.estimates & np.isin(
            np.arange(len(self.estimates)), self.bases
        )
        self.has_memory = is_held.any() or not self.estimates.all()
        # The deviations as they are, then negated, and then with one array's alone negated. With
        # only the first two, a wide array's sampling error would swamp a thin one's slope.
        arrays = owners[~is_held] == np.unique(owners[~is_held])[:, None]
        self._flipped = arrays if len(arrays) == 1 else np.vstack([arrays.any(axis=0), arrays])
        self._signs = np.vstack([np.ones(arrays.shape[1]), 1 - 2 * self._flipped])
        self.points = Points(layer.calls, len(self.estimates), quantiles, budget, seed)
        self.kernel = self.kernel_at(np.zeros(len(data.drift)))
        self._roots = np.sqrt(self.points.weights / 4)[:, None, None, :, None]
        self._basis = np.insert(self.points.deviations, 0, 1, axis=2)
        self._weighted_basis = self._basis.mT * self.points.weights[:, None] / 4
        self._least = LEAST_WIDTH * np.sqrt(data.world.scale / data.taps)

    def kernel_at(self, drift: np.ndarray) -> CallKernel:
        """For a truth that has drifted so far."""
        values: dict[int, float] = dict(zip(self._data.drift, drift.tolist(), strict=True))
        nodes = self._data.world.nodes
        return CallKernel(self.layer.calls, self.points, nodes, len(self._signs), values)

    def spectra(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """The eigenvalues of each held matrix's symmetric part, kept off 0, for all calls."""
        start = 0
        for like, variables in self.layer.calls[0].inputs:
            if like.ndim > 1:
                numbers = inputs.held[:, start : start + len(variables)]
                start += len(variables)
                matrices = np.nan_to_num(numbers[:, : like.size]).reshape(-1, *like.shape)
                values = np.linalg.eigvalsh(matrices / 2 + matrices.mT / 2)
                yield (values + 1e-9 * abs(values).max(axis=1, keepdims=True) + 1e-300).ravel()

    def inputs(self, moments: Moments) -> Inputs:
        blocks = moments.covariance[self._inputs[:, :, None], self._inputs[:, None]]
        return Inputs(moments.mean[self._inputs], blocks, moments.mean[self._held_inputs])

    def _factors(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """L with L·Lᵀ = P, a little widened, and its inverse. What is surely 0 is not varied."""
        least = np.maximum(LEAST_WIDTH * abs(inputs.mean), self._least * self.estimates)
        eye = np.eye(least.shape[1])
        covariance = inputs.covariance + eye * least[:, None] ** 2
        sizes = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2).clip(0))
        inverses = 1 / np.where(sizes > 0, sizes, np.inf)
        correlations = covariance * inverses[:, None] * inverses[:, :, None] * (1 - eye)
        try:
            lower = np.linalg.cholesky(correlations + (1 + 1e-9) * eye)
        except np.linalg.LinAlgError:
            raise Untrusted(GAUSSIAN, "its moments then do not settle") from None
        return sizes[:, :, None] * lower, np.linalg.inv(lower) * inverses[:, None]

    def states(self, inputs: Inputs, lower: np.ndarray | None = None) -> np.ndarray:
        """The points of the state: by call, pattern of signs, point and number."""
        lower = self._factors(inputs)[0] if lower is None else lower
        means = np.repeat(inputs.mean[:, None, None], len(self._signs), axis=1)
        maps = np.concatenate([means, (lower[:, None] * self._signs[:, None]).mT], axis=2)
        return np.asarray(self._basis[:, None] @ maps)

    def fit(self, inputs: Inputs) -> Fit:
        lower, inverse = self._factors(inputs)
        states = self.states(inputs, lower)
        changes, held_change, held_square = self.kernel(states, inputs.held, len(self._signs))
        # By call and pattern of signs: the sums over the points of change·(1, deviations).
        sums = (self._weighted_basis[:, None, None] @ changes).sum(axis=2)
        if np.isnan(sums).any() and abs(states).max() < _OVERFLOWING:
            raise Untrusted(GAUSSIAN, "the rule gives NaN for some of such a state's values")
        change, by_pattern = sums[:, 0, 0] + sums[:, 1, 0], sums[:, :1, 1:] - sums[:, 1:, 1:]
        patterns = len(self._flipped) - 1 - self._flipped[::-1].argmax(axis=0)
        explained = by_pattern[:, patterns, range(lower.shape[1])]
        noise = self._covariance(changes[:, :2], change, explained, by_pattern[:, 0])
        rates = 0 * held_change
        if inputs.held.size:
            nudged = self.kernel(states, inputs.held * (1 + _NUDGE), 2)[1]
            rates = self._rates(inputs.held[:, self.held_bases], (nudged - held_change) / _NUDGE)
        held = held_change, held_square - held_change**2, rates
        return Fit(change, explained.mT @ inverse, noise, *held)

    def residuals(self, inputs: Inputs, fit: Fit, states: np.ndarray | None = None) -> np.ndarray:
        """By call, both signs, point and number. By default at the points of the fit."""
        states = self.states(inputs) if states is None else states
        linear = (states[:, :2] - inputs.mean[:, None, None]) @ fit.slope.mT[:, None]
        fitted = linear + fit.change[:, None, None]
        return np.asarray(self.kernel(states, inputs.held, 2)[0][:, :2] - fitted[:, :, None])

    def _rates(self, held: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """For each held number, the slope of its matrix's change along that matrix.

        It lets a stride of many iterations relax the matrix, and does not move its fixed point.
        """
        same = self.matrices[:, None] == np.unique(self.matrices)
        return np.asarray((changes * held) @ same / (held**2 @ same).clip(1e-300) @ same.T)

    def _covariance(
        self, changes: np.ndarray, change: np.ndarray, explained: np.ndarray, cross: np.ndarray
    ) -> np.ndarray:
        """Q, from moments alone: the residuals themselves would take several passes more.

        `cross` is the changes' covariance with the white deviations, and `explained` their fit.
        """
        (calls, size), weighted = change.shape, changes * self._roots
        parts = weighted.reshape(calls, -1, size), change[:, None], cross, cross - explained
        if self.points.coupled:
            parts = tuple(x.swapaxes(0, 1).reshape(1, -1, calls * size) for x in parts)  # type: ignore[assignment]
        whole, mean, linear, missed = (x.mT @ x for x in parts)
        blocks = whole - mean - linear + missed
        if self.points.coupled:
            return np.asarray(blocks[0])
        noise = np.zeros((calls, size, calls, size))
        np.einsum("kikj->kij", noise)[...] = blocks
        return noise.reshape(calls * size, -1)

    def affine_map(self, inputs: Inputs, fit: Fit) -> AffineMap:
        """x + c + S·(x − m) for all calls, with a row more for each held number."""
        from scipy.sparse import csr_array, vstack

        (calls, size), width = fit.change.shape, len(self.estimates)
        rates, slopes = fit.held_rate, fit.slope + np.eye(width)[self.bases]
        columns = np.broadcast_to(self._inputs[:, None], slopes.shape).ravel()
        entries = slopes.ravel(), columns, width * np.arange(calls * size + 1)
        matrix = csr_array(entries, (calls * size, self.layer.length))
        offset = fit.change - (fit.slope @ inputs.mean[:, :, None])[:, :, 0]
        held = fit.held_change - rates * inputs.held[:, self.held_bases]
        if rates.size:
            columns = self._held_inputs[:, self.held_bases].ravel()
            own = 1 + rates.ravel(), columns, np.arange(rates.size + 1)
            matrix = vstack([matrix, csr_array(own, (rates.size, self.layer.length))], "csr")
        rows = np.concatenate([x.ravel() for x in self._outputs])
        varying = csr_array(entries, (calls * size, self.layer.size))
        return AffineMap(rows, matrix, np.append(offset, held), varying, lambda *_: fit.noise)
