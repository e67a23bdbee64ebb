"""Replay from arrays, a stream and a large CSV file, beside padasip, FilterPy and pandas."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fadenet
from benchmarks.measure import (
    growth,
    in_fresh_process,
    megabytes,
    peak_megabytes,
    race,
    speedup,
)

TAPS, STEP, UPDATES, CSV_ROWS, NODES = 4, 0.01, 1_000_000, 10_000_000, 10
F = np.eye(4) + 0.1 * np.eye(4, k=2)
Q, H, R = 0.01 * np.eye(4), np.eye(2, 4), 0.25 * np.eye(2)
LINEAR = {
    "kind": "state-space",
    "motion": {"kind": "linear", "transition": F, "noise_covariance": Q},
    "sensor": {"kind": "linear", "matrix": H, "noise_covariance": R},
    "prior": {"mean": np.zeros(4), "covariance": 1.0},
}
LONG_LOG = f"""
network = {{ nodes = {NODES}, topology = "ring" }}
model = {{ kind = "regression" }}
estimators.atc = {{ strategy = "atc", rule = {{ kind = "lms", step = {STEP} }} }}
data = {{ file = "log.csv", response = "d", regressors = ["u0", "u1"] }}
"""


def one_node(model, rule, **options):
    estimators = {"one": {"strategy": "isolated", "rule": rule, **options}}
    return fadenet.Scenario.parse(
        {"network": {"nodes": 1}, "model": model, "estimators": estimators}
    )


def lms_row():
    import padasip

    rng, few = np.random.default_rng(1), 50_000
    u = rng.standard_normal((UPDATES, 1, TAPS))
    d = u.sum(axis=2) + 0.1 * rng.standard_normal((UPDATES, 1))
    scenario = one_node({"kind": "regression"}, {"kind": "lms", "step": STEP})

    def ours():
        return fadenet.replay(scenario, fadenet.Log.of(d, u)).estimate.values[0, :, 0]

    def theirs():
        return padasip.filters.FilterLMS(TAPS, mu=STEP, w="zeros").run(d[:few, 0], u[:few, 0])[2]

    np.testing.assert_allclose(ours()[: few - 1], theirs()[1:], atol=1e-10)
    mine, other = race([ours, theirs], 7)
    return speedup("LMS update from arrays, 4 taps; padasip", mine / UPDATES, other / few, 100)


def filterpy():
    from filterpy.kalman import KalmanFilter

    peer = KalmanFilter(4, 2)
    peer.F, peer.Q, peer.H, peer.R = F, Q, H, R
    return peer


def kalman_rows():
    y, few = np.random.default_rng(2).standard_normal((UPDATES, 1, 2)), 10_000
    scenario = one_node(LINEAR, "kalman")

    def ours():
        return fadenet.replay(scenario, y).estimate.values[0, few - 1, 0]

    def streamed():
        stream = fadenet.Stream(scenario)
        for reading in y[:few]:
            estimate = stream.step(reading)
        return estimate[0]

    def theirs():
        peer = filterpy()
        for reading in y[:few, 0]:
            peer.predict()
            peer.update(reading)
        return peer.x[:, 0]

    np.testing.assert_allclose([ours(), streamed()], [theirs()] * 2, atol=1e-9)
    batch, single, other = race([ours, streamed, theirs], 5)
    yield speedup(
        "Kalman update from arrays, 4 states; FilterPy", batch / UPDATES, other / few, 100
    )
    yield speedup("Kalman step of a stream; FilterPy", single / few, other / few, 3)


def smoother_row():
    y, few = np.random.default_rng(2).standard_normal((UPDATES, 1, 2)), 10_000
    scenario = one_node(LINEAR, "kalman", smooth=True)

    def ours(readings=y):
        return fadenet.replay(scenario, readings)

    def theirs():
        peer = filterpy()
        return peer.rts_smoother(*peer.batch_filter(y[:few, 0, :, None], update_first=True)[:2])[:2]

    found, (means, covariances) = ours(y[:few]).isel(estimator=0, node=0), theirs()
    np.testing.assert_allclose(found.estimate, means[..., 0], atol=1e-9)
    np.testing.assert_allclose(found.covariance, covariances, atol=1e-9)
    mine, other = race([ours, theirs], 5)
    return speedup("Filter and RTS smoother, a step; FilterPy", mine / UPDATES, other / few, 100)


def write_log(folder, count):
    import polars as pl

    rng = np.random.default_rng(3)
    u, row = rng.standard_normal((2, count)), np.arange(count)
    d = u[0] - u[1] + 0.1 * rng.standard_normal(count)
    columns = {"time": row // NODES, "node": row % NODES, "d": d, "u0": u[0], "u1": u[1]}
    pl.DataFrame(columns).write_csv(folder / "log.csv", float_precision=6)
    (folder / "log.toml").write_text(LONG_LOG)


def replay_file(folder):
    """Seconds, with the compilation, and the peak of memory."""
    began = time.perf_counter()
    fadenet.replay(fadenet.load(Path(folder, "log.toml")))
    return time.perf_counter() - began, peak_megabytes()


def file_rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*arguments):
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )

        write_log(folder, CSV_ROWS // 4)
        small = in_fresh_process(replay_file, name)
        write_log(folder, CSV_ROWS)
        large = in_fresh_process(replay_file, name)
        command = "-m", "fadenet", "replay", "log.toml"

        def write():
            run(*command, "--out", "out")
            shutil.rmtree(folder / "out")

        printed, written, pandas = race(
            [
                lambda: run(*command),
                write,
                lambda: run("-c", "import pandas; pandas.read_csv('log.csv')"),
            ],
            3,
        )
    for what, ours in (("the command", printed), ("the command with --out", written)):
        yield speedup(f"10 million rows of CSV: {what}; pandas' read alone", ours, pandas, 0.33)
    yield growth("Replaying them, beside a quarter of them", large[0], small[0])
    yield growth("Their memory", large[1], small[1], megabytes)


def rows():
    yield lms_row()
    yield from kalman_rows()
    yield smoother_row()
    yield from file_rows()
