"""On a GPU, a seed gives the CPU's results. Without one, the message says what to install."""

import importlib.util

import numpy as np
import pytest
import table
from table import estimator, scenario

import fadenet
from fadenet.engine import Launch, execute, execute_together
from fadenet.simulation.program import SimulationProgram

HAS_CUPY = importlib.util.find_spec("cupy") is not None
needs_gpu = pytest.mark.skipif(not HAS_CUPY, reason="needs CuPy and an NVIDIA GPU")


@pytest.mark.skipif(HAS_CUPY, reason="CuPy is installed")
def test_without_cupy_the_message_names_the_extra():
    with pytest.raises(fadenet.InputError, match=r"pip install \".\[cuda13\]\""):
        fadenet.simulate(scenario(estimator("lms", "atc")), device="cuda")


def assert_same_on_gpu(case, rtol=1e-8, **options):
    on_cpu, on_gpu = (
        fadenet.simulate(case, 150, device=device, **options) for device in ("cpu", "cuda")
    )
    for name, values in on_cpu.data_vars.items():
        if "stderr" not in name:
            np.testing.assert_allclose(
                on_gpu[name], values, rtol=rtol, atol=rtol / 100, err_msg=name
            )


@needs_gpu
@pytest.mark.parametrize(("rule", "strategy", "links"), table.TRIPLES)
def test_every_combination(rule, strategy, links):
    assert_same_on_gpu(scenario(estimator(rule, strategy), links=table.LINKS[links]))


@needs_gpu
@pytest.mark.parametrize("rule", ["lms", "rls"])
def test_long_complex_filters(rule):
    model = table.REGRESSION | {"parameter": {"taps": 27}, "complex": True}
    assert_same_on_gpu(scenario(estimator(rule, "atc"), model=model, links=table.LINKS["delay"]))


@needs_gpu
@pytest.mark.parametrize("rule", ["lms", "extended-kalman"])
def test_single_precision(rule):
    assert_same_on_gpu(scenario(estimator(rule, "atc")), rtol=1e-3, precision="float32")


@needs_gpu
def test_a_users_own_rule():
    class Squashed(fadenet.GradientRule):
        step: float

        def increment(self, w, u, d):
            return self.step * np.tanh(d - u @ w) * np.sin(u)

    assert_same_on_gpu(scenario({"strategy": "cta", "rule": Squashed(step=0.1)}))


@needs_gpu
def test_programs_fill_the_card_together():
    rules = [estimator("lms", "atc", step=step) for step in (0.01, 0.02, 0.03)]
    case = scenario(*rules, estimator("rls", "atc"))
    graph = case.network.graph()
    world = case.world(graph)
    programs = [
        SimulationProgram.of(plan, world, 12, 4, True)
        for plan in case.plans(graph, world.sensing).values()
    ]
    together = execute_together(programs, Launch(300, 12, device="cuda", first=7))
    for program, sums in zip(programs, together, strict=True):
        for totals, expected in execute(program, Launch(300, 12, first=7)).items():
            np.testing.assert_allclose(sums[totals], expected, rtol=1e-8, atol=1e-10)


@needs_gpu
def test_a_sweep():
    case = scenario(estimator("lms", "atc"), estimator("nlms", "cta"), runs=150)
    over = {"estimators.*.rule.step": [0.01, 0.1, 0.2], "links.loss": [0, 0.3]}
    on_cpu, on_gpu = (
        fadenet.sweep(case, over, only="simulation", device=d) for d in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu.msd, on_cpu.msd, rtol=1e-8)
