"""Whether a program would give a trace that is already at hand."""

from typing import Any

import numpy as np

from fadenet.engine.table import Accumulator, Table
from fadenet.engine.tree import TreeNode

_PLAIN = (type(None), str, int, float, complex, bool)


class Outline:
    """All that the package's own code can read of a program as it is traced.

    Of other code it holds only the place. `others` lists what is there, in order.
    """

    def __init__(self, program: TreeNode) -> None:
        self.others: list[Any] = []
        self._alive: list[Any] = []  # so that no other object gets their ids
        self._numbers: dict[int, int] = {}
        self._types: set[type] = set()
        self.key = self._describe(program, False)

    @property
    def built_in(self) -> bool:
        """Whether it has no other code, so that its key means the same in any process."""
        modules = {kind.__module__.partition(".")[0] for kind in self._types}
        return not self._alive and not self.others and modules <= {"fadenet", "builtins"}

    def keeps(self, premises: tuple[Any, ...], old: "Outline") -> bool:
        """Whether the premises of a trace with an equal outline cover all other code, and hold."""
        successors = dict(zip(map(id, old.others), self.others, strict=True))
        covered = successors.keys() <= {id(premise.subject) for premise in premises}
        return covered and all(p.holds(successors.get(id(p.subject))) for p in premises)

    def _describe(self, x: Any, guarded: bool) -> Any:
        if type(x) in _PLAIN or isinstance(x, np.generic):
            return repr(x)
        if isinstance(x, Table | Accumulator):
            return x.signature(), self._numbers.setdefault(id(x), len(self._numbers))
        if type(x) is np.ndarray and x.dtype != object:
            return x.shape, x.dtype, x.tobytes()
        self._types.add(type(x))
        if isinstance(x, tuple) or type(x) is list:
            return type(x), *(self._describe(item, guarded) for item in x)
        if type(x) is dict:
            return tuple((key, self._describe(item, guarded)) for key, item in x.items())
        if isinstance(x, TreeNode) and type(x).__module__.startswith("fadenet."):
            return type(x), self._describe(vars(x), guarded)
        if isinstance(x, TreeNode) and (traits := x._traits()) is not None:
            return type(x), self._describe((vars(x), traits), True)
        if guarded or isinstance(x, type | np.ufunc):
            self._alive.append(x)
            return id(x)
        self.others.append(object() if isinstance(x, TreeNode) else x)  # not with its tables
        return getattr(x, "__code__", type(x)), self._numbers.setdefault(id(x), len(self._numbers))
