"""What predict, simulate and run do with their findings."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.cli.output import output_folder, print_json, show

if TYPE_CHECKING:
    from fadenet.results import Findings
    from fadenet.scenario import Scenario


def present(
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
