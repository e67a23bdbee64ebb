"""What predict, simulate, run and sweep share: finding, writing and printing."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.cli.loading import parse_settings
from fadenet.cli.output import output_folder, print_json, show
from fadenet.cli.progress import progress_bar
from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.results import Findings
    from fadenet.scenario import Scenario
    from fadenet.studies import Means

CHECKPOINT = "checkpoint.npz"


def _present(
    scenario: "Scenario", find: Callable[[bool], "Findings"], json: bool, out: Path | None
) -> None:
    """Check the folder, then find, write and print. `find` is told whether curves are needed."""
    from fadenet.report import document, files, tables, verdicts

    with output_folder(out, "run", files.file_names(scenario)) as folder:
        findings = find(folder is not None)
        judged = verdicts.judge(findings)
        if folder:
            files.write_results(findings, judged, folder)
    if json:
        print_json(document.document(findings, judged))
    else:
        show(*tables.tables(findings, judged))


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
    from fadenet.report import sweep as report
    from fadenet.studies import study

    for key in parse_settings(settings).keys() & (scenario.sweep or {}).keys():
        raise InputError("this is swept, so it cannot be set as well", f"--set {key}")
    checkpoint = out / CHECKPOINT if out and (scenario.sweep or only != "theory") else None
    means, remarks = dataclasses.replace(means, checkpoint=checkpoint), list[str]()

    def find(curves: bool) -> "Findings":
        with progress_bar("Predicting" if only == "theory" else "Simulating") as progress:
            findings = study(scenario, means, only, curves, progress)
        remarks.extend(report.confidence_remarks(findings))
        return findings

    if scenario.sweep:
        from fadenet.report.sweep_files import FILE_NAMES, write_sweep

        with output_folder(out, "run", FILE_NAMES) as folder:
            findings = find(curves)
            if folder:
                write_sweep(findings, folder)
        if json:
            print_json(report.document(findings))
        else:
            show(*report.tables(findings))
    else:
        _present(scenario, find, json, out)
    if remarks and not json:
        show(*remarks)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
