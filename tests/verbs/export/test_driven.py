"""Exported filters with inputs, settings in each reading, and times of arrival."""

import numpy as np
from exported import C99, CPP, SANITIZERS, assert_equals_replay, estimates, lines, needs_compiler
from robot import ANCHORS, drive, robot
from tracks import RING, SCALAR, anchors, noise, state_space, study, walk

import fadenet
from fadenet.models.state_space.inputs import Inputs

pytestmark = needs_compiler


def test_a_robot_that_calibrates_itself(tmp_path):
    times, _, inputs, ranges = drive(60)
    variances = np.exp(noise(12, 4, seed=1)) / 100
    log = fadenet.Log.of(ranges[2::5], times=times[2::5], sensor={"noise_variance": variances})
    log.inputs = Inputs(times, inputs)
    case = robot(data={"values": "range", "sensor": {"noise_variance": "variance"}})
    assert_equals_replay(case, tmp_path, *C99, *SANITIZERS, log=log)

    # With far more changes between two steps than a node has room for.
    dense = np.arange(0, times[-1], 0.01)
    log.inputs = Inputs(dense, log.inputs.at(dense) + 0.01 * noise(len(dense), 2))
    expected = fadenet.replay(case, log).estimate.values[0]
    assert 0 < abs(estimates(tmp_path / "program", lines(log), 4) - expected).max() < 0.003


def test_linear_inputs_in_discrete_time(tmp_path):
    motion = {"kind": "linear", "transition": 0.9, "input_matrix": [[1, 2]], "noise_covariance": 1}
    case = study(state_space(motion, SCALAR, [0], 1), "kalman", "atc", RING)
    log = fadenet.Log.of(noise(6, 6), times=[2, 3, 3, 7, 8, 12])
    log.inputs = Inputs(np.array([0, 3, 4.2, 4.7, 6, 9.5, 20]), noise(7, 2, seed=1))
    assert_equals_replay(case, tmp_path, *CPP, log=log)


def test_times_of_arrival_by_a_clock_that_has_run_long(tmp_path):
    sensor = {"kind": "arrival-time", "speed": 340, "noise_variance": 1e-7}
    model = state_space(walk(0.01), sensor, [13, 19], 1)
    case = study(model, "extended-kalman", "centralized", anchors(ANCHORS))
    arrivals = np.linalg.norm(ANCHORS - [12, 20], axis=1) / 340 + 1000 * noise(8, 1)
    arrivals[3, 1] = np.nan
    assert_equals_replay(case, tmp_path, log=fadenet.Log.of(arrivals))
