"""Approximate theory: that it is near, says what it assumes, and knows when to give no number."""

from typing import NamedTuple

import numpy as np
import pytest
import table
from theory.lms_networks import plain, predicted

import fadenet
from fadenet.results import assumptions

IMPULSES = {"kind": "impulsive", "probability": 0.03, "ratio": 100}


def scenario(rule, strategy="atc", **changes):
    usual = {"simulation": {"iterations": 1500, "tail": 500, "runs": 256}}
    return plain(strategy, taps=4, estimators__lms__rule=rule, **usual | changes)


def decibels(ratio):
    return 10 * np.log10(ratio)


class Opaque(fadenet.GradientRule):
    """LMS, in a form that is not seen to be linear."""

    step: fadenet.Positive

    def increment(self, w, u, d):
        e = d - u @ w
        return self.step * np.sign(e) * abs(e) * np.conj(u)


class Remembering(NamedTuple):
    estimate: np.ndarray
    u: np.ndarray
    d: float


class Reusing(fadenet.Rule):
    def start(self, prior, rng):
        return Remembering(prior, 0 * prior, 0.0)

    def adapt(self, belief, reading, weight, anchor):
        change = sum((x.d - x.u @ anchor.estimate) * x.u for x in (reading, anchor))
        return Remembering(belief.estimate + 0.01 * change, reading.u, reading.d)


class Rooted(fadenet.GradientRule):
    def increment(self, w, u, d):
        return 0.1 * (d - u @ w) * u * np.sqrt(u[0] + 1)


@pytest.mark.parametrize(
    ("strategy", "changes"),
    [
        ("atc", {"links__loss": 0.3, "links__noise_variance": 1e-5}),
        ("incremental", {"links__loss": 0.3}),
        ("random-exchange", {}),
        ("cta", {"model__drift_covariance": 1e-5}),
        ("atc", {"model__jumps": [{"iteration": 500, "parameter": [1, 0, 1, 0]}]}),
    ],
)
def test_closure_on_a_linear_rule_is_near_its_exact_theory(strategy, changes):
    exact = predicted(scenario({"kind": "lms", "step": 0.02}, strategy, **changes), curves=True)
    found = predicted(scenario(Opaque(step=0.02), strategy, **changes), curves=True)
    assert not found["exact"] and found["assumes"] == assumptions.GAUSSIAN
    for name, most in (("msd", 0.15), ("emse", 0.15), ("network_msd_curve", 0.3)):
        assert abs(decibels(found[name] / exact[name])).max() < most


def test_the_sign_error_rule_has_its_textbook_error():
    """With Gaussian e, MSD = α·(α + √(α² + 4σ²)) / 2, where α = √(π/8)·μ·taps."""
    alpha = np.sqrt(np.pi / 8) * 0.002 * 4
    found = predicted(scenario({"kind": "sign-error-lms", "step": 0.002}, "isolated"))
    expected = alpha * (alpha + np.sqrt(alpha**2 + 0.04)) / 2
    assert abs(decibels(found["network_msd"] / expected)) < 0.1


@pytest.mark.parametrize(
    ("rule", "changes", "assumed"),
    [
        ({"kind": "huber", "step": 0.03, "threshold": 0.2}, {"model__noise": IMPULSES}, "GAUSSIAN"),
        (
            {"kind": "variable-step-lms", "step": 0.05, "gain": 0.05},
            {"model__complex": True},
            "GAUSSIAN",
        ),
        ({"kind": "rls", "forgetting": 0.99}, {}, "HELD"),
        ({"kind": "lms", "step": 0.02}, {"model__delay_line": {"correlation": 0.4}}, "DELAY_LINE"),
        (
            {"kind": "lms", "step": 0.05},
            {"links__quantiser": {"bits": 8, "dither": True}},
            "QUANTISER",
        ),
    ],
)
def test_an_approximation_is_named_and_is_within_its_tolerance(rule, changes, assumed):
    result = fadenet.run(scenario(rule, **changes)).sel(estimator="lms")
    text = getattr(assumptions, assumed)
    assert not result.theory_exact and text in result.theory_assumes.item()
    assert "agrees with the approximate theory" in result.verdict.item()
    assert text in result.verdict.item()
    gaps = decibels(result.theory_network_msd_curve / result.network_msd_curve)
    assert abs(gaps.coarsen(iteration=250).mean()).max() < assumptions.tolerance_db(text)


@pytest.mark.parametrize(
    ("rule", "changes", "words"),
    [
        (Reusing(), {}, "uses a reading again"),
        (Rooted(), {}, "NaN"),
        (table.estimator("affine-projection", "atc")["rule"], {}, "past readings"),
        ({"kind": "rls", "forgetting": 0.8}, {}, "differs too much between runs"),
        ({"kind": "rls"}, {}, "never settles"),
        ({"kind": "least-mean-fourth", "step": 0.03}, {"model__noise_variance": 0.3}, "diverge"),
        (Opaque(step=0.02), {"model__noise": {"kind": "alpha-stable", "alpha": 1.5}}, "infinite"),
        (
            {"kind": "maximum-correntropy", "step": 0.02, "bandwidth": 0.3},
            {"model__parameter": [5, 5, 5, 5]},
            "settle",
        ),
        (
            {"kind": "zero-attracting-lms", "step": 0.02, "attraction": 1e-4},
            {"model__drift_covariance": 1e-5},
            "depends on more than the error",
        ),
        ({"kind": "lms", "step": 0.2}, {"model__delay_line": {"correlation": 0.4}}, "too large"),
        (
            {"kind": "lms", "step": 0.02},
            {"links__quantiser": {"bits": 4, "range": 2}},
            "move too little",
        ),
        (
            {"kind": "lms", "step": 0.05},
            {
                "strategy": "incremental",
                "links__quantiser": {"bits": 6, "range": 2, "dither": True},
            },
            "move too little",
        ),
        ({"kind": "lms", "step": 0.02}, {"links__quantiser": {"bits": 12, "range": 0.3}}, "range"),
    ],
)
def test_there_is_no_number_where_an_approximation_cannot_be_trusted(rule, changes, words):
    found = predicted(scenario(rule, **changes))
    assert not found["applies"] and np.isnan(found["network_msd"])
    assert "an approximation would assume" in found["reason"] and words in found["reason"]
