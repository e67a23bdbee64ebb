"""What sending costs."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fadenet.errors import within
from fadenet.network.graph import Graph
from fadenet.parts import Part


class Energy(Part):
    """A bit that is sent over a distance d costs 2·electronics + amplifier·d^exponent."""

    electronics: Annotated[float, Field(ge=0)]
    """For a bit, at the sender and again at the receiver, in a unit of your choice."""
    amplifier: Annotated[float, Field(ge=0)] = 0.0
    exponent: Annotated[float, Field(ge=0)] = 2.0

    def of_a_bit(self, graph: Graph) -> np.ndarray:
        """By epoch and link."""
        costs = np.full((graph.epoch_count, len(graph)), 2 * self.electronics)
        if not self.amplifier:
            return costs
        with within("amplifier"):
            return costs + self.amplifier * graph.distances() ** self.exponent
