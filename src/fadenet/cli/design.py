"""`fadenet design`."""

from typing import Annotated

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.output import output_folder, print_json, show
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


def design(
    file: options.ScenarioFile,
    json: options.Json = False,
    out: options.Out = None,
    settle: Settle = None,
    only: Only = None,
    skip: Skip = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Limits and best settings. With --out, also the improved scenario."""
    from fadenet import tuning
    from fadenet.report import design_files, design_tables

    with reporting(file):
        request = tuning.Request.of(
            only, skip, settle, curves=out is not None, device=device, threads=threads
        )
        scenario = read_scenario(file, settings, plugins, runs=runs, seed=seed)
        with output_folder(out, "design", design_files.FILE_NAMES) as folder:
            with progress_bar("Designing") as progress:
                findings, improved = tuning.design(scenario, request, progress)
            if folder:
                design_files.write_results(findings, improved, folder)
        if json:
            print_json(design_files.document(findings))
        else:
            show(*design_tables.tables(findings, written=out is not None))
