"""Outlier handling must find outliers, and must not break the filter that it guards."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tracks import (
    RANGE,
    SCALAR,
    anchors,
    in_turn,
    noise,
    rmse,
    state_space,
    study,
    track,
    velocity,
    walk,
)

from fadenet.rules.gaussian import pack
from fadenet.rules.outliers import leave_one_out
from fadenet.rules.update import Correction, Linearised, corrected

GUARDED = {"kind": "extended-kalman", "outliers": True}


@given(st.integers(0, 2**32 - 1))
def test_scores_equal_those_of_the_joint_covariance(seed):
    rng = np.random.default_rng(seed)
    h, v = rng.normal(size=(3, 2, 4)), rng.normal(size=(3, 2))
    p, *noises = (a @ a.T + np.eye(len(a)) for a in (rng.normal(size=(n, n)) for n in (4, 2, 2, 2)))
    readings, posterior = list(map(Linearised, v, h, noises)), Correction(np.zeros(4), pack(p))
    joint = h.reshape(6, 4) @ p @ h.reshape(6, 4).T
    for k, reading in enumerate(readings):
        posterior = corrected(posterior, reading)
        joint[2 * k : 2 * k + 2, 2 * k : 2 * k + 2] += reading.noise
    inverse = np.linalg.inv(joint)
    innovations, variances = np.hstack([leave_one_out(x, x.noise, posterior) for x in readings])
    np.testing.assert_allclose(
        innovations / np.sqrt(variances), inverse @ v.ravel() / np.sqrt(np.diag(inverse)), atol=1e-8
    )


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("rows", "jump", "strategy"),
    [
        ([[1, 0], [0, 1]] * 2, [300, 0], "atc"),
        ([[1, 0], [0, 1]] * 2, [1e7, 0], "consensus"),
        ([[1, 0]] + [[0, 1]] * 7, [300, 0], "centralized"),
        ([[1, 1]] + [[1, 0]] * 4, [0, 300], "centralized"),
    ],
)
def test_no_direction_is_locked_out_while_the_other_sensors_fit(rows, jump, strategy, together):
    truth = np.where(np.arange(300)[:, None] >= 100, jump, 0)
    readings = truth @ np.transpose(rows) + noise(300, len(rows))
    model = state_space(walk(0.01), SCALAR | {"matrix": np.array(rows)[:, None]}, [0, 0], 1)
    case = study(model, GUARDED, strategy, {"nodes": len(rows), "topology": "ring"})
    estimates = track(case, readings if together else in_turn(readings))
    assert estimates[150 if together else -1] == pytest.approx(jump, abs=2)


@pytest.mark.parametrize("together", [True, False])
def test_a_sensor_that_the_others_contradict_is_never_followed(together):
    readings = noise(1000, 4) + np.array([50, 0, 0, 0])
    case = study(
        state_space(walk(0.01), SCALAR, [0], 1),
        GUARDED,
        "centralized",
        {"nodes": 4, "topology": "ring"},
    )
    assert abs(track(case, readings if together else in_turn(readings))).max() < 1.5


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("scale", [0.9, 1.07, 1.15])
def test_little_harm_under_a_wrong_model(scale, together):
    times, positions = np.r_[0:300:0.22], np.array([[-69, 18], [-38, 69], [-34, 27], [2, -6.0]])
    path = np.c_[-33 + 28 * np.cos(times / 9), 30 + 28 * np.sin(times / 9)]
    readings = scale * np.linalg.norm(path[:, None] - positions, axis=2) + 0.55 * noise(
        len(path), 4
    )
    model = state_space(velocity(0.3), RANGE | {"noise_variance": 0.3}, [-5, 30, 0, 3], 1)
    plain, guarded = (
        rmse(
            track(
                study(model, rule, "centralized", anchors(positions)),
                readings if together else in_turn(readings),
                times=times,
            ),
            path,
        )
        for rule in ("extended-kalman", GUARDED)
    )
    assert guarded < 1.05 * plain


RECEIVERS = np.array([[0, 0], [10, 0], [10, 10], [0, 10], [5, -3], [5, 13.0]])


def arrival_error(echoes, one_node, rule=GUARDED):
    """Arrival times with an unknown time of sending, which the prediction alone cannot judge."""
    arrivals = np.hypot(*(RECEIVERS - [3, 4]).T) + 0.1 * noise(200, 6) + 100 * noise(200, 1, seed=1)
    motion = {
        "kind": "linear",
        "transition": np.diag([1, 1, 0.0]),
        "noise_covariance": np.diag([0.01, 0.01, 1e4]),
    }

    def arrival(x, position):
        return np.linalg.norm(x[:2] - (RECEIVERS if one_node else position[None]), axis=1) + x[2]

    sensor = {"kind": "function", "function": arrival, "noise_variance": 0.01}
    model = state_space(motion, sensor, [3, 4, 0], [1, 1, 1e4])
    case = study(model, rule, "centralized", anchors(RECEIVERS[: 1 if one_node else 6]))
    readings = arrivals + echoes
    return rmse(track(case, readings[:, None] if one_node else readings), [3, 4])


@pytest.mark.parametrize("one_node", [False, True])
@pytest.mark.parametrize(
    ("size", "every", "nodes"), [(20, 10, [2]), (20, 1, [2]), (20, 10, [2, 4]), (1e200, 10, [0])]
)
def test_an_echo_is_judged_by_the_step_s_other_readings(size, every, nodes, one_node):
    echoes = np.zeros((200, 6))
    echoes[::every, nodes] = size
    assert arrival_error(echoes, one_node) < 1.2 * arrival_error(0, one_node, "extended-kalman")
