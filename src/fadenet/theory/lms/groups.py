"""Sets of nodes that are linked."""

from typing import Literal

import numpy as np

from fadenet.theory.lms.recursion import Hops, Recursion


def labels(nodes: int, hops: Hops, connection: Literal["weak", "strong"]) -> np.ndarray:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    links = csr_array((np.ones(len(hops.senders)), (hops.receivers, hops.senders)), (nodes, nodes))
    return np.asarray(connected_components(links, connection=connection)[1])


def upstream(hops: Hops, chosen: np.ndarray) -> np.ndarray:
    """The chosen nodes, and all that they hear through any number of links."""
    chosen = chosen.copy()
    while len(further := hops.senders[chosen[hops.receivers] & ~chosen[hops.senders]]):
        chosen[further] = True
    return chosen


def _members(labels: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(labels, minlength=count))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def groups(recursion: Recursion, labels: np.ndarray) -> list[tuple[np.ndarray, Recursion]]:
    """The nodes of each label from 0 up, and their own recursion."""
    hops, count = recursion.hops(), labels.max() + 1
    members = zip(_members(labels, count), _members(labels[hops.receivers], count), strict=True)
    return [(nodes, recursion.among(nodes, hops.only(heard))) for nodes, heard in members]
