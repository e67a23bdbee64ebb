"""Many iterations of a large affine recursion x ← f(x), for the price of a few.

After n of them x has moved by (I + L + … + Lⁿ⁻¹)·d, where L is the linear part of f and d is the
first move. Arnoldi's method finds a basis of d, L·d, L²·d, … in which L is a small matrix. There
the recursion costs almost nothing, and what each iteration spills outside the basis is known. A
leap ends before that adds up to the tolerance. With m vectors it is exact for m iterations, and
once the quick modes have died it lasts for about m² / 3.
"""

from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fadenet.theory.seen import Seen

State = TypeVar("State")

STRETCH = 8  # iterations, where they are taken one by one
_TOLERANCE = 1e-9  # of each mean square, for a leap
_SHORTEST, _LONGEST = 200, 1 << 14  # iterations of a leap
_FARTHEST = 100  # in units of the chart: moments that grow further magnify the basis's rounding
_FEWEST_VECTORS, _MOST_VECTORS, _BASIS_BYTES = 32, 100, 7.5e8
_MOST_SEEN = 1 << 22  # numbers, in all iterations of a leap
_VECTOR_EFFORT = 2  # in iterations, since it must also be made orthogonal to the others
_ROUNDING = np.finfo(float).eps


class Chart(NamedTuple, Generic[State]):
    """Coordinates in which a recursion is affine: a vector for a state, and the way back.

    They are in units that make each about 1, so that small ones keep their digits.
    """

    point: np.ndarray
    to_state: Callable[[np.ndarray], State]
    to_point: Callable[[State], np.ndarray]


class Part(NamedTuple, Generic[State]):
    """Of a course: the errors in each of some iterations, and the state after them."""

    errors: np.ndarray
    state: State
    effort: int  # in iterations that are taken one by one


class Recurrence(Generic[State]):
    """An iteration of some moments, which is affine in a chart."""

    def advance(self, state: State) -> tuple[State, Seen]:
        raise NotImplementedError

    def chart(self, state: State) -> Chart[State]:
        raise NotImplementedError

    def course(self, state: State, count: int, leaping: float) -> Iterator[Part[State]]:
        """So many iterations. Only the first `leaping` are worth a leap, as until it settles."""
        done, next_leap, pause = 0, STRETCH, _SHORTEST
        while done < count:
            part = None
            if done >= next_leap and min(count, leaping) - done >= _SHORTEST:
                part = self._leap(state, count - done)
                if not part or len(part.errors) < part.effort:  # as while some modes spin or grow
                    next_leap, pause = done + pause, 2 * pause
            if not part or not len(part.errors):
                rows = []
                for _ in range(min(STRETCH, count - done)):
                    state, seen = self.advance(state)
                    rows.append(seen.errors())
                part = Part(np.array(rows), state, len(rows))
            yield part
            done, state = done + len(part.errors), part.state

    def _leap(self, state: State, most: int) -> Part[State] | None:
        x, to_state, to_point = self.chart(state)

        def image(point: np.ndarray) -> tuple[np.ndarray, Seen]:
            after, seen = self.advance(to_state(point))
            return to_point(after), seen

        if not (room := _vectors(most, len(x))):
            return None
        (after, seen), reach = image(x), np.sqrt(len(x))  # the length of a vector of ones
        if not 0 < (move := float(np.linalg.norm(after - x))) < reach:
            return None
        # `change` is L − I in the basis, with one more row for what it spills.
        basis, change, views = np.empty((room + 1, len(x))), np.zeros((room + 1, room)), []
        basis[0] = (after - x) / move
        for k in range(room):
            moved, view = image(x + reach * basis[k])
            views.append(view)
            new = (moved - after) / reach - basis[k]
            for _ in range(2):  # the second time removes what rounding left
                change[: k + 1, k] += (along := basis[: k + 1] @ new)
                new -= along @ basis[: k + 1]
            change[k + 1, k] = spill = np.linalg.norm(new)
            if not spill > 1e3 * _ROUNDING:  # the basis holds the whole course
                break
            basis[k + 1] = new / spill
        count, most = len(views), min(most, _LONGEST, max(_MOST_SEEN // seen.means.size, _SHORTEST))
        path = _path(change[:count, :count], move, most)
        # By vector of the basis, what it adds to the squares and to the means.
        slopes = [(np.array(v) - y) / reach for y, *v in zip(seen, *views, strict=True)]
        squares = seen.squares + np.tensordot(path[:-1], slopes[0], 1)
        lost = spill * abs(path[:-1, -1]) + _ROUNDING * (1 + abs(path[:-1]).sum(axis=1) / reach)
        doubt = np.multiply.outer(np.cumsum(lost), abs(slopes[0]).max(axis=0))
        sure = (doubt <= _TOLERANCE * squares).reshape(most, -1).all(axis=1)
        sure &= np.linalg.norm(path[1:], axis=1) <= _FARTHEST * reach
        length = int(np.argmin(np.append(sure, False)))
        rows = Seen(squares[:length], seen.means + np.tensordot(path[:length], slopes[1], 1))
        end = to_state(x + path[length] @ basis[:count])
        return Part(rows.errors(), end, _VECTOR_EFFORT * count)


def _path(change: np.ndarray, move: float, iterations: int) -> np.ndarray:
    """How far x has moved in the basis, after each of 0 to so many iterations. By doubling."""
    step = np.eye(len(change) + 1)  # on those coordinates and a 1
    step[:-1, :-1] += change
    step[0, -1] = move
    path = np.eye(len(step))[-1:]
    while len(path) <= iterations:
        path, step = np.vstack([path, path[: iterations + 1 - len(path)] @ step.T]), step @ step
    return path[:, :-1]


def _vectors(iterations: float, size: int) -> int:
    """For a leap of up to so many iterations, or 0 if too few would fit in memory."""
    count = min(3 * iterations**0.5, _MOST_VECTORS, _BASIS_BYTES / 8 / size)
    return int(count) if count >= _FEWEST_VECTORS else 0


def expected_effort(iterations: float, size: int) -> float:
    """Of a course with so many coordinates, in iterations that are taken one by one."""
    if not (vectors := _vectors(iterations, size)):
        return iterations
    leaps = 2 + iterations / (vectors**2 / 3)
    return min(iterations, leaps * _VECTOR_EFFORT * vectors)
