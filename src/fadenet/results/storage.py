"""Datasets as NetCDF files, and the scenario inside them."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.errors import InputError, with_remedy, within
from fadenet.results import netcdf
from fadenet.results.dataset import FORMAT_VERSION
from fadenet.storing import replacing

if TYPE_CHECKING:
    import xarray

    from fadenet.scenario import Scenario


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


@contextlib.contextmanager
def _reading(path: Path) -> Iterator["xarray.Dataset"]:
    with within(file=str(path)):
        try:
            with netcdf.open_dataset(path) as dataset:
                _require_ours(dataset)
                yield dataset
        except InputError:
            raise
        except (KeyError, OSError, RuntimeError, ValueError) as error:
            number = getattr(error, "errno", 0)  # NetCDF's own are negative
            reason = os.strerror(number) if (number or 0) > 0 else "it is not a whole NetCDF-4 file"
            raise InputError(f"cannot read it: {reason}") from None


def open_results(path: str | os.PathLike[str]) -> "xarray.Dataset":
    """Read what `save` or `--out` wrote, all of it, and close the file."""
    with netcdf.LOCK, _reading(Path(path)) as dataset:
        return dataset.load().drop_encoding()


def _require_replaceable(path: Path) -> None:
    if os.path.lexists(path):
        try:
            with _reading(path):
                pass
        except InputError as error:
            raise InputError(f"not overwritten: {error.problem}", file=str(path)) from None


def save(dataset: "xarray.Dataset", path: str | os.PathLike[str]) -> None:
    """Write a NetCDF file, whole or not at all. It replaces no file but fadenet's own results."""
    path = Path(path)
    _require_ours(dataset)
    with netcdf.LOCK:
        _require_replaceable(path)
        try:
            with replacing(path) as staged:
                netcdf.write_dataset(dataset, staged)
        except OSError as error:
            raise InputError(f"cannot write it: {with_remedy(error)}", file=str(path)) from None
        except RuntimeError as error:  # which is all that netCDF4 says of a full disk
            problem = f"cannot write it: {error}; check that the disk has room"
            raise InputError(problem, file=str(path)) from None


def scenario_of(dataset: "xarray.Dataset") -> "Scenario":
    """The scenario that gave these results, with the runs and seed that were used."""
    from fadenet.scenario import Scenario

    _require_ours(dataset)
    return Scenario.parse(json.loads(dataset.attrs["scenario"]))
