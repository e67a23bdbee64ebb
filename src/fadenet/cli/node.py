"""`fadenet node`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import parse_value, read_scenario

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
    from fadenet.verbs.live import Node, require_unix
    from fadenet.verbs.live.serving import opened, outlet_to, serve

    with reporting():
        require_unix()
    with reporting(file), contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stderr(stack.enter_context(outlet_to(sys.stderr))))
        scenario = read_scenario(file, settings, plugins)
        descriptor = stack.enter_context(opened(source))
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
        serve(scenario, running, descriptor, source, latest, steps, delivery)
