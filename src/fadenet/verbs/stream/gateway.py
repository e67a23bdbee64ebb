"""From a log's lines to the estimates of each tag: what `replay` does, as the lines come."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.errors import InputError, within
from fadenet.logs import Log
from fadenet.logs.arriving import LineReader
from fadenet.logs.companions import Companion, Courses, series_of
from fadenet.logs.data import InputTable, Truth
from fadenet.logs.reading import require_columns
from fadenet.logs.window import Window
from fadenet.models import StateSpace
from fadenet.models.state_space.inputs import Inputs
from fadenet.scenario import Scenario
from fadenet.verbs.replay import Stream
from fadenet.verbs.replay.notices import Notices
from fadenet.verbs.replay.preparing import require_fit
from fadenet.verbs.stream.printing import Printer
from fadenet.verbs.stream.tag import Tag

MOST_TAGS = 10_000  # beyond which the one that has been silent longest is forgotten
_STEPS_WITHOUT_INPUTS = 10  # after which that is told
Saved = tuple[dict[str, Any], dict[str, np.ndarray]]


class Gateway:
    """One compiled stream serves all tags, whose states take turns in it."""

    def __init__(self, scenario: Scenario, estimator: str | None, wait: float) -> None:
        if scenario.data is None:
            raise InputError("this table is required, to say what the lines hold", "data")
        require_columns(data := scenario.data)
        self._data, self._wait, self._notices = data, wait, Notices()
        self._nodes, self._model = scenario.network.graph().nodes, scenario.model
        require_fit(
            scenario, self._nodes, bool(data.response), bool(data.inputs), bool(data.sensor)
        )
        self.stream = Stream(scenario, estimator)
        if data.values and data.width != self.stream.width:
            problem = f"found {data.width} columns, but a reading has {self.stream.width} values"
            raise InputError(problem, "data.values")
        self.reader = LineReader(data, self._nodes, self._say)
        self._printer = Printer(scenario, self.stream.estimator)
        self._tags: dict[str, Tag] = {}  # from the one that has been silent longest
        self._states: dict[str, Saved] = {}  # of those whose turn it is not
        self._running, self._blank = "", self._copy() if data.track else None
        self._files = dict(self._companions())
        self._courses: dict[str, dict[str, Courses]] = {}  # by tag and setting
        self._inputs: dict[str, Inputs] = {}  # by tag, from their file
        self.late = self.steps = 0

    def _companions(self) -> Iterator[tuple[str, Companion]]:
        """Inputs and settings that have a file of their own are read at the start."""
        for key, table in series_of(self._data).items():
            if table.file and not isinstance(table, Truth):
                companion = Companion(None, self._data, table, self._nodes, key)
                yield key.removeprefix("data."), companion
            elif not isinstance(table, Truth | InputTable):
                raise InputError(
                    "a stream takes it from the reading's own row, or a file", f"{key}.where"
                )

    def _say(self, cause: Any, message: str) -> None:
        self._notices.say(cause, self.steps, message)

    def _copy(self) -> Saved:
        header, arrays = self.stream.state()
        return header, {name: array.copy() for name, array in arrays.items()}

    def _turn_to(self, name: str) -> None:
        if self._blank and name != self._running:
            if self._running in self._tags:
                self._states[self._running] = self._copy()
            self.stream.restore(*self._states.pop(name, self._blank))
            self._running = name

    def _tag(self, name: str, with_window: bool) -> Tag:
        in_lines = None if "inputs" in self._files else self._data.inputs
        tag = self._tags[name] = self._tags.pop(name) if name in self._tags else Tag(in_lines)
        if with_window and not tag.window:
            assert self.reader.like and self.reader.zero is not None
            sensor = getattr(self._model, "sensor", ())
            tag.window = Window(self._data, self._nodes, sensor, self.reader.like, self.reader.zero)
        return tag

    def take(self, lines: list[bytes], now: float, stamp: float | None = None) -> Iterator[str]:
        """The output that these lines complete."""
        names = {}
        for batch in self.reader.read(lines, stamp):
            names[batch.track] = tag = self._tag(batch.track, bool(len(batch.seconds)))
            if len(late := tag.add(batch, now)):
                self.late += len(late)
                self._say(
                    "late",
                    f"a reading came {max(late.max(), 0):.3g} s behind the last closed step, "
                    "and is dropped; give a longer --wait, or check the clock",
                )
        for name, tag in names.items():
            yield self._close(name, tag.cutoff(self._wait, None))
        in_lines = self._data.inputs and "inputs" not in self._files
        if in_lines and self.steps >= _STEPS_WITHOUT_INPUTS and not self.reader.input_rows:
            self._say("inputs", "no line has held any inputs so far; check data.inputs")
        while len(self._tags) > MOST_TAGS:
            yield self._close(name := next(iter(self._tags)), math.inf)
            self._running = "" if self._running == name else self._running
            by_tag = self._tags, self._states, self._courses, self._inputs, self.reader.memory
            for table in by_tag:
                table.pop(name, None)
            self._say(
                "tags", f"there are over {MOST_TAGS:,} tags, so the longest silent are forgotten"
            )

    def idle(self, now: float) -> Iterator[str]:
        """The output that has waited long enough, while no line is coming."""
        for name, tag in self._tags.items():
            if self._wait and tag.window and len(tag.window.rows.nodes):
                yield self._close(name, tag.cutoff(self._wait, now))

    def finish(self) -> Iterator[str]:
        """The output of all steps that still wait."""
        return (self._close(name, math.inf) for name in self._tags)

    def _period(self, window: Window) -> float | None:
        """Of a motion in discrete time: what the first tag's times have shown."""
        if not isinstance(self._model, StateSpace) or self._model.motion.continuous:
            return None
        if not window.period:
            known = (tag.window.period for tag in self._tags.values() if tag.window)
            window.period = next(filter(None, known), None)
        with within("model"):
            window.find_period("the motion is in discrete time")
        return window.period

    def _close(self, name: str, cutoff: float) -> str:
        tag = self._tags[name]
        if not (window := tag.window):
            return ""
        period, log = self._period(window), window.close(cutoff)
        if not (window.start and (log or tag.is_overfull)):
            return ""
        self._turn_to(name)
        if name not in self._courses:
            self._open_files(name, window)
        if clock := self.stream.clock:
            clock.expect(window.like, period)
            if self._data.inputs and "inputs" not in self._files:
                times, values = tag.take_inputs(cutoff)
                clock.hold(Inputs(times + float(window.zero - window.start.origin), values))
        return self._step(name, window, log, tag.printed) if log else ""

    def _open_files(self, name: str, window: Window) -> None:
        assert window.start
        self._courses[name] = {
            key: x.courses(name, window.start) for key, x in self._files.items() if key != "inputs"
        }
        if "inputs" in self._files:
            self._inputs[name] = self._files["inputs"].inputs(name, window.start)

    def _step(self, name: str, window: Window, log: Log, printed: float) -> str:
        assert window.start
        stream, seconds, settings = self.stream, log.times.since(window.start.origin), log.settings
        for key, courses in self._courses[name].items():
            settings[key.removeprefix("sensor.")] = self._files[key].setting(
                courses, seconds, log.times.rounding
            )
        if stream.clock and (inputs := self._inputs.get(name)):
            begin = -math.inf if stream.clock.now is None else stream.clock.now
            rows = slice(*np.searchsorted(inputs.times, [begin, seconds[-1]], "right"))
            stream.clock.hold(Inputs(inputs.times[rows], inputs.values[rows]))
        last = np.append(np.diff(log.times.numbers) != 0, True)  # at its time
        shown = last & (log.times.since(window.zero) > printed)
        estimates, covariances = [], []
        for k, (time, show) in enumerate(
            zip(log.times.numbers.tolist(), shown.tolist(), strict=True)
        ):
            regressors = None if log.regressors is None else log.regressors[k]
            sensor = {key: x[k] for key, x in settings.items()}
            estimate = stream.step(log.values[k], regressors, time=time, sensor=sensor)
            if show:
                estimates.append(estimate)
                covariances.append(stream.covariances)
        self.steps += len(shown)
        return self._printer.lines(
            name, log.times[shown], estimates, covariances, self.reader.packed_dates
        )

    def state(self, ending: bool) -> Saved:
        """All tags' filters, stacked, and their rows that wait, which an `ending` run prints."""
        states = [
            self._copy() if name == self._running else self._states.get(name, self._blank)
            for name in self._tags
        ]
        tags = {}
        for (name, tag), state in zip(self._tags.items(), states, strict=True):
            waiting = tag.window.waiting() if tag.window and ending else ()
            tags[name] = tag.state() | {
                "stream": state and state[0],
                "printed": max([tag.printed, *waiting]),
            }
        stacked = {
            key: np.stack([x[1][key] for x in states if x])
            for key in self.stream.state()[1]
            if states
        }
        return {"reader": self.reader.state(), "tags": tags}, stacked

    def restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.reader.restore(header["reader"])
        for row, (name, state) in enumerate(header["tags"].items()):
            tag = self._tag(name, bool(state["window"]))
            tag.restore(state)
            tag.printed = state["printed"]
            self._states[name] = state["stream"], {key: x[row] for key, x in arrays.items()}
            self.stream.restore(*self._states[name])  # which checks that it fits
        self._running = next(reversed(self._tags), "")
        self._states.pop(self._running, None)
