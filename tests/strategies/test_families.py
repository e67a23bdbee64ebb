"""The strategies and options of adaptive networks, alone and together, against plain NumPy."""

import itertools
import random

import numpy as np
import pytest
import table
from families import OPTIONS, STRATEGIES, home_of, meaningful, scenario, settings_of
from plain_networks import PlainNetwork
from platforms import needs_unix
from tracks import noise

import fadenet
from fadenet.engine import Target, compile_program
from fadenet.links import Partial
from fadenet.simulation.experiment import Experiment

U = noise(7, 5, 3)
D = U @ [0.6, -0.3, 0.5] + 0.1 * noise(7, 5, seed=1)
D[2, 1] = D[4, 3] = D[0, 4] = np.nan
LOG = fadenet.Log.of(D, U)


def assert_equals_plain_numpy(settings, monkeypatch):
    masks, encode = [], Partial.encode

    def noting(*arguments):
        code, memory = encode(*arguments)
        masks.append(code.chosen)
        return code, memory

    monkeypatch.setattr(Partial, "encode", noting)
    found = fadenet.replay(scenario(settings), LOG, device="numpy").isel(estimator=0)
    routes = 1 + (settings["strategy"] == "incremental" or "coupling" in settings)
    plain = PlainNetwork(settings, iter(masks[routes:]))  # the first only show their shape
    expected = [plain.step(i, d, u) for i, (d, u) in enumerate(zip(D, U, strict=True))]
    np.testing.assert_allclose(found.estimate, expected, rtol=1e-9, atol=1e-11)
    assert found.numbers.item() == pytest.approx(plain.numbers / len(D))
    monkeypatch.undo()


def random_pairs(count):
    rng = random.Random(0)
    cases = ((rng.choice(STRATEGIES), *rng.sample(list(OPTIONS), 2)) for _ in range(10 * count))
    return itertools.islice(filter(lambda case: meaningful(*case), cases), count)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_equals_plain_numpy(strategy, monkeypatch):
    assert_equals_plain_numpy(settings_of(strategy), monkeypatch)


@pytest.mark.parametrize("option", OPTIONS)
def test_each_option_equals_plain_numpy(option, monkeypatch):
    assert_equals_plain_numpy(settings_of(home_of(option), option), monkeypatch)


@pytest.mark.parametrize(
    "case",
    [
        ("atc", "entries", "rough links"),
        ("atc", "compensated", "measurement weights"),
        ("multitask", "coupling", "adaptive weights"),
        ("multitask", "loss weights", "rough links", "constant attack"),
        ("incremental", "entries", "delay"),
    ],
    ids=", ".join,
)
def test_options_that_are_easy_to_get_wrong_together(case, monkeypatch):
    assert_equals_plain_numpy(settings_of(*case), monkeypatch)


def test_random_pairs_equal_plain_numpy(monkeypatch):
    for case in random_pairs(60):
        print(case)
        assert_equals_plain_numpy(settings_of(*case), monkeypatch)


# Between them, these have every strategy and every mechanism.
MIXTURES = [
    ("multitask", "coupling", "loss weights", "measurement weights", "schedule", "flipped sign"),
    ("gradient-tracking", "top-k", "median", "rounds", "activity", "false readings", "delay"),
    ("exact-diffusion", "analogue readings", "compensated", "quantised differences", "mobility"),
    ("federated", "over the air", "participation", "every", "own attack", "variable step"),
    ("push-sum", "schedule", "proportionate", "rounds"),
    ("incremental", "silence", "constant attack"),
]
each_mixture = pytest.mark.parametrize("case", MIXTURES, ids=lambda case: case[0])


def assert_compiles_to_the_same(settings):
    case = scenario(settings, iterations=6, runs=2)
    compiled, untraced = fadenet.simulate(case), fadenet.simulate(case, device="numpy")
    for name in ("msd_curve", "emse_curve", "network_msd", "messages", "bits"):
        np.testing.assert_allclose(compiled[name], untraced[name], rtol=1e-7, err_msg=name)
    assert np.isfinite(compiled.msd).all()


def assert_compiles_for_the_gpu(settings):
    (program,) = Experiment(scenario(settings), curves=True).programs.values()
    ptx = compile_program(program, Target(gpu=True)).code
    assert ".entry kernel" in ptx
    assert ".extern" not in ptx


def assert_live_nodes_equal_a_replay(settings):
    case = scenario(settings)
    expected = fadenet.replay(case, LOG, device="numpy").estimate
    np.testing.assert_allclose(fadenet.live(case, LOG).estimate, expected, atol=1e-11)


def assert_a_saved_stream_goes_on(settings, path):
    unbroken = fadenet.Stream(scenario(settings))
    for d, u in zip(D[:4], U, strict=False):
        unbroken.step(d, u)
    unbroken.save(path)
    resumed = fadenet.Stream.resume(scenario(settings), path)
    for d, u in zip(D[4:], U[4:], strict=True):
        np.testing.assert_array_equal(resumed.step(d, u), unbroken.step(d, u))


@each_mixture
def test_compiled_equals_untraced(case):
    long = {"model.parameter": {"taps": 27}, "model.complex": True, "links.noise_variance": 1e-3}
    assert_compiles_to_the_same(settings_of(*case) | (long if case in MIXTURES[:2] else {}))


@each_mixture
def test_it_compiles_for_the_gpu(case):
    assert_compiles_for_the_gpu(settings_of(*case))


@needs_unix
@pytest.mark.parametrize("case", [MIXTURES[0], MIXTURES[2], MIXTURES[3]], ids=lambda case: case[0])
def test_live_nodes_equal_a_replay(case):
    assert_live_nodes_equal_a_replay(settings_of(*case))


@pytest.mark.parametrize("case", [MIXTURES[1], MIXTURES[5]], ids=lambda case: case[0])
def test_a_saved_stream_goes_on(case, tmp_path):
    assert_a_saved_stream_goes_on(settings_of(*case), tmp_path / "state.npz")


def predicted(settings):
    return fadenet.predict(scenario(settings), curves=False).network_msd.item()


OF_THE_MODEL_AND_THE_RADIO = {
    "own truths": {"model.parameter": noise(5, 3)},
    "common target": {"model.target": "common"},
    "noisy regressors": {"model.regressor_noise_variance": 0.1},
    "missing": {"model.missing": 0.3},
    "random features": {"model.features": {"kind": "random-features", "inputs": 2}},
    "graph signal": {"model.features": "graph-signal"},
    "alpha-stable": {"model.noise": {"kind": "alpha-stable", "alpha": 1.5}},
    "phase": {"links.phase_deg": 20},
}


@pytest.mark.parametrize("name", [*STRATEGIES[4:], *OPTIONS, *OF_THE_MODEL_AND_THE_RADIO])
def test_predict_never_gives_the_number_of_the_scenario_without_it(name):
    added = (OPTIONS | OF_THE_MODEL_AND_THE_RADIO).get(name, {"strategy": name})
    without = settings_of(home_of(name) if name in OPTIONS else "atc")
    without |= {"model.regressor_covariance": None, "model.complex": name == "phase"}
    if name == "common target":
        without |= OF_THE_MODEL_AND_THE_RADIO["own truths"]
    if "server" in added:  # which only the links' noise tells apart
        without["links.noise_variance"] = [1e-3, 2e-3, 3e-3, 4e-3, 5e-3]
    assert predicted(without | added) != pytest.approx(predicted(without), rel=1e-6)


@pytest.mark.parametrize(
    "option", ["activity", "participation", "every", "false readings", "flipped sign", "schedule"]
)
def test_nor_does_it_for_a_kalman_filter(option):
    kalman = settings_of("atc") | {"rule": "kalman", "model": table.TRACKING}
    assert predicted(kalman | OPTIONS[option]) != pytest.approx(predicted(kalman), rel=1e-6)
