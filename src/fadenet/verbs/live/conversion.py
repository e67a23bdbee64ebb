"""From the numbers that a node is given in one step to its reading, as `[data]` describes it."""

from fractions import Fraction

import numpy as np

from fadenet.logs import Data
from fadenet.logs.layouts import mask_values
from fadenet.logs.log import Times
from fadenet.logs.reading import Sensors
from fadenet.logs.window import Held, Window
from fadenet.network import Nodes
from fadenet.verbs.live.feed import InputReading

_STEPS = Times(np.zeros(1))  # a window's times here count the node's steps


class Conversion:
    """Ranges, scales, lags and repeats are the log reader's own, with each step as one bin."""

    def __init__(self, data: Data, nodes: Nodes, sensor: Sensors, index: int) -> None:
        repeats = "mean" if data.repeats == "mean" else "last"  # a step takes one reading
        self._data = data.model_copy(update={"bin": 1.0, "period": 1.0, "repeats": repeats})
        self._nodes, self._sensor, self._index = nodes, sensor, index
        self.window = self._new_window()  # which holds the rows that lags look back to

    def _new_window(self) -> Window:
        window = Window(self._data, self._nodes, self._sensor, _STEPS, Fraction(0))
        window.start = _STEPS
        return window

    def checked(self, numbers: list[complex]) -> Held:
        """One row of the columns in use, with what is not valid left out."""
        row = Held(np.zeros(1), np.array([self._index]), np.array([numbers]))
        mask_values(rows := row.as_rows(_STEPS, self._data), self._data)
        return Held.of(rows)

    def reading(self, rows: Held, step: int) -> InputReading:
        """Of the node's own among these rows."""
        if step <= self.window.closed:  # as when the clock is set back
            self.window = self._new_window()
        rows = rows.picked(rows.nodes == self._index)
        if not len(rows.nodes):
            return InputReading()
        # Different times stay different, or equal values would be taken for copies.
        _, order = np.unique(rows.numbers, return_inverse=True)
        self.window.add(rows._replace(numbers=step + order / (4 * len(order))))
        log = self.window.close(step + 1)
        assert log
        values = log.values[-1, self._index].tolist()
        regressors = None if log.regressors is None else log.regressors[-1, self._index].tolist()
        return InputReading(
            values, regressors, sensor={k: x[-1, self._index] for k, x in log.settings.items()}
        )
