"""What all commands with a report share: doing the work, writing, and printing."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fadenet.cli.loading import key_and_text
from fadenet.cli.output import output_folder, print_json, show
from fadenet.errors import InputError, require_choice

if TYPE_CHECKING:
    from fadenet.report.page import Page
    from fadenet.report.renderers import Renderers
    from fadenet.report.report import Report
    from fadenet.scenario import Scenario

R = TypeVar("R")
_MORE = "--details adds each node's errors, and every verdict in full."


def read_page(
    out: Path | None,
    names: Collection[str],
    columns: int | None,
    first_node: int | None,
    labels: list[str] | None,
) -> "Page":
    """The page that `--columns`, `--first-node` and `--label` describe, for these `names`."""
    from fadenet.report.page import Page

    for option, value in {
        "--columns": columns,
        "--first-node": first_node,
        "--label": labels,
    }.items():
        require_out(out, option, value is not None)
    texts = dict(key_and_text(label, "--label") for label in labels or ())
    for name in texts:
        require_choice(name, names, "--label")
    try:
        return Page(columns, first_node or 0, texts)
    except InputError as error:
        raise InputError(error.problem, f"--{error.key.replace('_', '-')}") from None


def require_out(out: Path | None, option: str, given: bool) -> None:
    if given and not out:
        raise InputError("this is for the figures, so it needs --out DIR", option)


def present(
    report: "Report[R]",
    file: Path,
    scenario: "Scenario",
    work: Callable[[], R],
    json: bool,
    out: Path | None,
    checkpoint: Path | None = None,
    page: "Page | None" = None,
    renderers: "Renderers | None" = None,
    details: bool = False,
) -> None:
    """The folder is checked before the work. A `checkpoint` goes once the results are in."""
    contents = None
    if out is None:
        found = work()
    else:
        from fadenet.report.page import Page
        from fadenet.report.renderers import Renderers

        page, renderers = page or Page(), renderers or Renderers()
        # The renderers stop first, or they could write to a folder that is being removed.
        with output_folder(out, report.command, report.names) as folder, renderers:
            assert folder
            folder.superseded += [checkpoint] if checkpoint else []
            report.begin(folder, page, renderers)
            found = work()
            contents = report.write(found, folder, page, renderers, scenario, file)
        web_page = out / folder.written[report.page_name]
        print(f"To see it all in a browser, open {web_page}", file=sys.stderr)
    if json:
        print_json(report.document(found))
        return
    summary, further = contents or report.contents(found, details)
    show(*summary)
    if report.details:
        show("", *(further if details else [_MORE]))
