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
    assert fadenet.predict(case).applies.values.tolist() == [True, False]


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
