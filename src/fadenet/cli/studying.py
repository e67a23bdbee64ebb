"""What predict, simulate, run and sweep share: one study, at a point or over a sweep."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.cli.loading import parse_settings
from fadenet.cli.presenting import present
from fadenet.cli.progress import progress_bar
from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.results import Results
    from fadenet.scenario import Scenario
    from fadenet.verbs.sweep import RunOptions

CHECKPOINT = "checkpoint.npz"


def conduct(
    scenario: "Scenario",
    run_options: "RunOptions",
    only: str | None,
    json: bool,
    out: Path | None,
    settings: list[str] | None,
    curves: bool = False,
) -> None:
    """Do the study and present it. The work is checkpointed under `out`.

    `only` is "theory" or "simulation", or None for both. `settings` are those of `--set`.
    """
    from fadenet.verbs.run.report import Judged, run_report
    from fadenet.verbs.sweep import study
    from fadenet.verbs.sweep.report import SWEEP_REPORT

    for key in parse_settings(settings).keys() & (scenario.sweep or {}).keys():
        raise InputError("this is swept, so it cannot be set as well", f"--set {key}")
    checkpoint = out / CHECKPOINT if out and (scenario.sweep or only != "theory") else None
    run_options = dataclasses.replace(run_options, checkpoint=checkpoint)

    def work(curves: bool) -> "Results":
        with progress_bar("Predicting" if only == "theory" else "Simulating") as progress:
            return study(scenario, run_options, only, curves, progress)

    if scenario.sweep:
        present(SWEEP_REPORT, lambda: work(curves), json, out, checkpoint)
    else:
        present(run_report(scenario), lambda: Judged.of(work(bool(out))), json, out, checkpoint)
