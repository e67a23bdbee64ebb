"""No setting is ignored in silence: each changes the result, is refused, or is named as unused."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pytest
import table
from table import estimator, scenario
from tracks import RING, SCALAR, state_space, study, walk

import fadenet
from fadenet.rules import Rule


class Halve(fadenet.Effect):
    def distort(self, x, rng):
        return x / 2


class Jam(fadenet.Effect):
    def apply(self, signal, memory, rng):
        return signal._replace(arrived=signal.arrived & (rng.random() > 2)), memory


class Smooth(fadenet.Effect):
    def start(self, x, rng):
        return x

    def apply(self, signal, memory, rng):
        value = (signal.value + memory) / 2
        return signal._replace(value=value), value


FADED = {"fading": "rayleigh", "threshold": 0.1}
EQUALISED = FADED | {"receiver": "equalise", "noise_variance": 0.01}
# For each key: the links without it, and its value.
LINKS = {
    "entries": ({}, 1),
    "codec": ({}, {"kind": "differential", "bits_each": 2}),
    "trigger": ({}, 10.0),
    "phase_deg": ({}, 30),
    "quantiser": ({}, {"bits": 2}),
    "fading": ({"threshold": 0.5}, "rayleigh"),
    "path_loss": ({"threshold": 0.5}, {"exponent": 0.5}),
    "noise_variance": ({}, 0.01),
    "noise_covariance": ({}, 0.01 * np.eye(3)),
    "effects": ({}, [Halve()]),
    "threshold": (FADED, 0.9),
    "loss": ({}, 0.5),
    "bursts": ({}, {"enter": 0.5, "leave": 0.2}),
    "receiver": (FADED, "mean-gain"),
    "pilots": (EQUALISED, 1),
    "delay": ({}, 1),
}
ESTIMATOR = {
    "weights": "relative-degree",
    "measurement_weights": "uniform",
    "analogue_measurements": True,
    "aggregate": "median",
    "rounds": 0,
    "every": 2,
    "activity": 0.5,
    "participation": 0.5,
    "coupling": 1.0,
    "server": {"node": 1},
}
NETWORK = {
    "failures": {"probability": 0.5, "recovery": 0.5},
    "outages": [{"node": 0}],
    "attackers": {"nodes": [0], "kind": "sign-flip", "on": "readings"},
}
RULES = {
    "rls": {
        "forgetting": 0.5,
        "initial_covariance": 0.1,
        "weighted": False,
        "ring_sends": "estimate",
    },
    "kalman": {"sends": "mean", "outliers": {"gate": 0.1}, "iterations": 2},
}
PAIRS = [
    pair
    for pair in table.ADAPTIVE + table.BAYESIAN
    if pair[0] in ("lms", *RULES) and "," not in pair[1]
]


def outcome(build):
    """The errors, or None if something was said."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", fadenet.InputWarning)
        try:
            return fadenet.simulate(build(), device="numpy").msd_curve.values
        except (fadenet.InputError, fadenet.InputWarning):
            return None


def test_every_key_is_tried():
    assert LINKS.keys() == fadenet.Links.model_fields.keys()
    assert fadenet.Estimator.model_fields.keys() == {
        *ESTIMATOR,
        "strategy",
        "rule",
        "measurements",
        "links",
        "algorithm",
        "record",
        "smooth",
    }
    for kind, settings in RULES.items():
        assert settings.keys() == Rule.kinds()[kind].model_fields.keys()


@pytest.mark.parametrize(("rule", "strategy"), PAIRS)
def test_each_key_acts_or_is_named(rule, strategy):
    def case(changes=None, network=table.MESH, **settings):
        tables = estimator(rule, strategy, **settings) | (changes or {})
        return lambda: scenario(tables, network=network, iterations=4, tail=1, runs=1)

    pairs = {
        key: (case({"links": rest}), case({"links": rest | {key: x}}))
        for key, (rest, x) in LINKS.items()
    }
    pairs |= {key: (case(), case({key: x})) for key, x in ESTIMATOR.items()}
    pairs |= {key: (case(), case(network=table.MESH | {key: x})) for key, x in NETWORK.items()}
    pairs |= {key: (case(), case(**{key: x})) for key, x in RULES.get(rule, {}).items()}
    pairs["measurements"] = tuple(case({"measurements": x}) for x in ("own", "neighbours"))
    pairs["effects that lose"] = case(), case({"links": {"effects": [Jam()]}})
    pairs["effects with memory"] = case(), case({"links": {"effects": [Smooth()]}})
    assert outcome(case()) is not None
    for key, (without, with_it) in pairs.items():
        found = outcome(with_it)
        assert found is None or not np.array_equal(found, outcome(without)), key


def test_an_unused_key_is_named_with_the_reason():
    with pytest.warns(
        fadenet.InputWarning, match='0.weights: this changes nothing, since lms under "isolated"'
    ):
        scenario(estimator("lms", "isolated") | {"weights": "uniform"})


def test_a_centre_s_own_links_lose_readings_as_a_sensor_would():
    model = state_space(walk(0.1), SCALAR, [0], 1)
    central = study(
        model, "kalman", "centralized", RING, simulation={"runs": 500, "iterations": 100}
    )
    lossy = central.replace({"estimators.it.links": {"loss": [0.9, 0.9, 0.9, 0.5, 1, 1]}})
    missing = central.replace({"model.sensor.missing": [0.9, 0.9, 0.9, 0.5, 1, 1]})
    found, expected = fadenet.simulate(lossy), fadenet.simulate(missing)
    assert abs(found.network_msd - expected.network_msd) < 4 * 2**0.5 * expected.network_msd_stderr
    assert found.messages.item() == 6
    for case in (lossy, scenario(estimator("lms", "centralized") | {"links": {"loss": 0.5}})):
        last = fadenet.run(case, 500).isel(iteration=-1)
        gap = last.network_msd_curve - last.theory_network_msd_curve
        assert abs(gap) < 4 * last.network_msd_curve_stderr


@pytest.mark.parametrize("strategy", ["atc", "flooding", "consensus", "random-exchange"])
def test_a_user_s_effect_can_lose_packets(strategy):
    jammed = estimator("kalman", strategy) | {"links": {"effects": [Jam()]}}
    table.assert_same_curves(
        fadenet.simulate(scenario(jammed, estimator("kalman", "isolated"))), rtol=1e-8
    )


def test_an_effect_on_values_lets_shared_readings_pass():
    sharing = estimator("lms", "atc, neighbours")
    tables = (sharing | {"links": {"effects": [kind()]}} for kind in (Halve, HalveByApply))
    table.assert_same_curves(fadenet.simulate(scenario(*tables)))


class HalveByApply(fadenet.Effect):
    def apply(self, signal, memory, rng):
        return signal._replace(value=signal.value / 2), memory


class Pair(NamedTuple):
    estimate: Any
    other: Any


class SendsTwo(fadenet.Rule):
    def start(self, prior, rng):
        return Pair(prior, 1.0)

    def adapt(self, belief, reading, weight, anchor):
        error = reading.d - reading.u @ anchor.estimate
        return belief._replace(estimate=belief.estimate + 0.05 * error * np.conj(reading.u))

    def message(self, belief):
        return belief

    def pool(self, belief, mean, rng):
        return Pair(*mean)


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize(
    "links",
    [{"delay": 1}, {"quantiser": {"bits": 5}, "loss": 0.2}, {"fading": "rayleigh"}],
    ids=str,
)
def test_a_message_of_two_fields_crosses_any_link(links, complex):
    one = estimator("lms", "atc")
    model = table.REGRESSION | {"complex": complex}
    table.assert_same_curves(
        fadenet.simulate(scenario(one, one | {"rule": SendsTwo()}, links=links, model=model))
    )


def test_what_cannot_take_a_message_of_two_fields_says_so():
    two = {"strategy": "atc", "rule": SendsTwo()}
    with pytest.raises(fadenet.InputError, match="sends 4 numbers, and this is for 3"):
        fadenet.simulate(scenario(two, links={"noise_covariance": np.eye(3)}))
    with pytest.raises(fadenet.InputError, match="SendsTwo sends something else"):
        fadenet.simulate(scenario(two | {"weights": "adaptive"}))


def test_a_setting_may_have_any_name_but_a_method_s():
    class Own(fadenet.GradientRule):
        spread: float

        def increment(self, w, u, d):
            return self.spread * (d - u @ w) * u

    lms = estimator("lms", "atc")
    table.assert_same_curves(fadenet.simulate(scenario(lms, lms | {"rule": Own(spread=0.05)})))
    with pytest.raises(fadenet.InputError, match="start: the class Late cannot have a setting"):

        class Late(Own):
            start: int


def test_none_removes_an_estimator():
    case = scenario(estimator("lms", "atc"), estimator("lms", "cta"))
    assert list(case.replace({"estimators.1": None}).estimators) == ["0"]


def test_links_that_only_compress_are_said_to_escape_the_shared_loss():
    def compared(**own):
        partial = estimator("lms", "atc") | {"links": {"entries": 1, **own}}
        return scenario(estimator("lms", "atc"), partial, links={"loss": 0.2})

    with pytest.warns(fadenet.InputWarning, match="estimators.1.links: .* so it has no loss;"):
        compared()
    with warnings.catch_warnings(action="error"):
        assert compared(loss=0).links_of("1").loss == 0
