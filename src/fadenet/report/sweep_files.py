"""What `--out` holds after a sweep."""

from typing import TYPE_CHECKING

from fadenet.report.folder import OutputFolder
from fadenet.report.sheets import write_sheets
from fadenet.report.strict_json import write_json
from fadenet.report.style import HEIGHT, figure_files, literal, panels, save_figure
from fadenet.report.sweep import document
from fadenet.report.sweep_figures import MOST_LINES, heat_map, sweep, varying
from fadenet.report.text import evenly
from fadenet.results import Findings, save, sides_in, to_dataset

if TYPE_CHECKING:
    import xarray

_SHEETS = "network.csv", "steady_state.csv"
_MAPS = {"theory": "map_theory", "simulation": "map_simulation"}
FILE_NAMES = ["results.nc", "summary.json", *_SHEETS, *figure_files("sweep", *_MAPS.values())]
_MOST_PANELS, _LINES_IN_A_PANEL = 12, 6


def _draw_planes(dataset: "xarray.Dataset", folder: OutputFolder) -> None:
    """A panel for each estimator, over the two longest keys; others are at their first value."""
    x, y, *others = sorted(varying(dataset), key=lambda key: -dataset.sizes[key])
    plane = dataset.isel(dict.fromkeys(others, 0)).isel(estimator=slice(_MOST_PANELS))
    fixed = "\n".join(literal(f"{key} = {plane[key].item():g}", 64) for key in others)
    few = evenly(plane.sizes[y], _LINES_IN_A_PANEL)
    everyone = sides_in(plane)
    for source, stem in {"": "sweep", **_MAPS}.items():
        if source and not any(getattr(sides, source) for sides in everyone.values()):
            continue
        stacked = panels(len(everyone), HEIGHT * len(everyone))
        for name, ax in zip(everyone, stacked, strict=True):
            ax.tick_params(labelbottom=True)
            if source:
                heat_map(plane.sel(estimator=name), x=x, source=source, ax=ax)
            else:
                sweep(plane.sel(estimator=name).isel({y: few}), x=x, ax=ax)
                ax.set_ylabel(f"MSD of {literal(name)} (dB)")
        if fixed:
            stacked[0].figure.suptitle(fixed, fontsize="small")
        save_figure(stacked[0].figure, folder, stem)


def write_sweep(findings: Findings, folder: OutputFolder) -> None:
    dataset = to_dataset(findings)
    save(dataset, folder / "results.nc")
    write_json(folder / "summary.json", document(findings))
    write_sheets(findings, folder, _SHEETS)
    if len(varying(dataset)) > 1:
        _draw_planes(dataset, folder)
    else:
        drawn = sweep(dataset.isel(estimator=slice(MOST_LINES)), ax=panels()[0])
        save_figure(drawn.figure, folder, "sweep")
