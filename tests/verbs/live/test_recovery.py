"""No reading and no message leaves a node broken, in memory or in its file."""

import itertools

import numpy as np
import pytest
from platforms import needs_unix
from table import ADAPTIVE_RULES, BAYESIAN_RULES, estimator

import fadenet
from fadenet.verbs.live.wire import KINDS
from fadenet.verbs.replay import checkpoint

pytestmark = needs_unix
SECONDS, TRUTH = {"period": 1.0}, np.array([0.6, -0.3, 0.5])
EXTREMES = 1e200, -1.7e308, 1e100, 1e31, 1e25, 1e-160, 5e-324
STRATEGIES = "atc", "incremental", "flooding", "atc, neighbours", "random-exchange", "cta"
PAIRS = [
    ("lms", "cta, adaptive"),
    *zip(ADAPTIVE_RULES, itertools.cycle(STRATEGIES), strict=False),
    *zip(BAYESIAN_RULES, ["consensus", "random-exchange", "flooding", "atc"], strict=True),
]


def learn(rig, steps, seed=0):
    for u in np.random.default_rng(seed).standard_normal((steps, 3)):
        estimate = rig.node.step(u @ TRUTH, u)
    return estimate


def saved(path):
    with checkpoint.reading(path) as (_, arrays):
        return arrays


@pytest.mark.parametrize("huge", [(1e200, [1, 2, 3]), (1, [1e100, 0, 0]), (1.7e308, [1.7e308] * 3)])
def test_a_huge_reading_is_missing_and_is_said_once(clock, bench, tmp_path, notes, huge):
    rig = bench(estimator("rls", "isolated"), live=SECONDS, state=tmp_path / "state")
    before = learn(rig, 5)
    for _ in range(3):
        np.testing.assert_array_equal(rig.node.step(*huge), before)
    rig.restart(state=tmp_path / "state")
    np.testing.assert_allclose(learn(rig, 100), TRUTH, atol=1e-3)
    (note,) = notes()
    assert "step 5: a reading beyond ±1e+30 counts as missing" in note


@pytest.mark.parametrize(("rule", "strategy"), PAIRS)
def test_no_reading_or_message_breaks_a_node(clock, bench, tmp_path, notes, rule, strategy):
    rig = bench(estimator(rule, strategy), live=SECONDS, state=tmp_path / "state")
    rng, widths = np.random.default_rng(1), rig.node._kernel.widths

    def numbers(count):
        extreme = rng.random(count) < rng.choice([0, 0.3, 1])
        return np.where(extreme, rng.choice(EXTREMES, count), rng.standard_normal(count))

    for _ in range(150):
        step = rig.node.wait()
        for name in widths.keys() - {"bundle"}:
            rig.tell(max(step - (name == "token"), 0), numbers(widths[name]), KINDS[name])
        if "bundle" in widths:
            rig.tell(step, [1, *numbers(widths["sample"])], KINDS["bundle"])
        reading = (numbers(2),) if rule in BAYESIAN_RULES else (numbers(1), numbers(3))
        assert (abs(rig.node.step(*reading)) <= 1e30).all()
        assert rig.node.deviation is None or np.isfinite(rig.node.deviation).all()
    rig.node.step()
    rig.node.close()
    assert not any(np.isnan(array).any() for array in saved(tmp_path / "state").values())


@pytest.mark.parametrize(("strategy", "kind"), [("atc", "message"), ("incremental", "token")])
def test_a_huge_message_is_as_a_lost_one_and_goes_no_further(clock, bench, notes, strategy, kind):
    rig = bench(estimator("lms", strategy), live=SECONDS)
    before = learn(rig, 5)
    list(rig.sent_to(1))
    rig.tell(rig.node.wait() - (kind == "token"), [1e100] * 3, KINDS[kind])
    expected = before + 0.05 * (1 - before[0]) * np.eye(3)[0]
    np.testing.assert_allclose(rig.node.step(1, [1, 0, 0]), expected)
    _, sent = rig.wires[1].open(rig.sockets[1].recv(1000), np.inf)
    np.testing.assert_allclose(np.frombuffer(sent), expected)
    assert rig.node.delivery() == [(1, 0, 6, 1 + (kind == "token"))]
    (note,) = notes()
    assert "step 5: the estimate overflowed" in note


def test_a_message_that_overflows_some_steps_later_costs_only_those(clock, bench, notes):
    rig = bench(links={"delay": 3}, live=SECONDS)
    for step in range(600):
        rig.tell(rig.node.wait(), [1e100] * 3 if step == 300 else TRUTH)
        estimate = learn(rig, 1, step)
        assert step < 200 or abs(estimate - TRUTH).max() < 1e-6
    (note,) = notes()
    assert "step 303: the state had run away" in note


def test_a_nan_that_never_reaches_the_estimate_is_found(clock, bench, notes):
    rig = bench(estimator("lms", "cta, adaptive"), live=SECONDS)
    state = rig.node._kernel.session.state()
    for step in range(200):
        if step == 150:
            state["message.memory"][1] = np.nan  # of a link that is not in use
        rig.tell(rig.node.wait(), TRUTH)
        learn(rig, 1, step)
    assert np.isfinite(state["message.memory"]).all()
    (note,) = notes()
    assert "step 159: the state had run away" in note


def test_a_broken_file_is_recovered_from(clock, bench, tmp_path, notes):
    path = tmp_path / "state"
    rig = bench(live=SECONDS, state=path)
    learn(rig, 5)
    rig.node.close()
    with checkpoint.reading(path) as (header, arrays):
        arrays["state.belief.estimate"][:] = np.nan
    checkpoint.write(path, header, arrays)
    rig.start(state=path)
    rig.tell(rig.node.wait(), [2, 2, 2])
    assert not rig.node.step().any()
    rig.tell(rig.node.wait(), [2, 2, 2])
    assert list(rig.node.step()) == [1, 1, 1]
    (note,) = notes()
    assert "begins again from the prior" in note


def test_a_state_with_a_nan_never_replaces_a_good_file(clock, bench, tmp_path):
    rig = bench(estimator("rls", "isolated"), live=SECONDS, state=tmp_path / "state")
    rig.node._kernel.session.state()["state.belief.covariance"][0] = np.nan
    with pytest.raises(fadenet.InputError, match="not saved"):
        rig.node.close()
    assert np.isfinite(saved(tmp_path / "state")["state.belief.covariance"]).all()
