"""An unknown start."""

import numpy as np
import pytest
from robot import ANCHORS, ODOMETRY, SCALE, SIGMA, drive, robot
from tracks import RANGE, anchors, in_turn, noise, study, walk

import fadenet


def unknown(motion, sensor):
    return {"kind": "state-space", "motion": motion, "sensor": sensor, "prior": "unknown"}


@pytest.mark.parametrize("strategy", ["atc", "random-exchange"])
@pytest.mark.parametrize("target", [[1, 2], [15, 15], [-20, 45], [60, 10]])
def test_every_node_finds_a_target_inside_or_outside_the_network(target, strategy):
    """Each hears three anchors, which read one at a time."""
    ranges = in_turn(np.linalg.norm(ANCHORS - target, axis=1) + 0.5 * noise(60, 4))
    network = anchors(ANCHORS) | {"topology": "ring"}
    case = study(unknown(walk(1e-3), RANGE), "extended-kalman", strategy, network)
    last = fadenet.replay(case, ranges).isel(estimator=0, time=-1)
    assert (abs(last.estimate - target) < 4 * last.deviation).all()
    assert last.deviation.max() < 0.7


def test_a_vehicle_finds_its_heading():
    times, poses, inputs, ranges = drive()
    sensor = RANGE | {"scale": SCALE, "noise_variance": SIGMA**2}
    case = robot(model=unknown(ODOMETRY | {"turn_bias": 0.01}, sensor))
    results = fadenet.replay(case, fadenet.Log.of(ranges, times=times, truth=poses, inputs=inputs))
    assert results.error[0, 40:].max() < 0.15


def test_the_nodes_must_show_where_to_search():
    with pytest.raises(fadenet.InputError, match=r"prior: this needs network\.positions"):
        fadenet.Stream(study(unknown(walk(1), RANGE), "extended-kalman"))
