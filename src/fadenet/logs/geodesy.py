"""Latitude and longitude on the WGS 84 ellipsoid, as metres east, north and up from an origin."""

import warnings
from collections.abc import Sequence

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.read_report import InputWarning

_EXPECTED = "expected degrees, with the latitude first"
_EARTH = 6.371e6  # its radius
_FURTHEST = 300e3  # metres. There, distances in the tangent plane are a thousandth too short


def _three(origin: Sequence[float]) -> tuple[float, ...]:
    return (*origin, 0.0)[:3]


def to_local(
    columns: Sequence[np.ndarray], origin: Sequence[float], partial: bool = False
) -> list[np.ndarray]:
    """The columns with their first two or three converted. A third is the height.

    A place far from the origin is missing, as is the 0, 0 of a receiver that has no fix. If all
    are far, that is refused, unless they are `partial`: only a few of a log's.
    """
    import pymap3d

    (latitude, longitude, *rest), there = columns, _three(origin)
    height = rest[0] if rest else there[2]
    possible = np.where(abs(latitude) <= 90, latitude, np.nan)
    local = np.array(pymap3d.geodetic2enu(possible, longitude, height, *there))
    near = np.linalg.norm(local, axis=0) < _FURTHEST
    fixed = np.isfinite(latitude + longitude + height) & ((latitude != 0) | (longitude != 0))
    if fixed.any() and not near.any():
        problem = f"found places over {_FURTHEST / 1000:g} km from the origin; {_EXPECTED}"
        if not partial:
            raise InputError(problem)
        warnings.warn(problem, InputWarning, stacklevel=1)
    return [*np.where(near, local, np.nan)[: len(columns)], *rest[1:]]


def to_degrees(east: np.ndarray, north: np.ndarray, origin: Sequence[float]) -> list[np.ndarray]:
    """The latitude and the longitude of places at the origin's height."""
    import pymap3d

    there, sag = _three(origin), (east**2 + north**2) / (2 * _EARTH)  # of the ground, off the plane
    return list(pymap3d.enu2geodetic(east, north, -sag, *there)[:2])
