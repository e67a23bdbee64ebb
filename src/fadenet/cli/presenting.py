"""What all commands with a report share: doing the work, writing, and printing."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fadenet.cli.output import output_folder, print_json, show

if TYPE_CHECKING:
    from fadenet.report.report import Report

R = TypeVar("R")


def present(
    report: "Report[R]",
    work: Callable[[], R],
    json: bool,
    out: Path | None,
    checkpoint: Path | None = None,
) -> None:
    """The folder is checked before the work. A `checkpoint` goes once the results are in."""
    with output_folder(out, report.command, report.names) as folder:
        if folder and checkpoint:
            folder.superseded.append(checkpoint)
        found = work()
        if folder:
            report.write(found, folder)
    if json:
        print_json(report.document(found))
    else:
        show(*report.tables(found))
