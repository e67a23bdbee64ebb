"""Replay against reference answers, peers and hand calculations."""

import json

import numpy as np
import pandas as pd
import pytest
from filterpy.kalman import KalmanFilter
from paths import CASES, SHARED, needs_recordings

import fadenet

NAN = np.nan
WALK = {"kind": "random-walk", "noise_density": 1.0}


def tracking(motion=WALK, nodes=1, noise=1.0, rule="kalman", data=None, size=1, **prior):
    return fadenet.Scenario.parse(
        {
            "network": {"nodes": nodes, "topology": "complete"},
            "model": {
                "kind": "state-space",
                "motion": motion,
                "sensor": {"kind": "linear", "matrix": np.eye(1, size), "noise_variance": noise},
                "prior": {"mean": np.zeros(size), "covariance": 1.0} | prior,
            },
            "estimators": {"one": {"strategy": "centralized", "rule": rule}},
            "data": {"values": "z"} | (data or {}),
        }
    )


def regression(step=0.5, data=None):
    return fadenet.Scenario.parse(
        {
            "network": {"nodes": 1},
            "model": {"kind": "regression"},
            "estimators": {"one": {"strategy": "isolated", "rule": {"kind": "lms", "step": step}}},
            "data": data,
        }
    )


def last(scenario, rows):
    """The last mean and variance of the first component."""
    results = fadenet.replay(scenario, pd.DataFrame(rows, columns=["time", "node", "z"]))
    return results.estimate[0, -1, 0, 0].item(), results.deviation[0, -1, 0, 0].item() ** 2


@pytest.mark.parametrize("device", ["cpu", "numpy"])
def test_reference_estimates(device):
    results = fadenet.replay(fadenet.load(CASES / "tracking.toml"), device=device)
    expected = pd.read_csv(CASES / "tracking.estimates.csv").iloc[:, 3:]
    np.testing.assert_allclose(results.estimate.values.reshape(-1, 4), expected, 1e-8, 1e-10)


@needs_recordings
def test_receivers_learn_the_path_loss_law():
    results = fadenet.replay(fadenet.load(SHARED / "cases" / "pathloss.toml"))
    np.testing.assert_allclose(results.estimate[0, -1, -1], [-73.862147968, 1.415042269], 1e-9)


@pytest.mark.parametrize(
    "log", [np.array([[NAN], [2], [NAN]]), pd.DataFrame({"time": [0, 1, 2], "z": [NAN, 2, NAN]})]
)
def test_missing_samples(log):
    results = fadenet.replay(tracking(WALK | {"noise_density": 0}), log)
    np.testing.assert_allclose(results.estimate.values.ravel(), [0, 1, 1])
    np.testing.assert_allclose(results.deviation.values.ravel() ** 2, [1, 0.5, 0.5])
    assert results.network_log_likelihood.item() == pytest.approx(-2.2655, abs=1e-4)
    scores = results.network_nis.item(), results.network_prediction_rmse.item()
    assert scores == pytest.approx((2, 2), rel=1e-13)


def test_a_partly_missing_reading():
    sensor = {"kind": "linear", "matrix": np.eye(2), "noise_covariance": [[1, 0.5], [0.5, 1]]}
    scenario = tracking(size=2).replace({"model.sensor": sensor, "data.values": ["a", "b"]})
    results = fadenet.replay(scenario, pd.DataFrame({"time": [0], "a": [2], "b": [NAN]}))
    np.testing.assert_allclose(results.estimate.values.ravel(), [1, 0])


def test_irregular_steps():
    scenario = tracking(WALK | {"kind": "constant-velocity"}, size=2, covariance=0.0)
    results = fadenet.replay(scenario, fadenet.Log.of(np.full((3, 1), NAN), times=[0, 1, 3]))
    np.testing.assert_allclose(results.deviation[0, -1, 0] ** 2, [9, 3])


@pytest.mark.parametrize("order", [1, -1])
def test_two_readings_at_one_instant(order):
    assert last(tracking(nodes=2, noise=[1, 2]), [(0, 0, 1), (0, 1, 4)][::order]) == pytest.approx(
        (1.2, 0.4)
    )
    assert last(tracking(), [(0, 0, 1), (0, 0, 5)][::order]) == pytest.approx((2, 1 / 3))


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (17 * 10**17, 10**9)])
def test_rows_out_of_order_after_the_prior(origin, unit):
    rows = [(origin + t * unit, 0, t) for t in (1, 3, 2)]
    assert last(tracking(time=origin), rows) == pytest.approx((2.4286, 0.6190), abs=1e-4)
    with pytest.raises(fadenet.InputError, match=r"model\.prior\.time"):
        last(tracking(time=origin + 2 * unit), rows)


def test_discrete_motion_crosses_gaps_as_filterpy_does():
    motion = {"kind": "linear", "transition": 0.9, "noise_covariance": 0.3}
    readings, peer = {0: 1.0, 1: 2.0, 4: 0.5, 6: 3.0}, KalmanFilter(1, 1)
    peer.F[:], peer.Q[:], peer.H[:] = 0.9, 0.3, 1
    for step in range(7):
        peer.update(readings.get(step))
        expected = peer.x.item(), peer.P.item()
        peer.predict()
    rows = [(0.1 * step, 0, z) for step, z in readings.items()]
    assert last(tracking(motion), rows) == pytest.approx(expected)
    late = [(t + 0.02 * (k % 2), 0, z) for k, (t, _, z) in enumerate(rows)]
    with pytest.raises(fadenet.InputError, match=r"data\.period"):
        last(tracking(motion), late)
    assert last(tracking(motion, data={"period": 0.1}), late) == pytest.approx(expected)


def test_complex_data():
    log = fadenet.Log.of(np.full((2, 1), 1j * (1 + 2j)), np.full((2, 1, 1), 1j))
    assert fadenet.replay(regression(), log).estimate.values.ravel().tolist() == [
        0.5 + 1j,
        0.75 + 1.5j,
    ]


def test_divergence_is_reported():
    results = fadenet.replay(
        regression(9.0), fadenet.Log.of(np.ones((999, 1)), np.ones((999, 1, 1)))
    )
    assert results.diverged.item() == 1
    assert "overflowed" in results.verdict.item()


def test_an_autoregression_is_scored_beside_repeating_the_last_value():
    z = np.random.default_rng(1).normal(size=200)
    data = {"response": "z", "regressors": {"column": "z", "lags": [1]}, "settle": 49}
    results = fadenet.replay(regression(0.05, data), pd.DataFrame({"time": range(200), "z": z}))
    errors = z[1:] - results.estimate.values.ravel()[:-1] * z[:-1]
    assert results.prediction_rmse.item() == pytest.approx(np.sqrt(np.mean(errors[48:] ** 2)))
    assert results.persistence_rmse.item() == pytest.approx(np.sqrt(np.mean(np.diff(z)[48:] ** 2)))
    assert results.stretch.values.tolist() == list(range(0, 200, 2))
    for name, misses in (("prediction", errors), ("persistence", np.diff(z))):
        curve = results[f"network_{name}_rmse_curve"].values[0]
        assert np.isnan(curve[:24]).all()
        np.testing.assert_allclose(curve[25:] ** 2, (misses[49:] ** 2).reshape(-1, 2).mean(1))


def walk(steps, nodes=1):
    rng = np.random.default_rng(2)
    truth = rng.normal(size=(steps, 1)).cumsum(axis=0)
    return truth, truth + rng.normal(size=(steps, nodes))


def test_scores_against_the_truth():
    truth, z = walk(50)
    frame = pd.DataFrame({"time": range(50), "z": z[:, 0], "x": truth[:, 0]})
    frame.loc[45:, "x"] = NAN
    results = fadenet.replay(tracking(data={"truth": {"values": "x"}, "settle": 5}), frame)
    errors = results.estimate.values.ravel()[5:45] - truth[5:45, 0]
    assert results.network_rmse.item() == pytest.approx(np.sqrt(np.mean(errors**2)))
    np.testing.assert_allclose(results.error[0, 5:45, 0], abs(errors))
    assert json.loads(results.attrs["log"])["notes"] == ["5 of 50 steps have no truth"]


@pytest.mark.parametrize(
    ("scale", "spikes", "outliers", "words"),
    [
        (1, 0, False, "agree"),
        (0.3, 0, False, "too low"),
        (5, 0, False, "too high"),
        (1, 30, False, "give the rule outliers = true"),
        (1, 30, True, "discounts"),
    ],
)
def test_verdicts(scale, spikes, outliers, words):
    _, z = walk(2000)
    z[::100] += spikes
    rule = {"kind": "kalman", "outliers": outliers}
    scenario = tracking(WALK | {"noise_density": scale}, noise=scale, rule=rule)
    assert words in fadenet.replay(scenario, z).verdict.item()


@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize(("scale", "words"), [(1, "agree with"), (20, "too high")])
def test_beside_outliers_the_other_readings_are_judged(scale, words, outliers):
    _, z = walk(2000)
    rule = {"kind": "kalman", "outliers": outliers}
    scenario = tracking(WALK | {"noise_density": scale}, noise=scale, rule=rule)
    clean = fadenet.replay(scenario, z).network_nis.item()
    z[500::500] += 1000
    results = fadenet.replay(scenario, z)
    assert results.network_nis.item() > 100 * clean
    assert results.network_inlier_nis.item() == pytest.approx(clean, rel=0.2)
    assert words in results.verdict.item().partition("The other innovations")[2]


def test_a_sample_is_replayed_as_the_message_says():
    scenario = tracking().replace({"simulation": {"iterations": 20, "period": 0.5}})
    run = fadenet.sample(scenario)
    with pytest.raises(fadenet.InputError, match=r"Log\.of") as caught:
        fadenet.replay(scenario, run)
    log = eval(str(caught.value).partition("give ")[2], {"fadenet": fadenet, "run": run})
    np.testing.assert_allclose(fadenet.replay(scenario, log).estimate, run.estimate)


@pytest.mark.parametrize(
    ("scale", "offset", "words"),
    [(5, 0, "too high"), (5, 2, "so keep"), (1, 2, "bias"), (5, 50, "Check the truth")],
)
def test_verdicts_with_a_truth(scale, offset, words):
    truth, z = walk(2000)
    scenario = tracking(WALK | {"noise_density": scale}, noise=scale)
    verdict = fadenet.replay(scenario, fadenet.Log.of(z + offset, truth=truth)).verdict.item()
    assert words in verdict and ("keep the noise" in verdict) == (words == "so keep")


def test_noise_settings_that_are_right_only_on_average_are_not_said_to_agree():
    readings = np.random.default_rng(0).normal(size=(2000, 6)) * [0.3, 1, 1, 1, 1, 1.5]
    still = tracking(WALK | {"noise_density": 1e-6}).replace(
        {"network": {"nodes": 6, "topology": "ring"}}
    )
    verdict = fadenet.replay(still, readings).verdict.item()
    assert "larger than expected at 1 of 6" in verdict and "smaller than expected at 1" in verdict


@pytest.mark.parametrize("device", ["cpu", "numpy"])
def test_nees_uses_the_covariance_of_the_true_components(device):
    (truth, z), transition = walk(40), np.array([[1.0, 1.0], [0.0, 0.9]])
    truth = np.hstack([truth, 0 * truth])
    motion = {"kind": "linear", "transition": transition, "noise_covariance": 1.0}
    peer, squares = KalmanFilter(2, 1), []
    peer.F, peer.H = transition, np.eye(1, 2)
    for reading, state in zip(z, truth, strict=True):
        peer.update(reading)
        squares.append((peer.x[:, 0] - state) @ np.linalg.solve(peer.P, peer.x[:, 0] - state))
        peer.predict()
    log = fadenet.Log.of(z, truth=truth)
    results = fadenet.replay(tracking(motion, size=2), log, device=device, runs=2)
    assert results.network_nees.item() == pytest.approx(np.mean(squares) / 2)


def test_the_spread_over_lossy_links_is_that_of_a_coin():
    changes = {"estimators.one.strategy": "isolated", "estimators.one.measurements": "neighbours"}
    scenario, runs = tracking(nodes=2).replace(changes | {"links.loss": 0.25}), 4000
    log = fadenet.Log.of([[NAN, 2.0]], truth=[[1.0]])
    results = fadenet.replay(scenario, log, runs=runs, rng=1).isel(estimator=0)
    heard = results.estimate[0, 0, 0].item()  # the estimate is 1 if the reading arrived, or else 0
    assert abs(heard - 0.75) < 4 * np.sqrt(0.75 * 0.25 / runs)
    deviation = np.sqrt(heard * (1 - heard) * runs / (runs - 1))
    np.testing.assert_allclose(results.spread[0, :, 0], [deviation, 0])
    np.testing.assert_allclose([results.rmse[0], results.rmse_spread[0]], [1 - heard, deviation])
    assert results.network_rmse_spread.item() == pytest.approx(deviation / 2)
    northing = scenario.replace({"model.prior.mean": [5e6]})
    far = fadenet.replay(northing, np.array([[NAN, 5e6 + 2]]), runs=runs, rng=1)
    np.testing.assert_allclose(far.spread[0, 0, :, 0], [deviation, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (np.ones((3, 2)), "found 2 nodes; expected 1"),
        (np.ones(3), "expected axes"),
        (np.ones((3, 1, 2)), "2 columns of values"),
        (fadenet.Log.of(np.ones((3, 1)), np.ones((3, 1, 1))), "needs values"),
        (fadenet.Log.of(np.ones((3, 1)), truth=np.ones((3, 2))), "found component 1"),
        (None, r"data\.file"),
        (5, "expected a file or a data frame"),
    ],
)
def test_logs_that_do_not_fit(log, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.replay(tracking(), log)
