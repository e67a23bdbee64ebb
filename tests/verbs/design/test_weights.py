"""Gradient against differences, and designed weights against every rule and published values."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from theory.lms_networks import STRATEGIES, draw, plain, predicted, scenario_of

import fadenet
from fadenet.theory.lms import steady_state
from fadenet.verbs.design.gradient import Unsettled
from fadenet.verbs.design.sensitivity import sensitivity_of
from fadenet.verbs.design.trial import Trial

RULES = ("uniform", "metropolis", "relative-degree", "relative-variance", "hastings")
IMPAIRED = {"mean": 0.95, "second": 0.93, "link_noise": 1e-3}
CONDITIONS = {
    "lossy": IMPAIRED | {"arrival": 0.8},
    "lossless": IMPAIRED,
    "drifting": {"arrival": 0.8, "drift": 1e-4 * np.eye(2)},
}


def differences(cost, recursion, key, values):
    def moved(k, by):
        return cost(replace(recursion, **{key: values + by * (np.arange(len(values)) == k)}))

    return np.array([(moved(k, 1e-5) - moved(k, -1e-5)) / 2e-5 for k in range(len(values))])


def msd(recursion):
    return steady_state(recursion, radius=False).msd.mean()


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_slopes_match_differences_of_the_theory(strategy, complex, condition):
    trial = Trial.of(scenario_of(draw(strategy, complex=complex, **CONDITIONS[condition])), "lms")
    recursion, steps = trial.recursion, trial.recursion.node_steps
    value, gradient, drift = sensitivity_of(recursion).msd()
    shares = (
        drift + gradient.node_noise.sum() + gradient.link_noise.sum() + gradient.link_gain.sum()
    )
    assert [value, shares] == pytest.approx([msd(recursion)] * 2, rel=1e-5)
    close = {"abs": 1e-4 * value}
    assert gradient.steps == pytest.approx(
        steps * differences(msd, recursion, "steps", steps), **close
    )
    if trial.mixes_by_weights:
        expected = differences(msd, recursion, "weights", recursion.weights)
        assert gradient.weights == pytest.approx(expected, **close)


@pytest.mark.parametrize(
    ("strategy", "taps", "condition", "key"),
    [
        ("cta", 2, "lossy", "weights"),
        ("consensus", 2, "lossy", "steps"),
        ("incremental", 2, "lossy", "steps"),
        ("incremental", 9, "lossy", "steps"),
        ("incremental", 2, "lossless", "steps"),
    ],
)
def test_the_barrier_stands_at_the_radius(strategy, taps, condition, key):
    book = draw(strategy, taps=taps, **CONDITIONS[condition])
    recursion = Trial.of(scenario_of(book), "lms").recursion
    radius = steady_state(recursion).log_radius
    with pytest.raises(Unsettled):
        sensitivity_of(recursion).barrier(1.001 * radius)
    assert sensitivity_of(recursion).barrier(0.999 * radius).value > 1e3

    def barrier(recursion):
        return sensitivity_of(recursion).barrier(radius / 2).value

    values = getattr(recursion, key)
    expected = differences(barrier, recursion, key, values) * (values if key == "steps" else 1)
    found = getattr(sensitivity_of(recursion).barrier(radius / 2).gradient, key)
    assert found == pytest.approx(expected, abs=1e-3 * abs(expected).max())


@pytest.mark.parametrize(
    ("strategy", "loss"), [("atc", 0), ("incremental", 0), ("incremental", 0.3)]
)
def test_a_share_is_what_removing_its_cause_saves(strategy, loss):
    noise = {"per_link": [[1, 2, 0.01]], "default": 1e-3}
    fading = {"kind": "nakagami", "shape": 30.0, "mean": 0.97}
    scenario = plain(strategy, links={"noise_variance": noise, "fading": fading, "loss": loss})
    found = fadenet.design(scenario, only="shares").sel(estimator="lms")

    def saved(**changes):
        after = predicted(scenario.replace({k.replace("__", "."): x for k, x in changes.items()}))
        return pytest.approx(1 - after["network_msd"] / found.given_msd.item(), rel=1e-4)

    assert found.node_share.sel(node=3).item() == saved(model__noise_variance=[0.01] * 3 + [0])
    quiet = noise | {"per_link": [[1, 2, 0.0]]}
    assert found.link_noise_share.sel(link="1 → 2").item() == saved(links__noise_variance=quiet)
    assert found.link_gain_share.sum().item() == saved(model__parameter=[0.0, 0.0])


@settings(max_examples=14)
@given(
    strategy=st.sampled_from(["atc", "cta", "consensus"]),
    seed=st.integers(0, 1000),
    loss=st.sampled_from([0.0, 0.3]),
    noise=st.sampled_from([0.0, 1e-5, 1e-2]),
    fading=st.sampled_from([None, {"kind": "nakagami", "shape": 20.0, "mean": 0.98}]),
    directed=st.booleans(),
    skip=st.sampled_from(["mixing,step,node-steps", "mixing"]),
)
def test_designed_weights_are_never_worse_than_a_rule(
    strategy, seed, loss, noise, fading, directed, skip
):
    scenario = plain(
        strategy,
        nodes=5,
        step={"low": 0.02, "high": 0.15, "seed": seed},
        topology={"kind": "erdos-renyi", "probability": 0.7, "seed": seed},
        network__directed=directed,
        model__noise_variance={"low": 1e-3, "high": 1e-1, "log": True, "seed": seed},
        model__regressor_covariance={"eigenvalue_spread": 3, "seed": seed},
        links={"loss": loss, "noise_variance": noise, "fading": fading},
    )
    improved = fadenet.improve(scenario, skip=skip)
    rivals = [s.replace({"estimators.lms.weights": r}) for s in (scenario, improved) for r in RULES]
    errors = [predicted(rival)["network_msd"] for rival in (scenario, *rivals)]
    assert predicted(improved)["network_msd"] <= np.nanmin(errors) * (1 + 1e-8)


def test_weights_for_two_nodes_agree_with_a_scan():
    noisy = {"model__noise_variance": [0.01, 0.05], "links__noise_variance": 1e-4}
    scenario, grid = plain("atc", nodes=2, **noisy), np.linspace(0, 1, 15)
    matrices = [[[1 - a, a], [b, 1 - b]] for a in grid for b in grid]
    scan = [predicted(scenario.replace({"estimators.lms.weights": m})) for m in matrices]
    found = predicted(fadenet.improve(scenario, "weights"))["network_msd"]
    assert found <= np.nanmin([each["network_msd"] for each in scan]) * 1.002


def test_a_descent_that_is_asked_for_by_name_goes_further():
    noise = {"low": 1e-3, "high": 0.1, "log": True}
    links = {"fading": {"kind": "nakagami", "shape": 25.0, "mean": 0.98}, "noise_variance": 1e-3}
    scenario = plain("atc", 6, topology="complete", model__noise_variance=noise, links=links)
    usual, named = (
        predicted(fadenet.improve(scenario, **asked))["network_msd"]
        for asked in ({"skip": "mixing"}, {"only": "step,node-steps,weights"})
    )
    assert named < 0.98 * usual


def test_steps_of_lone_nodes_meet_the_settling_time_and_no_more():
    powers = np.array([0.5, 1.0, 4.0])
    scenario = plain("isolated", nodes=3, model__regressor_covariance=powers)
    found = fadenet.design(scenario, "step,node-steps", settle=200).sel(estimator="lms")
    least = min(np.roots([4, -2, 1 - 1e-4 ** (1 / 200)])) / powers
    assert found.improved_step.values == pytest.approx(least, rel=0.03)
    assert found.improved_settling <= 200


def test_fastest_mixing_gives_the_published_values():
    # The graph and all values but the last are those of the CVX examples.
    pairs = ["12", "23", "34", "15", "28", "24", "56", "57", "37", "48", "67", "78", "27"]
    network = {"nodes": list("12345678"), "edges": [list(pair) for pair in pairs]}
    found = fadenet.design(plain("atc", network=network), only="mixing").sel(estimator="lms")
    assert found.mixing_rate.to_series().round(4).to_dict() == {
        "fastest": 0.6433,
        "fastest-non-negative": 0.6810,
        "best-constant": 0.7119,
        "max-degree": 0.7793,
        "local-degree": 0.7743,
        "metropolis": 0.8126,
    }
    for weights, rate in (
        (found.fastest_weights, 0.6433),
        (found.fastest_non_negative_weights, 0.681),
    ):
        assert np.linalg.norm(weights.values - 1 / 8, 2) == pytest.approx(rate, abs=5e-5)
        plain("atc", network=network, estimators__lms__weights=weights.values)  # it is accepted
    assert found.fastest_non_negative_weights.min() >= 0 > found.fastest_weights.min()


def test_fastest_mixing_where_many_nodes_keep_nothing_for_themselves():
    """The rates are those of the semidefinite programmes, solved by CVXPY."""
    scenario = plain("atc", nodes=30, topology={"kind": "geometric", "radius": (5 / 30) ** 0.5})
    found = fadenet.design(scenario, only="mixing")
    assert found.mixing_rate.values[0, :2] == pytest.approx([0.77533, 0.81642], abs=1e-4)


def test_fastest_mixing_on_a_path_is_the_known_cosine():
    found = fadenet.design(plain("atc", nodes=20, topology="line"), only="mixing")
    gaps = 1 - found.mixing_rate.values[0, :2]
    assert gaps == pytest.approx(1 - np.cos(np.pi / 20), rel=1e-3)
