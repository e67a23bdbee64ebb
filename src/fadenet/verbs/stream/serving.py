"""`fadenet stream`: a gateway between standard input and standard output."""

import contextlib
import math
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from fadenet.errors import InputError
from fadenet.logs.arriving import LABEL
from fadenet.report.strict_json import dumps
from fadenet.scenario import Scenario
from fadenet.scenario.identity import digest
from fadenet.verbs.replay import checkpoint
from fadenet.verbs.replay.notices import Notices
from fadenet.verbs.replay.saving import Saver
from fadenet.verbs.stream.gateway import Gateway
from fadenet.verbs.stream.source import Source

_GLANCE, _SAVE_SECONDS = 0.05, 1.0
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class _StateFile:
    """It is checked and read at the start, and written in the background from then on."""

    def __init__(self, path: Path, scenario: Scenario, gateway: Gateway) -> None:
        data, name = scenario.data, gateway.stream.estimator
        assert data
        rows = [data.columns, data.track, data.time_unit, data.inputs and data.inputs.values]
        self._identity = digest([checkpoint.fingerprint(scenario, name), rows])
        self._gateway, self._saver, self._notices = gateway, Saver(path), Notices()
        self._saved = 0  # lines
        if path.exists():
            with checkpoint.reading(path) as (header, arrays):
                if header.get("gateway") != self._identity:
                    raise InputError(
                        "it was saved by another command, or with another scenario or estimator; "
                        "remove it to begin anew"
                    )
                gateway.restore(header, arrays)
        self.save(ending=False)

    def _start(self, ending: bool) -> None:
        header, arrays = self._gateway.state(ending)
        self._saver.start(header | {"gateway": self._identity}, arrays)

    def save(self, ending: bool) -> None:
        with contextlib.suppress(InputError):  # an earlier failure is repeated or mended now
            self._saver.wait()
        self._start(ending)
        self._saver.wait()

    def save_if_due(self) -> None:
        """A full disk must not stop the tracking."""
        progress = self._gateway.reader.lines + self._gateway.steps
        try:
            if self._saver.is_due(_SAVE_SECONDS) and progress != self._saved:
                self._start(ending=False)
                self._saved = progress
        except InputError as error:
            self._saved = -1
            self._notices.say(
                "saving", self._gateway.steps, f"{error}; it goes on, and tries again"
            )


def serve(
    scenario: Scenario,
    estimator: str | None,
    file: BinaryIO,
    write: Callable[[str], bool],
    wait: float,
    state: Path | None,
    stamp: bool,
) -> None:
    """Until the input ends, a signal comes, or `write` says that nobody reads the output."""
    if not 0 <= wait < math.inf:
        raise InputError(f"found {wait:g}; expected seconds, at least 0", "--wait")
    data, signals = scenario.data, list[int]()
    source = Source(file, data.encoding if data else None)
    if data:  # the source has done the decoding
        scenario = scenario.model_copy(update={"data": data.model_copy(update={"encoding": None})})
    gateway = Gateway(scenario, estimator, wait)
    saving = _StateFile(state, scenario, gateway) if state else None

    with contextlib.ExitStack() as stack:
        for number in (x for x in _SIGNALS if signal.getsignal(x) != signal.SIG_IGN):
            before = signal.signal(number, lambda number, _: signals.append(number))
            stack.callback(signal.signal, number, before)
        while not (source.ended or signals):
            lines, output = source.take(_GLANCE), list[str]()
            if lines:
                output += gateway.take(lines, time.monotonic(), time.time() if stamp else None)
            if source.is_dry and not source.ended:
                output += gateway.idle(time.monotonic())
            if any(output) and not write("".join(output)):
                return
            if saving:
                saving.save_if_due()
        # The steps that wait are saved as such, since the next run may have more rows for them.
        if saving:
            saving.save(ending=True)
        write("".join(gateway.finish()))
    reader = gateway.reader
    if source.failure:
        raise InputError(f"cannot read it: {source.failure.strerror}", file=LABEL)
    if source.ended:
        reader.require_some()
    tally = {"lines": reader.lines, "steps": gateway.steps, "late": gateway.late}
    print(dumps(tally | {"dropped": reader.dropped}), file=sys.stderr)
    if signal.SIGINT in signals:
        raise KeyboardInterrupt
