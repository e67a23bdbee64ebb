"""Inputs to the motion, and settings that come with each reading."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from hypothesis import given
from hypothesis import strategies as st
from robot import MODEL, ODOMETRY, START, arc, drive, robot
from tracks import POSITION, RANGE, SCALAR, noise, state_space, study, track, velocity, walk

import fadenet
from fadenet import InputError
from fadenet.models.state_space.inputs import Inputs, coarser, split

F, B = np.array([[1, 0.5], [0, 0.9]]), np.array([[0.1, 0], [1, 2]])
DRIVEN = state_space(
    {"kind": "linear", "transition": F, "input_matrix": B, "noise_covariance": 0.1},
    SCALAR | {"matrix": [[1, 0]]},
    [0, 0],
    1,
)


def test_inputs_and_each_readings_variance_give_filterpys_estimates():
    times = np.array([0, 1, 2, 5, 6, 7])
    y, inputs, variances = noise(6, 1), noise(6, 2, seed=1), np.exp(noise(6, 1, seed=2))
    peer, expected = KalmanFilter(2, 1), []
    peer.F, peer.B, peer.H, peer.Q, peer.x = F, B, np.eye(1, 2), 0.1 * np.eye(2), np.zeros(2)
    for k, moves in enumerate(np.diff(times, prepend=0)):
        for _ in range(moves):
            peer.predict(inputs[k - 1])
        peer.update(y[k], R=variances[k, 0])
        expected.append(peer.x.copy())
    data = {"values": "y", "inputs": ["a", "b"], "sensor": {"noise_variance": "v"}}
    case = study(DRIVEN, "kalman", data=data)
    found = track(case, y, times=times, inputs=inputs, sensor={"noise_variance": variances})
    np.testing.assert_allclose(found, expected, atol=1e-12)

    stream = fadenet.Stream(case)
    for k, time in enumerate(times):
        last = stream.step(
            y[k], time=time, inputs=inputs[k], sensor={"noise_variance": variances[k]}
        )
    np.testing.assert_allclose(last[0], expected[-1], atol=1e-12)
    np.testing.assert_allclose(stream.covariances[0], peer.P, atol=1e-12)


def test_inputs_between_the_readings_add_no_step(tmp_path):
    """With no reading, the estimate is the integral of the accelerations."""
    (tmp_path / "log.csv").write_text("time,node,x,y\n0,0,0,0\n4,0,,\n")
    (tmp_path / "imu.csv").write_text("time,a\n3,-2\n1,1\n")
    model = state_space(velocity(1) | {"input_gain": [[1], [0]]}, POSITION, [0] * 4, 1)
    data = {"values": ["x", "y"], "inputs": {"file": tmp_path / "imu.csv", "values": "a"}}
    results = fadenet.replay(study(model, "kalman", data=data), tmp_path / "log.csv")
    np.testing.assert_allclose(results.estimate[0, :, 0], [[0] * 4, [3, 0, 0, 0]], atol=1e-12)


@pytest.mark.parametrize("rate", [0.5, 1e-5])
def test_a_simulated_vehicle_follows_the_arc_of_its_inputs(rate):
    still = ODOMETRY | {"noise_density": 0, "turn_noise_density": 0}
    model = state_space(still, SCALAR | {"matrix": np.eye(1, 3)}, START, 0, inputs=[2, rate])
    run = fadenet.sample(study(model, "extended-kalman", simulation={"iterations": 5, "tail": 1}))
    np.testing.assert_allclose(run.truth.values[-1].ravel(), arc(START, 2, rate, 4), atol=1e-9)


def test_a_moving_sensor_is_where_its_row_says():
    places = 5 * noise(40, 1, 2)
    ranges = np.linalg.norm(places - [3, 4], axis=2)
    model = state_space(walk(0), RANGE | {"noise_variance": 0.01}, [2.8, 4.3], 0.1)
    case = study(model, "extended-kalman", network={"nodes": 1, "positions": [[0, 0]]})
    np.testing.assert_allclose(
        track(case, ranges, sensor={"position": places})[-1], [3, 4], atol=0.01
    )


@given(st.lists(st.floats(-1, 11), min_size=1, max_size=30, unique=True), st.integers(2, 9))
def test_cutting_and_merging_spans_keeps_the_inputs_integral(times, most):
    inputs = Inputs(np.sort(times), noise(len(times), 1))
    expected = np.diff(np.append(inputs.times, 11).clip(0, 10)) @ inputs.values
    _, edges, values = split(np.array([0.0, 4, 10]), inputs)
    edges, values = coarser(edges, values, most)
    assert len(edges) <= most
    np.testing.assert_allclose(np.diff(edges) @ values[:-1], expected, atol=1e-12)


def test_inputs_that_do_not_fit_are_refused():
    times, _, inputs, ranges = drive(3)
    with pytest.raises(InputError, match=r"data\.inputs: this is required"):
        fadenet.replay(robot(), fadenet.Log.of(ranges))
    with pytest.raises(InputError, match="found 1 inputs, but it takes 2"):
        fadenet.replay(robot(), fadenet.Log.of(ranges, inputs=inputs[:, 0]))
    with pytest.raises(InputError, match="inputs: a simulation needs them"):
        fadenet.simulate(robot(model=MODEL))
    with pytest.raises(InputError, match=r"'scael'.*expected one of: position"):
        fadenet.replay(
            robot(model=MODEL | {"unknown": {}}),
            fadenet.Log.of(ranges, times=times, inputs=inputs, sensor={"scael": ranges}),
        )
