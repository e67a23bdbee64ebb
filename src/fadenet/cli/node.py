"""`fadenet node`."""

import contextlib
import math
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import parse_value, read_scenario
from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.deployment import Node
    from fadenet.deployment.feed import Feed
    from fadenet.scenario import Scenario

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
    bool, Option(help="Add the scenario's link faults and node failures to the real ones.")
]
Delivery = Annotated[
    Path | None,
    Option("--delivery", metavar="FILE", help="On stopping, write each link's delivery as CSV."),
]


@contextlib.contextmanager
def _opened(path: Path | None) -> Iterator[int]:
    if path is None:
        yield sys.stdin.fileno()
        return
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


def _serve(node: "Node", feed: "Feed", steps: float) -> None:
    from fadenet.report.strict_json import dumps

    while node.steps < steps and (step := node.wait()) < steps:
        reading = feed.take(step)
        node.notes["position"] = feed.position
        line = {"step": step, "time": node.start + step * node.period, "node": node.name}
        line["estimate"] = node.step(reading.values, reading.regressors)
        if node.deviation is not None:
            line["deviation"] = node.deviation
        print(dumps(line), flush=True)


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
    faults: Faults = True,
    delivery: Delivery = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """One node: readings in, datagrams with its neighbours, estimates out as JSON lines."""
    from fadenet.deployment import Node, require_unix
    from fadenet.deployment.feed import Feed
    from fadenet.report.live import claim_delivery, write_delivery
    from fadenet.report.strict_json import dumps

    with reporting():
        require_unix()
    with reporting(file), contextlib.ExitStack() as stack:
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
            stack.callback(lambda: write_delivery(delivery, running.delivery()))
        feed = Feed(descriptor, not scenario.model.bayesian, running.check, latest)
        if source:
            feed.seek(running.notes.get("position", 0))
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(0)))
        try:
            _serve(running, feed, math.inf if steps is None else steps)
        finally:
            tally = {"steps": running.steps, "lines": feed.counts, "refused": running.refused}
            print(dumps(tally), file=sys.stderr)
