"""All the links of an estimator: their stages, and their memory in one run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Branch, State, Stream, Table, as_arrays, leaves, loop, pick
from fadenet.links.effect import PACKET, Effect, LinkMoments, NeedsValue, Signal, only_for_values


@dataclass
class Channel(Branch):
    count: int
    stages: dict[str, Effect]  # in order, each with its settings as tables over the links
    bits: Table | None = None  # for each real number of an analogue message, if it is quantised
    analogue: bool = True  # some messages are values, and not packets

    def moments(self, packets: bool = False) -> LinkMoments:
        """What the theory needs to know of the links. Raises `NoTheory` if it is not enough."""
        moments = LinkMoments()
        for stage in self.stages.values():
            if stage.on_packets or not packets:
                moments = as_arrays(stage).moments(moments)
        return moments

    def can_deliver(self) -> Any:
        """For each link, false if it is set to lose every message."""
        loss: Any = self.stages.get("loss")
        return loss.probability.values < 1 if loss else True


class OpenChannel:
    """A channel during one run. Each stage has a random stream of its own."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._streams = {name: Stream(f"link {name}") for name in channel.stages}
        self._memories = {name: State(channel.count) for name in channel.stages}

    def begin(self, first_value: Any) -> None:
        for name, stage in self._channel.stages.items():
            self._streams[name].start()
            for link in loop(0, self._channel.count):
                self._memories[name][link] = pick(stage, link).start(
                    first_value, self._streams[name]
                )

    def lasting(self) -> dict[str, Any]:
        streams = {f"link.{name}.random": stream for name, stream in self._streams.items()}
        return streams | {f"link.{name}.memory": state for name, state in self._memories.items()}

    def transmit(self, link: Any, value: Any = None, open: Any = True) -> Signal:
        """Send an analogue value over a link or, with none, a packet. Unless `open`, it is lost."""
        signal = Signal(value, arrived=open)
        for name, stage in self._channel.stages.items():
            if value is not None:
                signal = self._apply(name, link, signal)
            elif stage.on_packets:
                try:
                    signal = self._apply(name, link, signal._replace(value=PACKET))
                except NeedsValue:
                    if not self._channel.analogue:
                        raise only_for_values(stage) from None
        return signal

    def _apply(self, name: str, link: Any, signal: Signal) -> Signal:
        stage, memory = self._channel.stages[name], self._memories[name]
        signal, after = pick(stage, link).apply(signal, memory[link], self._streams[name])
        if after is not None and not stage.is_built_in() and signal.value is not PACKET:
            signal = signal._replace(value=np.copy(signal.value))  # it may read what is replaced
        if any(leaf is PACKET for leaf in leaves(after)):
            raise NeedsValue
        memory[link] = after
        return signal
