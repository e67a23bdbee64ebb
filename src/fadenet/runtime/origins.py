"""Sets of nodes, as the bits of an array of integers. A flood joins them 32 nodes at a time."""

from collections.abc import Iterator

import numpy as np

from fadenet.engine import loop

_SHIFT, _BITS = 5, 32


def _words(count: int) -> int:
    return -(-count // _BITS)


def only(node: int, count: int) -> np.ndarray:
    """One of `count` nodes."""
    return np.where(np.arange(_words(count)) == node >> _SHIFT, 1 << (node & _BITS - 1), 0)


def size(origins: np.ndarray) -> int:
    return np.bitwise_count(origins).astype(int).sum()


def members(origins: np.ndarray, count: int) -> Iterator[tuple[int, bool]]:
    """A loop over all nodes, and whether each is in the set."""
    for k in loop(0, len(origins)):
        word, first = np.take(origins, k, mode="clip"), k * _BITS
        for bit in loop(0, np.minimum(count - first, _BITS)):
            yield first + bit, (word >> bit) & 1 != 0


def as_flags(origins: np.ndarray, count: int) -> np.ndarray:
    words, bits = np.divmod(np.arange(count), _BITS)
    return (origins[words] >> bits) & 1 != 0


def from_flags(flags: np.ndarray) -> np.ndarray:
    padded = np.append(flags, np.zeros(-len(flags) % _BITS, bool))
    return (padded.reshape(-1, _BITS) * (1 << np.arange(_BITS))).sum(axis=1)
