"""On a Dask cluster of two local processes, the result is the local one."""

import _thread
import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings

import dask
import distributed
import numpy as np
import psutil
import pytest
import xarray
from small_scenarios import RING

import fadenet
from fadenet.cli.loading import load_plugin
from fadenet.verbs.sweep import batches, cluster

STEP = "estimators.ring.rule.step"
PLUGIN = """
import fadenet
from far_helper import squash

class Squashed(fadenet.GradientRule):
    step: fadenet.Positive
    knee: fadenet.Positive = 1.0

    def increment(self, w, u, d):
        return self.step * squash(d - u @ w, self.knee) * u
"""


@contextlib.contextmanager
def local_cluster(workers, folder):
    # Without a dashboard, Dask still serves HTTP, and by default on every interface.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "20s"}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=2,
            **loopback,
            scheduler_kwargs={"dashboard": False},
            local_directory=str(folder),
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_cluster(2, tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def own_cluster(tmp_path, monkeypatch):
    """A client without workers, and what starts one that nothing restarts."""
    monkeypatch.setattr(cluster, "_GLANCE", 0.05)
    with local_cluster(0, tmp_path) as client, contextlib.ExitStack() as stack:

        def start(first="pass"):
            script = f"import sys; {first}; from distributed.cli.dask_worker import main; main()"
            options = "--no-nanny --nthreads 1 --host 127.0.0.1 --no-dashboard"
            options += " --dashboard-address 127.0.0.1:0 --local-directory ."
            command = [sys.executable, "-c", script, client.scheduler.address, *options.split()]
            worker = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(worker.kill)
            return worker

        yield client, start


@pytest.fixture(autouse=True)
def deadline():
    """Against a hang. Under Wine, on a busy machine, a worker takes a minute to start."""

    def expire(number, frame):
        pytest.fail("the cluster took over ten minutes")

    before = signal.signal(signal.SIGTERM, expire)  # Windows has no SIGALRM
    alarm = threading.Timer(600, _thread.interrupt_main, [signal.SIGTERM])
    alarm.start()
    yield
    alarm.cancel()
    signal.signal(signal.SIGTERM, before)


def test_a_client_or_an_address_gives_the_local_result(ring, client, small_batches):
    options = {"over": {STEP: [0.05, 0.2, 3.0]}, "confidence": 0.2, "curves": True}
    local = fadenet.sweep(ring, **options)
    xarray.testing.assert_equal(fadenet.sweep(ring, **options, cluster=client), local)
    remote = fadenet.simulate(ring, cluster=client.scheduler.address)
    xarray.testing.assert_allclose(remote, fadenet.simulate(ring), rtol=1e-9)
    assert client.status == "running"


def test_few_tasks_are_in_flight(ring, client, small_batches):
    held = []
    fadenet.simulate(ring, 800, cluster=client, progress=lambda x: held.append(len(client.futures)))
    assert 4 < max(held) <= 2 * 4 * cluster._IN_FLIGHT < len(held)


def test_a_users_parts_travel_to_the_workers(ring, client, tmp_path, monkeypatch):
    (tmp_path / "far_helper.py").write_text("def squash(x, knee):\n    return x / (knee + abs(x))")
    (tmp_path / "far.py").write_text(PLUGIN)
    (tmp_path / "ring.toml").write_text(RING)
    monkeypatch.setattr(sys, "path", list(sys.path))
    load_plugin(tmp_path / "far.py")
    rule = "estimators.ring.rule"
    own = ring.replace({rule: {"kind": "Squashed", "step": 0.05}})
    local = fadenet.sweep(own, {f"{rule}.knee": [0.5, 1]})
    xarray.testing.assert_equal(
        fadenet.sweep(own, {f"{rule}.knee": [0.5, 1]}, cluster=client), local
    )

    command = [
        sys.executable,
        "-m",
        "fadenet",
        "simulate",
        "ring.toml",
        "--json",
        "--plugin=far.py",
    ]
    command += [f"--set={rule}.kind=Squashed", f"--cluster={client.scheduler.address}"]
    printed = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    msd = json.loads(printed)["estimators"]["ring"]["simulation"]["msd"]
    np.testing.assert_allclose(msd, local.msd[0, 1], rtol=1e-9)


def test_a_worker_of_another_version_is_refused(ring, client):
    with pytest.raises(fadenet.InputError, match=r"a worker has fadenet .*expected 99\.0"):
        client.submit(cluster.fadenet_piece, b"", "99.0").result()


def test_a_worker_without_fadenet_is_named_and_lives_on(ring, own_cluster):
    client, start = own_cluster
    start("sys.modules['fadenet'] = None")
    client.wait_for_workers(1)
    (address,) = client.nthreads()
    with pytest.raises(fadenet.InputError, match=f"lacks fadenet.*install it on {address}"):
        fadenet.simulate(ring, cluster=client)
    assert client.submit(abs, -1).result() == 1


def test_the_last_worker_s_death_is_said_once_and_another_takes_over(
    ring, own_cluster, small_batches
):
    (client, start), told, notes = own_cluster, [], []
    first = start()
    client.wait_for_workers(1)

    def kill_it(fraction):
        told.append(fraction)
        if len(told) == 3:
            first.kill()

    with warnings.catch_warnings():
        warnings.filterwarnings("always", ".*the cluster has")
        warnings.showwarning = lambda note, *where: (notes.append(str(note)), start())
        remote = fadenet.simulate(ring, 320, cluster=client, progress=kill_it)
    (note,) = notes
    assert "no workers" in note and f"dask worker {client.scheduler.address}" in note
    xarray.testing.assert_allclose(remote, fadenet.simulate(ring, 320), rtol=1e-9)


@pytest.mark.filterwarnings("error:.*the cluster has")
def test_workers_that_have_paused_for_memory_are_reported(ring, own_cluster):
    client, start = own_cluster
    start("import dask; dask.config.set({'distributed.worker.memory.pause': 1e-6})")
    while [x["status"] for x in client.scheduler_info()["workers"].values()] != ["paused"]:
        time.sleep(0.05)
    with pytest.raises(UserWarning, match="only workers that lack memory"):
        fadenet.simulate(ring, cluster=client)


def test_a_task_s_own_timeout_is_not_waited_out(client):
    def expire():
        raise TimeoutError("its own")

    with pytest.raises(TimeoutError, match="its own"):
        cluster._Task(client.submit(expire), cluster._Lookout(client)).result()


def test_a_worker_killed_midway_changes_nothing(ring, client, monkeypatch):
    monkeypatch.setattr(batches, "_LEAST_EFFORT", 1 << 22)
    before, told = client.run(os.getpid), []

    def kill_one(fraction):
        told.append(fraction)
        if len(told) == 5:
            psutil.Process(next(iter(before.values()))).kill()

    axes = {STEP: [0.02, 0.05]}
    remote = fadenet.sweep(ring, axes, 60_000, cluster=client, progress=kill_one)
    assert len(told) > 40 and next(iter(before)) not in client.nthreads()
    xarray.testing.assert_equal(remote, fadenet.sweep(ring, axes, 60_000))


@pytest.mark.parametrize("reports", [1, 2])
def test_a_client_that_closes_midway_is_reported_and_its_work_kept(
    ring, client, small_batches, tmp_path, reports
):
    told, again, path = [], [], tmp_path / "work.npz"
    with distributed.Client(client.scheduler.address, set_as_default=False) as own:

        def close(fraction):
            told.append(fraction)
            if len(told) == reports:
                own.close()

        with pytest.raises(fadenet.InputError, match="lost the scheduler"):
            fadenet.simulate(ring, 800, cluster=own, checkpoint=path, progress=close)
    fadenet.simulate(ring, 800, checkpoint=path, progress=again.append)
    assert len(told[1:] + again[1:]) == 800 // 16  # no piece is done twice


def test_what_is_no_cluster_is_refused(ring):
    for given in (4, ""):
        with pytest.raises(fadenet.InputError, match="expected an open Dask client"):
            fadenet.simulate(ring, cluster=given)
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # and nobody listens
        for protocol in ("tcp", "tls"):
            with pytest.raises(fadenet.InputError, match="found no scheduler at"):
                fadenet.simulate(ring, cluster=f"{protocol}://127.0.0.1:{ours.getsockname()[1]}")


def test_an_asynchronous_client_is_refused(ring, client):
    async def attempt():
        async with distributed.Client(client.scheduler.address, asynchronous=True) as own:
            fadenet.simulate(ring, cluster=own)

    with pytest.raises(fadenet.InputError, match="found an asynchronous client"):
        asyncio.run(attempt())


def test_a_fault_in_a_users_part_is_not_put_down_to_the_scheduler(ring, client):
    class Reading(fadenet.GradientRule):
        def increment(self, w, u, d):
            raise FileNotFoundError("gains.csv")

    with pytest.raises(fadenet.TraceError, match=r"line \d+: FileNotFoundError: gains"):
        fadenet.simulate(ring.replace({"estimators.ring.rule": Reading()}), cluster=client)


def test_without_dask_the_message_says_what_to_install(ring, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(fadenet.InputError, match=r'pip install "\.\[dask\]"'):
        fadenet.simulate(ring, cluster=object())
