"""`fadenet live`."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.output import Printable
from fadenet.cli.presenting import present
from fadenet.cli.replay import Logs
from fadenet.errors import printable

if TYPE_CHECKING:
    from fadenet.verbs.live import Snapshot

Pace = Annotated[
    float | None,
    Option(
        "--pace",
        metavar="FACTOR",
        help="Go at so many times the recorded speed, with deadlines. By default, in lockstep.",
    ),
]


@contextlib.contextmanager
def _watching() -> Iterator["Callable[[Snapshot], None] | None"]:
    """What keeps a table up to date on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live

    from fadenet.verbs.live.tables import nodes_table

    def watch(now: "Snapshot") -> None:
        names, graph = now.links.nodes.names, now.links
        ends = zip(graph.senders, graph.receivers, now.counts, strict=True)
        links = [(names[a], names[b], *counts) for a, b, counts in ends]
        title = f"{now.estimator}: step {now.steps.max():,} of {now.total:,}"
        table = nodes_table(title, names, now.steps, now.estimates, links)
        display.update(Printable(table), refresh=True)

    console = Console(stderr=True)
    with Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as display:
        yield watch


def live(
    file: options.ScenarioFile,
    logs: Logs = None,
    json: options.Json = False,
    out: options.Out = None,
    pace: Pace = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """The estimators on a recorded log, as one local process a node."""
    from fadenet.results import Results
    from fadenet.verbs.live import NodeFailure, require_unix, run_locally
    from fadenet.verbs.live.report import live_report

    def work() -> Results:
        try:
            with _watching() as watch:
                return run_locally(scenario, logs, pace=pace, watch=watch)
        except NodeFailure as failure:
            print(printable(f"fadenet: {failure}"), file=sys.stderr)
            raise Exit(1) from None

    with reporting():
        require_unix()
    with reporting(file):
        scenario = read_scenario(file, settings, plugins, seed=seed)
        present(live_report(scenario), file, scenario, work, json, out)
