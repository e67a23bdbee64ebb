"""Stages that save communication: quantisation and event-triggered sending."""

from typing import Annotated, Any

import numpy as np

from fadenet.engine import Generator, join
from fadenet.links.effect import Effect, Signal
from fadenet.parts import Positive, Profile

Bits = Annotated[Any, Profile("a whole number from 1 to 52", lambda b: np.isin(b, range(1, 53)))]


def quantised(x: np.ndarray, bits: float, reach: float, dither: bool, rng: Generator) -> np.ndarray:
    """Each real number as the middle of its cell, of 2^bits equal ones between ±reach."""
    if np.iscomplexobj(x):
        return join(*(quantised(part, bits, reach, dither, rng) for part in (x.real, x.imag)))
    half = np.rint(2.0 ** (bits - 1))  # cells on each side of 0
    scaled = x * (half / reach) + (rng.random(x.shape) - 0.5 if dither else 0)
    return (np.clip(np.floor(scaled), -half, half - 1) + 0.5) * (reach / half)


class Quantiser(Effect):
    """Rounds each real number to the middle of one of 2^bits equal cells between ±range."""

    profile_name = "Quantiser"
    assumption = "messages are quantised"
    bits: Bits
    range: Positive = 1.0
    dither: bool = False
    """Add uniform noise of one cell first, which makes the rounding unbiased."""

    def distort(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return quantised(x, self.bits, self.range, self.dither, rng)


class Trigger(Effect):
    """Sends only once the value is further than a distance from the last one sent."""

    assumption = "sending is event-triggered"
    distance: float

    def start(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return x

    def apply(
        self, signal: Signal, memory: np.ndarray, rng: Generator
    ) -> tuple[Signal, np.ndarray]:
        change = signal.value - memory
        sent = ~(np.vdot(change, change).real <= self.distance**2)
        return signal._replace(sent=sent), np.where(sent, signal.value, memory)


class Hold(Effect):
    """The other end of a trigger: silence means the last value that was heard."""

    def start(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        return x

    def apply(
        self, signal: Signal, memory: np.ndarray, rng: Generator
    ) -> tuple[Signal, np.ndarray]:
        heard = np.where(signal.sent & signal.arrived, signal.value, memory)
        return signal._replace(
            value=heard, arrived=signal.arrived | np.logical_not(signal.sent)
        ), heard
