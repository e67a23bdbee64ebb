"""`fadenet node`: a node between a stream of readings and standard output."""

import contextlib
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from fadenet.errors import InputError, with_remedy
from fadenet.report.strict_json import dumps
from fadenet.scenario import Scenario
from fadenet.verbs.live.delivery import claim_delivery, write_delivery
from fadenet.verbs.live.feed import Feed
from fadenet.verbs.live.log_feed import LogFeed
from fadenet.verbs.live.node import Node
from fadenet.verbs.live.outlet import Outlet
from fadenet.verbs.replay.notices import Notices

_PARTING_SECONDS = 2.0  # for which a node that is stopped waits for its output's reader


@contextlib.contextmanager
def opened(path: Path | None) -> Iterator[int]:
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


@contextlib.contextmanager
def outlet_to(stream: TextIO | None) -> Iterator[Outlet]:
    """After its last step a node waits for the reader, but not for long if it is stopped."""
    with Path(os.devnull).open("w") as nowhere:
        outlet = Outlet(stream or nowhere)  # Python has None for one that was closed
        try:
            yield outlet
        except BaseException:
            outlet.close(_PARTING_SECONDS)
            raise
        outlet.close(None)


def _has_finished(node: Node, steps: float) -> bool:
    """A count that a false clock has run up is not enough."""
    if node.steps < steps:
        return False
    return not steps or time.time() >= node.start + (steps - 1) * node.period


def _take_steps(node: Node, feed: Feed, steps: float, output: Outlet, increments: bool) -> None:
    notices = Notices()
    while not _has_finished(node, steps) and (step := node.wait()) < steps:
        reading = feed.take(step)
        node.notes |= feed.bookmark()
        begun = node.start + step * node.period
        line: dict[str, object] = {"step": step, "time": begun, "node": node.name}
        inputs = reading.inputs
        if increments:
            node.moved_by(np.nan_to_num(inputs) if inputs else np.zeros(node.input_count))
        line["estimate"] = node.step(
            reading.values,
            reading.regressors,
            inputs=None if increments else inputs,
            sensor=reading.sensor,
        )
        if node.covariance is not None:
            line |= {"deviation": node.deviation, "covariance": node.covariance}
        output.write(f"{dumps(line)}\n")
        if isinstance(output.error, BrokenPipeError):
            print("fadenet: standard output has been closed, so the node stops", file=sys.stderr)
            sys.exit(1)
        if trouble := output.trouble():
            notices.say(trouble, step, f"standard output {trouble}")


def _write_delivery(path: Path, node: Node) -> None:
    try:
        write_delivery(path, node.delivery())
    except OSError as error:
        raise InputError(f"cannot write it: {with_remedy(error)}", file=str(path)) from None


def serve(
    scenario: Scenario,
    node: Node,
    descriptor: int,
    source: Path | None,
    latest: bool,
    steps: int | None,
    delivery: Path | None,
) -> None:
    """Take steps on the lines of an `opened` source, until `steps` are done or a signal comes."""
    with contextlib.ExitStack() as stack:
        if delivery:
            claim_delivery(delivery)
            stack.callback(_write_delivery, delivery, node)
        feed: Feed
        if (data := scenario.data) and (data.values or data.response):
            feed = LogFeed(descriptor, scenario, node, latest, source)
        else:
            feed = Feed(
                descriptor, node.has_regressors, node.check, latest, source, node.input_count
            )
        if source and "position" in node.notes:
            feed.seek(**{key: x for key, x in node.notes.items() if key in feed.bookmark()})
        if isinstance(feed, LogFeed):
            feed.find_form()  # loading the log's reader would make the first step late
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(0)))

        def print_tally() -> None:
            tally = {"steps": node.steps, "lines": feed.counts, "refused": node.refused}
            print(dumps(tally | {"unwritten": output.unwritten}), file=sys.stderr)

        with outlet_to(sys.stdout) as output:
            stack.callback(print_tally)
            _take_steps(
                node,
                feed,
                math.inf if steps is None else steps,
                output,
                bool(data and data.inputs and data.inputs.increments),
            )
