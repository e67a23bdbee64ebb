"""A log's own lines at a node, whose steps go by its clock and not by the log's times."""

import collections
import itertools
import math
from typing import Any

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.arriving import LineReader
from fadenet.logs.log import held
from fadenet.logs.read_report import Say
from fadenet.logs.rows import UNSELECTED
from fadenet.logs.window import Held
from fadenet.scenario import Scenario
from fadenet.verbs.live.lines import Lines
from fadenet.verbs.live.node import Node


class Recording:
    """Each step takes one period of the log's time, as a bin of `replay` does.

    When nothing waits, that period moves to the first new line, so a live sensor's line is used in
    the next step. A model with no period takes one of the log's times a step.
    """

    def __init__(self, scenario: Scenario, node: Node, say: Say) -> None:
        data, motion = scenario.data, getattr(scenario.model, "motion", None)
        assert data
        self._data, self._nodes, self._say = data, scenario.network.graph().nodes, say
        self._reader = LineReader(data, self._nodes, say)
        self._index = self._nodes.number(node.name)
        self._period = (
            data.period or data.bin or (node.period if motion and motion.continuous else 0.0)
        )
        self._rows, self._inputs = Held.none(len(data.columns)), Held.none(self._reader.input_count)
        self._centre: float | None = None  # the second of the log that the next step is at
        # The seconds up to which it, and an earlier run, have come.
        self._taken = self._skipping = -math.inf
        self._places = collections.deque[tuple[float, dict[str, Any]]]()  # by a batch's last second
        self._track: str | None = None
        self._dry = True  # no line was waiting at the last look

    @property
    def lines(self) -> int:
        return self._reader.lines

    @property
    def unusable(self) -> int:
        return self._reader.dropped.total() - self._reader.dropped[UNSELECTED]

    @property
    def is_begun(self) -> bool:
        """Whether a header or a row has been found."""
        return self._reader.is_begun

    @property
    def _seconds(self) -> np.ndarray:
        return np.concatenate([self._rows.numbers, self._inputs.numbers], dtype=float)

    def _edge(self) -> float:
        """The second before which the next step's rows lie."""
        first = self._seconds.min(initial=math.inf)
        if not self._period:
            return float(np.nextafter(first, math.inf))
        return (first if self._centre is None else self._centre) + self._period * (0.5 - 1e-9)

    @property
    def is_ahead(self) -> bool:
        """Whether rows of later steps wait, so that the next step has all of its own."""
        return bool((self._seconds >= self._edge()).any())

    def read(self, lines: Lines, most: int) -> bool:
        """Whether any had come."""
        place = {"position": lines.position, "witness": lines.witness.hex()}
        new = list(itertools.islice(iter(lines.next, None), most))
        if self._dry and not len(self._seconds):
            self._centre = None
        self._dry = not lines.is_waiting()
        try:
            batches = list(self._reader.read(new)) if new else []
        except InputError as error:  # the node must go on relaying
            self._say("form", f"the input's first {self.lines} lines are ignored: {error.problem}")
            self._reader, batches = LineReader(self._data, self._nodes, self._say), []
        for track, rows, _, inputs in batches:
            self._track = track if self._track is None else self._track
            if track != self._track:
                self._say(
                    "tags",
                    f"a node follows one tag, so all but {self._track!r} are passed over; "
                    "choose it with data.where",
                )
                self._reader.memory.pop(track)
                continue
            like, zero = self._reader.like, self._reader.zero
            if like and zero is not None:
                rows = rows._replace(numbers=rows.times(like).since(zero))
            wanted = rows.numbers >= self._skipping
            self._rows = self._rows.joined(
                rows.picked(wanted if self._period else wanted & (rows.nodes == self._index))
            )
            self._inputs = self._inputs.joined(inputs.picked(inputs.numbers >= self._skipping))
        if len(self._seconds) and new:
            self._places.append((self._seconds.max(), place))
            self._skipping = -math.inf
        return bool(new)

    def take(self, newest: bool) -> tuple[Held, list[complex] | None, int]:
        """The step's rows and inputs, and how many own rows were passed over for newer ones."""
        seconds, half, passed = self._seconds, self._period / 2, 0
        if len(seconds) and (newest or self._centre is None):
            self._centre = float(seconds.max() - 0.99 * half if newest else seconds.min())
        edge = math.inf if newest else self._edge()
        rows, inputs = (x.picked(x.numbers < edge) for x in (self._rows, self._inputs))
        self._rows, self._inputs = (x.picked(x.numbers >= edge) for x in (self._rows, self._inputs))
        if newest and len(seconds):
            own = rows.picked(rows.nodes == self._index)
            rows = own.picked(own.numbers >= own.numbers.max(initial=-math.inf) - self._period)
            passed = len(own.nodes) - len(rows.nodes)
        if len(seconds):
            self._taken = min(edge, np.nextafter(seconds.max(), math.inf))
        if self._centre is not None:
            self._centre += self._period
        while self._places and self._places[0][0] < edge:
            self._places.popleft()
        return rows, self._merged(inputs), passed

    def _merged(self, inputs: Held) -> list[complex] | None:
        """The sum of increments, or else the last value of each input."""
        if not self._data.inputs:
            return None
        order = np.argsort(inputs.numbers, kind="stable")
        if not self._data.inputs.increments:
            return list(held(inputs.values[order], np.nan)[-1]) if len(order) else None
        distinct = np.unique(
            np.nan_to_num(np.column_stack([inputs.numbers, inputs.values])), axis=0
        )
        return list(distinct[:, 1:].sum(axis=0))

    def bookmark(self) -> dict[str, Any]:
        """Where the oldest line that waits was read from, and what it takes to go on from there."""
        state = {"reader": self._reader.state(), "taken": self._taken, "centre": self._centre}
        return (self._places[0][1] if self._places else {}) | {"log": state}

    def restore(self, state: dict[str, Any], midway: bool) -> None:
        self._reader.restore(state["reader"], midway)
        self._taken = self._skipping = state["taken"]
        self._centre, self._dry = state["centre"], False
