"""All the links of an estimator: their stages, and their memory in one run."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fadenet.engine import RandomStream, State, Table, TreeNode, leaves, loop
from fadenet.links.codec import Code, Sparse
from fadenet.links.effect import PACKET, Effect, LinkMoments, NeedsValue, Signal, only_for_values
from fadenet.parts import Bound

E = TypeVar("E", bound=Effect)


@dataclass
class Channel(TreeNode):
    """The `[links]` table, bound to the `count` one-way links that an estimator uses."""

    count: int
    stages: dict[str, Bound[Effect]]  # in order
    bits: Table | None = None  # for each real number of an analogue message, if it is quantised
    analogue: bool = True  # some messages are values, and not packets

    def moments(self, packets: bool = False) -> LinkMoments:
        """What the theory needs to know of the links. Raises `NoTheory` if it is not enough."""
        moments = LinkMoments()
        for stage in self.stages.values():
            if stage.part.on_packets or not packets:
                moments = stage.everywhere().moments(moments)
        return moments

    def stage(self, kind: type[E]) -> E | None:
        """The first stage of this class, with arrays over the links, if there is one."""
        found = (x.everywhere() for x in self.stages.values() if isinstance(x.part, kind))
        return next((x for x in found if isinstance(x, kind)), None)

    def can_deliver(self) -> np.ndarray | bool:
        """For each link, false if it is set to lose every message."""
        loss = self.stages.get("loss")
        return loss.table("probability").values < 1 if loss else True


class Use(NamedTuple):
    """When a link is used, and for what."""

    exchange: str = ""  # none, for a packet
    round: int = 0
    epoch: int = 0
    skipped: tuple[str, ...] = ()  # stages that this message does not meet


def _as_seen_by(effect: Effect, value: Code) -> Any:
    return value.values if isinstance(value, Sparse) and not effect.on_sparse else value


class OpenChannel:
    """A channel during one run. Each stage has a random stream of its own.

    What a link remembers of the air, as in a burst, all its messages share. What it remembers of
    their values, as in a delay, it keeps apart for each exchange of a step, and for each round.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._streams = {name: RandomStream(f"link {name}") for name in channel.stages}
        self._memories: dict[str, State] = {}
        self._first = ""  # the exchange whose memory packets use too

    def _memory_name(self, stage: str, exchange: str) -> str:
        shared = exchange == self._first or not self._channel.stages[stage].part.remembers_values
        return stage if shared else f"{stage} of {exchange}"

    def begin(self, exchanges: dict[str, tuple[Code, int]]) -> None:
        """Given the vector that each analogue exchange would first send, and its rounds."""
        self._first, count = next(iter(exchanges)), self._channel.count
        for name, stage in self._channel.stages.items():
            self._streams[name].start()
            for exchange, (value, rounds) in exchanges.items():
                if (key := self._memory_name(name, exchange)) in self._memories:
                    continue
                rounds = rounds if stage.part.remembers_values else 1
                self._memories[key] = memory = State(count * rounds)
                for row in loop(0, count * rounds):
                    link = row % count if rounds > 1 else row
                    seen = _as_seen_by(stage.part, value)
                    memory[row] = stage.at(link).start(seen, self._streams[name])

    def lasting(self) -> dict[str, State | RandomStream]:
        streams = {f"link.{name}.random": stream for name, stream in self._streams.items()}
        return streams | {f"link.{name}.memory": state for name, state in self._memories.items()}

    def transmit(
        self, link: int, value: Code | None = None, open: bool = True, use: Use | None = None
    ) -> Signal:
        """Send an analogue value over a link or, with none, a packet. Unless `open`, it is lost."""
        use = use or Use()
        signal, exchange = Signal(PACKET, open, epoch=use.epoch), use.exchange or self._first
        for name, stage in self._channel.stages.items():
            if name in use.skipped:
                continue
            if value is not None:
                seen = _as_seen_by(stage.part, value)
                signal = self._apply(name, link, signal._replace(value=seen), exchange, use.round)
                whole = seen is value or not isinstance(value, Sparse)
                value = signal.value if whole else Sparse(signal.value, value[1])
            elif stage.part.on_packets:
                try:
                    signal = self._apply(name, link, signal._replace(value=PACKET), self._first, 0)
                except NeedsValue:
                    if not self._channel.analogue:
                        raise only_for_values(stage.part) from None
        if isinstance(value, Sparse):  # what was not sent has met no noise
            value = value._replace(values=np.where(value.chosen, value.values, 0))
        return signal if value is None else signal._replace(value=value)  # type: ignore[arg-type]

    def _apply(self, name: str, link: int, signal: Signal, exchange: str, round: int) -> Signal:
        stage, memory = (
            self._channel.stages[name],
            self._memories[self._memory_name(name, exchange)],
        )
        row = link + round * self._channel.count if stage.part.remembers_values else link
        signal, after = stage.at(link).apply(signal, memory[row], self._streams[name])
        if after is not None and not stage.part.is_built_in() and signal.value is not PACKET:
            signal = signal._replace(value=np.copy(signal.value))  # it may read what is replaced
        if any(leaf is PACKET for leaf in leaves(after)):
            raise NeedsValue
        memory[row] = after
        return signal
