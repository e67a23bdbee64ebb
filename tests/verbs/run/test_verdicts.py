import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from small_scenarios import FIELD, RING, TRACKER, scenario

from fadenet import simulation, theory
from fadenet.report.statistics import chi_square_band, student_limit
from fadenet.results import side_by_side, single
from fadenet.rules.kalman import ExtendedKalman
from fadenet.scenario import with_settings
from fadenet.verbs.run.tables import tables
from fadenet.verbs.run.verdicts import judge

STEP, RULE = "estimators.ring.rule.step", "estimators.ring.rule"
FADING = {"links.fading": {"kind": "rayleigh", "mean": 0.7}}
CUT = {"network.topology": None, "network.edges": [[0, 1], [1, 2]]}
FAR = {"model.parameter": [6e14, 8e14], STEP: 0.1, "simulation.iterations": 400}
SLOW_PROJECTION = {"kind": "affine-projection", "step": 0.002, "order": 2, "regularisation": 0.01}
WILD = {"kind": "student-t", "degrees_of_freedom": 2.5}


def verdicts(study, theory_of=None, curves=False):
    predicted = theory.predict(theory_of or study, curves=curves)
    found = judge(side_by_side(predicted, simulation.simulate(study, curves=False)))
    return dict(found.network + [verdict for _, verdict in found.estimators])


@pytest.mark.parametrize(
    ("changes", "kinds", "words"),
    [
        ({}, "agrees bias-is-noise", "sampling noise"),
        ({"model.noise_variance": 0.0, STEP: 0.3}, "agrees", ""),
        ({"simulation.runs": 3}, "few-runs", "at least 8"),
        (FADING, "agrees bias mean-gain", "mean gain is 0.7"),
        (FADING, "agrees bias mean-gain", f"mean square {4 / np.pi:.3g}"),
        (FADING | {"links.receiver": "equalise"}, "agrees bias-is-noise", ""),
        ({STEP: 0.002}, "disagrees transient", "Raise simulation.iterations"),
        ({STEP: 5.0}, "unstable diverged", "64 of 64 runs"),
        (FADING | {"links.receiver": "mean-gain"}, "unstable looks-settled", "too rare"),
        ({RULE: SLOW_PROJECTION}, "no-theory not-settled bias", "falls by"),
        (
            {RULE: {"kind": "leaky-lms", "step": 0.05, "leakage": 1.0}},
            "agrees bias shrinkage",
            "",
        ),
        ({"model.regressor_covariance": np.diag([1.0, 0])}, "unstable", "never decays"),
        (FAR, "disagrees rounding", "float64"),
        (CUT, "not-connected missing-hops agrees", "cut off from node 3."),
        (CUT, "not-connected missing-hops agrees", "2 hops that the network lacks: 3 -> 0, 2 -> 3"),
    ],
)
def test_regression(changes, kinds, words):
    found = verdicts(scenario(RING, changes))
    assert found.keys() - {"bias-is-noise"} <= set(kinds.split()) <= found.keys()
    assert words in " ".join(found.values())


def test_an_attackers_own_bias_is_not_the_networks():
    """It learns −w, which is 6 dB off, but tells no one."""
    liar = {"nodes": [1], "kind": "sign-flip", "on": "readings"}
    study = scenario(RING, {"network.attackers": liar, "estimators.ring.strategy": "isolated"})
    results = side_by_side(theory.predict(study), simulation.simulate(study))
    assert results.estimators["ring"]["bias"].values[1] == pytest.approx(2, 0.1)
    assert [x.kind for x in judge(results).on("ring")] == ["agrees", "bias-is-noise"]
    network = next(x for x in tables(results, judge(results)) if "network" in str(x.title))
    _, quantities, _, simulated, *_ = (list(map(str, x.cells)) for x in network.columns)
    assert float(simulated[quantities.index("Squared bias dB")]) < -40


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({}, "consistent", "inside its band"),
        (
            {
                "model.motion.noise_covariance": [[0.1, 0], [0, 0]],
                "model.prior.covariance": [1.0, 0.0],
            },
            "consistent",
            "NEES",
        ),
        (
            {"estimators.filter.strategy": "atc", "estimators.filter.measurements": "own"},
            "cautious",
            "NEES",
        ),
        (
            {"estimators.filter.rule": {"kind": "particle", "particles": 16}},
            "overconfident",
            "NEES",
        ),
        ({"model.sensor.matrix": [[0.0, 1.0]]}, "unobservable", "x0; an error there fades"),
        ({"model.sensor.matrix": [[[1.0, 0]], [[0, 1.0]], [[1.0, 0]]]}, "unobservable", "node 1 "),
        ({"model.lost_distance": 0.01}, "lost-tracks", "100% of the runs"),
        ({"model.sensor.noise": WILD, "estimators.filter.rule.outliers": True}, "outliers", "100"),
        (
            {"model.motion.transition": [[1.25, 0.2], [0, 0.9]], "model.sensor.missing": 0.1},
            "critical-rate",
            "0.36",
        ),
    ],
)
def test_tracking(changes, kind, words):
    assert words in verdicts(scenario(TRACKER, changes))[kind]


@pytest.mark.parametrize(
    ("factor", "links", "kind"),
    [
        (0.7, {}, "unexplained"),
        (1.4, {}, "unexplained"),
        (1.4, FADING | {"links.receiver": "equalise"}, "unexplained"),
    ],
)
def test_a_wrong_theory_is_caught(factor, links, kind):
    noise = {"model.noise_variance": factor * np.array([0.01, 0.02, 0.03, 0.04])}
    found = verdicts(scenario(RING, links), theory_of=scenario(RING, links | noise))
    assert {"disagrees", kind} <= found.keys()


@pytest.mark.parametrize("curves", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        {"model.parameter": [5e5, 5e6], STEP: 0.01, "simulation.iterations": 550},
        {"model.jumps": [{"iteration": 150, "parameter": [-0.6, 0.8]}]},
    ],
)
def test_what_is_left_of_a_far_start_or_a_jump_is_no_agreement(changes, curves):
    found = verdicts(scenario(RING, changes), curves=curves)
    assert {"disagrees", "transient"} <= found.keys() and "agrees" not in found


@pytest.mark.parametrize("curves", [False, True])
def test_a_filter_that_is_still_learning_is_in_its_transient(curves):
    static = {"model.motion.transition": [[1, 0.2], [0, 1]], "model.motion.noise_covariance": 0}
    assert "transient" in verdicts(scenario(TRACKER, static), curves=curves)


def test_a_wide_gap_under_heavy_tails_is_neither_agreement_nor_disagreement():
    study = scenario(RING, {"estimators.ring.strategy": "isolated", STEP: 0.48})
    found = [verdicts(with_settings(study, seed)) for seed in range(20)]
    assert all("heavy-tails" in kinds for kinds in found)
    assert not any("disagrees" in kinds for kinds in found)
    assert sum("inconclusive" in kinds for kinds in found) > 10


def test_a_node_that_disagrees_is_named():
    study = scenario(RING, {"estimators.ring.strategy": "isolated", STEP: 0.2})
    wrong = study.replace({"model.noise_variance": [0.007, 0.02, 0.03, 0.043]})
    assert "the MSD of node 0 is" in verdicts(study, theory_of=wrong)["disagrees"]


@given(
    st.integers(-40, 40),
    st.integers(-40, 40),
    st.sampled_from([{}, FADING, {STEP: 0.002}, {STEP: 0.45}, {"model.noise_variance": 0.0}]),
)
def test_other_units_change_no_verdict_on_a_regression(parameter, regressors, changes):
    study, w, u = scenario(RING, changes), 2.0**parameter, 2.0**regressors
    scaled = {
        "model.parameter": w * study.model.parameter,
        "model.regressor_covariance": u**2,
        "model.noise_variance": (u * w) ** 2 * np.asarray(study.model.noise_variance),
        STEP: study.estimators["ring"].rule.step / u**2,
    }
    found, expected = verdicts(study.replace(scaled)), verdicts(study)
    assert found.keys() == expected.keys() and found.get("agrees") == expected.get("agrees")


@given(st.lists(st.integers(-30, 30), min_size=3, max_size=3), st.sampled_from([0, 1e4]))
def test_other_units_or_another_origin_change_no_verdict_on_a_filter(powers, origin):
    *state, reading = 2.0 ** np.array(powers)
    scaled = {
        "model.motion.transition": np.outer(state, np.reciprocal(state)) * [[0.9, 0.2], [0, 0.9]],
        "model.motion.noise_covariance": 0.1 * np.diag(state) ** 2,
        "model.sensor.matrix": [[reading / state[0], 0]],
        "model.sensor.noise_covariance": 0.5 * reading**2,
        "model.prior": {"mean": origin * np.array(state), "covariance": np.square(state)},
    }
    found, expected = verdicts(scenario(TRACKER, scaled)), verdicts(scenario(TRACKER))
    assert found.keys() == expected.keys() and found["consistent"] == expected["consistent"]


def test_a_state_that_is_known_in_a_slanted_direction_has_fewer_degrees_of_freedom():
    along = np.array([[1.0, 2], [2, 4]])
    motion = {"kind": "linear", "transition": 0.9 * np.eye(2), "noise_covariance": 0.1 * along}
    study = scenario(TRACKER, {"model.motion": motion, "model.prior.covariance": along})
    assert "consistent" in verdicts(study)


def test_an_overconfident_node_does_not_hide_in_the_mean():
    results = simulation.simulate(scenario(TRACKER), curves=False)
    results.estimators["filter"]["nees"].values[:] = [1.25, 3.5, 1.25]
    assert "at node 1, NEES 3.5 is above" in dict(judge(results).on("filter"))["overconfident"]


def test_false_alarms_are_rare():
    study = scenario(RING, {"simulation.runs": 16, "simulation.tail": 10})
    alarms = sum("agrees" not in verdicts(with_settings(study, k)) for k in range(100))
    assert alarms <= 2


@pytest.mark.parametrize("freedom", [7, 15, 99, 10**6])
@pytest.mark.parametrize("chance", [1e-3, 1e-5, 1e-8])
def test_the_limit_is_students(chance, freedom):
    assert student_limit(chance, freedom) == pytest.approx(stats.t.isf(chance / 2, freedom), 0.06)


def test_the_band_holds_95_percent():
    means = np.random.default_rng(0).chisquare(4, (20_000, 10)).mean(axis=1) / 4
    low, high = chi_square_band(4, 10)
    assert np.mean((low < means) & (means < high)) == pytest.approx(0.95, abs=4 * 0.00154)


def test_one_run_is_no_evidence_of_a_steady_offset():
    assert "consistent" in verdicts(scenario(TRACKER, {"simulation.runs": 1}))


def test_an_error_that_grows_with_a_drifting_truth_is_not_blamed_on_the_radius():
    found = verdicts(scenario(RING, FADING | {"model.drift_covariance": 0.001}))
    assert "spectral radius" not in found["unstable"] and "looks-settled" not in found


@pytest.mark.parametrize(("speed", "leaves"), [(0.0, False), (0.3, True)])
def test_a_target_that_leaves_the_sensors_is_noticed(speed, leaves):
    model = {
        "kind": "state-space",
        "motion": {"kind": "constant-velocity", "noise_density": 1e-8},
        "sensor": {"kind": "range", "noise_variance": 0.1, "radius": 10},
        "prior": {"mean": [2, 1, speed, 0], "covariance": 1e-4},
    }
    study = scenario(TRACKER, {"model": model, "estimators.filter.rule": "extended-kalman"})
    found = judge(simulation.simulate(study, curves=False))
    assert any(verdict.kind == "out-of-reach" for verdict in found.on("filter")) == leaves


class Mistuned(ExtendedKalman):
    factor: float

    def _linearised(self, *given, **named):
        reading, bent = super()._linearised(*given, **named)
        return reading._replace(noise=self.factor * reading.noise), bent


def on_filter(study):
    return dict(judge(simulation.simulate(study, curves=False)).on("filter"))


@pytest.mark.parametrize(
    ("factor", "kind", "where"),
    [(1.0, "consistent", "inside"), (0.7, "overconfident", "above"), (1.3, "cautious", "below")],
)
def test_a_noise_setting_that_is_30_percent_off_is_caught(factor, kind, where):
    study = scenario(FIELD, {"estimators.filter.rule": Mistuned(factor=factor)})
    for seed in range(20):
        text = on_filter(with_settings(study, seed))[kind]
        assert f"is {where} its band" in text.partition("NIS")[2]


def test_a_wild_run_does_not_widen_the_band_until_it_passes():
    results = simulation.simulate(scenario(TRACKER), curves=False)
    for name in ("network_nees", "network_nees_stderr"):
        results.estimators["filter"][name] = single(20.0)
    assert "overconfident" in dict(judge(results).on("filter"))


@pytest.mark.parametrize("start", [20, 200])
def test_a_field_that_is_too_small_is_not_blamed_on_the_iterations(start):
    unit = {"kind": "geometric", "radius": 0.3}
    study = scenario(FIELD, {"network.topology": unit, "model.prior.mean": [start, 20, 1, 1]})
    text = on_filter(study)["out-of-reach"]
    assert "topology's side" in text and "iterations" not in text
