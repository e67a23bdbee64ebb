"""A node's readings, as lines that come from a pipe or a growing file."""

import heapq
import json
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from fadenet.errors import InputError, suggest
from fadenet.logs.read_report import LONGEST_LINE, tell_ignored
from fadenet.verbs.live.lines import Lines
from fadenet.verbs.replay.notices import Moment, Notices
from fadenet.verbs.replay.samples import as_inputs

MOST_A_STEP = 1000  # lines
_MOST_HELD, _MOST_HELD_A_STEP = 10_000, 100  # lines that are for later steps
_FAR = 100  # steps
_ARRIVALS = 5  # steps in which more came while older lines waited, which shows a live source
_BLOCK = 4096  # bytes. A pipe that gets as much in a step is being filled from a recording
_RELAYS = "the node goes on relaying, so check the sensor's program"
_KEYS = ("step", "values", "response", "regressors", "inputs")


class InputReading(NamedTuple):
    values: list[complex] | None = None
    regressors: list[complex] | None = None
    step: int | None = None  # that it is meant for
    inputs: list[complex] | None = None
    sensor: dict[str, ArrayLike] | None = None  # the settings that `[data]` has taken from its row


def _number(item: Any) -> complex:
    if item is None or item == "":
        return float("nan")
    if isinstance(item, str):
        return complex(item) if "j" in item else float(item)
    if isinstance(item, bool):
        raise TypeError
    return float(item)


def _numbers(items: Any) -> list[complex] | None:
    return None if items is None else [*map(_number, items if type(items) is list else [items])]


def parse(line: bytes, regression: bool) -> InputReading:
    """A JSON object, or bare numbers, of which a regression's first is the response."""
    try:
        text = line.decode("utf-8-sig").strip()
        if not text.startswith("{"):
            row = [*map(_number, re.split(r"\s*,\s*|\s+", text))] if text else None
            return InputReading(row[:1], row[1:]) if row and regression else InputReading(row)
        entry = json.loads(text)
        values, step = entry.get("values", entry.get("response")), entry.get("step")
        regressors, inputs = (_numbers(entry.get(key)) for key in ("regressors", "inputs"))
        reading = InputReading(_numbers(values), regressors, step, inputs)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"found {line[:60]!r}; expected numbers, or a JSON object") from None
    if unknown := [key for key in entry if key not in _KEYS]:
        raise InputError(f"unknown key; {suggest(unknown[0], _KEYS)}", f"{unknown[0]!r:.40}")
    if step is not None and type(step) is not int:
        raise InputError(f"found {step!r:.60}; expected a whole number", "step")
    return reading


class Feed:
    """Each step's reading, without ever waiting for one. `check` may refuse a line.

    A step takes the line that names it, or else the next line or, with `latest`, the last that has
    come. Lines for later steps are held aside, so that they hold up no others. `path` is the name
    under which the descriptor was opened.
    """

    def __init__(
        self,
        descriptor: int,
        regression: bool,
        check: Callable[..., None],
        latest: bool = False,
        path: Path | None = None,
        input_count: int = 0,
    ) -> None:
        self._input_count = input_count
        self._lines, self._regression, self._check = Lines(descriptor, path), regression, check
        self._latest, self._notices = latest, Notices()
        self._held: dict[int, InputReading] = {}
        self._held_steps: list[int] = []  # as a heap
        self._places: dict[int, tuple[int, int]] = {}  # of those lines in the present file
        self._files = self._step = self._written = self._arrivals = 0
        self._last_line: Moment | None = None
        self._catching_up = False
        self.counts = {"used": 0, "unreadable": 0, "passed over": 0}

    @property
    def position(self) -> int:
        """In bytes, after the last line that was read."""
        return self._lines.position

    def bookmark(self) -> dict[str, Any]:
        """The arguments of `seek`, as JSON data."""
        witness = self._lines.witness.hex()
        return {"position": self.position, "witness": witness, "held": self._places}

    def seek(self, position: int, witness: str = b"\n".hex(), held: Any = None) -> None:
        """Go on where an earlier run stopped, if this is the file that it was reading."""
        if self._lines.seek(position, bytes.fromhex(witness)):
            for place in (held or {}).values():
                if (reading := self._parsed(self._lines.at(*place))) and reading.step is not None:
                    self._hold(reading.step, reading, place)

    def _say(self, cause: Hashable, message: str) -> None:
        self._notices.say(cause, self._step, message)

    def _parsed(self, line: bytes) -> InputReading | None:
        try:
            if self._lines.overlong:
                raise InputError(f"it is over the limit of {LONGEST_LINE:,} bytes")
            reading = parse(line.rstrip(b"\n"), self._regression)
            self._check(reading.values, reading.regressors)
            if reading.inputs is not None:
                as_inputs(reading.inputs, self._input_count)
        except InputError as error:
            self.counts["unreadable"] += 1
            tell_ignored(self._say, self._lines.number, error, self.counts["unreadable"])
            return None
        return reading

    def _hold(self, step: int, reading: InputReading, place: tuple[int, int]) -> None:
        if step in self._held:
            self.counts["passed over"] += 1
            if not self._latest:
                return
        else:
            heapq.heappush(self._held_steps, step)
        self._held[step], self._places[step] = reading, place

    def _release(self) -> InputReading | None:
        """The held line for this step. Those for steps that were missed are passed over."""
        while self._held_steps and self._held_steps[0] <= self._step:
            reading = self._held.pop(step := heapq.heappop(self._held_steps))
            self._places.pop(step, None)
            if step == self._step:
                return reading
            self.counts["passed over"] += 1
        return None

    def _next(self) -> bytes | None:
        line = self._lines.next()
        if self._files != self._lines.files:
            self._files, self._places = self._lines.files, {}
        return line

    def _read_on(self, chosen: InputReading | None) -> InputReading | None:
        """This step's line, given the one that was held for it."""
        step, newest, stale = self._step, self._latest or self._catching_up, None
        room = min(len(self._held) + _MOST_HELD_A_STEP, _MOST_HELD)
        for left in reversed(range(MOST_A_STEP)):
            if (chosen and not newest) or len(self._held) >= room:
                break
            if not left and chosen and chosen.step is None:  # too many to read each
                self.counts["passed over"] += self._lines.skip()
            if (line := self._next()) is None:
                if stale is not None and not chosen:
                    self._say(
                        "stale",
                        f"the input's line for step {stale} came too late, and is passed over; "
                        "write it before its step begins, or leave out its step",
                    )
                break
            self._last_line = Moment.now(step)
            if not (reading := self._parsed(line)):
                continue
            if reading.step is None or reading.step == step:
                self.counts["passed over"] += chosen is not None
                chosen = reading
            elif reading.step > step:
                self._hold(reading.step, reading, (self.position - len(line), len(line)))
            else:
                self.counts["passed over"] += 1
                stale = reading.step
        return chosen

    def _is_behind(self, queueing: bool) -> bool:
        """Whether a live source keeps writing while its older lines are `queueing` unread.

        A recording is no such source: it is there all at once, or comes in large blocks.
        """
        if not (queueing and self._lines.is_waiting()):
            self._arrivals = self._written = 0
            return False
        before, self._written = self._written, self._lines.written()
        growth = self._written - before if before else 0
        self._arrivals += growth > 0 and (self._lines.is_file or growth < _BLOCK)
        return self._arrivals >= _ARRIVALS

    def _keep_up(self, chosen: InputReading | None) -> None:
        """Old readings would put a filter behind its target. To a regression they are as good."""
        if self._latest or not self._is_behind(chosen is not None and chosen.step is None):
            return
        if self._regression:
            self._say("behind", "lines wait for their turn, and grow old; --latest skips them")
            return
        self._catching_up = True
        self._say(
            "behind",
            "the input is ahead of the node, so its older lines are passed over; "
            "to keep them all, give each its step",
        )

    def _review_held(self) -> None:
        """Say so if they are all far off. If they fill the room, a live source's newer ones win."""
        nearest, full = self._held_steps[0], len(self._held) >= _MOST_HELD
        if nearest <= self._step + _FAR:
            return
        fate = "the rest of the input waits behind" if full else "it is kept"
        self._say(
            ("far", full),
            f"a line of the input is for step {str(nearest)[:30]}, and {fate} until then; "
            "if that is not meant, count the steps from live.start",
        )
        if full and self._is_behind(True):
            self.counts["passed over"] += len(self._held)
            self._held, self._held_steps, self._places = {}, [], {}

    def take(self, step: int) -> InputReading:
        """The reading for this step, which is empty if there is none."""
        self._step, passed = step, self.counts["passed over"]
        chosen = self._read_on(self._release())
        self._catching_up &= self.counts["passed over"] > passed
        if len(self._held) < _MOST_HELD:
            self._keep_up(chosen)
        if self._held:
            self._review_held()
        else:
            self._note_silence(idle=not chosen)
        self.counts["used"] += chosen is not None and chosen.values is not None
        return chosen or InputReading()

    def _note_silence(self, idle: bool) -> None:
        if idle and self._lines.stopped:
            self._say("ended", f"the input {self._lines.stopped}; {_RELAYS}")
        elif self._last_line and self._last_line.is_long_before(self._step):
            self._say("ended", f"no line has come since step {self._last_line.step}; {_RELAYS}")
