"""The filters' recursion in square roots, for as long as a wide prior needs it.

Where a prior is 10ᵏ times as wide as what the readings leave, covariances lose k digits, and their
roots k / 2. Each filter's error is L·z here, with L·Lᵀ its own covariance. Every step then moves z
by part of an orthogonal matrix, in which no digits cancel.
"""

from typing import NamedTuple

import numpy as np

from fadenet.theory.tracking.algebra import deviations

_NO_LENGTH = 1e-14  # a singular value of a correlation matrix's root that rounding could have made


def beside(*blocks: np.ndarray) -> np.ndarray:
    """Stacks of columns, side by side."""
    stack = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
    return np.concatenate([np.broadcast_to(x, (*stack, x.shape[-1])) for x in blocks], axis=-1)


def narrowed(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A square L and orthonormal rows Q, with L·Q = columns."""
    # Householder's method keeps the digits of short columns if the long ones come first.
    lengths = abs(columns).reshape(-1, *columns.shape[-2:]).max(axis=0)
    longest = lengths.max(axis=1, keepdims=True)
    order = np.argsort(-(lengths / np.where(longest > 0, longest, 1)).max(axis=0))
    rows, triangle = np.linalg.qr(columns[..., order].mT)
    return triangle.mT, rows.mT[..., np.argsort(order)]


def updated(columns: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """A square root after the readings jacobianᵀ·x + v with white v, from any root before them."""
    size, count = columns.shape
    array = np.eye(count + size, 2 * size, -count)
    array[:count, :size], array[:count, size:] = columns.T @ jacobian, columns.T
    return np.asarray(np.linalg.qr(array, mode="r"))[size:, size:].T


class Axes(NamedTuple):
    """The singular value decomposition of a root L, with each row divided by its length `sizes`.

    Dividing first makes the test of which directions are known exactly independent of the units.
    """

    sizes: np.ndarray
    left: np.ndarray
    lengths: np.ndarray  # 0 for a direction that is known exactly
    right: np.ndarray

    @classmethod
    def of(cls, roots: np.ndarray) -> "Axes":
        sizes = deviations(roots @ roots.mT)[..., None]
        left, lengths, right = np.linalg.svd(roots / sizes)
        return cls(sizes, left, (lengths * (lengths > _NO_LENGTH))[..., None], right)

    @property
    def inverse(self) -> np.ndarray:
        """It takes an error to z."""
        lengths = np.where(self.lengths > 0, self.lengths, np.inf)
        return np.asarray(self.right.mT @ (self.left.mT / lengths) / self.sizes.mT)

    @property
    def exact(self) -> np.ndarray:
        """The projector on the parts of z that give no error."""
        return np.asarray(self.right.mT @ (self.right * (self.lengths == 0)))

    @property
    def thinnest(self) -> float:
        return float(self.lengths.min(initial=1, where=self.lengths > 0))


class Roots(NamedTuple):
    """By filter, L and a root of z's covariance. If they mix, its columns are common to all."""

    own: np.ndarray
    whitened: np.ndarray

    def adapted(self, jacobian: np.ndarray, noise: np.ndarray) -> "Roots":
        """After the readings jacobianᵀ·x + v. They take v to be white, but its root is `noise`."""
        _, rows = narrowed(beside(self.own.mT @ jacobian, np.eye(self.own.shape[-1])))
        gain, kept = np.split(rows, 2, axis=-1)
        return Roots(self.own @ kept.mT, beside(kept @ self.whitened, gain @ noise))

    def averaged(self, mixing: np.ndarray) -> "Roots":
        errors = np.tensordot(mixing, self.own @ self.whitened, 1)
        return Roots(self.own, Axes.of(self.own).inverse @ errors)

    def pooled(self, mixing: np.ndarray) -> "Roots":
        """Each filter solves least squares in its own z, with a row for each that it hears."""
        axes, (count, size, _) = Axes.of(self.own), self.own.shape
        weights = np.sqrt(mixing)[:, None, :, None]
        heard = (self.own.mT @ axes.inverse.reshape(-1, size).T).reshape(count, size, count, size)
        triangle, rows = narrowed(beside((weights * heard).reshape(count, size, -1), axes.exact))
        shares = (weights * rows[..., :-size].reshape(heard.shape)).reshape(count * size, -1)
        whitened = shares @ self.whitened.reshape(count * size, -1)
        return Roots(np.linalg.solve(triangle, self.own.mT).mT, whitened.reshape(count, size, -1))

    def predicted(self, transition: np.ndarray, noise: np.ndarray, joint: bool) -> "Roots":
        """`noise` is a root of the process noise."""
        own, rows = narrowed(beside(transition @ self.own, noise))
        kept, excited = np.split(rows, 2, axis=-1)
        columns = beside(kept @ self.whitened, excited)
        columns = columns.reshape(1, -1, columns.shape[-1]) if joint else columns
        fewer = np.asarray(np.linalg.qr(columns.mT, mode="r")).mT
        return Roots(own, fewer.reshape(*own.shape[:2], -1))

    def nees(self, axes: Axes) -> np.ndarray:
        return np.asarray(np.square(self.whitened - axes.exact @ self.whitened).sum(axis=(1, 2)))
