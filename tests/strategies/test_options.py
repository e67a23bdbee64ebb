"""What the options of adaptive networks refuse, count and draw."""

import numpy as np
import own_algorithms as own
import pytest
import table
from families import OPTIONS, scenario, settings_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tracks import noise

import fadenet
from fadenet.strategies.aggregates import Median, TrimmedMean

KALMAN = {"rule": "kalman", "model": table.TRACKING}


def untraced(settings, **simulation):
    return fadenet.simulate(scenario(settings, **simulation), device="numpy").isel(estimator=0)


@pytest.mark.parametrize(
    ("case", "more", "message"),
    [
        (("exact-diffusion",), {"rule": "rls"}, "adds a gradient, and rls has none"),
        (("gradient-tracking", "loss weights"), {}, "weights: learned weights judge estimates"),
        (("exact-diffusion", "every"), {}, "every: .*correct for an exchange in every step"),
        (("multitask", "coupling"), {"rule": "rls"}, "coupling: it scales a step"),
        (("atc", "median", "loss weights"), {}, "an aggregate takes no weights"),
        (("atc", "median"), KALMAN, "the entries of posteriors"),
        (("atc", "analogue readings"), KALMAN, "takes each reading whole"),
        (("consensus", "schedule"), KALMAN, "a graph that changes"),
        (("atc", "measurement weights"), {"measurements": "own"}, "this is for measurements"),
        (("centralized", "activity"), {}, "use model.missing"),
        (("atc", "server"), {}, 'for the strategy "federated"'),
        (("federated",), {"server": {"node": 9}}, "server.node: there is no node 9"),
        (("federated", "over the air", "median"), {}, "only the sum is heard"),
        (("federated", "over the air", "entries"), {}, "links.entries: over the air"),
        (("push-sum", "entries"), {}, "push-sum adds up shares"),
        (("random-exchange", "entries"), {}, "travel as packets"),
        (("atc", "entries", "top-k"), {}, "give entries or codec"),
        (("atc", "participation"), {"links.trigger": 0.1}, "a trigger cannot tell"),
        (("atc",), {"links.phase_deg": 90}, "real data has no phase"),
        (
            ("atc",),
            {"links.phase_deg": 180, "links.receiver": "mean-gain", "model.complex": True},
            "a circular gain has a mean of 0",
        ),
        (("atc", "constant attack"), {"model.parameter": [1, 2]}, "value: found 3 numbers"),
        (("atc",), {"network.attackers": {"nodes": [*range(5)], "kind": "sign-flip"}}, "honest"),
        (("atc",), {"network.mobility": {"speed": 1}, "network.positions": None}, "positions"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_reason(case, more, message):
    with pytest.raises(fadenet.InputError, match=message):
        scenario(settings_of(*case) | more)


@given(st.lists(st.tuples(st.floats(-9, 9), st.booleans()), max_size=7), st.integers(0, 4))
def test_aggregates_equal_numpy_s_and_scipy_s(others, trim):
    values, arrived = map(np.array, zip((1.0, True), *others, strict=True))
    rows, came = (values + 2j * values[::-1])[:, None], values[arrived]
    median = np.median(came) + 2j * np.median(values[::-1][arrived])
    assert Median().of(rows, arrived) == pytest.approx(median)
    share = (min(trim, (len(came) - 1) // 2) + 0.01) / len(came)
    assert TrimmedMean(trim=trim).of(rows.real, arrived) == pytest.approx(
        stats.trim_mean(came, share)
    )


@pytest.mark.parametrize("defence", ["median", "trimmed mean", "loss weights"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_defence_holds_against_what_is_no_number(defence, value):
    attack = {"nodes": [1], "kind": "function", "function": lambda x: np.full(3, value)}
    with np.errstate(all="ignore"):
        found = untraced(settings_of("atc", defence) | {"network.attackers": attack}, runs=1)
    assert found.network_msd < found.network_msd_curve[0]


def test_the_network_s_results_leave_attackers_out():
    attacks = [
        {"nodes": [1], "kind": "noise", "variance": 4, "on": "readings"},
        {"nodes": [3], "kind": "sign-flip"},
    ]
    settings = settings_of("atc") | {"network.attackers": attacks}
    found = untraced(settings)
    for name in ("msd", "mse", "emse_curve"):
        expected = found[name].sel(node=[0, 2, 4]).mean("node")
        np.testing.assert_allclose(found[f"network_{name}"], expected)
    log = fadenet.Log.of(noise(9, 5, seed=1), noise(9, 5, 3))
    replayed = fadenet.replay(scenario(settings), log, device="numpy")
    squares = replayed.prediction_rmse.sel(node=[0, 2, 4]) ** 2
    np.testing.assert_allclose(replayed.network_prediction_rmse**2, squares.mean())


@pytest.mark.parametrize("strategy", ["atc", "random-exchange"])
def test_an_attacker_moves_the_mean_of_the_posterior_that_it_sends(strategy):
    honest = settings_of(strategy) | KALMAN
    attack = {"nodes": [3], "kind": "offset", "value": 0}
    same, lied = (honest | {"network.attackers": attack | {"value": x}} for x in (0, 50))
    np.testing.assert_allclose(untraced(same, runs=1).msd, untraced(honest, runs=1).msd)
    assert untraced(lied, runs=1).network_msd > 100


@pytest.mark.parametrize("option", ["constant attack", "entries", "top-k", "schedule"])
def test_a_user_s_algorithm_meets_the_same_network(option):
    mine = {"algorithm": own.Diffusion(step=0.05)} | OPTIONS[option]
    expected = untraced(settings_of("atc", option), runs=1)
    np.testing.assert_allclose(untraced(mine, runs=1).msd_curve, expected.msd_curve)


def test_a_kalman_filter_that_rests_is_one_with_no_readings():
    resting = settings_of("isolated") | KALMAN | {"activity": [1, 0, 1, 1, 0]}
    sensor = table.TRACKING["sensor"] | {"missing": [0, 1, 0, 0, 1]}
    blind = settings_of("isolated") | KALMAN | {"model": table.TRACKING | {"sensor": sensor}}
    np.testing.assert_allclose(*(untraced(x, runs=1).nees_curve for x in (resting, blind)))


def test_moving_nodes_keep_their_speed_and_their_box_and_energy_follows():
    moving = {"network.mobility": {"speed": 0.4, "epochs": 30}}
    moving["network.energy"] = {"electronics": 0.5, "amplifier": 2, "exponent": 3}
    path = scenario(settings_of("atc") | moving).network.graph().epochs.positions
    strides = np.linalg.norm(path - np.roll(path, 1, axis=0), axis=2)
    assert strides.max() == pytest.approx(0.4) == np.median(strides)
    np.testing.assert_allclose(path[0], table.POSITIONS, atol=1e-12)
    assert (path > [-3.001, -0.001]).all() and (path < [5.001, 6.001]).all()
    lengths = np.linalg.norm(np.diff(path[:12, table.MESH["edges"]], axis=2)[:, :, 0], axis=2)
    expected = 2 * 3 * 64 * (1 + 2 * lengths**3).sum(axis=1)
    np.testing.assert_allclose(untraced(settings_of("atc") | moving, runs=1).energy_curve, expected)
    log = fadenet.Log.of(noise(12, 5), noise(12, 5, 3))
    replayed = fadenet.replay(scenario(settings_of("atc") | moving), log, device="numpy")
    assert replayed.energy.item() == pytest.approx(expected.mean())
