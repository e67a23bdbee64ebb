"""The one path from a command's results to the terminal, to JSON and to the files of `--out`."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from fadenet.report.folder import OutputFolder
from fadenet.report.strict_json import write_json
from fadenet.report.style import figure_files, save_figure
from fadenet.results import save

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.console import RenderableType
    from xarray import Dataset

R = TypeVar("R")  # what a verb finds
Draw = Callable[["Dataset"], "Figure | None"]  # None if the results hold nothing for it


@dataclass
class Report(Generic[R]):
    """All that a command shows of its results. Each verb's `report.py` makes one.

    To add a file or a figure, add its entry there. Since the names are known before the work, a
    folder in which one of them is a user's own file is refused at once. `OutputFolder` has the
    policy on overwriting.
    """

    command: str  # a later run of it replaces its files
    tables: Callable[[R], Iterable["RenderableType"]]
    document: Callable[[R], Mapping[str, object]]  # for `--json`, and for `document_name`
    dataset: Callable[[R], "Dataset"] | None = None  # for `dataset_name`, and for the figures
    files: Mapping[str, Callable[[R, Path], object]] = field(default_factory=dict)  # may write none
    figures: Mapping[str, Draw] = field(default_factory=dict)  # by name, without a suffix
    document_name: str = "summary.json"
    dataset_name: str = "results.nc"

    @property
    def names(self) -> list[str]:
        """Of every file that it may write."""
        dataset = [self.dataset_name] if self.dataset else []
        return [self.document_name, *dataset, *self.files, *figure_files(*self.figures)]

    def write(self, found: R, folder: OutputFolder) -> None:
        with ThreadPoolExecutor(1) as pool:  # long sheets take as long as all the rest
            written = [pool.submit(x, found, folder / name) for name, x in self.files.items()]
            write_json(folder / self.document_name, self.document(found))
            if self.dataset:
                save(dataset := self.dataset(found), folder / self.dataset_name)
                for stem, draw in self.figures.items():
                    if figure := draw(dataset):
                        save_figure(figure, folder, stem)
            for file in written:
                file.result()
