"""A user's own rule, combiner, link, fading law or noise law runs compiled."""

import types
from typing import NamedTuple

import numpy as np
import pytest
import table
from table import assert_same_curves, estimator, scenario

import fadenet

LMS = estimator("lms", "atc")
GAIN = np.ones(3)
settings = types.ModuleType("settings")
settings.gain = 1.0


class Copied(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step * GAIN * settings.gain * np.conj(u) * (d - u @ w)


class Moving(NamedTuple):
    estimate: np.ndarray
    previous: np.ndarray
    age: float = 0


class Momentum(fadenet.Rule):
    step: float
    inertia: float

    def start(self, prior, rng):
        return Moving(prior, prior)

    def adapt(self, belief, reading, weight, anchor):
        w, previous, age = belief
        gradient = reading.u * (reading.d - reading.u @ anchor.estimate)
        return Moving(
            w + weight * (self.step * gradient + self.inertia * (w - previous)), w, age + 0.5
        )


class Even(fadenet.Combiner):
    def weigh(self, heard, before, memory):
        return 1.0, memory


class Attenuate(fadenet.Effect):
    factor: fadenet.Fraction

    def distort(self, x, rng):
        return self.factor * x


class TwoLevel(fadenet.Fading):
    def draw(self, rng):
        return np.where(rng.random() < 0.5, 0.8, 1.1)


class Laplace(fadenet.NoiseLaw):
    def draw(self, rng, shape, complex):
        return rng.standard_exponential(shape) - rng.standard_exponential(shape)

    def variance(self):
        return 2.0


@pytest.mark.parametrize("strategy", table.ADAPTIVE_STRATEGIES)
def test_a_rule_works_under_every_strategy(strategy):
    built_in = estimator("lms", strategy, step=[0.01, 0.02, 0.03, 0.04, 0.05])
    own = built_in | {"rule": Copied(step=built_in["rule"]["step"])}
    assert_same_curves(fadenet.simulate(scenario(built_in, own)))


@pytest.mark.parametrize("taps", [3, 30])
def test_a_rule_with_memory(taps):
    model = table.REGRESSION | {"parameter": {"taps": taps}}
    case = scenario(LMS | {"rule": Momentum(step=0.05, inertia=0.5)}, model=model)
    np.testing.assert_allclose(
        fadenet.simulate(case).msd_curve, fadenet.simulate(case, device="numpy").msd_curve
    )


def test_a_changed_global_is_never_served_from_the_cache(monkeypatch):
    case = scenario(estimator("lms", "atc", step=0.1), LMS | {"rule": Copied(step=0.05)})
    assert not fadenet.simulate(case).msd[1].equals(fadenet.simulate(case).msd[0])
    monkeypatch.setattr(settings, "gain", 2.0)
    assert_same_curves(fadenet.simulate(case))
    monkeypatch.setattr(settings, "gain", 0.5)
    monkeypatch.setitem(globals(), "GAIN", np.full(3, 4.0))
    assert_same_curves(fadenet.simulate(case))


def test_a_scenario_can_name_a_part_that_is_imported():
    case = scenario(LMS, LMS | {"rule": {"kind": "Copied", "step": 0.05}})
    assert case.estimators["1"].rule == Copied(step=0.05)
    assert fadenet.Scenario.parse(case.to_dict()) == case


def test_a_combiner():
    assert_same_curves(
        fadenet.simulate(scenario(LMS | {"weights": "uniform"}, LMS | {"weights": Even()}))
    )


def test_a_link_effect():
    constant = LMS | {"links": {"fading": {"kind": "constant", "mean": 0.9}}}
    case = scenario(constant, LMS | {"links": {"effects": [Attenuate(factor=0.9)]}})
    assert_same_curves(fadenet.simulate(case))
    np.testing.assert_allclose(*fadenet.predict(case).msd, rtol=1e-8)


def test_a_fading_law():
    measured = LMS | {"links": {"fading": {"kind": "measured", "samples": [0.8, 1.1]}}}
    assert_same_curves(
        fadenet.simulate(scenario(measured, LMS | {"links": {"fading": TwoLevel()}}))
    )


def test_a_noise_law_with_its_variance_has_a_theory():
    case = scenario(
        LMS, model=table.REGRESSION | {"noise": Laplace()}, iterations=800, tail=400, runs=200
    )
    simulated = fadenet.simulate(case)
    assert (abs(simulated.msd - fadenet.predict(case).msd) < 4 * simulated.msd_stderr).all()


def test_a_branch_on_data_names_its_line():
    class Branching(fadenet.GradientRule):
        def increment(self, w, u, d):
            return u if d > 0 else -u

    with pytest.raises(fadenet.TraceError, match=r"test_own_parts.py, line \d+: `if`.*np.where"):
        fadenet.simulate(scenario(LMS | {"rule": Branching()}))


@pytest.mark.parametrize("device", ["cpu", "numpy"])
def test_an_increment_of_the_wrong_shape_is_an_error(device):
    class Column(fadenet.GradientRule):
        def increment(self, w, u, d):
            return u[:, None] * d

    with pytest.raises(fadenet.InputError, match=r"shape \(3, 1\); expected \(3,\)"):
        fadenet.simulate(scenario(LMS | {"rule": Column()}), device=device)


def test_numpys_own_generator_is_refused_rather_than_frozen():
    rng = np.random.default_rng(0)

    class Frozen(fadenet.Effect):
        def distort(self, x, _):
            return x + rng.normal(size=3)

    with pytest.raises(fadenet.InputError, match="draw from the rng that it is given"):
        fadenet.simulate(scenario(LMS, links={"effects": [Frozen()]}))


def test_a_part_may_hold_an_array():
    class PerTap(fadenet.GradientRule):
        steps: np.ndarray

        def increment(self, w, u, d):
            return self.steps * u * (d - u @ w)

    assert_same_curves(
        fadenet.simulate(scenario(LMS, LMS | {"rule": PerTap(steps=np.full(3, 0.05))}))
    )


def test_slips_in_writing_a_rule_are_explained():
    class Misnamed(fadenet.GradientRule):
        step: float

    class Assigning(fadenet.GradientRule):
        def __init__(self, step):
            self.step = step

    def simulate(rule):
        fadenet.simulate(scenario({"strategy": "atc", "rule": rule}))

    for slip, message in [
        (lambda: simulate(Misnamed(step=0.1)), "Misnamed needs a method `increment`"),
        (lambda: simulate(Misnamed), r"rule: found a class; .* Misnamed\(…\)"),
        (lambda: Misnamed(0.1), r"by its name, as in Misnamed\(step=…\)"),
        (lambda: Assigning(0.1), "step: settings are annotated fields"),
    ]:
        with pytest.raises(fadenet.InputError, match=message):
            slip()


class InPlace(fadenet.GradientRule):
    step: float

    def increment(self, w, u, d):
        d -= u @ w
        w *= 0
        u *= self.step * d
        return u


class Accumulating(InPlace):
    def adapt(self, belief, reading, weight, anchor):
        w = belief.estimate
        w += weight * self.increment(anchor.estimate, reading.u, reading.d)
        return belief


@pytest.mark.parametrize(("taps", "device"), [(3, "cpu"), (30, "cpu"), (3, "numpy")])
@pytest.mark.parametrize("strategy", ["atc", "flooding"])
def test_a_rule_may_change_its_arguments_in_place(strategy, taps, device):
    rules = {"kind": "lms", "step": 0.01}, InPlace(step=0.01), Accumulating(step=0.01)
    case = scenario(
        *({"strategy": strategy, "rule": rule} for rule in rules),
        model={"kind": "regression", "parameter": {"taps": taps}, "noise_variance": 0.1},
        network={"nodes": 5, "topology": "ring", "failures": {"probability": 0.3, "recovery": 0.3}},
        links={"loss": 0.5},
    )
    assert_same_curves(fadenet.simulate(case, device=device))


def test_a_model_may_change_its_argument_in_place():
    def pushed(x):
        x[0] += x[1]
        return x

    def msd(**motion):
        model = {
            "kind": "state-space",
            "motion": motion | {"noise_covariance": 0.1},
            "sensor": {"kind": "linear", "matrix": [[1, 0]], "noise_variance": 1},
            "prior": {"mean": [0, 1], "covariance": 1},
        }
        return fadenet.simulate(
            scenario(estimator("unscented-kalman", "isolated"), model=model)
        ).msd

    expected = msd(kind="linear", transition=[[1, 1], [0, 1]])
    np.testing.assert_allclose(msd(kind="function", function=pushed), expected, rtol=1e-9)


def test_an_infinite_message_survives_links_that_could_lose_it():
    class Logarithms(fadenet.GradientRule):
        def increment(self, w, u, d):
            return 0 * u

        def message(self, belief):
            return np.log(belief.estimate)

        def pool(self, belief, mean, rng):
            return belief._replace(estimate=np.exp(mean))

    case = scenario({"strategy": "atc", "rule": Logarithms()}, links={"loss": 0.2})
    assert np.isfinite(fadenet.simulate(case).msd).all()


def test_an_effect_may_read_a_large_memory_that_it_replaces():
    class Echo(fadenet.Effect):
        def start(self, x, rng):
            return x

        def apply(self, signal, memory, rng):
            return signal._replace(value=0.9 * signal.value + 0.1 * memory), signal.value

    model = {"kind": "regression", "parameter": {"taps": 30}, "noise_variance": 0.1}
    case = scenario(estimator("lms", "atc"), model=model, links={"effects": [Echo()]})
    expected = fadenet.simulate(case, device="numpy").msd
    np.testing.assert_allclose(fadenet.simulate(case).msd, expected, rtol=1e-9)


def test_a_function_that_gives_more_values_than_before_is_laid_out_again():
    seen = [1]
    model = {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": 1},
        "sensor": {"kind": "function", "function": lambda x: x[: seen[0]], "noise_variance": 1},
        "prior": {"mean": [0, 0], "covariance": 1},
    }
    case = scenario(estimator("extended-kalman", "isolated"), model=model)
    assert fadenet.simulate(case).network_nis_dof == 1
    seen[0] = 2
    assert fadenet.simulate(case).network_nis_dof == 2
