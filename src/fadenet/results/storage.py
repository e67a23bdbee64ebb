"""Datasets as NetCDF files, and the scenario inside them."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.errors import InputError, within
from fadenet.results.dataset import FORMAT_VERSION
from fadenet.scenario import Scenario
from fadenet.storing import replacing

if TYPE_CHECKING:
    import xarray


def _require_ours(dataset: "xarray.Dataset") -> None:
    if not {"fadenet_format", "scenario"} <= dataset.attrs.keys():
        raise InputError(
            "found no fadenet_format and scenario attributes; expected fadenet's results"
        )
    version = dataset.attrs["fadenet_format"]
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"found format {version}, but this fadenet reads format {FORMAT_VERSION}; "
            "a newer one is needed"
        )


def _opened(path: Path) -> "xarray.Dataset":
    import xarray

    with within(file=str(path)):
        try:
            dataset = xarray.open_dataset(path.absolute(), engine="netcdf4", auto_complex=True)
        except (OSError, RuntimeError, ValueError) as error:
            number = getattr(error, "errno", 0)  # NetCDF's own are negative
            reason = os.strerror(number) if (number or 0) > 0 else "it is not a whole NetCDF-4 file"
            raise InputError(f"cannot read it: {reason}") from None
        try:
            _require_ours(dataset)
        except InputError:
            dataset.close()
            raise
    return dataset


def open_results(path: str | os.PathLike[str]) -> "xarray.Dataset":
    """Read what `save` or `--out` wrote, all of it, and close the file."""
    with _opened(Path(path)) as dataset:
        return dataset.load().drop_encoding()


def save(dataset: "xarray.Dataset", path: str | os.PathLike[str]) -> None:
    """Write a NetCDF file, whole or not at all. It replaces no file but fadenet's own results."""
    path = Path(path)
    _require_ours(dataset)
    if os.path.lexists(path):
        try:
            _opened(path).close()
        except InputError as error:
            raise InputError(f"not overwritten: {error.problem}", file=str(path)) from None
    try:
        with replacing(path) as staged:
            dataset.to_netcdf(staged, engine="netcdf4", auto_complex=True)
    except (OSError, RuntimeError) as error:  # the second is how netCDF4 reports a full disk
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot write it: {reason}", file=str(path)) from None


def scenario_of(dataset: "xarray.Dataset") -> Scenario:
    """The scenario that gave these results, with the runs and seed that were used."""
    _require_ours(dataset)
    return Scenario.parse(json.loads(dataset.attrs["scenario"]))
