"""`fadenet replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fadenet.cli import options
from fadenet.cli.failures import reporting
from fadenet.cli.loading import read_scenario
from fadenet.cli.presenting import present, read_page
from fadenet.cli.progress import progress_bar

Logs = Annotated[
    list[Path] | None,
    Argument(metavar="[LOG]...", help="Files, folders or archives. By default, data.file."),
]
Runs = Annotated[
    int, Option("--runs", metavar="N", help="Draw the links so many times, and show the spread.")
]
Covariances = Annotated[
    bool, Option("--covariances", help="Keep whole covariances, however long the log is.")
]


def replay(
    file: options.ScenarioFile,
    logs: Logs = None,
    json: options.Json = False,
    out: options.Out = None,
    runs: Runs = 1,
    covariances: Covariances = False,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    columns: options.Columns = None,
) -> None:
    """The estimators on a recorded log, with their scores."""
    from fadenet.verbs.replay import replay_log
    from fadenet.verbs.replay.estimators import Replay
    from fadenet.verbs.replay.report import replay_report

    def work() -> Replay:
        with progress_bar("Replaying") as progress:
            return replay_log(
                scenario,
                logs,
                runs=runs,
                covariances=covariances,
                for_dataset=out is not None,
                device=device,
                threads=threads,
                progress=progress,
            )

    with reporting(file):
        scenario = read_scenario(file, settings, plugins, runs=runs, seed=seed)
        page = read_page(out, scenario.estimators, columns, None, None)
        present(replay_report(scenario), file, scenario, work, json, out, page=page)
