"""Each thing that a stage, an inbox and a codec offer, and each slip that they explain."""

from typing import NamedTuple

import numpy as np
import pytest
import table
from own_algorithms import Diffusion, Feedback
from platforms import needs_unix
from table import assert_same_curves, estimator
from tracks import noise

import fadenet
from fadenet import Exchange, Local, Repeat

LINE = {"nodes": 3, "topology": "line"}
DIRECTED = {"nodes": 4, "edges": [[0, 1], [1, 2], [2, 3], [3, 0], [0, 2]], "directed": True}


def study(*estimators, network=table.MESH, model=table.REGRESSION, links=None, **simulation):
    tables = [x if isinstance(x, dict) else {"algorithm": x} for x in estimators]
    return fadenet.Scenario(
        network=network,
        model=model,
        links=links or {},
        estimators={str(k): x for k, x in enumerate(tables)},
        simulation={"iterations": 12, "tail": 4, "runs": 3} | simulation,
    )


def with_stages(build, base=Diffusion, **methods):
    return type("Own", (base,), {"stages": build, "__module__": __name__, **methods})(step=0.05)


def take(self, w, inbox):
    return inbox.heard().message


def weighed(self, w, reading, weight):
    return w - weight * self.step * reading.gradient(w)


COPIES = {
    "atc": lambda s: [Local(s.adapt), Exchange(s.send, s.combine)],
    "cta": lambda s: [Exchange(s.send, s.combine), Local(s.adapt)],
    "isolated": lambda s: [Local(s.adapt)],
    "incremental": lambda s: [Exchange(s.send, s.take, "next"), Local(s.adapt)],
    "random-exchange": lambda s: [Exchange(s.send, s.take, "partner"), Local(s.adapt)],
}


@pytest.mark.parametrize("taps", [3, 40])
@pytest.mark.parametrize("strategy", COPIES)
def test_a_user_s_copy_of_a_strategy_gives_the_same_numbers(strategy, taps):
    links = {"loss": 0.3} | (
        {} if strategy == "random-exchange" else {"noise_variance": 1e-3, "delay": 1}
    )
    network = table.MESH | {"failures": {"probability": 0.1, "recovery": 0.5}}
    copy, model = (
        with_stages(COPIES[strategy], take=take),
        table.REGRESSION | {"parameter": {"taps": taps}},
    )
    result = fadenet.simulate(
        study(estimator("lms", strategy), copy, links=links, network=network, model=model)
    )
    assert_same_curves(result, ("msd_curve", "emse_curve", "bits", "messages"))


def test_a_stage_may_take_all_readings_at_once():
    def at_once(self, w, readings):
        return readings.fold(lambda x, t: x - t.weight * self.step * t.reading.gradient(w), w)

    own = with_stages(lambda s: [Exchange(None, s.at_once)], at_once=at_once)
    built_in = estimator("lms", "isolated") | {"measurements": "neighbours"}
    assert_same_curves(fadenet.simulate(study(built_in, own), device="numpy"))


@pytest.mark.parametrize("pattern", ["neighbours", "flood", "centre"])
def test_readings_travel_to_a_user_s_algorithm(pattern):
    own = with_stages(lambda s: [Exchange(None, s.weighed, pattern)], weighed=weighed)
    u, d, w = noise(1, 3, 2), noise(1, 3, seed=1), np.zeros((3, 2))
    weights = (
        np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]) / 3
        if pattern == "neighbours"
        else np.full((3, 3), 1 / 3)
    )
    for k, origins in enumerate(
        [[0, 1, 2], [1, 0, 2], [2, 1, 0]] if pattern == "neighbours" else [range(3)] * 3
    ):
        for j in origins:
            w[k] += weights[k, j] * 0.05 * (d[0, j] - u[0, j] @ w[k]) * u[0, j]
    found = fadenet.replay(
        study(own, network=LINE, model={"kind": "regression"}), fadenet.Log.of(d, u)
    )
    np.testing.assert_allclose(found.estimate[0, 0], w, atol=1e-15)


class Holding(Diffusion):
    """Each node starts from its own number, and only exchanges."""

    def start(self, prior, node):
        return prior + node


def held(build, steps=1, network=LINE, links=None, verb=fadenet.replay, base=Holding, **methods):
    """Each node's one number after each step, and the results."""
    case = study(
        with_stages(build, base, **methods),
        network=network,
        model={"kind": "regression"},
        links=links,
    )
    count = case.network.count
    result = verb(case, fadenet.Log.of(np.zeros((steps, count)), np.zeros((steps, count, 1))))
    return result.estimate.values[0, ..., 0], result


MIXING = np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]) / 3
VERBS = pytest.mark.parametrize(
    "verb", [fadenet.replay, pytest.param(fadenet.live, marks=needs_unix)]
)


@VERBS
def test_stages_repeat_on_every_nth_step(verb):
    found, _ = held(lambda s: [Repeat(3, [Exchange(s.send, s.combine)], every=2)], 4, verb=verb)
    expected = [np.linalg.matrix_power(MIXING, n) @ [0, 1, 2] for n in (0, 3, 3, 6)]
    np.testing.assert_allclose(found, expected, atol=1e-14)


@VERBS
def test_a_delay_is_in_steps_however_many_rounds_a_step_has(verb):
    found, _ = held(
        lambda s: [Repeat(2, [Exchange(s.send, s.combine)])], 2, links={"delay": 1}, verb=verb
    )
    x, late = np.arange(3.0), (MIXING - np.diag(np.diag(MIXING))) @ np.arange(3.0)
    np.testing.assert_allclose(found, [x, np.diag(MIXING) * (np.diag(MIXING) * x + late) + late])


class PushSum(Holding):
    def start(self, prior, node):
        return prior + node, 1.0

    def estimate(self, state):
        return state[0] / state[1]

    def combine(self, state, inbox):
        return inbox.total()


def test_push_sum_finds_the_mean_on_one_way_links():
    found, _ = held(lambda s: [Exchange(s.send, s.combine)], 100, DIRECTED, base=PushSum)
    np.testing.assert_allclose(found[-1], 1.5)


@VERBS
def test_a_fold_remembers_each_link(verb):
    def receive(self, w, inbox):
        def add(total, heard, memory):
            return total + memory * (heard.sender + 1), memory + 1

        return inbox.fold(add, 0 * w)

    found, _ = held(
        lambda s: [Exchange(s.send, s.receive, memory=s.first)],
        3,
        verb=verb,
        receive=receive,
        first=lambda self, w: 1.0,
    )
    np.testing.assert_allclose(found, np.outer([1, 2, 3], [2, 4, 2]))


def test_partners_gossip_to_the_mean():
    found, result = held(lambda s: [Exchange(s.send, s.combine, "partner")], 60)
    np.testing.assert_allclose(found[-1], 1, atol=1e-9)
    assert result.messages.item() == 6


class Lazy(fadenet.Codec):
    """It sends the change, but only one over a half."""

    def encode(self, x, memory, rng):
        code = np.where(abs(x - memory) > 0.5, x - memory, 0.0)
        return code, memory + code

    def decode(self, code, memory):
        return memory + code, memory + code

    def silent(self, code):
        return (code == 0).all()

    def missed(self, memory):
        return memory

    def bits(self, code):
        return 5


@VERBS
def test_a_silent_codec_costs_nothing_and_its_receivers_use_what_they_hold(verb):
    found, result = held(lambda s: [Exchange(s.send, s.combine, codec=Lazy())], 2, verb=verb)
    first = MIXING @ [0, 1, 2]
    np.testing.assert_allclose(found, [first, first + np.diag(MIXING) * (first - [0, 1, 2])])
    if verb is fadenet.replay:  # nodes 1 and 2 speak in the first step, over three links
        assert (result.messages.item(), result.bits.item()) == (3 / 2, 15 / 2)


def test_a_stack_holds_the_own_message_where_none_came():
    def receive(self, w, inbox):
        values, arrived = inbox.stack()
        return values.sum(axis=0) + 100 * arrived.sum()

    links = {"loss": {"per_link": [[2, 1, 1]], "default": 0}}
    found, _ = held(lambda s: [Exchange(s.send, s.receive)], links=links, receive=receive)
    np.testing.assert_allclose(found[0], [200 + 0 + 1 + 0, 200 + 1 + 0 + 1, 200 + 2 + 1 + 2])


def test_messages_that_nobody_reads_still_count():
    _, result = held(lambda s: [Exchange(s.send, s.ignore)], ignore=lambda self, w, inbox: w)
    assert result.messages.item() == 4


def twice(self, w, inbox):
    return inbox.mean() + inbox.mean()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda s: [Local(lambda w: w)], "expected a method, as in self.adapt"),
        (lambda s: [s.adapt], "expected a Local, an Exchange or a Repeat"),
        (lambda s: None, "expected a list of stages"),
        (lambda s: [Local(s.combine)], "combine takes 'inbox'; after the state, expected any of"),
        (lambda s: [Exchange(s.send, s.combine, "ring")], "pattern: found 'ring'"),
        (lambda s: [Exchange(s.send, s.combine, "flood")], "carries readings"),
        (lambda s: [Exchange(s.send, s.take, "next")] * 2, "must be the only one"),
        (
            lambda s: [Exchange(s.send, s.take, "next", codec=Feedback(cell=1))],
            "between neighbours",
        ),
        (lambda s: [Exchange(s.send, s.combine, codec=Feedback)], "an instance of a Codec"),
        (lambda s: [Repeat(-1, [Local(s.adapt)])], "times: found -1"),
        (lambda s: [Exchange(s.send, s.combine, weights="unifrom")], "did you mean 'uniform'"),
        (lambda s: [Exchange(s.send, s.twice)], "can be read once"),
        (lambda s: [Exchange(s.send, s.take)], "has several neighbours"),
        (
            lambda s: [Local(s.shorten)],
            r"shorten gave \[2\]; expected a state like the first, \[3\]",
        ),
        (lambda s: [Local(s.forget)], "forget gave None"),
    ],
)
def test_slips_are_explained(build, message):
    slips = {"take": take, "twice": twice, "shorten": lambda self, w: w[:2]}

    def forget(self, w):
        w + 1

    with pytest.raises(fadenet.InputError, match=message):
        fadenet.simulate(study(with_stages(build, **slips, forget=forget)))


class Counted(NamedTuple):
    estimate: np.ndarray
    steps: float


class Counting(fadenet.Rule):
    def start(self, prior, rng):
        return Counted(prior, 0.0)

    def adapt(self, belief, reading, weight, anchor):
        return belief


@pytest.mark.parametrize("device", ["cpu", "numpy"])
@pytest.mark.parametrize(
    ("method", "slip", "message"),
    [
        ("start", lambda s, prior, rng: (prior, 0.0), "start gave no field `estimate`"),
        ("adapt", lambda s, b, *_: tuple(b), r"adapt gave a plain tuple; .* Return Counted\("),
        ("pool", lambda s, b, mean, rng: mean, r"pool gave \[3\]; expected a belief like"),
        ("finish", lambda s, b, rng: list(b), "finish gave a plain list"),
    ],
)
def test_a_rule_that_gives_no_belief_is_told_so(method, slip, message, device):
    rule = type("Own", (Counting,), {method: slip, "__module__": __name__})()
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.simulate(study({"strategy": "exact-diffusion", "rule": rule}), device=device)


def test_a_stage_that_gives_a_plain_tuple_is_told_so():
    methods = {"start": lambda s, prior: Counted(prior, 0.0), "strip": lambda s, x: tuple(x)}
    with pytest.raises(fadenet.InputError, match=r"strip gave a plain tuple; .* state._replace"):
        fadenet.simulate(study(with_stages(lambda s: [Local(s.strip)], **methods)))


@pytest.mark.parametrize("name", ["0", "*"])
@pytest.mark.parametrize(
    ("own", "key", "meant"),
    [
        (Diffusion(step=0.1), "rule.step", "algorithm.step"),
        (Diffusion(step=0.1), "step", "algorithm.step"),
        (estimator("lms", "atc"), "algorithm.step", "rule.step"),
        (estimator("lms", "atc"), "step", "rule.step"),
    ],
)
def test_a_setting_under_the_wrong_key_is_told_the_right_one(name, own, key, meant):
    with pytest.raises(fadenet.InputError, match=f"did you mean {meant}"):
        fadenet.sweep(study(own), {f"estimators.{name}.{key}": [0.1, 0.2]})
    with pytest.raises(fadenet.InputError, match=f"did you mean {meant}"):
        study(own).replace({f"estimators.{name}.{key}": 0.2})


def test_an_algorithm_stands_in_place_of_a_strategy_and_a_rule():
    with pytest.raises(fadenet.InputError, match="strategy: an algorithm has its own stages"):
        study({"algorithm": Diffusion(step=0.1), "strategy": "atc"})
    with pytest.raises(fadenet.InputError, match="needs a method `covariance`"):
        study(Diffusion(step=0.1), model=table.TRACKING)


def test_two_estimators_can_be_given_the_same_drawn_steps():
    drawn = {"low": 0.01, "high": 0.1}
    lms, leaky = (
        estimator(kind, "atc", step=drawn | {"like": "steps"}) for kind in ("lms", "leaky-lms")
    )
    leaky["rule"]["leakage"] = 0
    assert_same_curves(fadenet.simulate(study(lms, leaky)))
    assert_same_curves(
        fadenet.simulate(study(estimator("lms", "atc", step=drawn), Diffusion(step=drawn)))
    )
