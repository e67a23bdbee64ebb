"""`fadenet export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.node import Estimator
from fadenet.cli.presenting import present
from fadenet.cli.progress import progress_bar

Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write the C to.")]
Runs = Annotated[
    int | None,
    Option("--runs", metavar="N", help="To simulate in each precision. By default, up to 32."),
]
Taps = Annotated[
    int | None,
    Option("--taps", metavar="N", min=1, help="Of a regression, if the scenario does not tell."),
]


def export(
    file: options.ScenarioFile,
    out: Out,
    estimator: Estimator = None,
    precision: options.Precision = None,
    json: options.Json = False,
    runs: Runs = None,
    taps: Taps = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """One estimator as C99 for a microcontroller, with an example and test vectors."""
    from fadenet.verbs.export.outcome import Export, export_estimator
    from fadenet.verbs.export.report import export_report

    def work() -> Export:
        with progress_bar("Comparing precisions") as progress:
            return export_estimator(scenario, estimator, runs=runs, taps=taps, progress=progress)

    with reporting(file):
        scenario = read_scenario(file, settings, plugins, precision=precision, seed=seed)
        present(export_report(), file, scenario, work, json, out)
