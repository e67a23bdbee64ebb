import numpy as np
import pytest
from statistical import assert_mean

import fadenet
from fadenet import InputError, Log, Scenario

NOISE = [0.01, 0.1, 1.0]


def scenario(**model):
    return Scenario.parse(
        {
            "network": {"nodes": 3, "topology": "ring"},
            "model": {"kind": "regression", **model},
            "estimators": {"atc": {"strategy": "atc", "rule": {"kind": "lms", "step": 0.02}}},
            "simulation": {"iterations": 4000},
        }
    )


def drawn(seed, steps=200):
    rng = np.random.default_rng(seed)
    u = rng.standard_normal((steps, 3, 2))
    return u @ [1.0, -2.0] + np.sqrt(NOISE) * rng.standard_normal((steps, 3)), u


@pytest.mark.parametrize("twist", [0.5, 0.3 + 0.6j])
def test_recovers_a_sampled_model_and_its_theory(recovers, twist):
    covariance = np.array([[1, twist], [np.conj(twist), 2]]) * np.reshape([1, 2, 0.5], (3, 1, 1))
    true = scenario(parameter=[1.0, twist], regressor_covariance=covariance, noise_variance=NOISE)
    run = fadenet.sample(true, 1)
    found = fadenet.fit(scenario(), Log.of(run.response.values, run.regressors.values))
    recovers(found, "model.parameter", [1.0, twist], 0.01)
    recovers(found, "model.noise_variance", NOISE, 0.04)
    error = found.scenario.model.regressor_covariance - covariance
    assert np.all(abs(error) < 4 * np.sqrt(2 / 4000) * covariance[:, 1:, 1:].real)
    assert not found.notes
    ratio = fadenet.predict(found.scenario).msd / fadenet.predict(true).msd
    np.testing.assert_allclose(ratio, 1, atol=0.15)


def test_standard_errors_match_the_scatter_over_many_logs():
    fits = [fadenet.fit(scenario(), Log.of(*drawn(seed, 400))).values for seed in range(150)]
    for key in ("model.parameter", "model.noise_variance"):
        scatter = np.std([x[key].value for x in fits], axis=0)
        stated = np.mean([x[key].stderr for x in fits], axis=0)
        np.testing.assert_allclose(stated / scatter, 1, atol=4 / np.sqrt(2 * 150))
    best = 1 / np.sqrt(400 * np.sum(1 / np.array(NOISE)))  # which unweighted least squares misses
    assert np.mean([x["model.parameter"].stderr for x in fits]) == pytest.approx(best, rel=0.1)


def test_a_short_log_s_noise_is_not_taken_for_signal():
    """The quiet node all but decides the 8 coefficients, and so loses 8 of its 30 residuals."""
    variances = []
    for rng in map(np.random.default_rng, range(100)):
        u = rng.standard_normal((30, 3, 8))
        log = Log.of(rng.normal(u.sum(axis=2), [0.1, 1, 1]), u)
        variances.append(fadenet.fit(scenario(), log).values["model.noise_variance"].value)
    assert_mean(variances, [0.01, 1, 1])


def test_a_silent_node_gets_the_mean_profile_and_is_named():
    d, u = drawn(0)
    d[:, 1] = np.nan
    found = fadenet.fit(scenario(snr_db=10), Log.of(d, u))
    variances = found.scenario.model.noise_variance
    assert variances[1] == pytest.approx(variances[[0, 2]].mean(), rel=1e-5)
    assert "'1'" in found.notes[0]


def test_readings_with_no_noise_give_the_exact_parameter():
    u = drawn(0)[1]
    found = fadenet.fit(scenario(), Log.of(u @ [1.0, -2.0], u))
    np.testing.assert_allclose(found.values["model.parameter"].value, [1, -2])


def test_degenerate_logs_are_explained():
    d, u = drawn(0)
    with pytest.raises(InputError, match=r"found 9 complete readings; .* at least 12"):
        fadenet.fit(scenario(), Log.of(d[:3], u[:3]))
    with pytest.raises(InputError, match="does not determine x0, x2"):
        fadenet.fit(scenario(), Log.of(d, u[..., [0, 1, 0]]))
    with pytest.raises(InputError, match="does not determine x1"):
        fadenet.fit(scenario(), Log.of(d, u * [1, 0]))
    with pytest.raises(InputError, match="motion-noise needs a state-space model"):
        fadenet.fit(scenario(), Log.of(d, u), what="motion-noise")
