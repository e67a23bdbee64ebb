"""Steps that give the estimators the first one's rate, or its steady state."""

import json

import numpy as np
import pytest
from theory.lms_networks import plain
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app
from fadenet.scenario.writing import to_toml


def study(**others):
    scenario = plain("atc", taps=4, step=0.03, simulation={"iterations": 900, "tail": 300})
    more = {name: {"strategy": "atc", "rule": rule} for name, rule in others.items()}
    return scenario.replace({"estimators": scenario.estimators | more})


LEAKY = {"kind": "leaky-lms", "step": [0.1, 0.2, 0.1, 0.2], "leakage": 1e-5}
SIGN = {"kind": "sign-error-lms", "step": 0.001}
PROJECTION = {"kind": "affine-projection", "step": 0.5, "order": 2, "regularisation": 0.1}


def test_matched_rates_cross_the_halfway_level_together():
    given = study(leaky=LEAKY, sign=SIGN, projection=PROJECTION)
    design = fadenet.design(given, match="rate")
    assert design.method.values.tolist() == ["theory"] * 3 + ["simulation"]
    matched = fadenet.improved_scenario(design)
    assert matched.estimators["lms"] == given.estimators["lms"]
    steps = matched.estimators["leaky"].rule.step
    assert steps[1] / steps[0] == pytest.approx(2, 1e-3)
    result = fadenet.simulate(matched, 1024, rng=1)
    level = np.sqrt(1.0 * result.network_msd.sel(estimator="lms"))
    times = (result.network_msd_curve < level).argmax("iteration") + 1
    np.testing.assert_allclose(times, design.halfway[0], rtol=0.04)
    paired = result.sel(baseline="lms")
    errors = np.hypot(paired.paired_db_stderr, design.paired_db_stderr)
    assert (abs(design.paired_db - paired.paired_db) <= 4 * errors).all()


def test_the_command_writes_a_scenario_of_equal_steady_states(tmp_path):
    file = tmp_path / "study.toml"
    given = study(leaky=LEAKY, sign=SIGN, projection=PROJECTION)
    file.write_text(to_toml(given, tmp_path), encoding="utf-8")
    arguments = ["design", str(file), "--match", "steady-state", "--out", str(tmp_path / "out")]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert "At the steady state of lms" in printed and "approximate" in printed
    document = json.loads((tmp_path / "out" / "design.json").read_text(encoding="utf-8"))
    assert (
        document["match"] == "steady-state" and document["estimators"]["sign"]["design"]["matched"]
    )
    improved = fadenet.load(tmp_path / "out" / "improved.toml")
    result = fadenet.simulate(improved.replace({"simulation.iterations": 2000}), 512, rng=1)
    assert abs(result.paired_db.sel(baseline="lms")).max() < 0.3


def test_of_two_steps_with_the_same_steady_state_the_quicker_is_taken():
    given = study(other={"kind": "lms", "step": 1e-4}).replace(
        {"links.noise_variance": 1e-4, "estimators.lms.rule.step": 0.2}
    )
    step = fadenet.improve(given, match="steady-state").estimators["other"].rule.step
    assert step == pytest.approx(0.2, 0.01)


def test_a_rule_that_cannot_match_is_kept_and_says_why():
    given = study(leaky={"kind": "leaky-lms", "step": 0.1, "leakage": 0.5})
    design = fadenet.design(given, skip="check", match="steady-state")
    leaky = design.sel(estimator="leaky")
    assert not leaky.matched and "dB too high" in leaky.reason.item()
    assert fadenet.improved_scenario(design).estimators == given.estimators


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {"match": "speed"}, "steady-state"),
        ({}, {"match": "rate", "settle": 100}, "not both"),
        ({"estimators.lms.rule.step": 5.0}, {"match": "rate"}, "nothing to match"),
        ({"estimators.leaky": None}, {"match": "rate"}, "expected others"),
    ],
)
def test_what_cannot_be_matched_is_refused(changes, options, words):
    with pytest.raises(fadenet.InputError, match=words):
        fadenet.design(study(leaky=LEAKY).replace(changes), **options)
