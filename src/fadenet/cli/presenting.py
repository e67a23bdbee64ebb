"""What predict, simulate, run and sweep share: finding, writing and printing."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.cli.loading import parse_settings
from fadenet.cli.output import output_folder, print_json, show
from fadenet.cli.progress import progress_bar
from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.scenario import Scenario
    from fadenet.studies import Means

CHECKPOINT = "checkpoint.npz"


def conduct(
    scenario: "Scenario",
    means: "Means",
    only: str | None,
    json: bool,
    out: Path | None,
    settings: list[str] | None,
    curves: bool = False,
) -> None:
    """Find, write and print, at one point or over a sweep. The work is checkpointed under `out`."""
    from fadenet.report import document, files, sweep, sweep_files, tables, verdicts
    from fadenet.studies import study

    for key in parse_settings(settings).keys() & (scenario.sweep or {}).keys():
        raise InputError("this is swept, so it cannot be set as well", f"--set {key}")
    checkpoint = out / CHECKPOINT if out and (scenario.sweep or only != "theory") else None
    means = dataclasses.replace(means, checkpoint=checkpoint)
    names = sweep_files.FILE_NAMES if scenario.sweep else files.file_names(scenario)
    with output_folder(out, "run", names) as folder:
        if folder and checkpoint:
            folder.superseded.append(checkpoint)
        with progress_bar("Predicting" if only == "theory" else "Simulating") as progress:
            findings = study(
                scenario, means, only, curves if scenario.sweep else bool(out), progress
            )
        judged = None if scenario.sweep else verdicts.judge(findings)
        if folder and judged:
            files.write_results(findings, judged, folder)
        elif folder:
            sweep_files.write_sweep(findings, folder)
    if json:
        print_json(document.document(findings, judged) if judged else sweep.document(findings))
    else:
        shown = tables.tables(findings, judged) if judged else sweep.tables(findings)
        show(*shown, *sweep.confidence_remarks(findings))
