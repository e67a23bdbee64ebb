"""A report as one HTML file that needs nothing else, to open in a browser or to send.

The page is built as a tree of elements, whose serialiser escapes all text, so no name in a scenario
can become markup. It has no script, and its policy forbids the browser to run or fetch anything.
"""

import base64
import os
from collections.abc import Iterable, Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

from rich.table import Table
from rich.text import Text

from fadenet.errors import InputError, printable
from fadenet.scenario import Scenario
from fadenet.scenario.toml_text import toml_text
from fadenet.scenario.writing import to_toml

if TYPE_CHECKING:
    from rich.console import RenderableType

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _add(parent: Element, tag: str, text: object = "", **attributes: str) -> Element:
    """An attribute that is a word of Python has an underscore after it, as in `class_`."""
    element = SubElement(parent, tag, {key.rstrip("_"): x for key, x in attributes.items()})
    element.text = printable(str(text))
    return element


def _add_table(parent: Element, table: Table) -> None:
    element = _add(_add(parent, "div", class_="wide"), "table")
    _add(element, "caption", table.title)
    rows = [("td", row) for row in zip(*(column.cells for column in table.columns), strict=True)]
    if table.show_header:
        rows.insert(0, ("th", tuple(column.header for column in table.columns)))
    for tag, cells in rows:
        row = _add(element, "tr")
        for cell, column in zip(cells, table.columns, strict=True):
            _add(row, tag, cell, class_=column.justify)


def _add_sentence(parent: Element, text: Text) -> None:
    """Only its first words may have a style, and are then bold."""
    bold, paragraph = text.spans[0].end if text.spans else 0, _add(parent, "p")
    _add(paragraph, "b", text.plain[:bold]).tail = printable(text.plain[bold:].rstrip())


def _add_all(parent: Element, shown: Iterable["RenderableType"]) -> None:
    for item in shown:
        if isinstance(item, Table):
            _add_table(parent, item)
        elif isinstance(item, Text):
            _add_sentence(parent, item)
        elif text := str(item).strip():
            _add(parent, "p", text)


def _add_pictures(parent: Element, pictures: Iterable[Path]) -> None:
    for path in pictures:
        figure, data = _add(parent, "figure"), base64.b64encode(path.read_bytes()).decode()
        _add(figure, "img", src=f"data:image/png;base64,{data}", alt=printable(path.stem))
        _add(figure, "figcaption", path.stem)


def _scenario_text(scenario: Scenario, folder: str | os.PathLike[str]) -> str:
    try:
        return to_toml(scenario, folder)
    except InputError:  # it holds a Python function, which this names
        return toml_text(scenario.to_dict())


def write_page(
    path: Path,
    summary: Sequence["RenderableType"],
    details: Sequence["RenderableType"],
    pictures: Sequence[Path],
    scenario: Scenario,
    file: Path | None,
) -> None:
    """The pictures are PNG files. The scenario's paths are shown as they would be in `file`."""
    title = f"{file.stem if file else 'fadenet'}: {path.stem}"
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    _add(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    _add(head, "style", resources.files(__package__).joinpath("web_page.css").read_text("ascii"))
    _add(body, "h1", title)
    _add_all(body, summary)
    if pictures:
        _add(body, "h2", "Figures")
        _add_pictures(_add(body, "div", class_="figures"), pictures)
    if details:
        _add(body, "h2", "Details")
        _add_all(_add(body, "div", class_="details"), details)
    _add(body, "h2", "Scenario")
    _add(body, "pre", _scenario_text(scenario, file.parent if file else "."))
    _add(body, "footer", f"Written by fadenet {metadata.version('fadenet')}.")
    path.write_bytes(b"<!DOCTYPE html>\n" + tostring(page, "utf-8", "html"))
