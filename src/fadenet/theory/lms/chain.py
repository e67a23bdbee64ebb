"""Matrices that act one after another, multiplied in pairs so that no loop visits each."""

import functools
from typing import NamedTuple

import numpy as np


def scaled(change: np.ndarray, start: np.ndarray, log_scale: float) -> np.ndarray:
    """exp(log_scale)·(start + change) − start."""
    return np.asarray(np.exp(log_scale) * change + np.expm1(log_scale) * start)


def halvings(sizes: np.ndarray) -> np.ndarray:
    """How often to halve what is of these sizes to bring it near 1, unless it is near enough."""
    powers = np.rint(np.log2(sizes))
    return np.where((abs(powers) > 1) & (abs(powers) < 1000), powers, 0)


class Product(NamedTuple):
    """exp(log_scale)·(I + change), which neither overflows nor loses the digits of tiny steps."""

    change: np.ndarray
    log_scale: float

    def less_identity(self, log_gain: float) -> np.ndarray:
        """exp(log_gain) times this product, less I."""
        return scaled(self.change, np.eye(len(self.change)), self.log_scale + log_gain)


class Chain:
    """The recursion xₖ = (I + changes[k])·gains[k]·xₖ₋₁ + inputs, over the turns of a ring.

    A Python loop over thousands of turns would be slow, so neighbours are multiplied in pairs, then
    the pairs in pairs, as in a parallel prefix sum.
    """

    def __init__(self, changes: np.ndarray, gains: np.ndarray) -> None:
        self._changes, self._gains = changes, gains[:, None, None]
        self._eye = np.eye(changes.shape[-1])
        self._wholes = changes + self._eye

    @functools.cached_property
    def product(self) -> Product:
        """Of all the turns' I + changes, without the gains."""
        changes, wholes, exponent = self._changes, self._wholes, 0.0
        while True:
            powers = halvings(abs(wholes).max(axis=(1, 2), keepdims=True))
            if powers.any():
                wholes, exponent = wholes * 2.0**-powers, exponent + powers.sum()
                changes = np.where(powers, wholes - self._eye, changes)
            if len(changes) == 1:
                return Product(changes[0], exponent * np.log(2))
            late, early, rest = np.s_[1::2], np.s_[:-1:2], np.s_[len(changes) // 2 * 2 :]
            paired = changes[late] + wholes[late] @ changes[early]
            changes = np.concatenate([paired, changes[rest]])
            wholes = np.concatenate([wholes[late] @ wholes[early], wholes[rest]])

    @functools.cached_property
    def _levels(self) -> list[np.ndarray]:
        """The turns, then their pairs, then the pairs of those."""
        levels = [self._gains * self._wholes]
        while len(levels[-1]) > 1:
            levels.append(levels[-1][1::2] @ levels[-1][:-1:2])
        return levels

    def sweep(
        self, first: np.ndarray, before: np.ndarray, after: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Each xₖ = (I + changes[k])·(gains[k]·xₖ₋₁ + before[k]) + after[k], from x₋₁ = first.

        An x is a matrix of columns. Axes in front of the turns' are a batch.
        """
        x = self._wholes @ before + after
        x[..., :1, :, :] += self._levels[0][0] @ first
        views = [x]
        for level in self._levels[:-1]:
            late = views[-1][..., 1::2, :, :]
            late += level[1::2] @ views[-1][..., :-1:2, :, :]
            views.append(late)
        for level, view in zip(self._levels[::-1], views[::-1], strict=True):
            if len(level) > 2:
                view[..., 2::2, :, :] += level[2::2] @ view[..., 1:-1:2, :, :]
        return np.asarray(x)

    def periodic(self, before: np.ndarray) -> np.ndarray:
        """The sweep that ends where it began."""
        if not before.any():
            return before
        sign, log_gain = np.sign(self._gains).prod(), np.log(abs(self._gains)).sum()
        rest = (1 - sign) * self._eye - sign * self.product.less_identity(log_gain)
        return self.sweep(np.linalg.solve(rest, self.sweep(0 * before[0], before)[-1]), before)
