"""A kernel is used again exactly while a user's code does the same."""

import dataclasses
import functools
import os
import types
from typing import ClassVar

import numpy as np
import pytest
import table
from one_step import regression, rule_of, state_space, track

import fadenet
from fadenet.engine import kernel
from fadenet.engine.reuse import Outline
from fadenet.rules.kalman import ExtendedKalman
from fadenet.simulation.experiment import Experiment

STEP, STEPS = 0.0, np.zeros(100)
settings = types.ModuleType("settings")
LMS = {"kind": "lms", "step": 0.05}


@dataclasses.dataclass
class Options:
    step: float = 0.0

    def __call__(self):
        return STEP


OPTIONS = Options()
WAYS = {
    "global": lambda: STEP,
    "array": lambda: STEPS[50],
    "module": lambda: (lambda module: module.step)(settings),
    "instance": lambda: OPTIONS.step,
    "class": lambda: Options.step,
    "new object": lambda: Options()(),
    "by name": lambda: globals()["STEP"],
    "partial": functools.partial(getattr, OPTIONS, "step"),
    "environment": lambda: float(os.environ["STEP"]),
    "file": lambda: float(settings.file.read_text()),
}


@pytest.fixture
def set_step(monkeypatch, tmp_path):
    def everywhere(step):
        monkeypatch.setitem(globals(), "STEP", step)
        monkeypatch.setenv("STEP", str(step))
        STEPS[50] = settings.step = OPTIONS.step = Options.step = step
        settings.file = tmp_path / "step.txt"
        settings.file.write_text(str(step))

    return everywhere


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], kernel.trace_module
    monkeypatch.setattr(kernel, "trace_module", lambda *x: made.append(x[1]) or trace(*x))
    return made


@pytest.mark.parametrize("way", WAYS)
def test_a_changed_value_is_never_ignored_and_the_same_one_traces_nothing(way, set_step, traces):
    class Own(fadenet.GradientRule):
        def model_error(self, w, u, d):
            return WAYS[way]() * (d - u @ w)

        def increment(self, w, u, d):
            return self.model_error(w, u, d) * u

    for step in (0.01, 0.01, 0.1, np.nextafter(0.1, 1)):
        set_step(step)
        assert track(Own(), [1.0], 1.0).item() == step
    assert len(traces) == 3


class Scaled(fadenet.Effect):
    def distort(self, x, rng):
        return x * (1 - STEP)


class Gain(fadenet.Fading):
    def draw(self, rng):
        return 1 - STEP * rng.random()


class Noise(fadenet.NoiseLaw):
    def draw(self, rng, shape, complex):
        return rng.standard_normal(shape) * STEP


class Assumed(fadenet.NoiseLaw):
    def draw(self, rng, shape, complex):
        return rng.standard_normal(shape)

    def variance(self):
        return STEP


class Biased(fadenet.Combiner):
    def start(self):
        return STEP

    def weigh(self, heard, before, memory):
        return memory + abs(heard[0]), memory


class Inflated(ExtendedKalman):
    def predict(self, belief, motion, rng):
        belief = super().predict(belief, motion, rng)
        return belief._replace(estimate=belief.estimate + STEP)


DOORS = {
    "effect": lambda: regression(LMS, links={"effects": [Scaled()]}),
    "fading": lambda: regression(LMS, links={"fading": Gain()}),
    "noise": lambda: regression(LMS, Noise()),
    "combiner": lambda: regression(LMS).replace({"estimators.it.weights": Biased()}),
    "variance": lambda: state_space(lambda x: x, noise=Assumed()),
    "sensor": lambda: state_space(lambda x: x * STEP),
    "motion": lambda: state_space(lambda x: x, motion=lambda x: x * (1 + STEP)),
    "filter": lambda: state_space(lambda x: x).replace({"estimators.it.rule": Inflated()}),
}


@pytest.mark.parametrize("door", DOORS)
def test_every_kind_of_part_follows_a_change(door, set_step):
    set_step(0.1)
    case, found = DOORS[door](), []
    for step in (0.1, 0.3):
        set_step(step)
        found.append(fadenet.simulate(case, 2).msd_curve)
        np.testing.assert_allclose(found[-1], fadenet.simulate(case, 2, device="numpy").msd_curve)
    assert not np.allclose(*found, rtol=1e-4)


def test_the_theory_follows_a_changed_moment(set_step):
    set_step(1.0)
    sensor = table.TRACKING["sensor"] | {"noise": Assumed()}
    case = table.scenario(
        table.estimator("kalman", "atc"), model=table.TRACKING | {"sensor": sensor}
    )
    before = fadenet.predict(case).msd
    set_step(4.0)
    after = fadenet.predict(case).msd
    afresh = fadenet.predict(fadenet.Scenario.parse(case.to_dict())).msd
    assert after.equals(afresh) and (after > 1.2 * before).all()


def test_an_error_that_the_package_catches_is_not_taken_to_last(set_step):
    class Sometimes(Assumed):
        def variance(self):
            return 9.0 if STEP > 0.2 else fadenet.NoiseLaw.variance(self)

    case = state_space(lambda x: x, noise=Sometimes())
    for step in (0.1, 0.3):
        set_step(step)
        expected = fadenet.simulate(case, 2, device="numpy").msd_curve
        np.testing.assert_allclose(fadenet.simulate(case, 2).msd_curve, expected)


def test_a_private_attribute_that_is_set_between_calls_counts():
    class Loud(fadenet.NoiseLaw):
        _gain: float = 1.0

        def draw(self, rng, shape, complex):
            return self._gain * rng.standard_normal(shape)

    case = regression(LMS, noise := Loud())
    quiet, noise._gain = fadenet.simulate(case).network_msd, 100.0
    assert fadenet.simulate(case).network_msd > 10 * quiet


def test_a_class_that_is_changed_in_place_counts():
    class Own(fadenet.GradientRule):
        gain: ClassVar[float] = 1.0

        def increment(self, w, u, d):
            return self.gain * u

    assert track(Own(), [1.0], 0.0) == 1
    Own.gain = 2.0
    assert track(Own(), [1.0], 0.0) == 2
    Own.increment = lambda self, w, u, d: 3 * u
    assert track(Own(), [1.0], 0.0) == 3
    Own.finish = lambda self, belief, rng: belief._replace(estimate=belief.estimate + 1)
    assert track(Own(), [1.0], 0.0) == 4


def test_functions_with_the_same_code_share_a_kernel_only_if_they_do_the_same(traces):
    def msd(*gains):
        made = {gain: lambda x, gain=gain: gain * x for gain in gains}
        case = state_space(made[gains[0]], motion=made[gains[1]])
        return fadenet.simulate(case, 2).network_msd.item()

    found = [msd(*gains) for gains in ((2, 3), (2, 3), (3, 2), (2, 2), (2, 3))]
    assert found[0] == found[1] == found[4] and len(set(found)) == 3
    assert len(traces) == 4


def test_a_sweep_of_a_user_s_rule_traces_once(traces):
    class Own(fadenet.GradientRule):
        step: float

        def increment(self, w, u, d):
            return self.step * np.sort(u) * (d - u @ w)

    over = {"estimators.it.rule.step": np.linspace(0.01, 0.1, 20)}
    found = fadenet.sweep(regression(Own(step=0.1)), over, only="simulation", threads=3)
    assert len(np.unique(found.network_msd)) == 20 and len(traces) == 1


def test_an_effect_on_packets_is_traced_once_and_follows_a_change(set_step, traces):
    class Jam(fadenet.Effect):
        def apply(self, signal, memory, rng):
            return signal._replace(arrived=signal.arrived & (rng.random() > STEP)), memory

    case = table.scenario(table.estimator("kalman", "atc"), links={"effects": [Jam()]})
    found = []
    for step in (0.1, 0.1, 0.9):
        set_step(step)
        found.append(fadenet.simulate(case).network_msd.item())
    assert found[0] == found[1] != found[2] and len(traces) == 2


def test_a_stream_keeps_the_code_that_it_began_with(set_step):
    set_step(0.1)
    case = regression(rule_of(lambda w, u, d: STEP * u))
    first = fadenet.Stream(case)
    set_step(0.2)
    for stream, step in ((first, 0.1), (fadenet.Stream(case), 0.2)):
        np.testing.assert_allclose(stream.step(np.ones(4), np.ones((4, 2))), step)


@pytest.mark.parametrize(("rule", "strategy", "links"), table.TRIPLES[::3])
def test_an_outline_covers_all_of_a_built_in_program(rule, strategy, links):
    case = table.scenario(table.estimator(rule, strategy), links=table.LINKS[links])
    assert not Outline(Experiment(case, curves=True).programs["0"]).others
