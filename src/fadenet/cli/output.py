"""What commands print, and the folder that they write to."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.errors import printable

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderableType
    from rich.segment import Segment

    from fadenet.report.folder import OutputFolder


def print_json(document: object) -> None:
    from fadenet.report.strict_json import dumps

    print(dumps(document))


class Printable:
    """A Rich table or text, with the control characters in its names spelt out."""

    def __init__(self, renderable: "RenderableType") -> None:
        self._renderable = renderable

    def __rich_console__(
        self, console: "Console", options: "ConsoleOptions"
    ) -> Iterator["Segment"]:
        for segment in console.render(self._renderable, options):
            yield segment._replace(text=printable(segment.text))


def show(*renderables: "RenderableType") -> None:
    """Print Rich tables and plain text. Text is never read as markup."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    for renderable in renderables:
        console.print(Printable(renderable))


@contextlib.contextmanager
def output_folder(
    path: Path | None, owner: str, names: Iterable[str] = ()
) -> Iterator["OutputFolder | None"]:
    """The folder of `--out`, if given. Enter it before the work, so that it is checked first."""
    if path is None:
        yield None
        return
    from fadenet.report.folder import OutputFolder
    from fadenet.report.text import counted

    with OutputFolder(path, owner, names) as folder:
        yield folder
    print(f"Wrote {counted(len(folder.written), 'file')} to {path}", file=sys.stderr)
    for wanted, name in folder.written.items():
        if name != wanted:
            print(f"Your {wanted} is kept, and the new one is {name}", file=sys.stderr)
