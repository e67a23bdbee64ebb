"""The one path from a command's results to the terminal, to JSON and to the files of `--out`."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from fadenet.report.folder import OutputFolder
from fadenet.report.page import Page, figure_files, save_figure
from fadenet.report.renderers import Drawing, Renderers
from fadenet.report.strict_json import write_json
from fadenet.results import save

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.console import RenderableType
    from xarray import Dataset

    from fadenet.scenario import Scenario

R = TypeVar("R")  # what a verb finds
Draw = Callable[["Dataset"], "Figure | None"]  # None if the results hold nothing for it


class Contents(NamedTuple):
    summary: list["RenderableType"]
    details: list["RenderableType"]


@contextlib.contextmanager
def _without_dask() -> Iterator[None]:
    """Where Dask is installed, xarray imports it to ask whether our arrays are Dask's.

    That takes longer than all the rest of writing. None in `sys.modules` makes an import fail.
    """
    unused = not {"dask", "xarray"} & sys.modules.keys()
    if unused:
        sys.modules["dask"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if unused:
            del sys.modules["dask"]


@dataclass
class Report(Generic[R]):
    """All that a command shows of its results. Each verb's `report.py` makes one.

    To add a file or a figure, add its entry there. Since the names are known before the work, a
    folder in which one of them is a user's own file is refused at once. `OutputFolder` has the
    policy on overwriting.

    Figures go by their names without a suffix, and are of three kinds. `figures` are drawn here,
    from the dataset. `drawings` hand plain arrays to other processes, which pays if there are many.
    So do `early_drawings`, but they need no results, and are drawn during the work.

    The `tables` are printed, and the `details` after them on request. Both go on a web page, with
    the figures and the scenario. They are plain text, and what `text.py` makes.
    """

    command: str  # a later run of it replaces its files
    tables: Callable[[R], Iterable["RenderableType"]]
    document: Callable[[R], Mapping[str, object]]  # for `--json`, and for `document_name`
    dataset: Callable[[R], "Dataset"] | None = None  # for `dataset_name`, and for the figures
    files: Mapping[str, Callable[[R, Path], object]] = field(default_factory=dict)  # may write none
    figures: Mapping[str, Draw] = field(default_factory=dict)
    drawings: Mapping[str, Callable[[R], Drawing | None]] = field(default_factory=dict)
    early_drawings: Mapping[str, Callable[[], Drawing | None]] = field(default_factory=dict)
    document_name: str = "summary.json"
    dataset_name: str = "results.nc"
    details: Callable[[R], Iterable["RenderableType"]] | None = None

    @property
    def page_name(self) -> str:
        return f"{Path(self.document_name).stem}.html"

    @property
    def _stems(self) -> list[str]:
        return [*self.figures, *self.drawings, *self.early_drawings]

    @property
    def names(self) -> list[str]:
        """Of every file that it may write."""
        dataset = [self.dataset_name] if self.dataset else []
        figures = figure_files(*self._stems)
        return [self.document_name, self.page_name, *dataset, *self.files, *figures]

    def begin(self, folder: OutputFolder, page: Page, renderers: Renderers) -> None:
        """What can be written before the work."""
        for stem, prepare in self.early_drawings.items():
            if drawing := prepare():
                renderers.submit(drawing, page, folder / stem)

    def write(
        self,
        found: R,
        folder: OutputFolder,
        page: Page,
        renderers: Renderers,
        scenario: "Scenario",
        file: Path | None = None,
    ) -> Contents:
        """All the rest. Returns what the web page shows. The scenario was read from `file`."""
        self._write_results(found, folder, page, renderers)
        from fadenet.report.web_page import write_page  # while the renderers draw

        contents = self.contents(found, details=True)
        renderers.finish()
        pictures = [x for stem in self._stems if (x := folder / f"{stem}.png").exists()]
        write_page(folder / self.page_name, *contents, pictures, scenario, file)
        return contents

    def contents(self, found: R, details: bool) -> Contents:
        further = self.details(found) if details and self.details else ()
        return Contents(list(self.tables(found)), list(further))

    def _write_results(
        self, found: R, folder: OutputFolder, page: Page, renderers: Renderers
    ) -> None:
        for stem, prepare in self.drawings.items():
            if drawing := prepare(found):
                renderers.submit(drawing, page, folder / stem)
        with _without_dask(), ThreadPoolExecutor(1) as pool:  # long sheets take as long as the rest
            written = [pool.submit(x, found, folder / name) for name, x in self.files.items()]
            write_json(folder / self.document_name, self.document(found))
            if self.dataset:
                save(dataset := self.dataset(found), folder / self.dataset_name)
                for stem, draw in self.figures.items():
                    with page.applied():
                        if figure := draw(dataset):
                            save_figure(figure, folder / stem)
            for file in written:
                file.result()
