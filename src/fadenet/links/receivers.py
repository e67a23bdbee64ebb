"""Stages that undo the gain."""

from dataclasses import replace

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import NoTheory
from fadenet.links.effect import Effect, LinkMoments, Signal


class Amplify(Effect):
    """Multiplies by a fixed factor: 1 over the mean gain."""

    factor: np.ndarray  # one number or, if the nodes move, one for each epoch

    def apply(self, signal: Signal, memory: None, rng: Generator) -> tuple[Signal, None]:
        return signal._replace(value=signal.value * signal.now(self.factor)), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        power = self.factor**2
        noise = before.noise * power[:, None, None]
        return replace(
            before, mean=before.mean * self.factor, square=before.square * power, noise=noise
        )


class Pilots(Effect):
    """Replaces the known gain by its estimate: the mean of pilots, each the symbol 1 in noise.

    With complex data that noise is complex, so the estimate's phase is off as well as its size.
    """

    assumption = "the gains are estimated from pilots"
    deviation: float

    def apply(self, signal: Signal, memory: None, rng: Generator) -> tuple[Signal, None]:
        error = self.deviation * rng.white((), np.iscomplexobj(signal.value))
        return signal._replace(gain=signal.gain + error), memory


class Equalise(Effect):
    """Divides by the gain, as the receiver knows it."""

    def apply(self, signal: Signal, memory: None, rng: Generator) -> tuple[Signal, None]:
        usable = signal.gain != 0
        inverse = 1 / np.where(usable, signal.gain, 1.0)
        return signal._replace(
            value=signal.value * inverse, arrived=signal.arrived & usable
        ), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        """(h·x + q) / h has a gain of 1, and noise that is E[1/h² | kept] times as strong."""
        kept, noise = before.partial(0, before.floor), before.noise
        usable = before.partial(0, np.maximum(before.floor, 1e-300)) / np.where(kept > 0, kept, 1)
        if np.any(noise):
            boost = np.atleast_1d(before.partial(-2, before.floor) / np.where(kept > 0, kept, 1))
            if not np.isfinite(boost).all():
                raise NoTheory(
                    "equalised noise has infinite variance; drop weak messages with a threshold"
                )
            noise = noise * boost[:, None, None]
        return replace(before, arrival=before.arrival * usable, mean=1.0, square=1.0, noise=noise)
