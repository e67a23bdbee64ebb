"""How the values that nodes share enter and leave compiled code, as rows of real numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Accumulator, Table, TreeNode, Variable, join, leaves, tree_map
from fadenet.models import BoundModel
from fadenet.runtime import origins
from fadenet.verbs.replay.samples import as_reals

LOST, DIRECT, DETOUR = 0, 1, 2  # what came over a link: nothing, its message, or a stand-in


@dataclass
class Port(TreeNode):
    """The buffers of one kind of message."""

    inbox: Table  # a row for each link that the node hears
    heard: Table  # likewise
    outbox: Accumulator

    @classmethod
    def of(cls, rows: int, width: int) -> "Port":
        return cls(
            Table(np.zeros((rows, width))), Table(np.zeros(rows, int)), Accumulator(1, width)
        )


def _flattened(tree: Any) -> list[np.ndarray]:
    return [
        part
        for leaf in leaves(tree)
        for part in as_reals(np.where(leaf, 1.0, 0.0) if leaf.dtype.kind == "b" else leaf)
    ]


def _rebuilt(row: np.ndarray, like: Any) -> Any:
    position = 0

    def take(leaf: np.ndarray) -> np.ndarray:
        nonlocal position
        start, position = position, position + leaf.size
        return row[start:position].reshape(leaf.shape) if leaf.shape else row[start]

    def rebuild(leaf: np.ndarray) -> np.ndarray:
        if leaf.dtype.kind == "c":
            return join(take(leaf), take(leaf))
        return take(leaf) != 0 if leaf.dtype.kind == "b" else take(leaf).astype(leaf.dtype)

    return tree_map(rebuild, like)


class MessageSlot:
    """A node's own value of a kind, which goes out when it is set, and those that came in."""

    def __init__(self, port: Port) -> None:
        self.port, self.own = port, Variable(kept=True)

    def pack(self, value: Any) -> Any:
        """The arrays that travel. They are finite if all is well."""
        return value

    def unpack(self, arrays: Any) -> Any:
        return arrays

    def put(self, value: Any) -> None:
        self.own.value = value
        self.port.outbox.add(0, *_flattened(self.pack(self.own.value)))

    def received(self, row: int) -> Any:
        return self.unpack(_rebuilt(self.port.inbox[row], self.pack(self.own.value)))


class SampleSlot(MessageSlot):
    """Readings, in the form that their model sends them."""

    def __init__(self, port: Port, model: BoundModel) -> None:
        super().__init__(port)
        self._model = model

    def pack(self, value: Any) -> Any:
        return self._model.packed(value)

    def unpack(self, arrays: Any) -> Any:
        return self._model.unpacked(arrays)


class BundleSlot(MessageSlot):
    """Whose readings a bundle holds. The readings themselves lie in the port for samples."""

    def pack(self, value: Any) -> Any:
        return origins.as_flags(value[0], self.port.outbox.shape[1])

    def unpack(self, arrays: Any) -> Any:
        return origins.from_flags(arrays), np.where(arrays.any(), 1.0, 0.0)
