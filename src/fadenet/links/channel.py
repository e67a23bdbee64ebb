"""All the links of an estimator: their stages, and their memory in one run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Branch, State, Stream, Table, as_arrays, loop, pick, tree_map
from fadenet.links.effect import Effect, LinkMoments, Signal


@dataclass
class Channel(Branch):
    count: int
    stages: dict[str, Effect]  # in order, each with its settings as tables over the links
    bits: Table | None = None  # for each real number of an analogue message, if it is quantised

    def moments(self, packets: bool = False) -> LinkMoments:
        """What the theory needs to know of the links. Raises `NoTheory` if it is not enough."""
        moments = LinkMoments()
        for stage in self.stages.values():
            if stage.on_packets or not packets:
                moments = as_arrays(stage).moments(moments)
        return moments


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

    def transmit(self, link: Any, value: Any = None, open: Any = True) -> Signal:
        """Send an analogue value over a link or, with none, a packet. Unless `open`, it is lost."""
        signal = Signal(value, arrived=open)
        for name, stage in self._channel.stages.items():
            if value is not None or stage.on_packets:
                memory = self._memories[name]
                signal, after = pick(stage, link).apply(signal, memory[link], self._streams[name])
                if after is not None and not stage.is_built_in():  # it may read what is replaced
                    signal = signal._replace(value=tree_map(np.copy, signal.value))
                memory[link] = after
        return signal
