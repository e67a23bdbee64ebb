"""Sets of nodes, as the bits of an array of integers. A flood joins them 32 nodes at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.engine import loop

_SHIFT, _BITS = 5, 32


def _words(count: int) -> int:
    return -(-count // _BITS)


def only(node: Any, count: int) -> Any:
    """One of `count` nodes."""
    return np.where(np.arange(_words(count)) == node >> _SHIFT, 1 << (node & _BITS - 1), 0)


def size(origins: Any) -> Any:
    return np.bitwise_count(origins).astype(int).sum()


def members(origins: Any, count: int) -> Iterator[tuple[Any, Any]]:
    """A loop over all nodes, and whether each is in the set."""
    for k in loop(0, len(origins)):
        word, first = np.take(origins, k, mode="clip"), k * _BITS
        for bit in loop(0, np.minimum(count - first, _BITS)):
            yield first + bit, (word >> bit) & 1 != 0


def as_flags(origins: Any, count: int) -> Any:
    words, bits = np.divmod(np.arange(count), _BITS)
    return (origins[words] >> bits) & 1 != 0


def from_flags(flags: Any) -> Any:
    padded = np.append(flags, np.zeros(-len(flags) % _BITS, bool))
    return (padded.reshape(-1, _BITS) * (1 << np.arange(_BITS))).sum(axis=1)
