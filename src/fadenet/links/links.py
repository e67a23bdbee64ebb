"""The `[links]` table, and the stages that it stands for."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from fadenet.engine import Table
from fadenet.errors import InputError, NoTheory, within
from fadenet.links.channel import Channel
from fadenet.links.codec import Codec
from fadenet.links.coding import Hold, Quantiser, Trigger
from fadenet.links.compression import Partial
from fadenet.links.effect import Effect, LinkMoments, only_for_values
from fadenet.links.fading import ConstantGain, Fading
from fadenet.links.gain import Fade, Noise, PathLoss, Rotate, Threshold
from fadenet.links.loss import Bursts, Delay, Loss
from fadenet.links.receivers import Amplify, Equalise, Pilots
from fadenet.network import Graph, Nodes
from fadenet.parts import Bound, Count, NonNegative, OneOf, Part, Probability, Profile, Range
from fadenet.parts.covariance import Covariance, mean_power, root_table

LONGEST_DELAY = 100
_WHOLE_STEPS = Profile(
    f"a whole number from 0 to {LONGEST_DELAY}", lambda d: np.isin(d, range(LONGEST_DELAY + 1))
)
_DEGREES = Profile("a number from 0 to 180", lambda x: (x >= 0) & (x <= 180))
_ANALOGUE_ONLY = (
    *("entries", "codec", "trigger", "quantiser", "phase_deg"),
    *("noise_variance", "noise_covariance", "delay", "pilots"),
)
_APART = {
    ("entries", "codec"): "a message has one code",
    ("trigger", "entries"): "a trigger's receiver holds whole messages",
    ("trigger", "codec"): "a codec says itself when it is silent",
    ("quantiser", "codec"): "a codec rounds its own numbers, so that both ends know the result",
}


class Links(Part):
    """What happens to a message. With nothing set, the links are ideal."""

    profile_name = "Links"
    entries: Count | None = None
    """A node sends only so many entries, drawn at random. For the rest, receivers use their own."""
    codec: Annotated[Codec | None, OneOf(Codec)] = None
    """Compresses each message, with memory at both ends of a link."""
    trigger: NonNegative = None
    """Send only when the value has moved further than this since it was last sent."""
    quantiser: Quantiser | None = None
    """Rounds each number before it is sent."""
    fading: Annotated[Fading | None, OneOf(Fading)] = None
    """The law of the gain h."""
    path_loss: PathLoss | None = None
    """A fixed factor on h, from the nodes' positions."""
    phase_deg: Annotated[Any, _DEGREES] = None
    """For complex data: h has a phase that is uniform within ± this. At 180 it is circular."""
    noise_variance: NonNegative = None
    """Of white noise, added to each component."""
    noise_covariance: Covariance = None
    """A matrix in its place: one for all, one a receiver, or one a link."""
    effects: tuple[Annotated[Effect, OneOf(Effect)], ...] = ()
    """A user's own stages, applied after the noise."""
    threshold: NonNegative = None
    """A message is lost when h² is under this."""
    loss: Probability = None
    """The chance that a message is lost, independently of all else."""
    bursts: Bursts | None = None
    """Further loss, in bursts."""
    receiver: Literal["raw", "mean-gain", "equalise"] = "raw"
    """Take a message as it comes, or divide it by the mean gain, or by its own."""
    pilots: Count | None = None
    """Symbols from which the equaliser estimates the gain. Without them, it knows it."""
    delay: Annotated[Any, _WHOLE_STEPS] = None
    """Whole steps by which a message is late."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.noise_variance is not None and self.noise_covariance is not None:
            raise InputError("give noise_variance or noise_covariance, not both")
        if self.pilots and self.receiver != "equalise":
            raise InputError('pilots need receiver = "equalise"', "pilots")
        for (one, other), reason in _APART.items():
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise InputError(f"give {one} or {other}, not both: {reason}")
        return self

    def bound_codec(self, nodes: Nodes) -> Bound[Codec] | None:
        """What `entries` or `codec` asks for, with each sender's settings."""
        codec = Partial(entries=self.entries) if self.entries else self.codec
        with within("codec"):
            return codec.bind(nodes) if codec else None

    def require_fit(self, analogue: bool, packets: str, remedy: str = "") -> None:
        """Refuse what cannot act on the messages. `packets` names those that travel whole."""
        if packets and (self.fading or self.path_loss) and self.threshold is None:
            raise InputError(
                f"{packets} travel as packets, which fading can only lose; "
                "give the threshold on h² under which it does",
                "threshold",
            )
        for key in _ANALOGUE_ONLY if packets and not analogue else ():
            value = getattr(self, key)
            if isinstance(value, Part) or np.any(value):
                raise InputError(
                    f"this acts on analogue values (estimates and means), but {packets} travel "
                    "as packets, whole or not at all; remove it"
                    + (remedy and f", or set {remedy}"),
                    key,
                )

    def channel(self, graph: Graph, size: int, complex: bool, analogue: bool = True) -> Channel:
        """The stages on a graph's links, for packets and any `analogue` messages of this size."""
        if not len(graph):
            return Channel(0, {})
        stages: dict[str, Bound[Effect] | None] = {}
        trigger, threshold, loss = (
            self._table(key, graph) for key in ("trigger", "threshold", "loss")
        )
        stages["trigger"] = Bound.of(Trigger, distance=trigger) if trigger else None
        with within("quantiser"):
            stages["quantiser"] = quantiser = self.quantiser.bind(graph) if self.quantiser else None
        stages["fading"] = fade = self._fade(graph)
        stages["phase"] = phase = self._phase(graph, complex)
        stages["noise"] = noise = self._noise(graph, size, complex)
        for k, effect in enumerate(self.effects):
            with within(f"effects[{k}]"):
                if not (analogue or effect.on_packets):
                    raise only_for_values(effect)
                stages[f"effect {k}"] = effect.bind(graph)
        if self.pilots and noise:
            variance = mean_power(noise.table("root")) / self.pilots
            stages["pilots"] = Bound.of(Pilots, deviation=Table(np.sqrt(variance)))
        stages["threshold"] = Bound.of(Threshold, level=threshold) if threshold else None
        stages["loss"] = Bound.of(Loss, probability=loss) if loss else None
        with within("bursts"):
            stages["bursts"] = self.bursts.bind(graph) if self.bursts else None
        if self.receiver == "mean-gain" and (fade or phase):
            stages["receiver"] = Bound.of(Amplify, factor=Table(1 / _mean_gain(fade, phase)))
        elif self.receiver == "equalise" and (fade or phase or "pilots" in stages):
            stages["receiver"] = Bound.of(Equalise)
        stages["delay"] = self._delay(graph)
        stages["hold"] = Bound.of(Hold) if trigger else None
        present = {name: stage for name, stage in stages.items() if stage}
        return Channel(
            len(graph), present, quantiser.table("bits") if quantiser else None, analogue
        )

    def _table(self, key: str, graph: Graph) -> Table | None:
        """A setting's values on the links, or None where it has no effect."""
        if getattr(self, key) is None:
            return None
        with within(key):
            table = Table(graph.values_of(getattr(self, key), f"Links.{key}"))
        return table if table.stored.any() else None

    def _fade(self, graph: Graph) -> Bound[Fade] | None:
        if not self.fading and not self.path_loss:
            return None
        with within("fading"):
            law = (self.fading or ConstantGain()).bind(graph)
            scale = np.ones(1)
            if law.part.mean is not None:
                scale = law.table("mean").stored / _moment(law, 1)
            elif law.part.second_moment is not None:
                scale = np.sqrt(law.table("second_moment").stored / _moment(law, 2))
        with within("path_loss"):
            scales = scale * (self.path_loss.gains(graph) if self.path_loss else np.ones((1, 1)))
        by_link = scales.T if len(scales) > 1 else np.broadcast_to(scales[0], len(graph))
        return Bound.of(Fade, law=law, scale=Table(by_link))

    def _phase(self, graph: Graph, complex: bool) -> Bound[Rotate] | None:
        if not (degrees := self._table("phase_deg", graph)):
            return None
        if not complex:
            raise InputError("real data has no phase; set model.complex = true", "phase_deg")
        spread = np.broadcast_to(np.radians(degrees.stored), len(graph))
        return Bound.of(Rotate, spread=Table(spread))

    def _noise(self, graph: Graph, size: int, complex: bool) -> Bound[Noise] | None:
        key = "noise_variance" if self.noise_covariance is None else "noise_covariance"
        if getattr(self, key) is None:
            return None
        with within(key):
            root = root_table(getattr(self, key), graph, f"Links.{key}", size)
            if np.iscomplexobj(root.stored) and not complex:
                raise InputError("found complex entries; expected real ones, as the model is real")
        return Bound.of(Noise, root=root, size=size) if root.stored.any() else None

    def _delay(self, graph: Graph) -> Bound[Delay] | None:
        delay = self.delay
        if isinstance(delay, Range):  # so that rounding gives each whole number the same chance
            delay = delay.model_copy(update={"low": delay.low - 0.499, "high": delay.high + 0.499})
        if delay is None:
            return None
        with within("delay"):
            steps = np.rint(graph.values_of(delay, "Links.delay")).astype(int)
        return (
            Bound.of(Delay, steps=Table(steps), longest=int(steps.max())) if steps.any() else None
        )


def _mean_gain(fade: Bound[Fade] | None, phase: Bound[Rotate] | None) -> np.ndarray:
    """E h: by link and, if the nodes move, then by epoch."""
    mean = fade.table("scale").values.T * _moment(Bound(fade.part.law), 1) if fade else np.ones(1)
    if phase:
        mean = mean * phase.everywhere().moments(LinkMoments()).mean
        if not mean.all():
            raise InputError('a circular gain has a mean of 0; use "equalise"', "receiver")
    return mean.T


def _moment(law: Bound[Fading], order: int) -> float | np.ndarray:
    try:
        moment = law.everywhere().moment(order, 0.0)
    except NoTheory as error:
        raise InputError(f"{error}, so it cannot be rescaled") from None
    if not np.all(moment):
        raise InputError("a gain that is always 0 cannot be rescaled")
    return moment
