"""Stages that lose or hold up whole messages."""

from dataclasses import replace

import numpy as np

from fadenet.engine import Generator, tree_map
from fadenet.links.codec import Code
from fadenet.links.effect import Effect, LinkMoments, Signal
from fadenet.parts import Fraction, Probability


class Loss(Effect):
    """Loses each message independently."""

    on_packets = True
    probability: Probability

    def apply(self, signal: Signal, memory: None, rng: Generator) -> tuple[Signal, None]:
        return signal._replace(arrived=signal.arrived & (rng.random() >= self.probability)), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        return replace(before, arrival=before.arrival * (1 - self.probability))


class Bursts(Effect):
    """Gilbert–Elliott loss: the chances, a message, to `enter` and to `leave` the bad state.

    That state loses a message with the probability `loss`.
    """

    profile_name = "Bursts"
    on_packets = True
    assumption = "the losses come in bursts"
    enter: Probability
    leave: Fraction
    loss: Probability = 1.0

    def start(self, x: np.ndarray, rng: Generator) -> bool:
        """Whether the link is in the bad state, drawn from the chain's stationary law."""
        return rng.random() < self.enter / (self.enter + self.leave)

    def apply(self, signal: Signal, memory: bool, rng: Generator) -> tuple[Signal, bool]:
        bad = rng.random() < np.where(memory, 1 - self.leave, self.enter)
        return signal._replace(arrived=signal.arrived & ~(bad & (rng.random() < self.loss))), bad


class Delay(Effect):
    """Delivers a message some steps late. Until the first one comes, nothing arrives."""

    assumption = "messages are delayed"
    on_sparse = True
    steps: int
    longest: int

    def start(self, x: Code, rng: Generator) -> tuple[Code, np.ndarray, np.ndarray]:
        """A queue of values, one of whether each arrived, and one of whether each was sent."""
        return (
            tree_map(lambda leaf: np.stack([leaf] * self.longest), x),
            np.zeros(self.longest, bool),
            np.ones(self.longest, bool),
        )

    def apply(
        self, signal: Signal, memory: tuple[np.ndarray, ...], rng: Generator
    ) -> tuple[Signal, tuple[np.ndarray, ...]]:
        def push(new: np.ndarray, line: np.ndarray) -> np.ndarray:
            return np.concatenate([np.expand_dims(new, 0), line])

        lines = tree_map(push, (signal.value, signal.arrived, signal.sent), memory)
        late = tree_map(lambda line: np.take(line, self.steps, axis=0, mode="clip"), lines)
        return Signal(*late), tree_map(lambda line: line[:-1], lines)
