"""What a sweep shows."""

import functools
from typing import TYPE_CHECKING

from fadenet.report.report import Report
from fadenet.report.sheets import write_sheet
from fadenet.report.style import HEIGHT, figure_of, label, literal, panels
from fadenet.report.text import evenly
from fadenet.results import Results, sides_in, to_dataset
from fadenet.scenario.sweep import text_of
from fadenet.verbs.sweep.figures import MOST_LINES, by_fitness, heat_map, sweep, varying
from fadenet.verbs.sweep.tables import confidence_remarks, document, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

_MOST_PANELS, _LINES_IN_A_PANEL = 12, 6


def _planes(source: str | None, dataset: "Dataset") -> "Figure | None":
    """A panel for each estimator, over the two longest keys; others are at their first value.

    With a `source`, which is "theory" or "simulation", it is a heat map. Without, it is lines.
    """
    if len(keys := varying(dataset)) < 2:
        return None
    x, y, *others = by_fitness(dataset, keys)
    plane = dataset.isel(dict.fromkeys(others, 0)).isel(estimator=slice(_MOST_PANELS))
    few, everyone = evenly(plane.sizes[y], _LINES_IN_A_PANEL), sides_in(plane)
    if source and not any(getattr(sides, source) for sides in everyone.values()):
        return None
    stacked = panels(len(everyone), HEIGHT * len(everyone))
    for name, ax in zip(everyone, stacked, strict=True):
        ax.tick_params(labelbottom=True)
        if source:
            heat_map(plane.sel(estimator=name), x=x, source=source, ax=ax)
        else:
            sweep(plane.sel(estimator=name).isel({y: few}), x=x, ax=ax)
            ax.set_ylabel(f"MSD of {label(name, None)} (dB)")
    figure = figure_of(stacked[0])
    if fixed := "\n".join(literal(f"{key} = {text_of(plane[key].item())}", 64) for key in others):
        figure.suptitle(fixed, fontsize="small")
    return figure


def _lines(dataset: "Dataset") -> "Figure":
    return _planes(None, dataset) or figure_of(
        sweep(dataset.isel(estimator=slice(MOST_LINES)), ax=panels()[0])
    )


SWEEP_REPORT = Report[Results](
    "run",
    tables=lambda results: [*tables(results), *confidence_remarks(results)],
    document=document,
    dataset=to_dataset,
    files={"network.csv": write_sheet, "steady_state.csv": write_sheet},
    figures={
        "sweep": _lines,
        "map_theory": functools.partial(_planes, "theory"),
        "map_simulation": functools.partial(_planes, "simulation"),
    },
)
