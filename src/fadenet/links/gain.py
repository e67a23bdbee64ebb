"""Stages that scale a message, add noise to it, or drop it for being weak."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fadenet.engine import Generator, join
from fadenet.errors import InputError, NoTheory
from fadenet.links.effect import PACKET, Effect, LinkMoments, Signal
from fadenet.links.fading import Fading
from fadenet.network import Graph
from fadenet.parts import Part, Seed
from fadenet.parts.covariance import colour, squared


class PathLoss(Part):
    """Power falls as (reference_distance / distance)^exponent, with fixed log-normal shadowing."""

    exponent: Annotated[float, Field(ge=0)]
    reference_distance: Annotated[float, Field(gt=0)] = 1.0
    shadowing_db: Annotated[float, Field(ge=0)] = 0.0
    seed: Seed = 0

    def gains(self, graph: Graph) -> np.ndarray:
        """The factor on each link's amplitude, in a row for each epoch if the nodes move."""
        if graph.nodes.positions is None:
            raise InputError("path loss needs network.positions")
        ratios = np.maximum(graph.distances() / self.reference_distance, 1)  # the far field's law
        return ratios ** (-self.exponent / 2) * 10 ** (
            self.shadowing_db * self._shadows(graph) / 20
        )

    def _shadows(self, graph: Graph) -> np.ndarray:
        """A normal draw for each pair of nodes: the same both ways, and on the ring."""
        network = graph.whole or graph

        def pairs(of: Graph) -> np.ndarray:
            ends = np.sort([of.senders, of.receivers], axis=0)
            return np.asarray(ends[0] * len(of.nodes) + ends[1])

        known = np.unique(np.concatenate([pairs(x) for x in (network, network.ring(), graph)]))
        return np.random.default_rng(self.seed).standard_normal(len(known))[
            np.searchsorted(known, pairs(graph))
        ]


class Fade(Effect):
    """Multiplies by a draw of the law, times a scale."""

    on_packets = True
    law: Fading
    scale: np.ndarray  # one number or, if the nodes move, one for each epoch

    def start(self, x: np.ndarray, rng: Generator) -> float | np.ndarray | None:
        return None if self.law.correlation is None else self.law.start(rng)

    def apply(self, signal: Signal, memory: Any, rng: Generator) -> tuple[Signal, Any]:
        gain, memory = (
            (self.law.draw(rng), None) if memory is None else self.law.evolve(memory, rng)
        )
        gain = gain * signal.now(self.scale)
        return signal._replace(
            value=PACKET if signal.value is PACKET else gain * signal.value, gain=gain
        ), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        if np.any(self.law.correlation):
            raise NoTheory("the fading is correlated in time")

        if np.ndim(self.scale) > 1:
            raise NoTheory("the gains follow nodes that move")

        def partial(order: int, threshold: float | np.ndarray) -> float | np.ndarray:
            return self.scale**order * self.law.moment(order, threshold / self.scale**2)

        return replace(before, mean=partial(1, 0.0), square=partial(2, 0.0), partial=partial)


class Rotate(Effect):
    """Turns a complex message by an angle that is uniform within ±`spread` radians."""

    spread: float

    def apply(self, signal: Signal, memory: None, rng: Generator) -> tuple[Signal, None]:
        angle = self.spread * (2 * rng.random() - 1)
        turn = join(np.cos(angle), np.sin(angle))
        return signal._replace(value=turn * signal.value, gain=turn * signal.gain), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        """E exp(jθ) = sin(spread) / spread is real, and no magnitude changes."""
        mean = np.where(self.spread < np.pi, np.sinc(self.spread / np.pi), 0.0)

        def partial(order: int, threshold: float | np.ndarray) -> float | np.ndarray:
            return before.partial(order, threshold) * (mean if order == 1 else 1)

        return replace(before, mean=before.mean * mean, partial=partial)


class Noise(Effect):
    """Adds Gaussian noise, given by the square root of its covariance."""

    root: np.ndarray
    size: int

    def distort(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        if np.ndim(self.root) and len(self.root) != len(x):
            raise InputError(
                f"the rule sends {len(x)} numbers, and this is for {len(self.root)}; "
                "give noise_variance in its place",
                "links.noise_covariance",
            )
        return x + colour(self.root, rng.white(x.shape, np.iscomplexobj(x)))

    def moments(self, before: LinkMoments) -> LinkMoments:
        return replace(before, noise=before.noise + squared(self.root, self.size))


class Threshold(Effect):
    """Drops a message whose squared gain is under a level."""

    on_packets = True
    level: float

    def apply(self, signal: Signal, memory: None, rng: Generator) -> tuple[Signal, None]:
        gain = signal.gain  # a real one that pilots put under 0 is lost too
        power = gain * (np.conj(gain) if np.iscomplexobj(gain) else abs(gain))
        return signal._replace(arrived=signal.arrived & (power.real >= self.level)), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        kept = before.partial(0, self.level)
        mean, square = (before.partial(n, self.level) / np.where(kept > 0, kept, 1) for n in (1, 2))
        return replace(
            before, arrival=before.arrival * kept, mean=mean, square=square, floor=self.level
        )
