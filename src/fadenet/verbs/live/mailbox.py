"""A node's socket, and the checked messages that wait there for their turn."""

import collections
import math
import select
import socket
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any

from fadenet.verbs.live.silence import Silence
from fadenet.verbs.live.wire import KINDS, OVERHEAD, REASONS, Label, Refused, Wire

AHEAD = 8  # steps, for which a message may come early
_MOST_WAITING, _MOST_WAITING_BYTES = 65_536, 64 << 20
_MOST_AFTER_DEADLINE = 512  # datagrams that are still read, so that no flood can hold a node up
_PATIENCE = 0.2  # seconds in lockstep, before asking again
_REMEMBERED = 8  # datagrams for each peer, which is more than lockstep lets a node be ahead
_ASK, _CALL = KINDS["ask"], KINDS["call"]


class Mailbox:
    """In `lockstep` nothing is given up: what the system dropped is asked for again.

    `fits` tells whether a label and a payload are among those that the schedule can have.
    Deadlines are by `time.monotonic`, unless there is a `longest_wait`. They are then by
    `time.time`, and one that is further off shows that the clock was set back, and has passed.
    """

    def __init__(
        self,
        connection: socket.socket,
        wire: Wire,
        addresses: Any,
        fits: Callable[[Label, bytes], bool],
        largest: int,
        lockstep: bool,
    ) -> None:
        self._socket, self._wire, self._addresses, self._fits = connection, wire, addresses, fits
        self.lockstep, self._room = lockstep, OVERHEAD + max(largest, 8) + 8
        self._capacity = min(_MOST_WAITING, _MOST_WAITING_BYTES // self._room)
        connection.setblocking(False)
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._oldest, self._horizon = 0, math.inf
        self._sent: Any = collections.defaultdict(lambda: collections.deque(maxlen=_REMEMBERED))
        self.waiting: dict[Label, bytes] = {}
        self.void: set[tuple[int, int]] = set()  # steps and senders whose messages count as lost
        self.callers: dict[int, int] = {}  # who asked for the ring's token, and at which step
        self.refused = dict.fromkeys(REASONS, 0)
        self.silences: dict[int | None, Silence] = {}  # by sender, or None if that is not known
        self.longest_wait = math.inf

    def turn_to(self, step: int, oldest: int) -> None:
        """Begin a step, which has no use for messages from before `oldest`."""
        self._oldest, self._horizon = oldest, math.inf if self.lockstep else step + AHEAD
        for label in tuple(self.waiting):
            if label[0] < oldest:
                del self.waiting[label]
                self.refused["late"] += 1

    def set_back(self, step: int) -> None:
        """Forget what came while the clock was ahead of this step."""
        self.waiting.clear()
        self.callers.clear()
        self._wire.set_back(step)

    def send(self, receiver: int, step: int, kind: int, slot: int, payload: bytes = b"") -> None:
        datagram = self._wire.seal(receiver, step, kind, slot, payload)
        if self.lockstep and kind != _ASK:
            self._sent[receiver].append(((step, kind, slot), datagram))
        self._transmit(receiver, datagram)

    def _transmit(self, receiver: int, datagram: bytes) -> None:
        try:  # noqa: SIM105, as contextlib.suppress costs a tenth of a datagram
            self._socket.sendto(datagram, self._addresses[receiver])
        except OSError:
            pass  # a full buffer or a network that is down loses it, as the air would

    def _accept(self, datagram: bytes) -> None:
        label, payload = self._wire.open(datagram, self._horizon)
        step, kind, slot, sender = label
        if kind == _ASK and self.lockstep and len(payload) == 8:
            for sent, copy in self._sent[sender]:
                if sent == (step, *struct.unpack("<d", payload), slot):
                    self._transmit(sender, copy)
        elif not self._fits(label, payload):
            raise Refused("malformed")
        elif step < self._oldest:
            raise Refused("late")
        elif kind == _CALL:
            self.callers[sender] = step
        elif label in self.waiting:
            raise Refused("replayed")
        elif len(self.waiting) >= self._capacity:
            raise Refused("early")
        else:
            self.waiting[label] = payload
            if self.silences:
                self.silences.pop(sender, None)

    def _silence(self, sender: int | None) -> Silence:
        if sender not in self.silences:
            self.silences[sender] = Silence(not self._wire.knows(sender), time.monotonic())
        return self.silences[sender]

    def _read(self) -> bool:
        """Whether there was a datagram."""
        try:
            self._accept(datagram := self._socket.recv(self._room))
        except Refused as refusal:
            silence = self._silence(self._wire.alleged_sender(datagram))
            silence.reason, silence.refusals = refusal.args[0], silence.refusals + 1
            self.refused[silence.reason] += 1
        except BlockingIOError:
            return False
        return True

    def _listen(self, labels: Sequence[Label | None], deadline: float) -> bool:
        """Read until all these have come, which is then returned, or until the deadline."""
        waiting, grace, longest = self.waiting, _MOST_AFTER_DEADLINE, self.longest_wait
        now = time.monotonic if longest == math.inf else time.time
        for label in labels:
            while label not in waiting:
                left = deadline - now()
                if 0 < left <= longest:
                    # Short polls notice a clock that is set while the node waits.
                    if self._poll.poll(int(1000 * left) if left < 1 else 1000):
                        self._read()
                    elif left < 1e-3:  # poll counts in whole milliseconds
                        time.sleep(min(left, 1e-4))
                elif grace and self._read():
                    grace -= 1
                else:
                    return False
        return True

    def idle(self, until: float) -> None:
        self._listen([None], until)

    def wait(self, labels: Sequence[Label], deadline: float) -> None:
        """Until these messages are `waiting`, or the deadline, which lockstep ignores."""
        if not self.lockstep:
            if not self._listen(labels, deadline):
                for *_, sender in set(labels) - self.waiting.keys():
                    self._silence(sender).misses += 1
            for label in self.waiting if self.void else ():
                if (label[0], label[3]) in self.void:
                    self.waiting[label] = b""
            return
        while not self._listen(labels, time.monotonic() + _PATIENCE):
            for step, kind, slot, sender in set(labels) - self.waiting.keys():
                self.send(sender, step, _ASK, slot, struct.pack("<d", kind))


class Unplugged:
    """A mailbox that sends nothing and hears nothing."""

    def __init__(self) -> None:
        self.waiting: dict[Label, bytes] = {}

    def send(self, *datagram: object) -> None: ...

    def wait(self, labels: Sequence[Label], deadline: float) -> None: ...
