"""What the search for steps and weights needs to know of a cost."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Unsettled(Exception):
    """The moments do not decay, or not as fast as was asked."""


@dataclass
class Gradient:
    """A cost's derivatives by each step's logarithm and by each weight, and its parts by cause.

    The cost is linear in each noise's variance, so that part is exact. It is quadratic in what the
    gains let in of the truth, so by Euler's theorem a link's part is half its derivative by that.
    """

    steps: np.ndarray
    weights: np.ndarray
    node_noise: np.ndarray
    link_noise: np.ndarray
    link_gain: np.ndarray

    @classmethod
    def zero(cls, nodes: int, links: int) -> "Gradient":
        return cls(*(np.zeros(size) for size in (nodes, links, nodes, links, links)))


class Cost(NamedTuple):
    """The steady MSD, or a barrier on the settling time, with its gradient."""

    value: float
    gradient: Gradient
    drift: float = 0.0  # the part of the value that the truth's random walk causes
