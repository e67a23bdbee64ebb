"""`fadenet design`."""

from typing import Annotated

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.presenting import present, read_page
from fadenet.cli.progress import progress_bar

Only = Annotated[
    list[str] | None,
    Option(
        "--only",
        metavar="SEARCH,...",
        help="Make these searches alone, even if they are slow: order, threshold, step, "
        "node-steps, weights, mixing, margins, shares, check, or all.",
    ),
]
Skip = Annotated[
    list[str] | None, Option("--skip", metavar="SEARCH,...", help="Leave these searches out.")
]
Settle = Annotated[
    int | None, Option("--settle", metavar="N", help="The error must settle within N iterations.")
]
Match = Annotated[
    str | None,
    Option(
        "--match",
        metavar="rate|steady-state",
        help="Only find the steps that make the other estimators equal to the first in this.",
    ),
]


def design(
    file: options.ScenarioFile,
    json: options.Json = False,
    out: options.Out = None,
    settle: Settle = None,
    match: Match = None,
    only: Only = None,
    skip: Skip = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    columns: options.Columns = None,
    first_node: options.FirstNode = None,
    labels: options.Labels = None,
) -> None:
    """Limits and best settings. With --out, also the improved scenario."""
    from fadenet.verbs.design import Design, Request, find_design
    from fadenet.verbs.design.report import design_report

    def work() -> Design:
        with progress_bar("Designing") as progress:
            return find_design(scenario, request, progress)

    with reporting(file):
        request = Request.of(
            only, skip, settle, match=match, curves=out is not None, device=device, threads=threads
        )
        scenario = read_scenario(file, settings, plugins, runs=runs, seed=seed)
        page = read_page(out, scenario.estimators, columns, first_node, labels)
        present(design_report(out), file, scenario, work, json, out, page=page)
