"""Five parts that a user writes, against plain NumPy and under every verb."""

import numpy as np
import own_algorithms as own
import pytest
import table
from platforms import needs_unix
from tracks import noise

import fadenet
from fadenet.engine import Target, compile_program
from fadenet.simulation.experiment import Experiment

TRUTHS = np.array([1.0, -0.5, 0.5]) + 0.2 * noise(5, 3)
DESCENT = {"kind": "gradient-descent", "step": 0.05}
CASES = {
    "tracking": ({"algorithm": own.GradientTracking(step=0.02)}, table.REGRESSION),
    "trimmed": ({"algorithm": own.TrimmedMean(step=0.05)}, table.REGRESSION),
    "two": ({"algorithm": own.TwoExchanges(step=0.05)}, table.REGRESSION),
    "logistic": ({"strategy": "atc", "rule": DESCENT}, own.Logistic(weights=TRUTHS)),
    "kalman": (
        {"algorithm": own.KalmanConsensus(step=0.5)},
        table.TRACKING | {"sensor": table.TRACKING["sensor"] | {"noise_variance": 2.0}},
    ),
}
ROUGH = {
    "fading": table.RICIAN,
    "receiver": "equalise",
    "noise_variance": 1e-4,
    "loss": 0.2,
    "delay": 1,
}
each_case = pytest.mark.parametrize("name", CASES)

HEARS = np.eye(5, dtype=bool)
HEARS[*np.transpose(table.MESH["edges"])] = True
HEARS |= HEARS.T
UNIFORM = HEARS / HEARS.sum(1, keepdims=True)
METROPOLIS = (HEARS & ~np.eye(5, dtype=bool)) / np.maximum.outer(HEARS.sum(1), HEARS.sum(1))
METROPOLIS += np.diag(1 - METROPOLIS.sum(1))


def case(name, links=None, **simulation):
    estimator, model = CASES[name]
    settings = {"iterations": 12, "tail": 4, "runs": 3} | simulation
    return fadenet.Scenario(
        network=table.MESH,
        model=model,
        links=links or {},
        estimators={"it": estimator},
        simulation=settings,
    )


def log_of(name):
    if name == "kalman":
        return (noise(30, 5, 2),)
    u = noise(30, 5, 3)
    d = (u * TRUTHS).sum(2) + 0.3 * noise(30, 5, seed=1)
    return np.sign(d) if name == "logistic" else d, u


def gradients(w, d, u):
    return ((u * w).sum(1) - d)[:, None] * u


def tracking(responses, rows):
    w = y = last = np.zeros((5, 3))
    for d, u in zip(responses, rows, strict=True):
        g = gradients(w, d, u)
        y, last = y + g - last, g
        w, y = METROPOLIS @ (w - 0.02 * y), METROPOLIS @ y
        yield w


def trimmed(responses, rows):
    w = error = np.zeros((5, 3))
    for d, u in zip(responses, rows, strict=True):
        psi = w - 0.05 * gradients(w, d, u)
        code = np.round(16 * (psi + error)) / 16
        error, w = psi + error - code, np.empty((5, 3))
        for k in range(5):
            values = np.sort(np.where(np.arange(5)[:, None] == k, psi, code)[HEARS[k]], axis=0)
            w[k] = (values[1:-1] if len(values) > 2 else values).mean(0)
        yield w


def two(responses, rows):
    w, power = np.zeros((5, 3)), np.ones(5)
    for d, u in zip(responses, rows, strict=True):
        power = UNIFORM @ (0.9 * power + 0.1 * (u**2).mean(1))
        w = METROPOLIS @ (w - 0.05 / power[:, None] * gradients(w, d, u))
        yield w


def logistic(responses, rows):
    w = np.zeros((5, 3))
    for d, u in zip(responses, rows, strict=True):
        w = METROPOLIS @ (w + 0.05 * (d / (1 + np.exp(d * (u * w).sum(1))))[:, None] * u)
        yield w


def kalman(readings):
    motion, prior = table.TRACKING["motion"], table.TRACKING["prior"]
    f, h = np.array(motion["transition"]), np.array(table.TRACKING["sensor"]["matrix"])
    x, p = np.tile(prior["mean"], (5, 1)), np.diag(prior["covariance"])
    for y in readings:
        p = np.linalg.inv(np.linalg.inv(p) + h.T @ h / 2)
        x = x + (y - x @ h.T) @ h @ p / 2
        yield (x := (x + METROPOLIS @ x) / 2)
        x, p = x @ f.T, f @ p @ f.T + motion["noise_covariance"]


@each_case
def test_it_equals_plain_numpy_on_a_log_and_as_a_stream(name):
    log, stream = log_of(name), fadenet.Stream(case(name))
    expected = list(globals()[name](*log))
    replayed = fadenet.replay(case(name), fadenet.Log.of(*log)).estimate[0]
    np.testing.assert_allclose(replayed, expected, atol=1e-12)
    np.testing.assert_allclose(
        [stream.step(*row) for row in zip(*log, strict=True)], expected, atol=1e-12
    )


@each_case
def test_a_saved_stream_goes_on(name, tmp_path):
    rows, unbroken = list(zip(*log_of(name), strict=True)), fadenet.Stream(case(name, ROUGH))
    for row in rows[:20]:
        unbroken.step(*row)
    unbroken.save(tmp_path / "state.npz")
    resumed = fadenet.Stream.resume(case(name, ROUGH), tmp_path / "state.npz")
    for row in rows[20:]:
        np.testing.assert_array_equal(resumed.step(*row), unbroken.step(*row))


@needs_unix
@each_case
@pytest.mark.parametrize(
    "links", [{}, {"delay": 2, "quantiser": {"bits": 12, "range": 8}}], ids=["ideal", "late"]
)
def test_live_nodes_equal_a_replay(name, links):
    log = fadenet.Log.of(*log_of(name))
    expected = fadenet.replay(case(name, links), log).estimate
    np.testing.assert_allclose(fadenet.live(case(name, links), log).estimate, expected, atol=1e-12)


@each_case
def test_it_learns_over_rough_links_as_it_does_untraced(name):
    compiled, untraced = (fadenet.simulate(case(name, ROUGH), device=x) for x in ("cpu", "numpy"))
    np.testing.assert_allclose(compiled.msd_curve, untraced.msd_curve, rtol=1e-8)
    curve = fadenet.simulate(case(name, ROUGH, iterations=600, runs=16)).network_msd_curve[0]
    if name == "tracking":  # as is known, the trackers' sum keeps each bit of the links' noise
        assert curve[-100:].mean() > 2 * curve[200:300].mean()
    else:
        assert curve[-100:].mean() < (0.7 if name == "kalman" else 0.2) * curve[0]


@each_case
def test_it_compiles_for_the_gpu(name):
    (program,) = Experiment(case(name, ROUGH), curves=True).programs.values()
    ptx = compile_program(program, Target(gpu=True)).code
    assert ".entry kernel" in ptx
    assert ".extern" not in ptx


@each_case
def test_design_finds_the_step_that_a_sweep_does(name):
    given = case(name, iterations=300, tail=100, runs=32)
    key = f"estimators.it.{given.estimators['it'].method_key}.step"
    steps = given.estimators["it"].method.step * 2.0 ** np.arange(-3, 3)
    swept = fadenet.sweep(given, {key: steps}, only="simulation").network_msd
    improved = fadenet.improve(given, only="step")
    assert fadenet.simulate(improved).network_msd.item() < 1.1 * swept.min()
