"""A change of units, of origin or of order changes nothing in what is fitted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from scipy import signal

import fadenet
from fadenet import Log, Scenario

CORNERS = np.array([[0, 0], [20, 0], [0, 20], [20, 20.0]])
Q, R = "model.motion.noise_density", "model.sensor.noise_variance"
seeds, orders = st.integers(0, 2**32), st.permutations(range(4))
units = st.integers(-12, 12).map(lambda decades: 10.0**decades)
origins = st.sampled_from([0.0, 3e5])
few = settings(max_examples=10, phases=[Phase.generate])  # shrinking would take minutes


def scenario(model, rule, **network):
    return Scenario(
        network={"nodes": 4, "topology": "complete", **network},
        model=model,
        estimators={"atc": {"strategy": "atc", "rule": rule}},
    )


def adaptive():
    return scenario({"kind": "regression"}, {"kind": "lms", "step": 0.01})


def tracking(sensor, positions, mean, covariance, motion="random-walk"):
    """The noise's first guesses are 1, whatever the units."""
    model = {
        "kind": "state-space",
        "motion": {"kind": motion, "noise_density": 1},
        "sensor": {"noise_variance": 1, **sensor},
        "prior": {"mean": mean, "covariance": covariance},
    }
    return scenario(model, "extended-kalman", positions=positions)


def require_same(found, plain, key, scale=1.0, shift=0.0, order=..., within=0.01):
    """As written into the scenario, and to `within` so many standard errors."""
    fitted, expected = found.values[key], plain.values[key]
    value, error = np.asarray(expected.value)[order], np.asarray(expected.stderr)[order]
    written = found.scenario
    for name in key.split("."):
        written = getattr(written, name)
    assert np.all(abs((written - shift) / scale - value) < within * error)
    np.testing.assert_allclose(fitted.stderr / scale, error, rtol=within)


@given(seeds, units, units, origins, orders)
def test_profiles(seed, unit, regressor_unit, origin, order):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((100, 4))
    d = 2 * x + rng.standard_normal(x.shape) * [0.1, 0.3, 1, 2]

    def fitted(d, x):
        return fadenet.fit(adaptive(), Log.of(d, np.dstack([np.ones_like(x), x])))

    plain, ratio = fitted(d, x), unit / regressor_unit
    found = fitted(unit * (d + origin)[:, order], regressor_unit * x[:, order])
    require_same(found, plain, "model.parameter", np.array([unit, ratio]), [unit * origin, 0])
    require_same(found, plain, "model.noise_variance", unit**2, order=order)
    slope, expected = fitted(d, x + origin).values, plain.values["model.parameter"]
    assert abs(slope["model.parameter"].value - expected.value)[1] < 0.01 * expected.stderr[1]


def walked(seed):
    """A track, the distances to it, and noise with a few outliers."""
    rng = np.random.default_rng(seed)
    track = 10 + np.cumsum(0.2 * rng.standard_normal((200, 2)), axis=0)
    noise = 0.3 * rng.standard_normal((200, 4)) + 8 * (rng.random((200, 4)) < 0.02)
    return track, np.linalg.norm(track[:, None] - CORNERS, axis=2), noise


@pytest.mark.parametrize("kind", ["range", "signal-strength"])
@given(seeds, units, origins, orders)
@few
def test_a_sensor_s_law(kind, seed, unit, origin, order):
    track, distances, noise = walked(seed)

    def fitted(unit, origin, order):
        sensor, readings = {"kind": kind}, unit * (distances + noise + np.arange(4))
        if kind == "signal-strength":
            sensor["reference_distance"] = unit
            readings = noise - 25 * np.log10(distances) + np.arange(4)
        case = tracking(sensor, unit * (CORNERS + origin)[order], [0, 0], 1)
        log = Log.of(readings[:, order], truth=unit * (track + origin))
        return fadenet.fit(case, log, what="sensor-law")

    found, plain = fitted(unit, origin, order), fitted(1, 0, ...)
    slope, offset, scale = ("scale", "bias", unit) if kind == "range" else ("exponent", "power", 1)
    require_same(found, plain, f"model.sensor.{slope}")
    require_same(found, plain, f"model.sensor.{offset}", scale, order=order)
    require_same(found, plain, R, scale**2)


def noise_fit(seed, by, motion="random-walk", unit=1.0, tick=1.0, origin=0.0, order=...):
    """`unit` and `tick` are a metre and a second in the new units."""
    track, distances, noise = walked(seed)
    mean, variances = [unit * (10 + origin)] * 2, [unit**2] * 2
    if motion == "constant-velocity":
        mean, variances = [*mean, 0, 0], [*variances, *[(unit / tick) ** 2] * 2]
    case = tracking({"kind": "range"}, unit * (CORNERS + origin)[order], mean, variances, motion)
    times, truth = tick * (np.arange(200) - origin), unit * (track + origin)
    log = Log.of(unit * (distances + noise)[:, order], times=times, truth=truth)
    return fadenet.fit(case, log, what="motion-noise,sensor-noise", by=by)


@pytest.mark.parametrize("by", ["readings", "truth"])
@pytest.mark.parametrize(("motion", "power"), [("random-walk", 1), ("constant-velocity", 3)])
@given(seeds, units, st.sampled_from([1e-6, 1, 1e9]), origins)
@example(seed=410, unit=1.0, tick=1e-6, origin=0.0)  # a first guess at which the track is lost
@few
def test_noise_in_other_units(by, motion, power, seed, unit, tick, origin):
    """The likelihood jumps where a verdict on an outlier changes, and a search may end there."""
    found, plain = noise_fit(seed, by, motion, unit, tick, origin), noise_fit(seed, by, motion)
    require_same(found, plain, Q, unit**2 / tick**power, within=0.25)
    require_same(found, plain, R, unit**2, within=0.25)


@pytest.mark.parametrize(("by", "within"), [("readings", 0.5), ("truth", 0.01)])
@given(seeds, orders)
@few
def test_noise_with_the_nodes_in_another_order(by, within, seed, order):
    """Each reading is judged by those before it, so which of them are outliers can differ."""
    found, plain = noise_fit(seed, by, order=order), noise_fit(seed, by)
    for key in (Q, R):
        require_same(found, plain, key, within=within)


def messages(seed):
    """On two links whose gains drift, and which lose what fades too far."""
    rng = np.random.default_rng(seed)
    drift = signal.lfilter([0.4], [1, -0.9], rng.standard_normal((2, 2, 600)))
    gains = np.hypot(drift[0] + 2, drift[1]).ravel()
    columns = {"sender": np.repeat([0, 2], 600), "receiver": 1, "count": np.tile(range(600), 2)}
    return pd.DataFrame(columns).assign(gain=gains)[gains > 1.2]


@given(seeds, units, st.sampled_from([1e-6, 0.05, 600]), st.sampled_from([0, 1e7]), st.booleans())
@settings(max_examples=6)
def test_links(seed, unit, period, origin, numbered):
    rows = messages(seed)
    plain = fadenet.fit(adaptive(), rows.rename(columns={"count": "sequence"}))
    clock = (rows.pop("count") + int(origin)) * (1 if numbered else period)
    rows = rows.assign(**{"sequence" if numbered else "time": clock}, gain=unit * rows.gain)
    backwards = adaptive().replace({"network.nodes": ["3", "2", "1", "0"]})
    found = fadenet.fit(backwards, rows.sample(frac=1, random_state=0))
    assert found.values.keys() == plain.values.keys()
    assert found.values.pop("links.fading.kind") == plain.values["links.fading.kind"]
    for key, fitted in found.values.items():
        expected, scale = plain.values[key], unit if key.endswith("mean") else 1
        assert fitted.places == expected.places[::-1]
        np.testing.assert_allclose(fitted.value[::-1] / scale, expected.value, 1e-4)
        np.testing.assert_allclose(fitted.stderr[::-1] / scale, expected.stderr, 1e-3)
