"""Links that act on symbols: by an effect's own code, or else by its moments."""

import operator
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Table
from fadenet.errors import NoTheory
from fadenet.links import Channel, Effect, LinkMoments, OpenChannel, Signal, Use
from fadenet.links.codec import Code
from fadenet.links.coding import Quantiser
from fadenet.links.effect import PACKET
from fadenet.links.gain import Fade, Rotate, Threshold
from fadenet.links.receivers import Equalise, Pilots
from fadenet.parts import Bound
from fadenet.results.assumptions import PILOTS, QUANTISER
from fadenet.theory.approximations import moments_with_pilots
from fadenet.theory.symbolic.arrays import Symbolic, SymbolicGenerator, drawn, normal, symbolic
from fadenet.theory.symbolic.definitions import as_variables
from fadenet.theory.symbolic.polynomial import NotAffine, Polynomial, Variable
from fadenet.theory.symbolic.sources import Normal

_ROUNDING = 1e-15


class Rounded(NamedTuple):
    """A message that a quantiser rounds, which is taken as adding noise."""

    variables: tuple[Variable, ...]
    cell: float
    range: float
    dither: bool


class _UnknownGain(Polynomial):
    """What a later effect finds in place of a gain of which only the moments were used."""

    def __init__(self) -> None: ...

    @property
    def terms(self) -> Any:  # type: ignore[override]
        raise NotAffine


class _Run(NamedTuple):
    """Effects in a row that go by their joint moments, as one message meets them."""

    names: tuple[str, ...]
    epoch: int
    packet: bool
    complex: bool


def _groups(channel: Channel) -> list[list[str]]:
    """The effects that go by their moments.

    Those from a fading to the last that looks at its gain go together, since they share that draw.
    """
    names, parts = list(channel.stages), [stage.part for stage in channel.stages.values()]
    of_the_gain = Fade | Rotate | Pilots | Threshold | Equalise
    radio = [k for k, x in enumerate(parts) if isinstance(x, of_the_gain)]
    run = names[radio[0] : radio[-1] + 1] if radio else []
    own = [
        [name]
        for name, part in zip(names, parts, strict=True)
        if name not in run and not part.is_built_in() and part.overrides("moments")
    ]
    return [run, *own] if run else own


def _in_epoch(stage: Bound[Effect], epoch: int) -> Bound[Effect]:
    if isinstance(stage.part, Fade) and (scales := stage.table("scale").values).ndim > 1:
        return stage.replace(scale=Table(np.take(scales, epoch, axis=1, mode="clip")))
    return stage


def _gain(mean: float, square: float, pseudo: float) -> Symbolic | float:
    """A gain g with these values of E g, E |g|² and E g², all of which are real."""
    variances = np.array([(square + pseudo) / 2 - mean**2, (square - pseudo) / 2])
    real, imaginary = variances > _ROUNDING * square
    if not (real or imaginary):
        return 1.0 if abs(mean - 1) <= _ROUNDING else mean
    parts = 2 if imaginary else 1
    source = Normal(np.diag(variances[:parts]), np.array([mean, 0][:parts]), "a link's gain")
    return drawn(source, (), imaginary)


class SymbolicChannel(OpenChannel):
    """It adds what it has to assume to `assumes`."""

    def __init__(self, channel: Channel, assumes: dict[str, None]) -> None:
        super().__init__(channel)
        self._rng, self._assumes = SymbolicGenerator(), assumes
        self._streams = dict.fromkeys(self._streams, self._rng)  # type: ignore[arg-type]
        self._groups = {name: group for group in _groups(channel) for name in group}
        self._moments: dict[_Run, tuple[LinkMoments, float | np.ndarray]] = {}
        self.rounded: dict[Rounded, Symbolic] = {}  # in this step, each with its error
        for part in (stage.part for stage in channel.stages.values()):
            remembers_the_air = part.overrides("start") and not part.remembers_values
            if remembers_the_air and not isinstance(part, Fade):
                raise NoTheory(part.assumption)

    def transmit(
        self, link: int, value: Code | None = None, open: bool = True, use: Use | None = None
    ) -> Signal:
        use = use or Use()
        self._use = use._replace(epoch=operator.index(use.epoch))
        return super().transmit(link, value, open, self._use)

    def _moments_of(self, run: _Run) -> tuple[LinkMoments, float | np.ndarray]:
        """With E g², which is under E |g|² if the gain has a phase."""
        stages = {name: _in_epoch(self._channel.stages[name], run.epoch) for name in run.names}
        part = Channel(self._channel.count, stages)
        if part.stage(Pilots):
            self._assumes[PILOTS] = None
            return moments_with_pilots(part, run.complex)
        moments, phase = part.moments(run.packet), part.stage(Rotate)
        if phase and not part.stage(Equalise):
            return moments, moments.square * np.sinc(2 * phase.spread / np.pi)
        return moments, moments.square

    def _by_moments(self, names: tuple[str, ...], link: int, signal: Signal) -> Signal:
        """With some chance, the link delivers g·x + q."""
        x, count = signal.value, self._channel.count
        run = _Run(names, signal.epoch, x is PACKET, x is not PACKET and np.iscomplexobj(x))
        if run not in self._moments:
            self._moments[run] = self._moments_of(run)
        moments, pseudo = self._moments[run]
        arrival, *of_gain = (
            np.broadcast_to(number, count)[link]
            for number in (moments.arrival, moments.mean, moments.square, pseudo)
        )
        if not run.packet:
            x = _gain(*of_gain) * x
        if not run.packet and np.any(moments.noise):
            noise = np.broadcast_to(moments.noise, (count, *np.shape(moments.noise)[-2:]))[link]
            if len(noise) != len(x):  # it is white, or the link would refuse this message
                noise = noise[0, 0] * np.eye(len(x))
            parts = (self._channel.stages[name].part for name in names)
            gaussian = all(y.is_built_in() and not isinstance(y, Equalise) for y in parts)
            x = x + normal(noise, run.complex, "" if gaussian else "a link's noise")
        unknown: Any = Symbolic(_UnknownGain(), "f")
        arrived = signal.arrived & (self._rng.random() < arrival)
        return signal._replace(value=x, arrived=arrived, gain=unknown)

    def _rounded(self, quantiser: Quantiser, x: Symbolic) -> Any:
        """An error that is uniform in a cell Δ has the variance Δ²/12, and dither doubles that.

        Without dither, all who hear a message get the same error.
        """
        self._assumes[QUANTISER] = None
        cell, complex = quantiser.range * 2.0 ** (1 - quantiser.bits), np.iscomplexobj(x)
        key = Rounded(as_variables(x), cell, quantiser.range, quantiser.dither)
        if quantiser.dither or key not in self.rounded:
            variance = cell**2 / 12 * (1 + quantiser.dither) * (1 + complex)
            self.rounded[key] = normal(variance * np.eye(len(x)), complex, "a quantiser's error")
        return x + self.rounded[key]

    def _apply(self, name: str, link: int, signal: Signal, *use: Any) -> Signal:
        stages = self._channel.stages
        if name in self._groups:
            met = tuple(
                other
                for other in self._groups[name]
                if other not in self._use.skipped
                and (signal.value is not PACKET or stages[other].part.on_packets)
            )
            return self._by_moments(met, link, signal) if name == met[0] else signal
        if isinstance(part := stages[name].at(link), Quantiser):
            return signal._replace(value=self._rounded(part, symbolic(signal.value)))
        try:
            return super()._apply(name, link, signal, *use)
        except NotAffine:
            raise NoTheory(part.assumption) from None
