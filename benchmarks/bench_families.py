"""Each example of the gallery at 1,024 runs, beside a NumPy script that draws its data once."""

import runpy
from functools import partial

import numpy as np

import fadenet
from benchmarks.baselines import families
from benchmarks.measure import ROOT, Row, duration, race, require_same_error

RUNS = 1024


def load(name):
    """At one point of any sweep."""
    scenario = fadenet.load(ROOT / "src" / "fadenet" / "examples" / f"{name}.toml")
    return scenario.replace({"sweep": None, "simulation.runs": RUNS})


def drawn(name, graph, world):
    """What else the example draws or works out before its runs."""
    match name:
        case "noisy_regressors":
            return world.sensing.regressor_noise.values
        case "random_features":
            return world.sensing.features.table("waves").values[0]
        case "graph_signal":
            return world.sensing.features.table("row").values
        case "push_sum":
            return families.uniform_weights(adjacency_of(graph))
        case "mobility" | "schedule":
            return [adjacency_of(graph, present) for present in graph.epochs.present]
    return None


def adjacency_of(graph, present=1):
    adjacency = np.zeros((len(graph.nodes),) * 2)
    adjacency[graph.receivers, graph.senders] = present
    return adjacency


def numpy_script(name, scenario, **options):
    """A function that gives the learning curves."""
    graph = scenario.network.graph()
    world, nodes = scenario.world(graph), len(graph.nodes)
    common = getattr(scenario.model, "target", None) == "common"
    own = scenario.replace({"model.target": "own"}) if common else scenario
    truth = np.atleast_2d(fadenet.sample(own).truth.values[0])
    truth = np.broadcast_to(truth, (nodes, truth.shape[1]))[..., None].copy()
    rng = np.random.default_rng(1)
    return partial(
        families.learning_curves,
        partial(getattr(families, name), **options),
        families.Case(adjacency_of(graph), truth, RUNS, drawn(name, graph, world), rng),
        scenario.simulation.iterations,
        truth.mean(0, keepdims=True) if common else truth,
        np.delete(range(nodes), [5, 15]) if name == "attacks" else slice(None),
    )


def require_same_errors(name, scenario, result, curves):
    for k, estimator in enumerate(scenario.estimators):
        if (name, estimator) != ("alpha_stable", "lms"):  # whose error has no mean
            require_same_error(result.isel(estimator=k), curves[:, k], scenario.simulation.tail)


def row(name, remark="", **options):
    """Both keep only the network's learning curves."""
    scenario = load(name)
    script = numpy_script(name, scenario, **options)
    simulate = partial(fadenet.simulate, scenario, curves=False)
    require_same_errors(name, scenario, simulate(), script())
    ours, alone, theirs = race([simulate, partial(simulate, threads=1), script], rounds=2)
    both = f"{duration(ours)} (one thread {duration(alone)})"
    return Row(
        f"`{name}`{remark}", both, duration(theirs), theirs / ours, "" if options else "≥ 10"
    )


def rows():
    yield from map(row, runpy.run_path(str(ROOT / "docs" / "make_gallery.py"))["FIGURES"])
    yield row("rounds", ", beside one power of the weights", by_power=True)
