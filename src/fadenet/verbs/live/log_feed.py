"""A node's readings where the scenario has `[data]`: the log's own lines, or bare numbers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fadenet.errors import InputError, listing
from fadenet.scenario import Scenario
from fadenet.verbs.live.feed import MOST_A_STEP, Feed, InputReading, parse
from fadenet.verbs.live.node import Node
from fadenet.verbs.replay.notices import Moment

if TYPE_CHECKING:
    from fadenet.verbs.live.conversion import Conversion
    from fadenet.verbs.live.recording import Recording


class LogFeed(Feed):
    """The first lines show which form they have. Polars is loaded only once it is needed."""

    def __init__(
        self, descriptor: int, scenario: Scenario, node: Node, latest: bool, path: Path | None
    ) -> None:
        data = scenario.data
        assert data
        self._data, self._scenario, self._node = data, scenario, node
        units = any(x.looks_back or x.offset or x.scale != 1 for x in data.terms)
        self._converts = bool(units or data.valid or data.sensor or data.geodetic)
        check = self._check_count if self._converts else node.check
        super().__init__(descriptor, node.has_regressors, check, latest, path, node.input_count)
        tables = {"inputs": data.inputs, **{f"sensor.{k}": x for k, x in data.sensor.items()}}
        for key, table in tables.items():
            if table and (table.file or (table.where and key != "inputs")):
                raise InputError(
                    "a node takes it from its own lines; give its columns", f"data.{key}"
                )
        self._log: Recording | None = None
        self._bare = False  # whether its lines have turned out to be the node's own form
        self._conversion = self._new_conversion() if self._converts else None

    def _new_conversion(self) -> "Conversion":
        from fadenet.verbs.live.conversion import Conversion

        nodes = self._scenario.network.graph().nodes
        sensor = getattr(self._scenario.model, "sensor", ())
        return Conversion(self._data, nodes, sensor, nodes.number(self._node.name))

    def _begin_log(self) -> "Recording":
        from fadenet.verbs.live.recording import Recording

        self._conversion = self._conversion or self._new_conversion()
        self._log = Recording(self._scenario, self._node, self._say)
        return self._log

    def _check_count(self, values: list[complex] | None, regressors: list[complex] | None) -> None:
        columns = self._data.columns
        if values is not None and (count := len(values) + len(regressors or ())) != len(columns):
            raise InputError(
                f"found {count} numbers; expected those of the columns {listing(columns)}"
            )

    def _is_bare(self, line: bytes) -> bool:
        """Columns that go by number make a log's line longer than a reading."""
        try:
            reading = parse(line, False)
        except InputError:
            return False
        numbered = all(isinstance(x, int) for x in self._data.time)
        return b"{" in line or not numbered or len(reading.values or ()) <= len(self._data.columns)

    def find_form(self) -> None:
        """Lines of neither form, such as a banner, may yet turn out to lie above a header."""
        for _ in range(MOST_A_STEP):
            if (
                self._bare
                or (self._log and self._log.is_begun)
                or (line := self._lines.peek()) is None
            ):
                return
            if not line.strip() and not self._log:
                return  # a step with no reading
            if self._is_bare(line):
                self.counts["unreadable"] += self._log.lines if self._log else 0
                self._bare, self._log = True, None
            else:
                (self._log or self._begin_log()).read(self._lines, 1)

    def bookmark(self) -> dict[str, Any]:
        own = self._log.bookmark() if self._log else {"log": None}
        return (
            super().bookmark()
            | own
            | {"lags": self._conversion and self._conversion.window.state()}
        )

    def seek(
        self,
        position: int,
        witness: str = b"\n".hex(),
        held: Any = None,
        log: Any = None,
        lags: Any = None,
    ) -> None:
        super().seek(position, witness, held)
        if log and self.position == position:
            self._begin_log().restore(log, midway=position > 0)
        if lags and self._conversion:
            self._conversion.window.restore(lags)

    def take(self, step: int) -> InputReading:
        self._step = step
        self.find_form()
        if self._log:
            return self._from_log(self._log, step)
        reading = super().take(step)
        if reading.inputs is not None and self._data.inputs:
            terms = zip(self._data.inputs.terms, reading.inputs, strict=True)
            reading = reading._replace(inputs=[term.scale * x + term.offset for term, x in terms])
        if not (self._converts and self._conversion) or reading.values is None:
            return reading
        rows = self._conversion.checked(reading.values + (reading.regressors or []))
        return self._conversion.reading(rows, step)._replace(inputs=reading.inputs)

    def _from_log(self, log: "Recording", step: int) -> InputReading:
        assert self._conversion
        behind = not self._regression and self._is_behind(log.is_ahead)
        if behind and not self._latest:
            self._say(
                "behind", "the input is ahead of the node, so its older lines are passed over"
            )
        newest = self._latest or behind
        if log.is_begun and (newest or not log.is_ahead) and log.read(self._lines, MOST_A_STEP):
            self._last_line = Moment.now(step)
        rows, inputs, passed = log.take(newest)
        reading = self._conversion.reading(rows, step)._replace(inputs=inputs)
        self.counts["used"] += reading.values is not None
        self.counts["passed over"] += passed
        self.counts["unreadable"] = log.unusable
        self._note_silence(idle=not log.is_ahead and reading.values is None)
        return reading
