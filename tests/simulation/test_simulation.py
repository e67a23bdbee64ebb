"""`simulate`: its statistics, its seeds and its reference cases."""

import json

import numpy as np
import pytest
import table
from paths import CASES
from table import estimator, scenario

import fadenet
from fadenet.simulation import program
from fadenet.simulation.experiment import Experiment

LMS = estimator("lms", "atc")
FADING = table.LINKS["fading"]


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(
    "name", ["paper", "ring_real", "ring_complex", "ring_lossy", "mesh", "tracking"]
)
def test_reference_cases_within_standard_errors(name, precision):
    result = fadenet.simulate(fadenet.load(CASES / f"{name}.toml"), precision=precision)
    for estimator_name, theory in json.loads((CASES / f"{name}.theory.json").read_text()).items():
        own = result.sel(estimator=estimator_name)
        for metric in theory.keys() - {"stable"}:
            assert (abs(own[metric] - theory[metric]) < 4 * own[f"{metric}_stderr"]).all(), metric


def test_standard_errors_are_the_scatter_between_seeds():
    case = scenario(LMS, links=FADING, iterations=100, tail=20, runs=64)
    results = [fadenet.simulate(case, rng=seed) for seed in range(200)]
    for name in ("msd", "emse", "network_msd", "msd_curve", "network_msd_curve"):
        scatter = np.var([result[name].values.flat[-1] for result in results], ddof=1)
        claimed = np.mean([result[f"{name}_stderr"].values.flat[-1] ** 2 for result in results])
        assert abs(scatter / claimed - 1) < 4 * np.sqrt(2 / 199), name


def test_threads_and_other_estimators_change_no_draw():
    alone = fadenet.simulate(scenario(LMS, links=FADING), runs=100, threads=1)
    crowded = fadenet.simulate(scenario(estimator("rls", "cta"), LMS, links=FADING), 100, threads=3)
    np.testing.assert_allclose(crowded.msd_curve[1], alone.msd_curve[0], rtol=1e-13)


def test_runs_are_averaged_before_any_logarithm_and_earlier_ones_stay():
    case = scenario(LMS, links=FADING)
    first, both = (fadenet.simulate(case, runs) for runs in (1, 2))
    # Of two values, each lies one standard error from their linear mean.
    np.testing.assert_allclose(abs(first.msd - both.msd), both.msd_stderr, rtol=1e-6)
    assert np.isnan(first.msd_stderr).all()


def test_all_estimators_see_the_same_data():
    cases = [
        scenario(estimator("lms", name), links={"loss": 0.2}) for name in table.ADAPTIVE_STRATEGIES
    ]
    first, *others = (fadenet.sample(case).response for case in cases)
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-12)


def test_rng_is_a_seed_or_a_generator():
    case = scenario(LMS)
    drawn = fadenet.simulate(case, rng=np.random.default_rng(5))
    assert drawn.msd.equals(fadenet.simulate(fadenet.scenario_of(drawn)).msd)
    assert not drawn.msd.equals(fadenet.simulate(case, rng=5).msd)


@pytest.mark.parametrize("iterations", [60, 3000])
def test_diverged_runs_are_counted_and_stay_in_the_mean(iterations):
    result = fadenet.simulate(
        scenario(estimator("lms", "isolated", step=3.0), LMS, iterations=iterations, runs=21)
    )
    assert result.diverged.values.tolist() == [21, 0]
    assert not result.network_msd[0] < 1e6


def test_a_large_study_keeps_only_the_networks_curves(monkeypatch):
    whole = fadenet.simulate(scenario(LMS))
    monkeypatch.setattr(program, "MOST_CURVE_NUMBERS", 10)
    lean = fadenet.simulate(scenario(LMS))
    assert "msd_curve" not in lean
    np.testing.assert_allclose(lean.network_msd_curve, whole.msd_curve.mean("node"))


def test_traffic():
    names = ("incremental", "atc", "atc, neighbours", "centralized", "isolated")
    coarse = LMS | {"links": {"quantiser": {"bits": 4}}}
    result = fadenet.simulate(
        scenario(*(estimator("lms", n) for n in names), coarse, links={"loss": 0.5})
    )
    assert result.messages.values.tolist() == [5, 10, 20, 5, 0, 10]
    assert result.numbers.values.tolist() == [15, 30, 30 + 40, 20, 0, 30]
    assert result.bits.values[[1, 5]].tolist() == [30 * 64, 30 * 4]
    silent = fadenet.simulate(scenario(LMS, links={"trigger": 100.0}))
    assert silent.messages.item() == silent.bits.item() == 0


def test_other_numbers_compile_nothing(monkeypatch):
    case, traced = scenario(LMS, links=FADING), []
    fadenet.simulate(case)
    monkeypatch.setattr("fadenet.engine.kernel.trace_module", lambda *x: traced.append(x))
    changes = {"estimators.0.rule.step": 0.02, "links.loss": 0.4, "model.parameter": [1, 2, 3]}
    fadenet.simulate(case.replace(changes | {"simulation.iterations": 50, "simulation.seed": 9}))
    assert not traced


def test_large_beliefs_take_fewer_lanes_rather_than_being_refused():
    def lanes(taps):
        model = {"kind": "regression", "parameter": np.ones(taps), "noise_variance": 1}
        case = scenario(
            estimator("rls", "atc"), model=model, network={"nodes": 20, "topology": "ring"}
        )
        (program,) = Experiment(case, curves=False).programs.values()
        return program.plan.lanes(1000)

    assert lanes(4096) == 1 < lanes(1500) < 8 <= lanes(256)
