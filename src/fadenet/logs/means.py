"""The mean of several readings at one time."""

from typing import Any

import numpy as np


def means(values: np.ndarray, starts: np.ndarray, turn: Any = 0.0) -> np.ndarray:
    """Of each run of values from one of the `starts` to the next, less those that are NaN.

    Where `turn` is not 0 they are angles, with so much in a full turn. Each is then taken within
    half a turn of its run's mean direction, so that 179° and −179° give 180°.
    """
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    if np.any(turn):
        rate = 2 * np.pi / np.where(turn, turn, np.inf)
        directions = np.angle(np.add.reduceat(known * np.exp(1j * rate * values), starts))
        lengths = np.diff(starts, append=len(values))
        turns = np.rint((rate * values - np.repeat(directions, lengths)) / (2 * np.pi))
        # The least angle stays as it is written, so that 350° and 352° give 351°, and not −9°.
        least = np.minimum.reduceat(np.where(known, turns, np.inf), starts)
        values = values - turn * np.where(known, turns - np.repeat(least, lengths), 0)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.add.reduceat(values, starts) / np.add.reduceat(known, starts))
