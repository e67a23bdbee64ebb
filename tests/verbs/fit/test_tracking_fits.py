import functools

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import fadenet
from fadenet import InputError, Log, Scenario
from fadenet.verbs.fit.innovations import InnovationFilter
from fadenet.verbs.fit.robust import mixture

POSITIONS = [[0, 0, 3], [20, 0, 2], [0, 20, 3], [20, 20, 2]]
OFFSETS = np.array([-3.0, 1.0, 2.0, 4.0])
SENSORS = {
    "signal-strength": {"exponent": 2.7, "power": OFFSETS - 50, "reference_distance": 2},
    "range": {"scale": 1.1, "bias": OFFSETS},
}
Q, R = "model.motion.noise_density", "model.sensor.noise_variance"


@pytest.mark.parametrize("size", [1, 2, 5])
def test_the_law_with_outliers_is_a_density(size):
    def shell(radius):
        square = np.array([radius**2])
        surface = 2 * np.pi ** (size / 2) / special.gamma(size / 2) * radius ** (size - 1)
        return surface * np.exp(mixture(square, size, 0.3).log_density[0])

    assert integrate.quad(shell, 0, np.inf)[0] == pytest.approx(1)


def scenario(sensor, density=0.1, steps=1500):
    return Scenario.parse(
        {
            "network": {"nodes": 4, "topology": "ring", "positions": POSITIONS},
            "model": {
                "kind": "state-space",
                "motion": {"kind": "random-walk", "noise_density": density},
                "sensor": {"height": 1, "noise_variance": 0.25, **sensor},
                "prior": {"mean": [10, 10], "covariance": 1},
            },
            "estimators": {"atc": {"strategy": "atc", "rule": "extended-kalman"}},
            "simulation": {"iterations": steps},
        }
    )


def recorded(true, seed=1, outliers=0.0):
    run, rng = fadenet.sample(true, seed), np.random.default_rng(seed)
    readings = run.reading.values.reshape(run.sizes["iteration"], 4, -1)
    struck = rng.random(readings.shape) < outliers
    return readings - struck * rng.uniform(5, 50, readings.shape), run.truth.values


@functools.cache
def ranges(outliers=0.0):
    return recorded(scenario({"kind": "range"}), outliers=outliers)


@pytest.mark.parametrize("outliers", [0, 0.1])
@pytest.mark.parametrize("kind", SENSORS)
def test_recovers_a_sensor_law(recovers, kind, outliers):
    readings, truth = recorded(scenario({"kind": kind, **SENSORS[kind]}), outliers=outliers)
    slope, offset, *given = SENSORS[kind]
    guess = scenario({"kind": kind, "noise_variance": 30} | {k: SENSORS[kind][k] for k in given})
    found = fadenet.fit(guess, Log.of(readings, truth=truth), what="sensor-law")
    recovers(found, f"model.sensor.{slope}", SENSORS[kind][slope], 0.01)
    recovers(found, f"model.sensor.{offset}", SENSORS[kind][offset], 0.1)
    recovers(found, R, 0.25, 0.04)
    assert any("outliers" in note for note in found.notes) == bool(outliers)


@pytest.mark.parametrize("outliers", [0, 0.03])
@pytest.mark.parametrize("guess", [(1e-5, 1e3), (1e3, 1e-4)])
def test_recovers_noise_from_readings_whatever_the_guess(recovers, guess, outliers):
    start = scenario({"kind": "range", "noise_variance": guess[1]}, guess[0])
    found = fadenet.fit(start, Log.of(ranges(outliers)[0]))
    recovers(found, Q, 0.1, 0.1)
    recovers(found, R, 0.25, 0.05)
    assert found.scenario.model.motion.noise_density == pytest.approx(found.values[Q].value)


@pytest.mark.parametrize("by", ["truth", "readings"])
def test_recovers_everything_with_a_truth(recovers, by):
    readings, truth = ranges(0.03)
    start = scenario({"kind": "range", "noise_variance": 10, "scale": 3}, 5)
    found = fadenet.fit(start, Log.of(readings, truth=truth), by=by)
    for key, true in ((Q, 0.1), (R, 0.25), ("model.sensor.scale", 1)):
        recovers(found, key, true, 0.15)


def test_without_outliers_the_law_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    truth, noise = rng.uniform(0, 20, (50, 2)), rng.uniform(-3, 3, (50, 4))
    distances = np.linalg.norm(np.column_stack([truth, np.ones(50)])[:, None] - POSITIONS, axis=2)
    nearness = -10 * np.log10(distances)
    readings = 2 * nearness + OFFSETS + noise
    design = np.column_stack([nearness.ravel(), np.tile(np.eye(4), (50, 1))])
    best, squares, *_ = np.linalg.lstsq(design, readings.ravel())
    start = scenario({"kind": "signal-strength"})
    sensor = fadenet.fit(
        start, Log.of(readings, truth=truth), what="sensor-law"
    ).scenario.model.sensor
    np.testing.assert_allclose([sensor.exponent, *sensor.power], best, atol=1e-4)
    assert sensor.noise_variance == pytest.approx(squares[0] / (200 - 5), rel=1e-4)


def test_impulsive_noise_is_fitted_by_its_calm_variance(recovers):
    noise = {"kind": "impulsive", "probability": 0.05, "ratio": 1000}
    true = scenario({"kind": "range", "noise": noise})
    recovers(fadenet.fit(true.replace({R: 9}), Log.of(recorded(true)[0])), R, 0.25, 0.05)


def test_a_list_is_fitted_item_by_item(recovers):
    variances, densities = [0.05, 0.2, 0.5, 1.0], [0.03, 0.2]
    readings, truth = recorded(scenario({"kind": "range", "noise_variance": variances}, densities))
    start = scenario({"kind": "range", "noise_variance": [1] * 4}, [1, 1])
    found = fadenet.fit(start, Log.of(readings))
    recovers(found, Q, densities)
    recovers(found, R, variances)
    recovers(fadenet.fit(start, Log.of(readings, truth=truth), what="sensor-law"), R, variances)


def test_the_optimum_is_that_of_the_joint_gaussian_density():
    """Two sensors of a random walk, with gaps, and with noise too light for any outlier."""
    rng, steps = np.random.default_rng(0), 80
    times = np.cumsum(rng.uniform(0.5, 1.5, steps))
    walk = np.cumsum(rng.uniform(-1, 1, steps))
    readings = walk[:, None] + rng.uniform(-1, 1, (steps, 2))
    readings[rng.random((steps, 2)) < 0.2] = np.nan
    at, y = times[np.nonzero(~np.isnan(readings))[0]] - times[0], readings[~np.isnan(readings)]

    def cost(logs):
        covariance = (
            4 + np.exp(logs[0]) * np.minimum.outer(at, at) + np.exp(logs[1]) * np.eye(len(y))
        )
        return -stats.multivariate_normal(cov=covariance).logpdf(y)

    sensor = {"kind": "linear", "matrix": [[1]], "noise_variance": 7}
    start = scenario({"kind": "range"}, 9).replace(
        {
            "network": {"nodes": 2, "topology": "complete"},
            "model.sensor": sensor,
            "model.prior": {"mean": [0], "covariance": 4},
        }
    )
    found = fadenet.fit(start, Log.of(readings, times=times))
    best = np.exp(optimize.minimize(cost, [0, 0]).x)
    np.testing.assert_allclose([found.values[Q].value, found.values[R].value], best, 0.005)


def test_matrices_and_lists_of_sensors_are_scaled(recovers):
    shape = np.array([[1.0, 0.4], [0.4, 0.5]])

    def model(q, r):
        whole = {"kind": "linear", "matrix": np.eye(2), "noise_covariance": r * shape}
        single = {"kind": "linear", "matrix": [[1, 1]], "noise_variance": r}
        motion = {"kind": "linear", "transition": 0.9, "noise_covariance": q * shape}
        changes = {"model.motion": motion, "model.sensor": [whole, single, single, single]}
        return scenario({"kind": "range"}, steps=600).replace(changes)

    found = fadenet.fit(model(1, 1), Log.of(recorded(model(0.2, 3))[0]))
    recovers(found, "model.motion.noise_covariance", 0.2 * shape)
    recovers(found, "model.sensor[0].noise_covariance", 3 * shape)
    assert found.scenario.model.sensor[2].noise_variance == pytest.approx(3, rel=0.3)


def test_a_target_that_stands_still_is_remarked_on():
    readings, _ = recorded(scenario({"kind": "range"}, 1e-14, 300))
    found = fadenet.fit(scenario({"kind": "range"}), Log.of(readings))
    assert found.values[Q].value < 1e-3
    assert f"hardly determines {Q}" in found.notes[0]


@pytest.mark.parametrize(
    ("kind", "height", "message"),
    [
        ("signal-strength", None, "reference_distance: 100% of the distances"),
        ("signal-strength", 1, r"exponent: the log gives \S+; expected a number above 0"),
        ("range", None, "positions: the ranges fit far better if these are degrees"),
    ],
)
def test_positions_in_degrees_are_refused(kind, height, message):
    rng, flat = np.random.default_rng(0), np.array(POSITIONS)[:, :2]
    truth = rng.uniform(0, 20, (200, 2))
    distances = np.linalg.norm(truth[:, None] - flat, axis=2)
    readings = distances if kind == "range" else -25 * np.log10(distances)

    def in_degrees(metres):
        return [48.1, 11.5] + metres / [111_200, 74_300]

    positions = np.column_stack([in_degrees(flat), [3] * 4]) if height else in_degrees(flat)
    case = scenario({"kind": kind}).replace(
        {"network.positions": positions, "model.sensor.height": height}
    )
    log = Log.of(rng.normal(readings, 0.3), truth=in_degrees(truth))
    with pytest.raises(InputError, match=f"{message}.*projected to metres"):
        fadenet.fit(case, log)


@pytest.mark.parametrize("what", ["sensor-law", "sensor-noise"])
def test_standard_errors_match_the_scatter_when_the_noise_is_not_gaussian(what):
    case, fits, count = scenario({"kind": "range"}), [], 80
    for rng in map(np.random.default_rng, range(count)):
        truth = 10 + np.cumsum(rng.normal(0, np.sqrt(0.1), (200, 2)), axis=0)
        offsets = np.column_stack([truth, np.ones(200)])[:, None] - POSITIONS
        readings = rng.laplace(np.linalg.norm(offsets, axis=2), 0.4)
        log = Log.of(readings, truth=truth if what == "sensor-law" else None)
        fits.append(fadenet.fit(case, log, what=what).values[R])
    stated = np.sqrt(np.mean([x.stderr**2 for x in fits]))
    assert stated / np.std([x.value for x in fits]) == pytest.approx(1, abs=3 / np.sqrt(2 * count))


def test_one_guess_of_a_list_may_be_far_too_small(recovers):
    start = scenario({"kind": "range"}, [1e-30, 1])
    recovers(fadenet.fit(start, Log.of(ranges()[0])), Q, [0.1, 0.1])


def test_a_search_that_stops_short_says_so(monkeypatch):
    def stuck(cost, start, count):
        return start

    log, start = Log.of(ranges()[0]), scenario({"kind": "range", "noise_variance": 0.5})
    assert not fadenet.fit(start, log).notes
    monkeypatch.setattr("fadenet.verbs.fit.search._descend", stuck)
    assert "The search ended over a standard error" in fadenet.fit(start, log).notes[0]


def test_a_silent_receiver_gets_the_median_offset():
    readings, truth = ranges()
    readings = readings + np.array([1, 2, np.nan, 7])[:, None]
    found = fadenet.fit(
        scenario({"kind": "range"}), Log.of(readings, truth=truth), what="sensor-law"
    )
    np.testing.assert_allclose(found.scenario.model.sensor.bias, [1, 2, 2, 7], atol=0.1)
    assert "'2'" in found.notes[-1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda y, x: (y[:5], x[:5]), {}, "at most 5 readings with a truth"),
        (lambda y, x: (y[:5], None), {}, "found 20 readings to score; this fit needs 30"),
        (lambda y, x: (y, 0 * x), {}, "distances never change"),
        (lambda y, x: (0 * y + 4, x), {}, "found no noise"),
        (lambda y, x: (0 * y + 14, None), {}, "found no noise"),
        (lambda y, x: (-y, x), {}, r"scale: the log gives -\d"),
        (lambda y, x: (y, x[:, :1]), {}, "expected all 2 of the position"),
        (lambda y, x: (y, None), {"what": "sensor-law"}, "needs true positions"),
        (lambda y, x: (y, None), {"by": "truth"}, "the log has none"),
        (lambda y, x: (y, x), {"what": "sensor-lw"}, "did you mean 'sensor-law'"),
        (lambda y, x: (y, x), {"what": "sensor-law,loss"}, "different logs"),
        (lambda y, x: (y[:, :3], x), {}, "found 3 nodes; expected 4"),
    ],
)
def test_degenerate_logs_are_explained(change, options, message):
    readings, truth = change(*(x[:200] for x in ranges()))
    with pytest.raises(InputError, match=message):
        fadenet.fit(scenario({"kind": "range"}), Log.of(readings, truth=truth), **options)


@pytest.mark.parametrize("outliers", [0, 0.1])
def test_rules_discount_the_outliers_that_the_noise_leaves_out(tmp_path, outliers):
    rules = {
        "open.1": {"kind": "unscented-kalman"},
        "off": {"kind": "extended-kalman", "outliers": False},
        "own": {"kind": "extended-kalman", "outliers": {"gate": 5}},
        "cloud": {"kind": "particle"},
    }
    estimators = {name: {"strategy": "centralized", "rule": rule} for name, rule in rules.items()}
    start = scenario({"kind": "range"}).replace({"estimators": estimators})
    readings, truth = ranges(outliers)
    found = fadenet.fit(start, Log.of(readings, truth=truth), what="sensor-law")
    fadenet.dump(found.scenario, tmp_path / "fitted.toml")
    written = fadenet.load(tmp_path / "fitted.toml").estimators
    assert (written["open.1"].rule.outliers is not None) == bool(outliers)
    assert written["off"].rule.outliers is None
    assert written["own"].rule.outliers.gate == 5
    assert any("now on for: 'open.1'." in note for note in found.notes) == bool(outliers)


@pytest.mark.parametrize("spikes", [0, 2])
@pytest.mark.parametrize("by", ["truth", "readings"])
def test_a_few_spikes_do_not_spoil_the_fitted_scenario(by, spikes):
    readings, truth = (x.copy() for x in ranges())
    readings[[400, 900][:spikes], 1] += 200
    log, start = Log.of(readings, truth=truth), scenario({"kind": "range"})
    found = fadenet.fit(start, log, what="motion-noise,sensor-noise", by=by)
    assert any("outliers: 2 of 6,000 readings" in note for note in found.notes) == bool(spikes)
    assert (found.scenario.estimators["atc"].rule.outliers is not None) == bool(spikes)
    assert fadenet.replay(found.scenario, log).network_nees.item() < 1.2


@pytest.mark.parametrize("still", [0, 1000], ids=["alike", "still-at-first"])
def test_a_long_log_has_the_same_peak_whether_or_not_its_head_goes_first(monkeypatch, still):
    rng = np.random.default_rng(1)
    moves = 0.1 * rng.standard_normal((5000, 1, 2))
    moves[:still] *= 0.02
    offsets = 10 + moves.cumsum(axis=0) - np.array(POSITIONS)[:, :2]
    distances = np.hypot(np.linalg.norm(offsets, axis=2), np.array(POSITIONS)[:, 2] - 1)
    log, guess = Log.of(rng.normal(distances, 0.5)[..., None]), scenario({"kind": "range"}, 1e3)
    lengths, whole = [], InnovationFilter.__call__

    def counted(self, model):
        lengths.append(len(self.steps))
        return whole(self, model)

    monkeypatch.setattr(InnovationFilter, "__call__", counted)
    quick = fadenet.fit(guess, log).values
    assert min(lengths) < 20_000 and (still or lengths.count(20_000) < 30)
    monkeypatch.setattr("fadenet.verbs.fit.noise._HEAD_SHARE", np.inf)
    for key, slow in fadenet.fit(guess, log).values.items():
        assert quick[key].value == pytest.approx(slow.value, abs=0.1 * slow.stderr)
        assert quick[key].stderr == pytest.approx(slow.stderr, rel=0.02)
