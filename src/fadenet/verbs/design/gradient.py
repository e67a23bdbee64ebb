"""What the search for steps and weights needs to know of a cost."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Unsettled(Exception):
    """The moments do not decay, or not as fast as was asked."""


@dataclass
class Slopes:
    """Of a cost, by the logarithm of each step and by each weight, and where that cost arises.

    The error that gains cause is quadratic in what they let in of the truth, so by Euler's theorem
    half of each link's slope by that is its share.
    """

    steps: np.ndarray
    weights: np.ndarray
    node_noise: np.ndarray
    link_noise: np.ndarray
    link_gain: np.ndarray

    @classmethod
    def zero(cls, nodes: int, links: int) -> "Slopes":
        return cls(*(np.zeros(size) for size in (nodes, links, nodes, links, links)))


class Priced(NamedTuple):
    value: float
    slopes: Slopes
    drift: float = 0.0  # the part of the value that the truth's random walk causes
