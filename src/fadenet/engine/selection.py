"""What a traced mask selects: an array whose length is known only as it runs."""

import operator
from typing import Any

import numpy as np

from fadenet.engine.array import Array, detached
from fadenet.engine.functions import failed
from fadenet.engine.protocol import FUNCTIONS, Traced, name_of
from fadenet.engine.trace import TraceError

_ON_EACH = (np.ufunc.__call__, np.astype, np.copy, np.real, np.imag, np.clip, np.where)
_WITH_WHERE = (np.sum, np.prod, np.mean, np.var, np.std, np.max, np.min, np.any, np.all, np.median)
_PRODUCTS = (np.dot, np.vdot, np.matmul, np.linalg.norm)  # blind to zeros


def _refuse(what: str) -> Any:
    raise TraceError(
        f"{what} cannot be compiled for what a mask selects, whose length is not known; "
        "keep all elements, and use np.where and mask.sum()"
    )


class Selection(Traced):
    """The rows of `values` where `mask` holds. Those of one `origin` have the same mask."""

    def __init__(self, values: Any, mask: Any, origin: Any) -> None:
        self.values, self.mask, self.origin = values, mask, origin

    @classmethod
    def of(cls, a: Array, mask: Array) -> "Selection":
        if a.shape[: mask.ndim] != mask.shape:
            raise TraceError(f"a mask of shape {mask.shape} does not fit shape {a.shape}")
        values = a.reshape(mask.size, *a.shape[mask.ndim :])
        return cls(detached(values), detached(mask.ravel()), mask.source)

    kind = property(lambda self: self.values.kind)
    shape = property(lambda self: _refuse("a shape"))
    kept = property(lambda self: self.mask.reshape(-1, *[1] * (self.values.ndim - 1)))

    def __len__(self) -> Any:
        return _refuse("len")

    __iter__ = __len__

    def _beside(self, other: Any) -> Any:
        """An operand as an array whose rows go with those of `values`."""
        if not isinstance(other, Selection):
            fits = np.ndim(other) < self.values.ndim or len(other) == 1
            return other if fits else _refuse("a sum, product or assignment with a whole array")
        if other.origin is self.origin:
            return other.values
        ranks = np.clip(np.cumsum(self.mask) - 1, 0, len(other.mask) - 1)
        rows = other.values[np.argsort(~other.mask)[ranks]]
        return failed(other.mask.sum() != self.mask.sum(), rows)

    def _alike(self, operands: Any) -> bool:
        return all(x.values.ndim == self.values.ndim for x in operands if isinstance(x, Selection))

    def replaced(self, new: Any) -> Any:
        """All the values, with new ones in place of those selected."""
        new = self._beside(new) if self._alike([new]) else _refuse("broadcasting")
        return np.where(self.kept, new, self.values)

    def handle(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if function is np.ufunc.__call__ and args[0] is np.matmul:
            function, args = args[0], args[1:]
        if function in (bool, float) or (function is operator.setitem and args[0] is not self):
            return FUNCTIONS[function](*args)
        if function in _ON_EACH and self._alike(args) and set(options) <= {"out"}:
            result = function(*(self._beside(x) for x in args))
            if result.ndim == self.values.ndim and not options:
                return Selection(result, self.mask, self.origin)
            if result.ndim == self.values.ndim and options["out"][0] is self:
                self.values = result.astype(self.values.dtype)
                return self
        selected = all(isinstance(x, Selection) for x in args) and not options
        if function in _PRODUCTS and selected and self.values.ndim == 1:
            return function(*(np.where(self.mask, self._beside(x).T, 0).T for x in args))
        axis = options.get("axis", args[1] if args[1:] else None)
        if function in _WITH_WHERE and args[0] is self and axis in (None, 0):
            return FUNCTIONS[function](self.values, *args[1:], **options, where=self.kept)
        return _refuse(name_of(function))
