"""Fits to the logs of vehicles: slip, an antenna off the centre, and sensors that move."""

import numpy as np
import pytest
from robot import ANCHORS, MODEL, START, arc, robot
from tracks import noise

import fadenet
from fadenet import InputError, Log

STEPS, ARM = 4000, np.array([1.5, -0.5])
DENSITY, SLIP, TURN_SLIP, VARIANCE = 2e-3, 0.02, 1e-3, 0.01
PLAIN = {key: x for key, x in MODEL.items() if key != "unknown"}


def drive(density):
    """Circles among the anchors, with a rest after each 20 seconds. Each step is a second."""
    inputs = np.where(np.arange(STEPS)[:, None] % 40 < 20, [2.0, 0.25], [0, 1e-9])
    poses = [np.array(START)]
    for (speed, rate), draws in zip(inputs[:-1], noise(STEPS - 1, 3), strict=True):
        variances = [density + SLIP * speed] * 2 + [TURN_SLIP * rate]
        poses.append(arc(poses[-1], speed, rate, 1) + np.sqrt(variances) * draws)
    return inputs, np.array(poses)


def ranges(places, anchors=ANCHORS):
    distances = np.linalg.norm(places[:, None] - anchors, axis=2)
    return distances + VARIANCE**0.5 * noise(STEPS, 4, seed=1)


@pytest.mark.parametrize("density", [DENSITY, 0])
def test_slip_is_told_from_the_noise_at_rest(recovers, density):
    inputs, poses = drive(density)
    guess = {"kind": "odometry", "noise_density": 30 * density, "slip": 1e-3}
    guess |= {"turn_noise_density": 0, "turn_slip": 0.1}
    log = Log.of(ranges(poses[:, :2]), inputs=inputs)
    found = fadenet.fit(robot(model=PLAIN | {"motion": guess}), log)
    true = {"slip": SLIP, "turn_slip": TURN_SLIP} | ({"noise_density": density} if density else {})
    for name, value in true.items():
        recovers(found, f"model.motion.{name}", value)
    assert len(found.values) == len(true) + 1
    assert found.scenario.model.motion.turn_noise_density == 0


def test_the_law_is_fitted_from_the_antenna_to_where_each_sensor_was(recovers):
    inputs, poses = drive(DENSITY)
    turned = (ARM @ [1, 1j]) * np.exp(1j * poses[:, 2])
    boats = ANCHORS + 5 * noise(STEPS, 4, 2, seed=2)
    readings = 1.1 * ranges(poses[:, :2] + np.column_stack([turned.real, turned.imag]), boats) + 2
    case = robot(model=PLAIN).replace({"model.sensor.lever_arm": ARM})

    def fitted(truth):
        log = Log.of(readings, truth=truth, inputs=inputs, sensor={"position": boats})
        return fadenet.fit(case, log, what="sensor-law")

    found = fitted(poses)
    recovers(found, "model.sensor.scale", 1.1, 0.001)
    recovers(found, "model.sensor.bias", [2] * 4, 0.01)
    recovers(found, "model.sensor.noise_variance", 1.1**2 * VARIANCE, 0.05)
    with pytest.raises(InputError, match="needs the true heading"):
        fitted(poses[:, :2])


def test_a_variance_that_comes_with_each_reading_is_not_fitted():
    inputs, poses = drive(DENSITY)
    variances = {"noise_variance": np.full((STEPS, 4), VARIANCE)}
    log = Log.of(ranges(poses[:, :2]), inputs=inputs, sensor=variances)
    assert not any("sensor" in key for key in fadenet.fit(robot(model=PLAIN), log).values)
    with pytest.raises(InputError, match="does not come with each reading"):
        fadenet.fit(robot(model=PLAIN), log, what="sensor-noise")
