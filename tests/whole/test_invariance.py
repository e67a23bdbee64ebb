"""A change of units, of origin or of the nodes' order changes nothing that is run."""

import numpy as np
import pytest
import table
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms import needs_unix
from tracks import RANGE, RING, anchors, noise, state_space, study, track, velocity, walk

import fadenet

UNITS = st.integers(-12, 12).map(lambda power: 1.7 * 10.0**power)
ORDERS = st.permutations(range(5)).map(np.array)
FEW = settings(max_examples=4)
EDGES, POSITIONS = np.array(table.MESH["edges"]), np.array(table.POSITIONS)


def mesh(order, unit=1.0, origin=0.0):
    """Its node k is the usual one's node order[k]."""
    edges = np.argsort(order)[EDGES].tolist()
    return {"nodes": 5, "edges": edges, "positions": POSITIONS[order] * unit + origin}


def adaptive(rule, strategy, u, w, order=range(5), **more):
    """In units u of the regressors and w of the parameter. Each setting follows its unit."""
    order, error = np.array(order), u * w
    settings = {
        "lms": {"step": 0.05 / u**2},
        "nlms": {},
        "gradient-descent": {"step": 0.05 / u**2},
        "leaky-lms": {"step": 0.05 / u**2, "leakage": 0.01 * u**2},
        "sign-error-lms": {"step": 0.01 * w / u},
        "huber": {"step": 0.05 / u**2, "threshold": 0.5 * error},
        "maximum-correntropy": {"step": 0.05 / u**2, "bandwidth": 2 * error},
        "zero-attracting-lms": {"step": 0.05 / u**2, "attraction": 1e-4 * w, "reweighting": 5 / w},
        "rls": {"initial_covariance": w**2},
        "bias-compensated-lms": {"step": 0.05 / u**2, "variance": 0.1 * u**2},
        "least-mean-fourth": {"step": 0.005 / (u * error) ** 2},
        "variable-step-lms": {"step": 0.05 / u**2, "gain": 0.001 / (u * error) ** 2},
        "proportionate-nlms": {},
        "affine-projection": {"regularisation": 0.1 * u**2},
    }[rule]
    model = {
        "kind": "regression",
        "parameter": w * np.array([0.6, -0.3, 0.5]),
        "regressor_covariance": u**2,
        "noise_variance": error**2 * np.linspace(0.005, 0.02, 5)[order],
    }
    return table.scenario(
        table.estimator(rule, strategy, **settings), model=model, network=mesh(order), **more
    )


def tracking(rule, strategy, length, second, origin=0.0, order=range(5), **more):
    """Ranges to a moving target, in these units of length and time."""
    order, speed = np.array(order), length / second
    sensor = {"kind": "range", "noise_variance": length**2 * np.linspace(0.01, 0.04, 5)[order]}
    mean = np.r_[np.array([2, 2]) * length + origin, 0.1 * speed, 0]
    model = state_space(
        velocity(0.01 * speed**2 / second), sensor, mean, [length**2] * 2 + [0.1 * speed**2] * 2
    )
    case = table.scenario(
        table.estimator(rule, strategy),
        model=model,
        network=mesh(order, length, origin),
        period=second,
        **more,
    )
    return case, np.array([length, length, speed, speed])


ADAPTIVE = [(rule, "atc") for rule in table.ADAPTIVE_RULES]
ADAPTIVE += [("nlms", "atc, neighbours"), ("lms", "cta, adaptive"), ("rls", "flooding")]
GAUSSIAN = [("extended-kalman", name) for name in ("atc", "consensus", "centralized")]
GAUSSIAN += [("unscented-kalman", name) for name in ("atc", "flooding")]


@pytest.mark.parametrize(("rule", "strategy"), ADAPTIVE)
@FEW
@given(u=UNITS, w=UNITS)
def test_simulating_an_adaptive_network(rule, strategy, u, w):
    def result(u, w):
        links = {"loss": 0.2} | ({"noise_variance": 1e-4 * w**2} if strategy != "flooding" else {})
        return fadenet.simulate(adaptive(rule, strategy, u, w, links=links, iterations=40))

    scaled, plain = result(u, w), result(1.0, 1.0)
    np.testing.assert_allclose(scaled.msd_curve / w**2, plain.msd_curve, rtol=1e-7)
    np.testing.assert_allclose(scaled.emse_curve / (u * w) ** 2, plain.emse_curve, rtol=1e-7)
    assert not scaled.diverged


@FEW
@given(w=UNITS)
def test_a_sweep_finds_the_same_runs_diverged(w):
    def result(w):
        case = adaptive("lms", "atc", 1.0, w, iterations=60)
        return fadenet.sweep(case.replace({"sweep": {"estimators.0.rule.step": [0.05, 1.5]}}))

    scaled, plain = result(w), result(1.0)
    assert (
        scaled.diverged.values.ravel().tolist() == plain.diverged.values.ravel().tolist() == [0, 3]
    )
    np.testing.assert_allclose(scaled.msd / w**2, plain.msd, rtol=1e-7)


@pytest.mark.parametrize(("rule", "strategy"), [*GAUSSIAN, ("particle", "atc")])
@FEW
@given(length=UNITS, second=UNITS, origin=st.floats(-1e3, 1e3))
def test_simulating_filters(rule, strategy, length, second, origin):
    (case, units), (plain, _) = (
        tracking(rule, strategy, *frame, links={"loss": 0.2})
        for frame in ((length, second, origin * length), (1.0, 1.0))
    )
    scaled, expected = fadenet.simulate(case), fadenet.simulate(plain)
    np.testing.assert_allclose(scaled.rmse / units, expected.rmse, rtol=1e-5)
    np.testing.assert_allclose(scaled.nees, expected.nees, rtol=1e-5)


def streamed(case, *arrays, times=None):
    stream, rows = fadenet.Stream(case), zip(*arrays, strict=True)
    return np.array(
        [stream.step(*row, time=None if times is None else times[k]) for k, row in enumerate(rows)]
    )


@pytest.mark.parametrize(("rule", "strategy"), ADAPTIVE)
@FEW
@given(u=UNITS, w=UNITS, order=ORDERS)
def test_replaying_and_streaming_an_adaptive_network(rule, strategy, u, w, order):
    rows = noise(30, 5, 3)
    d = rows @ [0.6, -0.3, 0.5] + 0.1 * noise(30, 5, seed=1)
    expected = fadenet.replay(adaptive(rule, strategy, 1.0, 1.0), fadenet.Log.of(d, rows))
    case, log = adaptive(rule, strategy, u, w, order), (d[:, order] * u * w, rows[:, order] * u)
    for found in (fadenet.replay(case, fadenet.Log.of(*log)).estimate[0], streamed(case, *log)):
        np.testing.assert_allclose(found / w, expected.estimate[0, :, order], atol=1e-9)


def ranges_with_outliers():
    readings = np.linalg.norm(POSITIONS - [2.5, 2], axis=1) + 0.1 * noise(30, 5)
    readings[5::7, 1] += 3
    readings[20:, 3] = np.nan
    return readings, np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 30))


@pytest.mark.parametrize(("rule", "strategy"), GAUSSIAN)
@FEW
@given(
    length=UNITS, second=UNITS, origin=st.floats(-1e6, 1e6), start=st.floats(0, 1e3), order=ORDERS
)
def test_replaying_and_streaming_filters(rule, strategy, length, second, origin, start, order):
    readings, times = ranges_with_outliers()
    plain, _ = tracking(rule, strategy, 1.0, 1.0)
    expected = fadenet.replay(plain, fadenet.Log.of(readings, times=times)).estimate[0, :, order]
    second = min(second, 1.0)  # since large times are taken for a date's finer units
    case, units = tracking(rule, strategy, length, second, origin * length, order)
    readings, times = readings[:, order] * length, (times + start) * second
    replayed = fadenet.replay(case, fadenet.Log.of(readings, times=times)).estimate[0]
    for found in (replayed, streamed(case, readings, times=times)):
        np.testing.assert_allclose(found / units - [origin, origin, 0, 0], expected, atol=1e-5)


@needs_unix
def test_live_nodes():
    (readings, times), order = ranges_with_outliers(), np.array([3, 0, 4, 2, 1])
    plain, _ = tracking("extended-kalman", "atc", 1.0, 1.0)
    expected = fadenet.replay(plain, fadenet.Log.of(readings, times=times)).estimate[0, :, order]
    case, units = tracking("extended-kalman", "atc", 1e-9, 1e-3, 1e-5, order)
    found = fadenet.live(case, fadenet.Log.of(readings[:, order] * 1e-9, times=times * 1e-3))
    np.testing.assert_allclose(found.estimate[0] / units - [1e4, 1e4, 0, 0], expected, atol=1e-6)


@pytest.mark.parametrize("forgetting", [1.0, 0.98])
@pytest.mark.parametrize(
    "units", [1e-9, 1e9, np.logspace(-6, 6, 3)], ids=["weak", "strong", "mixed"]
)
def test_rls_needs_no_first_covariance_to_suit_its_units(units, forgetting):
    u = noise(2000, 3)
    d, weights = u.sum(1) + 0.01 * noise(2000, seed=1), forgetting ** (np.arange(2000)[::-1] / 2)
    expected = np.linalg.lstsq(u * weights[:, None], d * weights)[0]
    case = study({"kind": "regression"}, {"kind": "rls", "forgetting": forgetting})
    assert track(case, d[:, None], (u * units)[:, None])[-1] * units == pytest.approx(
        expected, abs=1e-3
    )


def test_single_precision_is_refused_where_it_cannot_resolve_the_error():
    def run(origin, precision):
        network = anchors(np.array([[0, 0], [8, 0], [8, 6], [0, 6.0]]) + origin)
        model = state_space(
            walk(1e-3), RANGE | {"noise_variance": 0.0025}, np.add(origin, [4, 3]), 0.01
        )
        case = study(
            model, "extended-kalman", "centralized", network, simulation={"iterations": 100}
        )
        return fadenet.simulate(case, precision=precision).network_msd.item()

    far = [388e3, 3949e3]
    for origin, precision in ((far, "float64"), ([500, 500], "float32")):
        assert run(origin, precision) == pytest.approx(run([0, 0], "float64"), rel=0.01)
    with pytest.raises(fadenet.InputError, match=r"simulation\.precision: float32 cannot resolve"):
        run(far, "float32")
    model = {"kind": "regression", "parameter": [6e6, 8e6], "noise_variance": 0.01}
    with pytest.raises(fadenet.InputError, match="float32 cannot resolve"):
        fadenet.simulate(
            study(model, {"kind": "lms", "step": 0.05}, "atc", RING), precision="float32"
        )
