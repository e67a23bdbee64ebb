"""What commands print, and the folder that they write to."""

import contextlib
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fadenet.report.folder import OutputFolder


def tolerate_any_encoding() -> None:
    """Print an escape for a character that the output cannot encode, as stderr does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_json(document: Any) -> None:
    from fadenet.report.strict_json import dumps

    print(dumps(document))


def show(*renderables: Any) -> None:
    """Print Rich tables and plain text. Text is never read as markup."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    for renderable in renderables:
        console.print(renderable)


@contextlib.contextmanager
def output_folder(
    path: Path | None, owner: str, names: Iterable[str] = ()
) -> Iterator["OutputFolder | None"]:
    """The folder of `--out`, if given. Enter it before the work, so that it is checked first."""
    if path is None:
        yield None
        return
    from fadenet.report.folder import OutputFolder

    with OutputFolder(path, owner, names) as folder:
        yield folder
    print(f"Wrote to {path}: {', '.join(folder.written)}", file=sys.stderr)
