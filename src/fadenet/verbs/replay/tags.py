"""A replay as one dataset, also where it has a track for each of several tags."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.log import MOST_NUMBERS
from fadenet.results import Results, to_dataset

if TYPE_CHECKING:
    import xarray


def _padded(dataset: "xarray.Dataset", length: int) -> "xarray.Dataset":
    """Over so many steps, with the last time repeated and NaN for all else."""
    times = dataset["time"].values
    steps = dataset.drop_dims("stretch").drop_vars("time").rename_dims(time="step")
    steps = steps.pad(step=(0, length - len(times)))
    return steps.assign_coords(
        time=("step", np.pad(times, (0, length - len(times)), "edge")), steps=len(times)
    )


def require_padding_room(lengths: Sequence[int], width: int) -> None:
    """For tracks of so many times, with so many numbers in the estimates at each."""
    if (numbers := len(lengths) * max(lengths) * width) > MOST_NUMBERS:
        raise InputError(
            f"{len(lengths):,} tracks as long as the longest make {numbers:,} numbers; the limit "
            f"is {MOST_NUMBERS:,}. Choose fewer tags with data.where, or use fadenet stream",
            "data.track",
        )


def as_dataset(replay: dict[str, Results]) -> "xarray.Dataset":
    """Tags have times of their own. So a `track` has `steps` of them, with a `time` for each."""
    import xarray

    if "" in replay:
        return to_dataset(replay[""])
    lengths = [len(results.coordinates["time"]) for results in replay.values()]
    found = next(iter(replay.values())).estimators.values()
    require_padding_room(lengths, sum(x["estimate"].values[0].size for x in found))
    padded = [_padded(to_dataset(results), max(lengths)) for results in replay.values()]
    joined = xarray.concat(
        padded, "track", data_vars="all", coords=["time", "steps"], compat="equals", join="exact"
    )
    return joined.assign_coords(track=list(replay)).transpose("estimator", "track", ...)


def tracks_in(dataset: "xarray.Dataset") -> dict[str, "xarray.Dataset"]:
    """Each track of such a dataset, or of a selection from it, over its own times."""
    if "track" in getattr(dataset, "dims", ()):
        return {
            k: x
            for row in range(dataset.sizes["track"])
            for k, x in tracks_in(dataset.isel(track=row)).items()
        }
    if "step" not in getattr(dataset, "dims", ()):
        return {"": dataset}
    own = dataset.isel(step=slice(int(dataset["steps"]))).swap_dims(step="time")
    return {str(dataset["track"].item()): own}
