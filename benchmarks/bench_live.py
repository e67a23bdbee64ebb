"""Live nodes in lockstep beside a bare asyncio exchange of the same datagrams, and their memory."""

import asyncio
import contextlib
import itertools
import multiprocessing
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fadenet
from benchmarks.measure import Row, duration, growth, megabytes

TAPS, STEPS, ROUNDS, LONG, WARM, PATIENCE = 4, 3000, 3, 100_000, 10_000, 300


def network(nodes, strategy, steps):
    """LMS on a circle of nodes, and a log for it."""
    scenario = fadenet.Scenario.parse(
        {
            "network": {"nodes": nodes, "topology": "ring"},
            "model": {"kind": "regression", "parameter": [1.0] * TAPS},
            "estimators": {"lms": {"strategy": strategy, "rule": {"kind": "lms", "step": 0.01}}},
        }
    )
    u = np.random.default_rng(1).standard_normal((steps, nodes, TAPS))
    return scenario, fadenet.Log.of(u.sum(axis=2), u)


class Counter(asyncio.DatagramProtocol):
    """Counts the datagrams of each step. It checks, decrypts and computes nothing."""

    def __init__(self):
        self.counts, self.wanted, self.future = {}, None, None

    def datagram_received(self, data, address):
        step = int.from_bytes(data[:8], "little")
        self.counts[step] = self.counts.get(step, 0) + 1
        if self.wanted == (step, self.counts[step]):
            self.future.set_result(None)

    async def gather(self, step, count):
        if self.counts.get(step, 0) < count:
            self.wanted, self.future = (step, count), asyncio.get_running_loop().create_future()
            await self.future
        del self.counts[step]


async def bare_node(k, sockets, strategy, ready):
    loop, nodes, latencies = asyncio.get_running_loop(), len(sockets), []
    before, after = (sockets[(k + side) % nodes].getsockname() for side in (-1, 1))
    transport, counter = await loop.create_datagram_endpoint(Counter, sock=sockets[k])
    ready.wait(PATIENCE)
    start = time.time()
    for step in range(STEPS):
        began, datagram = time.perf_counter(), struct.pack("<Q", step) + bytes(8 * TAPS)
        if strategy == "atc":
            transport.sendto(datagram, before)
            transport.sendto(datagram, after)
            await counter.gather(step, 2)
        else:
            if k or step:
                await counter.gather(step - (k == 0), 1)
            transport.sendto(datagram, after)
        latencies.append(time.perf_counter() - began)
    return start, time.time(), latencies


@contextlib.contextmanager
def loopback_sockets(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for connection in sockets:
            connection.bind(("127.0.0.1", 0))
        yield sockets


def bare(nodes, strategy):
    """Steps a second, and the median time of a node's step."""
    context = multiprocessing.get_context("fork")
    ready, results = context.Barrier(nodes), context.Queue()

    def work(k):
        results.put(asyncio.run(bare_node(k, sockets, strategy, ready)))
        ready.wait(PATIENCE)

    with loopback_sockets(nodes) as sockets, contextlib.ExitStack() as stack:
        for k in range(nodes):
            process = context.Process(target=work, args=(k,))
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        found = [results.get(timeout=PATIENCE) for _ in range(nodes)]
    starts, ends, latencies = zip(*found, strict=True)
    return STEPS / (max(ends) - min(starts)), np.median(latencies)


def ours(nodes, strategy):
    result = fadenet.live(*network(nodes, strategy, STEPS))
    if not np.allclose(result.estimate[0, -1], 1):
        raise RuntimeError("the nodes did not learn the parameter")
    return result.steps_a_second.item(), result.latency.item()


def speed_rows(nodes, strategy):
    rounds = [(ours(nodes, strategy), bare(nodes, strategy)) for _ in range(ROUNDS)]
    (rate, latency), (bare_rate, bare_latency) = np.median(rounds, axis=0)
    what = f"{strategy}, {nodes} nodes, beside bare asyncio"
    rates = f"{rate:,.0f}", f"{bare_rate:,.0f}"
    yield Row(f"{what}: steps a second", *rates, rate / bare_rate, "≥ 0.33")
    times = duration(latency), duration(bare_latency)
    yield Row(f"{what}: median step", *times, bare_latency / latency, "≥ 0.33")


def own_megabytes(process):
    """Resident, without files and the shared table of results."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6


def memory_row(what, early, late):
    what = f"{what}: memory {LONG:,} steps later, beside that at step {WARM:,}"
    return growth(what, late, early, megabytes)


def lockstep_memory():
    seen = []

    def watch(now):
        seen.append((now.steps.min(), max(map(own_megabytes, now.processes))))

    fadenet.live(*network(4, "atc", LONG + 4 * WARM), watch=watch)
    first, early = next(entry for entry in seen if entry[0] >= WARM)
    return memory_row("live", early, next(size for step, size in seen if step >= first + LONG))


def stand_alone_memory():
    """Two `fadenet node` commands, which read a file and save their state."""
    with loopback_sockets(2) as sockets:
        addresses = {str(k): "{}:{}".format(*x.getsockname()) for k, x in enumerate(sockets)}
    live = {"addresses": addresses, "start": time.time(), "period": 2e-4}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        fadenet.dump(network(2, "atc", 1)[0].replace({"live": live}), Path(folder, "pair.toml"))
        Path(folder, "lines").write_text("4 1 1 1 1\n" * (LONG + WARM))
        for k, output in enumerate((subprocess.DEVNULL, subprocess.PIPE)):
            options = f"pair.toml {k} --input lines --state {k}.npz --steps {10 * LONG}"
            command = [sys.executable, "-m", "fadenet", "node", *options.split()]
            node = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=output))
            stack.callback(node.kill)
        sizes = []
        for count in (WARM, LONG):
            if sum(1 for _ in itertools.islice(node.stdout, count)) < count:
                raise RuntimeError("the node missed most of its steps")
            sizes.append(own_megabytes(node.pid))
    return memory_row("node", *sizes)


def rows():
    for strategy, nodes in itertools.product(("atc", "incremental"), (4, 12)):
        yield from speed_rows(nodes, strategy)
    if sys.platform == "linux":
        yield lockstep_memory()
        yield stand_alone_memory()
