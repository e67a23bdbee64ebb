"""Where a large array's elements come from: memory, or a formula of their index.

Small arrays are unrolled instead, into NumPy object arrays of scalars.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine.flow import count
from fadenet.engine.region import Region
from fadenet.engine.scalar import Value
from fadenet.engine.trace import current, tracing

Shape = tuple[int, ...]
Index = tuple[Any, ...]
# Beyond these, unrolled code compiles slowly and no longer fits the registers.
MOST_UNROLLED, LONGEST_UNROLLED, _MOST_IN_A_TURN = 36, 24, 8


def differentiating() -> bool:
    """Whether elements may carry derivatives, for which memory has no room."""
    return not tracing() or current().unrolling


def is_small(shape: Shape, most: int = MOST_UNROLLED) -> bool:
    fits = math.prod(shape) <= most and max(shape, default=0) <= LONGEST_UNROLLED
    return fits or 0 in shape or differentiating()


def indices(shape: Shape, before: Index = ()) -> Iterator[Index]:
    """Every index of a shape, by loops in the compiled code unless what is left is short."""
    if is_small(shape, _MOST_IN_A_TURN):
        yield from (before + rest for rest in np.ndindex(shape))
        return
    for first in count(0, shape[0]):
        yield from indices(shape[1:], (*before, first))


def _linear(factors: Index, strides: list[int]) -> tuple[Any, int]:
    """The sum of the products, as its traced part and its constant one."""
    terms = [(i, stride) for i, stride in zip(factors, strides, strict=True) if stride]
    moving = [i if stride == 1 else i * stride for i, stride in terms if isinstance(i, Value)]
    fixed = sum(int(i) * stride for i, stride in terms if not isinstance(i, Value))
    return functools.reduce(operator.add, moving or [0]), fixed


class View:
    """Elements in memory. `offsets` has the array's shape, so NumPy can rearrange it for us."""

    cost = 0
    row: Any = None  # of a state, if this is all of it, in order

    def __init__(self, region: Region, offsets: np.ndarray, start: Any = 0) -> None:
        self.region, self.offsets, self.start, self.version = region, offsets, start, region.version
        self.loops = current().loops
        in_order = np.array_equal(offsets.ravel(), np.arange(offsets.size))
        self.reads = {region: in_order}  # false if an element may depend on another position

    @classmethod
    def whole(cls, region: Region, shape: Shape, start: Any = 0) -> "View":
        return cls(region, np.arange(math.prod(shape)).reshape(shape), start)

    @functools.cached_property
    def _strides(self) -> list[int] | None:
        steps = [np.diff(self.offsets, axis=axis) for axis in range(self.offsets.ndim)]
        strides = [int(step.flat[0]) if step.size else 0 for step in steps]
        regular = all((step == stride).all() for step, stride in zip(steps, strides, strict=True))
        return strides if regular else None

    @functools.cached_property
    def _lookup(self) -> "View":
        return View.whole(Region.constant(self.offsets.astype(np.int64)), self.offsets.shape)

    def _position(self, index: Index) -> tuple[Any, int]:
        if self._strides is None:
            return _linear((self.start, self._lookup.at(index)), [1, 1])
        return _linear((self.start, self.offsets.flat[0], *index), [1, 1, *self._strides])

    @property
    def fresh(self) -> bool:
        return self.version == self.region.version

    def require_fresh(self) -> None:
        if not self.fresh:
            raise RuntimeError("a large array was read after its state was overwritten; copy it")

    def at(self, index: Index) -> Any:
        self.require_fresh()
        for loop, viewed in current().loops.items():
            if loop not in self.loops:
                viewed.add(self.region)
        return self.region.load(*self._position(index))

    def put(self, index: Index, x: Any) -> None:
        self.region.store(x, *self._position(index))

    def fill(self, element: Callable[[Index], Any]) -> None:
        shape = self.offsets.shape
        for index in np.ndindex(shape) if is_small(shape) else indices(shape):
            self.put(index, element(index))


@dataclass
class Formula:
    """Elements that are computed where they are used, so that elementwise operations fuse."""

    at: Callable[[Index], Any]
    cost: int  # operations an element
    reads: dict[Region, bool]
