"""Warnings for whatever runs unwatched: each when its trouble begins, and not at every step."""

import time
import warnings
from collections.abc import Hashable
from typing import NamedTuple

from fadenet.logs import InputWarning

_LONG_STEPS, _LONG_SECONDS = 100, 60.0


class Moment(NamedTuple):
    step: int
    seconds: float

    @classmethod
    def now(cls, step: int) -> "Moment":
        return cls(step, time.monotonic())

    def is_long_before(self, step: int) -> bool:
        """By both measures, so that it holds for periods of a millisecond or of an hour."""
        far = abs(step - self.step) > _LONG_STEPS
        return far and time.monotonic() > self.seconds + _LONG_SECONDS


class Notices:
    """A trouble is said again only if it has long been absent."""

    def __init__(self) -> None:
        self._last: dict[Hashable, Moment] = {}

    def say(self, cause: Hashable, step: int, message: str) -> None:
        """Call this whenever the trouble shows."""
        last, self._last[cause] = self._last.get(cause), Moment.now(step)
        if last is None or last.is_long_before(step):
            # With its step, a later warning is not one that Python hides as a repeat.
            warnings.warn(f"step {step}: {message}", InputWarning, stacklevel=2)
