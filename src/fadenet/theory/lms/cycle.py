"""What a cycle round a ring does to one second moment: as tables for few taps, or in a loop."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms.chain import Chain, Product, halvings, scaled
from fadenet.theory.lms.operators import Operator, log_radius
from fadenet.theory.lms.system import ROUNDING, dagger, symmetrised

MOST_TABULATED_TAPS = 8
_MOST_TABULATED = 1 << 24  # entries in the tables of all turns
_MOST_BATCHED = 1 << 18  # entries of the moments that are tabulated at once


@dataclass
class CycleMap:
    """The linear map that one cycle round a ring applies to a second moment X.

    Turn k multiplies X by gains[k], the mean square of its link's gain, and then adds turn(k, X),
    the effect of its node's step. A k may be the slice of all turns. Without the gains, a cycle
    gives at least B·X·Bᴴ for the B of `mean_map`, which makes that a good preconditioner.
    """

    turn: Callable[[int | slice, np.ndarray], np.ndarray]
    gains: np.ndarray
    log_gain: float  # of them all, to the last digit
    mean_map: Callable[[], Product]
    eye: np.ndarray

    def log_radius(self) -> float:
        raise NotImplementedError

    def solve(self, right: np.ndarray) -> np.ndarray:
        """The X that a cycle takes to X − right."""
        raise NotImplementedError

    def sweep(self, first: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """As `Chain.sweep`."""
        raise NotImplementedError

    def periodic(
        self, before: np.ndarray, after: np.ndarray, between: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The start and the sweep that come round again, with `between` added between cycles."""
        cycle = self.sweep(0 * self.eye[None], before, after)[-1]
        first = self.solve(symmetrised(cycle + between))[None]
        return first, self.sweep(first, before, after)

    def against(self, log_rate: float) -> "CycleMap":
        """With each cycle divided by a rate."""
        if not log_rate:
            return self
        gains = np.append(self.gains[0] * np.exp(-log_rate), self.gains[1:])
        return replace(self, gains=gains, log_gain=self.log_gain - log_rate)

    def backward(self, gains: np.ndarray) -> "CycleMap":
        """Its turns, which are their own adjoints, in reverse, with gains of the same product."""

        def turn(k: int | slice, x: np.ndarray) -> np.ndarray:
            return self.turn(np.s_[::-1] if isinstance(k, slice) else -1 - k, x)

        def mean_map() -> Product:
            change, log_scale = self.mean_map()
            return Product(dagger(change), log_scale)

        return replace(self, turn=turn, gains=gains[::-1], mean_map=mean_map)


def kind_of_cycle(turns: int, eye: np.ndarray) -> type[CycleMap]:
    if len(eye) > MOST_TABULATED_TAPS:
        return Looped
    entries = turns * len(_hermitian_basis(len(eye), eye.dtype)) ** 2
    return Tabulated if entries <= _MOST_TABULATED else Looped


def in_batches(units: np.ndarray, entries: int) -> list[np.ndarray]:
    """Few enough at a time for memory, if each leads to so many entries."""
    return np.array_split(units, min(len(units), 1 + len(units) * entries // _MOST_BATCHED))


@functools.cache
def _hermitian_basis(taps: int, kind: np.dtype) -> np.ndarray:
    """Orthonormal, with each matrix as a row of reals."""
    units = np.eye(taps**2, dtype=kind).reshape(-1, taps, taps)
    basis = (units + dagger(units))[np.tri(taps, dtype=bool).ravel()]
    if kind.kind == "c":
        turned = 1j * (units - dagger(units))
        basis = np.concatenate([basis, turned[np.tri(taps, k=-1, dtype=bool).ravel()]])
    rows = basis.reshape(len(basis), -1).view(float)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


class Tabulated(CycleMap):
    """Each turn as a real matrix on the coordinates of a Hermitian X. It takes taps⁶ time."""

    @property
    def _basis(self) -> np.ndarray:
        return _hermitian_basis(len(self.eye), self.eye.dtype)

    def _columns(self, matrices: np.ndarray) -> np.ndarray:
        reals = (
            np.ascontiguousarray(matrices, self.eye.dtype).reshape(-1, self.eye.size).view(float)
        )
        return np.asarray(reals @ self._basis.T).reshape(*matrices.shape[:-2], -1, 1)

    def _matrices(self, columns: np.ndarray) -> np.ndarray:
        reals = np.asarray(columns.reshape(-1, len(self._basis)) @ self._basis)
        return reals.view(self.eye.dtype).reshape(*columns.shape[:-2], *self.eye.shape)

    @functools.cached_property
    def _chain(self) -> Chain:
        units = self._basis.view(self.eye.dtype).reshape(-1, 1, *self.eye.shape)
        batches = in_batches(units, len(self.gains) * self.eye.size)
        images = np.concatenate([self._columns(self.turn(slice(None), x))[..., 0] for x in batches])
        return Chain(np.ascontiguousarray(images.transpose(1, 2, 0)), self.gains)

    def log_radius(self) -> float:
        change, log_scale = self._chain.product
        return log_radius(np.linalg.eigvals(change)) + log_scale + self.log_gain

    def solve(self, right: np.ndarray) -> np.ndarray:
        table = self._chain.product.less_identity(self.log_gain)
        return self._matrices(np.linalg.solve(table, -self._columns(right)))

    def sweep(self, first: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self._matrices(self._chain.sweep(*map(self._columns, (first, before, after))))


class Looped(CycleMap):
    """The cycle as a function that visits each turn, for iterative solvers. It takes taps³ time."""

    @functools.cached_property
    def _halvings(self) -> list[float]:
        """After each turn, to keep the cycle's size near 1."""
        x, powers = self.eye, []
        for k in range(len(self.gains)):
            x = x + self.turn(k, x)
            powers.append(float(halvings(abs(x).max())))
            x = x * 2 ** -powers[-1]
        return powers

    @property
    def _log_scale(self) -> float:
        return float(np.log(2) * sum(self._halvings))

    def _change(self, start: np.ndarray, log_scale: float) -> np.ndarray:
        x, total = start, np.zeros_like(start)
        for k, power in enumerate(self._halvings):
            step = self.turn(k, x)
            x, total = x + step, total + step
            if power:
                x = x * 2**-power
                total = x - start
        return scaled(symmetrised(total), start, log_scale)

    def _operator(self, log_scale: float) -> Operator:
        mean_map = self.mean_map().less_identity((log_scale - self._log_scale) / 2)
        rounding = float(ROUNDING * np.linalg.norm(mean_map))
        return Operator(
            lambda x: self._change(x, log_scale), mean_map.astype(self.eye.dtype), rounding
        )

    def log_radius(self) -> float:
        if np.isnan(found := self._operator(0.0).log_radius()):
            raise NoTheory("the search for the mean-square radius did not converge")
        return found + self._log_scale + self.log_gain

    def solve(self, right: np.ndarray) -> np.ndarray:
        log_scale = self._log_scale + self.log_gain
        return self._operator(log_scale).solve(lambda x: right + self._change(x, log_scale))

    def sweep(self, first: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        moments, x = np.empty_like(before), first[..., 0, :, :]
        for k, gain in enumerate(self.gains):
            x = gain * x + before[..., k, :, :]
            moments[..., k, :, :] = x = x + self.turn(k, x) + after[..., k, :, :]
        return moments
