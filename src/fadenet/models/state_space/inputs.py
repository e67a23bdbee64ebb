"""Known inputs to the motion, such as a commanded acceleration or the speed of the wheels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.engine import Table, TreeNode


class Inputs(NamedTuple):
    """Each row of `values` holds from its time until the next one's, and 0 before the first."""

    times: np.ndarray  # in seconds on the model's clock, and in order
    values: np.ndarray  # by time and input

    @classmethod
    def none(cls, count: int) -> "Inputs":
        return cls(np.empty(0), np.empty((0, count)))

    def at(self, times: np.ndarray) -> np.ndarray:
        """The rows that hold at these times."""
        padded = np.vstack([np.zeros(self.values.shape[1]), self.values])
        return np.asarray(padded[np.searchsorted(self.times, times, "right")])


def split(marks: np.ndarray, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the marks lie among the edges of spans, those edges, and the inputs from each on.

    `marks` are the start and the steps, in the inputs' unit.
    """
    changes = inputs.times[(inputs.times > marks[0]) & (inputs.times < marks[-1])]
    edges = np.union1d(marks, changes)
    return np.searchsorted(edges, marks), edges, inputs.at(edges)


@dataclass
class Spans(TreeNode):
    """The time between the steps, cut wherever the inputs change.

    Span j begins at starts[j], lasts for lengths[j], and has the inputs values[j]. Those from
    first[i] up to stop[i] lead to step i. They are measured in seconds for a motion in continuous
    time, and in moves for one in discrete time. So inputs may come at any rate, and add no step.
    """

    first: Table
    stop: Table
    starts: Table
    lengths: Table
    values: Table

    @classmethod
    def of(cls, marks: np.ndarray, inputs: Inputs) -> "Spans":
        places, edges, values = split(marks, inputs)
        lengths = np.diff(edges, append=edges[-1])
        return cls(*map(Table, (places[:-1], places[1:], edges, lengths, values)))

    @property
    def count_moves(self) -> bool:
        return bool(self.starts.values.dtype.kind == "i")

    def blank(self, rows: int) -> "Spans":
        """Room for so many spans of one step, to be written before each."""
        starts, lengths, values = (
            Table(np.zeros((rows, *x.values.shape[1:]), x.values.dtype))
            for x in (self.starts, self.lengths, self.values)
        )
        return Spans(Table.constant(0), Table.constant(0), starts, lengths, values)


def coarser(edges: np.ndarray, values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most so many edges, with each input's mean over the spans that are merged."""
    if len(edges) <= most:
        return edges, values
    kept = np.unique(np.linspace(0, len(edges) - 1, most).astype(int))
    totals = np.add.reduceat(values[:-1] * np.diff(edges)[:, None], kept[:-1])
    return edges[kept], np.vstack([totals / np.diff(edges[kept])[:, None], values[-1]])
