"""`fadenet examples`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from fadenet.cli.failures import reporting
from fadenet.errors import InputError, suggest, with_remedy

FOLDER = Path(__file__).parent.parent / "examples"


def _shipped() -> dict[str, list[Path]]:
    """The files of each example. A scenario and a Python file of one name belong together."""
    found: dict[str, list[Path]] = {}
    for path in [*FOLDER.glob("[!_]*.toml"), *FOLDER.glob("[!_]*.py")]:
        found.setdefault(path.stem, []).append(path)
    return dict(sorted(found.items()))


def _summary(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].strip('#" ')


def _list(shipped: dict[str, list[Path]]) -> None:
    from fadenet.cli.output import show
    from fadenet.report.text import table

    rows = [(name, _summary(paths[0])) for name, paths in shipped.items()]
    show(table("Examples", ["Name", "Shows"], rows, labels=2))
    print("Write one out with: fadenet examples NAME")


def _quoted(path: Path) -> str:
    word = shlex.quote(path.as_posix())
    if sys.platform == "win32" and word.startswith("'"):  # cmd knows only double quotes
        return f'"{path}"'
    return word


def _command_for(paths: list[Path]) -> str:
    first, *others = map(_quoted, paths)
    if paths[0].suffix == ".py":
        return f"python {first}"
    if "\n[data]" in paths[0].read_text(encoding="utf-8"):
        return f"fadenet replay {first}, with the recording that its comments name"
    return " --plugin ".join([f"fadenet run {first}", *others])


def _write(sources: list[Path], folder: Path) -> None:
    copies = {folder / source.name: source.read_bytes() for source in sources}
    try:
        for path, content in copies.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(
                    "this file exists, and is not overwritten; choose a folder with --out",
                    file=str(path),
                )
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in copies.items():
            if not path.exists():
                with path.open("xb") as file:
                    file.write(content)
    except OSError as error:
        raise InputError(f"cannot write here: {with_remedy(error)}", file=str(folder)) from None
    print(f"Wrote {' and '.join(map(str, copies))}. Try: {_command_for(list(copies))}")


def examples(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The one to write.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path(),
) -> None:
    """List the examples, or write one out to start from."""
    shipped = _shipped()
    with reporting():
        if name is None:
            _list(shipped)
        elif Path(name).stem in shipped:
            _write(shipped[Path(name).stem], out)
        else:
            raise InputError(f"there is no example {name!r}; {suggest(name, shipped)}")
