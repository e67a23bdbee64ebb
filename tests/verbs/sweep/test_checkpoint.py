"""Work that is cut short goes on from its checkpoint, to the same bits."""

import json
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_scenarios import RING

import fadenet
from fadenet.verbs.sweep import batches, checkpoint

STEP = "estimators.ring.rule.step"
EAGER = (
    "import fadenet.cli, fadenet.verbs.sweep.checkpoint as c; "
    "c.SECONDS, c._WORK_PER_SAVE = 0.02, 1; fadenet.cli.main()"
)


def stop_after(reports):
    told = []

    def progress(fraction):
        told.append(fraction)
        if len(told) > reports:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def half_done(ring, tmp_path, small_batches):
    with pytest.raises(KeyboardInterrupt):
        fadenet.simulate(ring, checkpoint=tmp_path / "work.npz", progress=stop_after(2))
    return tmp_path / "work.npz"


def test_it_resumes_without_doing_the_work_again(ring, half_done, tmp_path):
    told = []
    resumed = fadenet.simulate(ring, checkpoint=half_done, progress=told.append, threads=1)
    assert told == [0, 0.75, 0.25]
    assert resumed.identical(fadenet.simulate(ring, checkpoint=tmp_path / "unbroken.npz"))
    assert fadenet.simulate(ring, checkpoint=half_done, progress=told.append).identical(resumed)
    assert told[3:] == [1]


@pytest.mark.parametrize("confidence", [None, 0.15])
def test_a_sweep_survives_being_stopped_at_every_turn(ring, tmp_path, small_batches, confidence):
    options = {"over": {STEP: [0.05, 3.0, 0.2]}, "curves": True, "confidence": confidence}
    for stops in range(100):  # noqa: B007
        try:
            path = tmp_path / "work.npz"
            found = fadenet.sweep(ring, **options, checkpoint=path, progress=stop_after(2))
            break
        except KeyboardInterrupt:
            continue
    assert stops > 6 and found.identical(fadenet.sweep(ring, **options))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_the_command_resumes_after_a_signal(ring, tmp_path, how):
    (tmp_path / "ring.toml").write_text(RING)
    saved, axes = tmp_path / "out" / "checkpoint.npz", {STEP: [0.02, 0.05]}
    command = [sys.executable, "-c", EAGER, "sweep", "ring.toml", f"--over={STEP}=0.02,0.05"]
    command += ["--runs=200000", "--out=out"]
    with subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            deadline = time.monotonic() + 60
            while not saved.exists() and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.005)
            process.send_signal(getattr(signal, how))
            assert process.wait(30) == {"SIGKILL": -9, "SIGINT": 130}[how]
        finally:
            process.kill()
    with np.load(saved) as archive:
        assert not archive["simulation/done"].all()
    subprocess.run([*command, "--threads=3"], cwd=tmp_path, check=True, timeout=120)
    resumed = fadenet.open_results(tmp_path / "out" / "results.nc")
    assert resumed.identical(fadenet.sweep(ring, axes, 200_000)) and not saved.exists()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({STEP: 0.06}, {}, "another scenario"),
        ({}, {"rng": 5}, "seed 0, but this has 5"),
        ({}, {"precision": "float32"}, "precision float64"),
        ({}, {"runs": 65}, "runs 64"),
        ({}, {"curves": False}, "curves True"),
        ({}, {"confidence": 0.1}, "confidence None"),
    ],
)
def test_another_study_is_refused(ring, half_done, changes, options, message):
    before = half_done.read_bytes()
    with pytest.raises(fadenet.InputError, match=f"work.npz: .*{message}"):
        fadenet.simulate(ring.replace(changes), checkpoint=half_done, **options)
    assert half_done.read_bytes() == before


def test_two_studies_cannot_share_a_checkpoint(ring, tmp_path):
    path, refusals = tmp_path / "work.npz", []

    def start_another(fraction):
        with pytest.raises(fadenet.InputError, match=r"work.npz: .*another fadenet") as caught:
            fadenet.simulate(ring, rng=5, checkpoint=path)
        refusals.append(caught)

    first = fadenet.simulate(ring, checkpoint=path, progress=start_another)
    assert refusals and list(tmp_path.iterdir()) == [path]
    assert fadenet.simulate(ring, checkpoint=path).identical(first)


def test_a_later_release_goes_on_and_says_so(ring, half_done, monkeypatch):
    monkeypatch.setattr(checkpoint, "version", lambda name: "99.0")
    told = []
    with pytest.warns(UserWarning, match="the work done there is kept"):
        fadenet.simulate(ring, checkpoint=half_done, progress=told.append)
    assert told == [0, 0.75, 0.25]


def test_another_format_is_refused(ring, half_done, monkeypatch):
    before = half_done.read_bytes()
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 1)
    with pytest.raises(fadenet.InputError, match="of format 2"):
        fadenet.simulate(ring, checkpoint=half_done)
    assert half_done.read_bytes() == before


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_reported_or_harmless(ring, half_done, place, cut_short):
    data, copy = bytearray(half_done.read_bytes()), half_done.with_name("copy.npz")
    copy.write_bytes(data)
    expected = fadenet.simulate(ring, checkpoint=copy)
    data[int(place * len(data))] ^= 0x55
    data = data[: int(place * len(data))] if cut_short else data
    copy.write_bytes(data)
    try:  # an archive has bytes that mean nothing, such as its dates
        assert fadenet.simulate(ring, checkpoint=copy).identical(expected) and not cut_short
    except fadenet.InputError as error:
        assert "damaged" in str(error) and copy.read_bytes() == data


def test_it_is_plain_arrays_and_json(half_done):
    with np.load(half_done, allow_pickle=False) as archive:
        assert {array.dtype.kind for array in archive.values()} == {*"Ubf"}
        assert json.loads(archive["fadenet_checkpoint"].item())["format"] == 2


def test_a_place_that_cannot_hold_it_is_refused_at_once(ring, tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "work.npz"):
        with pytest.raises(fadenet.InputError, match="cannot keep a checkpoint here"):
            fadenet.simulate(ring, 10**9, checkpoint=path)


def test_a_failed_save_keeps_the_last_one_and_the_result(ring, half_done, monkeypatch):
    def full(file, **arrays):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    before = half_done.read_bytes()
    monkeypatch.setattr(np, "savez", full)
    with pytest.warns(UserWarning, match="No space left"):
        assert fadenet.simulate(ring, checkpoint=half_done).network_msd > 0
    assert half_done.read_bytes() == before and [*half_done.parent.iterdir()] == [half_done]


def test_memory_does_not_grow_with_the_runs(ring, tmp_path, small_batches, monkeypatch):
    def peak(runs):
        tracemalloc.start()
        fadenet.simulate(ring, runs, checkpoint=tmp_path / f"{runs}.npz", threads=2)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    monkeypatch.setattr(batches.Batch, "queue", lambda _: 3)  # a queue that few runs fill too
    for runs in (320, 6400):  # so that compiling is not counted
        fadenet.simulate(ring, runs, checkpoint=tmp_path / f"warm-{runs}.npz")
    assert peak(6400) < 2 * peak(320)
