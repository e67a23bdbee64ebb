"""The exact theory of whatever is affine, against that of plain LMS and against simulation."""

import numpy as np
import pytest
import table
from scipy.stats import binom
from statistical import assert_mean
from theory import affine_options
from theory.lms_networks import STRATEGIES, draw, plain, predicted, scenario_of

import fadenet
from fadenet.links import Links
from fadenet.network import Network
from fadenet.theory.approximations import moments_with_pilots

NAMES = "msd", "emse", "mse", "bias", "msd_curve", "emse_curve", "bias_curve", "spectral_radius"


class OwnLMS(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step * (d - u @ w) * np.conj(u)


@pytest.mark.parametrize("seed", range(12))
def test_a_users_lms_has_the_theory_of_the_built_in_one(seed):
    strategy, links = STRATEGIES[seed % 6], {"arrival": 0.8, "link_noise": 1e-3}
    links |= {"drift": 1e-4 * np.eye(2)} if seed % 4 == 1 else {"mean": 0.95, "second": 0.92}
    book = draw(strategy, complex=seed > 5, seed=seed, **links if strategy != "centralized" else {})
    known = scenario_of(book, jumps={12: [1.0, -1.0]})
    own = known.replace({"estimators.lms.rule": OwnLMS(step=book.steps)})
    expected, found = predicted(known, curves=True), predicted(own, curves=True)
    assert found["exact"] and found["stable"]
    for name in NAMES:
        np.testing.assert_allclose(found[name], expected[name], 1e-8, 1e-12, err_msg=name)


def test_the_limit_of_stability_is_that_of_lms():
    for step in (0.49, 0.51):  # for 2 white taps, it is 2 / (2 + 2)
        found = predicted(plain("isolated", estimators__lms__rule=OwnLMS(step=step)))
        assert found["exact"] and found["stable"] == (step < 0.5) and found["mean_stable"]


@pytest.mark.parametrize(
    "options",
    [
        ("atc", "entries", "link noise", "activity", "noise attack", "phase"),
        ("cta", "mobility", "delay", "rounds", "missing", "jump"),
        ("atc", "analogue readings", "compensated", "link noise", "every"),
        ("multitask", "coupling", "own truths", "participation", "equalised"),
        ("federated", "over the air", "fading", "link noise", "drift"),
        ("federated", "participation", "loss", "link noise", "own truths"),
        ("exact-diffusion", "common target", "graph signal"),
        ("push-sum", "schedule", "false readings"),
    ],
    ids=", ".join,
)
def test_options_together_agree_with_simulation(options):
    result = fadenet.run(affine_options.scenario(*options))
    assert result.theory_exact.item()
    assert abs(affine_options.standard_scores(result)).max() < 4


def test_a_mean_over_those_who_take_part_against_the_sum_over_their_number():
    """All start a step alike, so the server's mean of k nodes is LMS on k readings."""
    step, nodes = 0.1, 14
    study = plain("federated", nodes, 1, step, estimators__lms__participation=0.9)
    counts = np.arange(1, nodes + 1)  # none take part once in 10¹⁴ rounds
    share = binom.pmf(counts, nodes, 0.9) @ (1 / counts)
    expected = step * 0.01 * share / (2 - step * (1 + 2 * share))
    found = predicted(study)
    assert found["exact"] and found["msd"] == pytest.approx(expected, 1e-8)


def test_a_few_of_many_entries_are_exact():
    changes = {"links__entries": 3, "simulation": {"iterations": 400, "tail": 100, "runs": 256}}
    result = fadenet.run(plain("atc", taps=14, step=0.04, **changes))
    assert result.theory_exact.item() and abs(affine_options.standard_scores(result)).max() < 4


def test_noise_in_a_sum_that_must_be_conserved_leaves_no_steady_state():
    found = predicted(affine_options.scenario("gradient-tracking", "link noise"), name="0")
    assert not found["stable"] and "random walk" in found["reason"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"estimators.lms.aggregate": "median"}, "combines what it hears is not linear"),
        ({"estimators.lms.weights": "adaptive"}, "combines what it hears is not linear"),
        ({"links.codec": {"kind": "differential", "top_k": 1}}, "sends is not linear"),
        ({"links.trigger": 0.1}, "event-triggered"),
        ({"links.bursts": {"enter": 0.1, "leave": 0.5}}, "bursts"),
        ({"links.fading": table.RICIAN | {"correlation": 0.9}}, "correlated in time"),
        ({"network.failures": {"probability": 0.1, "recovery": 0.5}}, "nodes fail"),
        ({"model.features": {"kind": "random-features", "inputs": 2}}, "not Gaussian"),
        ({"model.noise": {"kind": "alpha-stable", "alpha": 1.5}}, "variance"),
        ({"estimators.lms.strategy": "push-sum", "links.loss": 0.1}, "not linear"),
    ],
)
def test_what_is_not_modelled_gets_no_number_and_its_reason(settings, words):
    found = predicted(plain("atc").replace(settings))
    assert not found["applies"] and np.isnan(found["network_msd"]) and words in found["reason"]


@pytest.mark.parametrize("complex", [False, True])
def test_the_moments_of_a_gain_over_its_estimate(complex):
    links = Links.parse(table.LINKS["pilots"] | {"noise_variance": 0.1})
    channel = links.channel(Network(nodes=2, topology="line").graph(), 1, complex)
    moments, pseudo = moments_with_pilots(channel, complex)
    rng, count = np.random.default_rng(0), 400_000
    h = rng.rayleigh(0.5**0.5, count)
    error = rng.standard_normal(count) + 1j * complex * rng.standard_normal(count)
    estimate = h + error * (0.05 / (1 + complex)) ** 0.5
    kept = (abs(estimate) if complex else estimate.real) >= 0.1**0.5
    gain = (h / estimate)[kept]
    samples = kept, gain.real, abs(gain) ** 2, (gain**2).real, 0.1 / abs(estimate[kept]) ** 2
    found = moments.arrival, moments.mean, moments.square, pseudo, moments.noise
    for sample, moment in zip(samples, found, strict=True):
        assert_mean(sample, np.ravel(moment)[0])


@pytest.mark.parametrize("strategy", ["exact-diffusion", "gradient-tracking"])
@pytest.mark.parametrize(("step", "options"), [(1e-5, ()), (1e-3, ("drift",))])
def test_a_conserved_sum_costs_no_digits_at_a_small_step(strategy, step, options):
    def theory(name, *options):
        case = affine_options.scenario(name, *options).replace({"estimators.*.rule.step": step})
        return fadenet.predict(case, curves=False).isel(estimator=0)

    # To first order in the step, all strategies with doubly stochastic weights have one error.
    ratio = theory(strategy, *options).network_msd / theory("atc", *options).network_msd
    assert abs(ratio - 1) < 30 * step
    noisy = theory(strategy, "link noise")
    assert not noisy.stable and "random walk" in noisy.reason.item()
