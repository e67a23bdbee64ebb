import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from small_scenarios import RING, TRACKER, scenario

import fadenet


@pytest.mark.parametrize(
    "study",
    [
        (RING, {"model.parameter": ["1+2j", 0.5], "links.loss": 0.2}),
        (TRACKER, {"estimators.filter.strategy": "centralized"}),
        (TRACKER, {"estimators.filter.rule": {"kind": "particle", "particles": 64}}),
    ],
)
def test_it_is_the_first_run_of_the_simulation(study):
    run = fadenet.sample(scenario(*study), rng=7)
    squares = (abs(run.estimate - run.truth) ** 2).sum("component")
    np.testing.assert_allclose(squares, fadenet.simulate(scenario(*study), 1, 7).msd_curve, 1e-8)


def test_a_filter_on_its_readings_gives_its_estimates():
    run = fadenet.sample(scenario(TRACKER, {"model.sensor.missing": 0.3}), nodes=[2]).sel(node=2)
    peer = KalmanFilter(2, 1)
    peer.F, peer.H = np.array([[0.9, 0.2], [0, 0.9]]), np.array([[1.0, 0]])
    peer.Q, peer.R = 0.1 * np.eye(2), 0.5
    readings = [None if np.isnan(y) else y for y in run.reading.values[:, 0]]
    means, covariances, _, _ = peer.batch_filter(readings, update_first=True)
    assert 20 < readings.count(None) < 55
    np.testing.assert_allclose(run.estimate[0], means[..., 0], atol=1e-10)
    np.testing.assert_allclose(run.covariance[0], covariances, atol=1e-10)


def test_complex_readings_follow_the_model():
    study = scenario(RING, {"model.parameter": ["1+2j", 0.5], "model.noise_variance": 0.0})
    run = fadenet.sample(study)
    np.testing.assert_allclose(run.response, (run.regressors * run.truth).sum("component"))


def test_too_much_or_an_unknown_node_is_refused():
    with pytest.raises(fadenet.InputError, match="name fewer nodes"):
        fadenet.sample(scenario(RING, {"simulation.iterations": 10_000_000}))
    with pytest.raises(fadenet.InputError, match="no node 9"):
        fadenet.sample(scenario(RING), nodes=[9])
