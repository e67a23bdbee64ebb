"""`fadenet node`."""

import contextlib
import math
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Argument, Exit, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import parse_value, read_scenario
from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.deployment import Node
    from fadenet.deployment.feed import Feed
    from fadenet.deployment.outlet import Outlet
    from fadenet.scenario import Scenario

_PARTING_SECONDS = 2.0  # for which a node that is stopped waits for its output's reader

Name = Annotated[str, Argument(metavar="NODE", help="The name of the node to run.")]
Input = Annotated[
    Path | None,
    Option("--input", metavar="FILE", help="Follow this file, in place of standard input."),
]
Latest = Annotated[
    bool, Option("--latest", help="Take the newest line at each step, and not the next one.")
]
Estimator = Annotated[
    str | None, Option("--estimator", metavar="NAME", help="Which one, if there are several.")
]
Start = Annotated[str | None, Option("--start", metavar="TIME", help="Replace live.start.")]
Period = Annotated[float | None, Option("--period", metavar="S", help="Replace live.period.")]
Steps = Annotated[
    int | None, Option("--steps", metavar="N", min=0, help="Stop N steps after the start.")
]
State = Annotated[
    Path | None, Option("--state", metavar="FILE", help="Save the node here, and resume from it.")
]
KeyFile = Annotated[
    Path | None,
    Option("--key-file", metavar="FILE", help="The shared key. By default, $FADENET_KEY."),
]
Bind = Annotated[
    str | None,
    Option("--bind", metavar="HOST:PORT", help="Listen here, and not at the node's address."),
]
Faults = Annotated[
    bool | None,
    Option(
        "--faults/--no-faults",
        help="Add the scenario's link faults and node failures to the real ones. "
        "By default, only if all nodes are on this computer.",
    ),
]
Delivery = Annotated[
    Path | None,
    Option("--delivery", metavar="FILE", help="On stopping, write each link's delivery as CSV."),
]


@contextlib.contextmanager
def _opened(path: Path | None) -> Iterator[int]:
    if path is None and sys.stdin:
        yield sys.stdin.fileno()
        return
    path = path or Path(os.devnull)
    try:  # a named pipe would otherwise block until it has a writer
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=str(path)) from None
    try:
        if path.is_dir():
            raise InputError("found a folder; expected a file", file=str(path))
        yield descriptor
    finally:
        os.close(descriptor)


def _note_conversions(scenario: "Scenario") -> None:
    from fadenet.logs import InputWarning

    data = scenario.data
    if data and (data.valid or any(x.looks_back or x.offset or x.scale != 1 for x in data.terms)):
        message = "a node takes its numbers as they come, without [data]'s scales, lags and ranges"
        warnings.warn(message, InputWarning, stacklevel=1)


@contextlib.contextmanager
def _outlet(stream: TextIO | None) -> Iterator["Outlet"]:
    """After its last step a node waits for the reader, but not for long if it is stopped."""
    from fadenet.deployment.outlet import Outlet

    with Path(os.devnull).open("w") as nowhere:
        outlet = Outlet(stream or nowhere)  # Python has None for one that was closed
        try:
            yield outlet
        except BaseException:
            outlet.close(_PARTING_SECONDS)
            raise
        outlet.close(None)


def _has_finished(node: "Node", steps: float) -> bool:
    """A count that a false clock has run up is not enough."""
    if node.steps < steps:
        return False
    return not steps or time.time() >= node.start + (steps - 1) * node.period


def _serve(node: "Node", feed: "Feed", steps: float, output: "Outlet") -> None:
    from fadenet.playback.notices import Notices
    from fadenet.report.strict_json import dumps

    notices = Notices()
    while not _has_finished(node, steps) and (step := node.wait()) < steps:
        reading = feed.take(step)
        node.notes |= feed.bookmark()
        line = {"step": step, "time": node.start + step * node.period, "node": node.name}
        line["estimate"] = node.step(reading.values, reading.regressors)
        if node.deviation is not None:
            line["deviation"] = node.deviation
        output.write(f"{dumps(line)}\n")
        if isinstance(output.error, BrokenPipeError):
            print("fadenet: standard output has been closed, so the node stops", file=sys.stderr)
            raise Exit(1)
        if trouble := output.trouble():
            notices.say(trouble, step, f"standard output {trouble}")


def _write_delivery(path: Path, node: "Node") -> None:
    from fadenet.report.live import write_delivery

    try:
        write_delivery(path, node.delivery())
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=str(path)) from None


def node(
    file: options.ScenarioFile,
    name: Name,
    source: Input = None,
    latest: Latest = False,
    estimator: Estimator = None,
    start: Start = None,
    period: Period = None,
    steps: Steps = None,
    state: State = None,
    key_file: KeyFile = None,
    bind: Bind = None,
    faults: Faults = None,
    delivery: Delivery = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """One node: readings in, datagrams with its neighbours, estimates out as JSON lines."""
    from fadenet.deployment import Node, require_unix
    from fadenet.deployment.feed import Feed
    from fadenet.report.live import claim_delivery
    from fadenet.report.strict_json import dumps

    with reporting():
        require_unix()
    with reporting(file), contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stderr(stack.enter_context(_outlet(sys.stderr))))
        scenario = read_scenario(file, settings, plugins)
        _note_conversions(scenario)
        descriptor = stack.enter_context(_opened(source))
        running = Node(
            scenario,
            name,
            estimator,
            start=start and parse_value(start),
            period=period,
            bind=bind,
            key_file=key_file,
            state=state,
            faults=faults,
        )
        stack.enter_context(running)
        if delivery:
            claim_delivery(delivery)
            stack.callback(_write_delivery, delivery, running)
        feed = Feed(descriptor, running.has_regressors, running.check, latest, source)
        if source and "position" in running.notes:
            feed.seek(**{key: x for key, x in running.notes.items() if key in feed.bookmark()})
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(0)))

        def print_tally() -> None:
            tally = {"steps": running.steps, "lines": feed.counts, "refused": running.refused}
            print(dumps(tally | {"unwritten": output.unwritten}), file=sys.stderr)

        with _outlet(sys.stdout) as output:
            stack.callback(print_tally)
            _serve(running, feed, math.inf if steps is None else steps, output)
