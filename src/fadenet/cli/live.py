"""`fadenet live`."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.output import Printable, output_folder, print_json, show
from fadenet.cli.replay import Logs
from fadenet.errors import printable

if TYPE_CHECKING:
    from fadenet.deployment import Snapshot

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

    from fadenet.report.live import nodes_table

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
    from fadenet import deployment
    from fadenet.api.live import as_dataset
    from fadenet.report import live as report
    from fadenet.report import live_files

    with reporting():
        deployment.require_unix()
    with reporting(file):
        scenario = read_scenario(file, settings, plugins, seed=seed)
        with output_folder(out, "live", live_files.FILE_NAMES) as folder:
            try:
                with _watching() as watch:
                    findings = deployment.live(scenario, logs, pace=pace, watch=watch)
            except deployment.NodeFailure as failure:
                print(printable(f"fadenet: {failure}"), file=sys.stderr)
                raise Exit(1) from None
            if folder:
                live_files.write_results(findings, as_dataset(findings), folder)
        if json:
            print_json(report.document(findings))
        else:
            show(*report.tables(findings))
