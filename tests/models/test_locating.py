"""Sensors of arrival times and angles, against plain geometry."""

import numpy as np
import pytest
from robot import ANCHORS
from scipy.spatial.transform import Rotation
from tracks import anchors, noise, rmse, state_space, study, track, walk

import fadenet

PLACES, TARGET = np.array([[0.0, 0, 2], [9, 1, 3], [4, 8, 0]]), np.array([3.0, 4, 1])
HEADING, ARM, ANGLES = 0.7, np.array([0.5, 0.2, 0.3]), {"yaw": 0.4, "pitch": -0.3, "roll": 1.1}
DISTANCES, TURN = np.linalg.norm(TARGET - PLACES, axis=1), Rotation.from_euler("z", HEADING)


def directions(sights):
    x, y, z = sights.T
    return np.column_stack([np.arctan2(y, x), np.arcsin(z / np.linalg.norm(sights, axis=1))])


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [
        ({"kind": "range", "scale": 2, "bias": [0, 1, 2]}, 2 * DISTANCES + [0, 1, 2]),
        (
            {"kind": "range", "lever_arm": ARM},
            np.linalg.norm(TARGET + TURN.apply(ARM) - PLACES, axis=1),
        ),
        (
            {"kind": "arrival-difference", "reference": 1, "speed": 4},
            (DISTANCES - DISTANCES[1]) / 4,
        ),
        (
            {"kind": "bearing", **ANGLES},
            directions(Rotation.from_euler("ZYX", [*ANGLES.values()]).inv().apply(TARGET - PLACES)),
        ),
        ({"kind": "bearing", "on_board": True}, directions(TURN.inv().apply(PLACES - TARGET))),
    ],
)
def test_readings_without_noise(sensor, expected):
    model = state_space(walk(0), sensor | {"noise_variance": 0}, [*TARGET, HEADING], 0, heading=3)
    short = {"iterations": 1, "tail": 1}
    run = fadenet.sample(study(model, "extended-kalman", network=anchors(PLACES), simulation=short))
    np.testing.assert_allclose(run.reading.values.ravel(), expected.ravel(), atol=1e-12)


def test_arrival_times_locate_a_tag_whenever_it_sent_and_despite_echoes():
    places, rng = np.vstack([ANCHORS, [[15, -10], [15, 40]]]), np.random.default_rng(0)
    flights = (np.linalg.norm(places - [12, 20], axis=1) + 0.1 * noise(100, 6)) / 340
    arrivals = flights + (rng.random((100, 6)) < 0.1) * rng.uniform(0.01, 0.1, (100, 6))
    sensor = {"kind": "arrival-time", "speed": 340, "noise_variance": (0.1 / 340) ** 2}
    model = state_space(walk(1e-3), sensor, [13, 19], 1)
    rule = {"kind": "extended-kalman", "outliers": True}
    case = study(model, rule, "centralized", anchors(places))
    found, later = (track(case, arrivals + x) for x in (0, rng.uniform(0, 1e4, (100, 1))))
    assert rmse(found[10:], [12, 20]) < 0.1
    np.testing.assert_allclose(later[:, :2], found[:, :2], atol=1e-6)

    stream = fadenet.Stream(case)
    np.testing.assert_allclose([stream.step(x + 500)[0] for x in arrivals], found, atol=1e-6)
