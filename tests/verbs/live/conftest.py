"""A stand-alone node, whose neighbours are played by the test over loopback."""

import contextlib
import select
import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest
from table import estimator, scenario

import fadenet
from fadenet.verbs.live import addresses
from fadenet.verbs.live.wire import KINDS, Wire
from fadenet.verbs.replay import saving

MESSAGE, PAIR = KINDS["message"], {"nodes": 2, "topology": "complete"}
LMS = estimator("lms", "atc")


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("FADENET_KEY", raising=False)


class Bench:
    """Node 0 of a scenario. All that it sends goes to sockets that the test holds."""

    def __init__(self, stack, table=LMS, network=PAIR, links=None, model=None, live=(), **options):
        self.sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(network["nodes"])]
        for connection in self.sockets:
            stack.enter_context(connection).bind(("127.0.0.1", 0))
        places = {str(k): "{}:{}".format(*x.getsockname()) for k, x in enumerate(self.sockets)}
        self.address, self._stack = self.sockets[0].getsockname(), stack
        self.sockets[0].close()
        live = {"addresses": places, "start": time.time(), "period": 0.004} | dict(live)
        self.scenario = scenario(table, network=network, links=links, model=model)
        self.scenario = self.scenario.replace({"live": live})
        self.start(**options)

    def start(self, **options):
        self.node = self._stack.enter_context(fadenet.Node(self.scenario, 0, **options))
        self.wires = [self.wire(k) for k in range(len(self.sockets))]

    def wire(self, index, key=addresses.PUBLIC_KEY):
        return Wire(key, self.node._identity, index, range(len(self.sockets)))

    def send(self, datagram):
        self.sockets[1].sendto(datagram, self.address)
        assert select.select([self.node._socket], [], [], 30)[0]

    def restart(self, **options):
        self.node.close()
        self.start(**options)

    def tell(self, step, numbers, kind=MESSAGE, sender=1):
        self.send(self.wires[sender].seal(0, step, kind, 0, np.array(numbers, "<f8").tobytes()))

    def sent_to(self, index):
        """The labels of the datagrams that are waiting there."""
        while select.select([self.sockets[index]], [], [], 0)[0]:
            yield self.wires[index].open(self.sockets[index].recv(1000), np.inf)[0]


@pytest.fixture
def bench():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: Bench(stack, *arguments, **options)


class Clock:
    """Time that passes only as nodes wait, so they miss no step. `set` moves the date alone."""

    def __init__(self):
        self._start, self._passed = time.time(), 0.0

    def time(self):
        return self._start + self._passed

    def monotonic(self):
        return self._passed

    def sleep(self, seconds):
        self._passed += max(seconds, 1e-6)

    def set(self, seconds):
        self._start += seconds

    def poll(self):
        real = select.poll()

        def wait(milliseconds):
            if not (ready := real.poll(0)):
                self.sleep(milliseconds / 1000)
            return ready

        return SimpleNamespace(register=real.register, poll=wait)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    polling = SimpleNamespace(poll=clock.poll, POLLIN=select.POLLIN)
    for module in "node", "mailbox", "silence":
        monkeypatch.setattr(f"fadenet.verbs.live.{module}.time", clock)
    for module in "notices", "saving":
        monkeypatch.setattr(f"fadenet.verbs.replay.{module}.time", clock)
    monkeypatch.setattr("fadenet.verbs.live.mailbox.select", polling)
    monkeypatch.setattr(saving, "_STUCK_SECONDS", np.inf)  # the disk is real, and so seems slow
    return clock


@pytest.fixture
def notes(recwarn):
    """What gives the warnings so far, as text."""
    return lambda: [str(x.message) for x in recwarn if x.category is fadenet.InputWarning]
