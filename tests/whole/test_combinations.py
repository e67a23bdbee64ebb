"""Every pair of rule, strategy and link from the table."""

import numpy as np
import pytest
import table
from table import TRIPLES, assert_same_curves, estimator, scenario

import fadenet
from fadenet.engine import Target, compile_program
from fadenet.rules import Rule
from fadenet.simulation.program import SimulationProgram


def test_the_table_has_every_built_in_rule():
    built_in = {kind for kind, rule in Rule.kinds().items() if rule.is_built_in()}
    assert built_in == {*table.ADAPTIVE_RULES, *table.BAYESIAN_RULES}


def assert_compiled_equals_untraced(case):
    compiled, untraced = fadenet.simulate(case), fadenet.simulate(case, device="numpy")
    for name, values in untraced.data_vars.items():
        if "stderr" not in name:  # a difference of squares, which amplifies rounding
            np.testing.assert_allclose(compiled[name], values, rtol=1e-8, atol=1e-11, err_msg=name)
    assert np.isfinite(compiled.msd).all()


@pytest.mark.parametrize(("rule", "strategy", "links"), TRIPLES)
def test_compiled_equals_untraced(rule, strategy, links):
    model = None
    if rule in table.ADAPTIVE_RULES and TRIPLES.index((rule, strategy, links)) % 3 == 0:
        model = table.REGRESSION | {"complex": True}
    steps = {"iterations": 5} if rule == "particle" else {}
    assert_compiled_equals_untraced(
        scenario(estimator(rule, strategy), model=model, links=table.LINKS[links], **steps)
    )


@pytest.mark.parametrize(
    ("rule", "strategy"),
    [*(("lms", name) for name in table.ADAPTIVE_STRATEGIES), ("rls", "atc, neighbours"),
     ("rls", "random-exchange"), ("rls", "incremental"), ("nlms", "cta")],
)  # fmt: skip
def test_long_filters_compile_to_the_same(rule, strategy):
    links = {"loss": 0.3}
    if table.is_analogue(rule, strategy):
        links |= {"noise_variance": 1e-3, "delay": 1, "trigger": 0.1, "fading": table.RICIAN}
    model = table.REGRESSION | {"parameter": {"taps": 27}, "complex": rule == "rls"}
    assert_compiled_equals_untraced(
        scenario(estimator(rule, strategy), model=model, links=links, iterations=5)
    )


@pytest.mark.parametrize("strategy", table.BAYESIAN_STRATEGIES)
def test_large_states_and_failing_nodes_compile_to_the_same(strategy):
    model = {
        "kind": "state-space",
        "motion": {"kind": "constant-velocity", "noise_density": 0.1},
        "sensor": [{"kind": "range", "noise_variance": 1.0, "missing": 0.2}] * 4
        + [{"kind": "linear", "matrix": np.eye(8)[:3], "noise_variance": 2.0}],
        "prior": {"mean": np.arange(8.0), "covariance": 1.0},
    }
    failing = {
        "failures": {"probability": 0.2, "recovery": 0.5},
        "outages": [{"node": 1, "start": 2}],
    }
    rule = "unscented-kalman" if strategy == "atc" else "extended-kalman"
    assert_compiled_equals_untraced(
        scenario(estimator(rule, strategy), model=model, network=table.MESH | failing, iterations=5)
    )


@pytest.mark.parametrize(("rule", "strategy", "links"), table.PAIRED)
def test_compiles_to_ptx(rule, strategy, links):
    case = scenario(estimator(rule, strategy), links=table.LINKS[links])
    graph = case.network.graph()
    world = case.world(graph)
    program = SimulationProgram.of(case.plans(graph, world.sensing)["0"], world, 12, 4, curves=True)
    ptx = compile_program(program, Target(gpu=True)).code
    assert ".entry kernel" in ptx
    assert ".extern" not in ptx  # a GPU has no C library to call


COVERED = ("ideal", "loss", "outage", "path loss", "fading", "coloured noise", "mean gain",
           "equalised", "measured", "moments")  # fmt: skip
APPROXIMATED = "pilots", "quantised"


@pytest.mark.parametrize("links", table.LINKS)
def test_theory_agrees_with_simulation_or_declines(links):
    names = ("incremental", "atc", "cta", "consensus", "centralized", "isolated")
    case = scenario(
        *(estimator("lms", name) for name in names),
        links=table.LINKS[links],
        iterations=800,
        tail=400,
        runs=256,
    )
    theory = fadenet.predict(case, curves=False)
    if links not in COVERED:
        assert theory.exact.values.tolist() == [False] * 4 + [True] * 2
        declined = theory.sel(estimator=~theory.applies)
        assert np.isnan(declined.msd).all() and all(declined.reason.values)
        if links not in APPROXIMATED:
            assert not theory.applies[:4].any()
            return
    simulated = fadenet.simulate(case)
    if links in APPROXIMATED:
        assert 10 * abs(np.log10(simulated.network_msd / theory.network_msd)).max() < 0.3
        return
    for name in ("msd", "emse", "mse", "bias"):
        assert (abs(simulated[name] - theory[name]) < 4.5 * simulated[f"{name}_stderr"]).all(), name


def strategies_of(rule, without=()):
    names = table.BAYESIAN_STRATEGIES if rule in table.BAYESIAN_RULES else table.ADAPTIVE_STRATEGIES
    return [
        estimator(rule, n) for n in names if (rule, n) != ("rls", "consensus") and n not in without
    ]


REMEMBERING_OWN_READINGS = ("rls", "variable-step-lms", "affine-projection")
DETERMINISTIC = [*table.ADAPTIVE_RULES, "kalman", "extended-kalman", "unscented-kalman"]


@pytest.mark.parametrize("rule", DETERMINISTIC)
def test_one_node_is_the_same_under_every_strategy(rule):
    case = scenario(*strategies_of(rule), network=table.ONE_NODE, links={"loss": 0.5})
    device = "cpu" if rule in ("lms", "rls", "kalman") else "numpy"  # which is quicker here
    assert_same_curves(fadenet.simulate(case, device=device))


@pytest.mark.parametrize("rule", DETERMINISTIC)
def test_with_all_links_down_nodes_are_isolated(rule):
    without = ["centralized"]
    if rule in table.ADAPTIVE_RULES and rule != "rls":
        without.append("flooding")  # it moves by 1/N of each increment, whatever arrives
    case = scenario(*strategies_of(rule, without), links={"loss": 1.0})
    assert_same_curves(fadenet.simulate(case, device="numpy"))


@pytest.mark.parametrize("rule", table.ADAPTIVE_RULES)
def test_links_that_do_nothing_are_ideal(rule):
    harmless = {
        "fading": {"kind": "constant", "mean": 0.3},
        "receiver": "equalise",
        "threshold": 0.01,
        "bursts": {"enter": 0.5, "leave": 0.5, "loss": 0.0},
        "trigger": 1e-12,
    }
    ideal = estimator(rule, "atc")
    assert_same_curves(
        fadenet.simulate(scenario(ideal, ideal | {"links": harmless}), device="numpy")
    )


@pytest.mark.parametrize("rule", DETERMINISTIC)
def test_a_complete_graph_is_a_centre(rule):
    if rule in table.BAYESIAN_RULES:
        others = [estimator(rule, name) for name in ("atc", "random-exchange", "atc, means")]
    else:
        others = [estimator(rule, "atc") | {"measurements": "neighbours"}]
        others += [] if rule in REMEMBERING_OWN_READINGS else [estimator(rule, "atc")]
    case = scenario(estimator(rule, "centralized"), *others, network=table.COMPLETE)
    assert_same_curves(fadenet.simulate(case, device="numpy"))


@pytest.mark.parametrize("rule", DETERMINISTIC)
def test_flooding_on_ideal_links_is_a_centre(rule):
    assert_same_curves(
        fadenet.simulate(scenario(estimator(rule, "centralized"), estimator(rule, "flooding")))
    )
