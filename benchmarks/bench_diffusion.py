"""ATC diffusion of adaptive rules, beside NumPy vectorised over runs and nodes."""

import time

import numpy as np

import fadenet
from benchmarks.baselines import diffusion
from benchmarks.measure import (
    growth,
    import_libraries,
    in_fresh_process,
    megabytes,
    peak_megabytes,
    race,
    require_same_error,
    seconds,
    speedup,
)

NOISE = 0.01
LMS, RLS = {"kind": "lms", "step": 0.02}, {"kind": "rls", "forgetting": 0.98, "weighted": False}
FADING = {"fading": {"kind": "rayleigh", "mean": 0.9}, "noise_variance": 1e-3, "loss": 0.2}


class OwnLMS(fadenet.GradientRule):
    step: float

    def increment(self, w, u, d):
        return self.step * (d - u @ w) * np.conj(u)


def atc(nodes, taps, rule, runs, iterations, links=None, topology=None):
    return fadenet.Scenario(
        network={
            "nodes": nodes,
            "topology": topology or {"kind": "geometric", "radius": 1.7 / nodes**0.5},
        },
        model={
            "kind": "regression",
            "parameter": np.full(taps, taps**-0.5),
            "noise_variance": NOISE,
        },
        links=links or {},
        estimators={"atc": {"strategy": "atc", "rule": rule}},
        simulation={"runs": runs, "iterations": iterations},
    )


def numpy_script(scenario):
    weights = diffusion.metropolis(scenario.network.graph().adjacency().toarray())
    rule, size = (
        scenario.estimators["atc"].rule,
        (scenario.simulation.runs, scenario.simulation.iterations),
    )
    if rule.kind == "rls":
        return diffusion.rls(weights, scenario.model.parameter, NOISE, rule.forgetting, *size)
    links = scenario.links.fading and (0.9, 1e-3, 0.2)
    return diffusion.lms(weights, scenario.model.parameter, NOISE, rule.step, *size, links)


def warm(what, scenario, floor):
    require_same_error(
        fadenet.simulate(scenario), numpy_script(scenario), scenario.simulation.tail_length
    )
    return speedup(
        what, *race([lambda: fadenet.simulate(scenario), lambda: numpy_script(scenario)]), floor
    )


def cold(taps, rule):
    import_libraries()
    scenario, simulate = atc(10, taps, rule, 100, 1000), fadenet.simulate
    began = time.perf_counter()
    result = simulate(scenario)
    middle = time.perf_counter()
    curve = numpy_script(scenario)
    times = middle - began, time.perf_counter() - middle
    require_same_error(result, curve, 100)
    return times


def on_a_grid(nodes):
    """Seconds and megabytes that 100 iterations of 32 runs add to those of a tiny network."""
    fadenet.simulate(atc(4, 4, LMS, 32, 100, FADING, "grid"))
    before = peak_megabytes()
    taken = seconds(
        lambda: fadenet.simulate(atc(nodes, 4, LMS, 32, 100, FADING, "grid"), curves=False)
    )
    return taken, peak_megabytes() - before


def rows():
    fading = atc(50, 4, LMS, 256, 500, FADING)
    yield warm("LMS, 50 nodes, fading, noise and loss, 256 runs", fading, 25)
    yield warm("RLS, 20 nodes, 8 taps, 256 runs", atc(20, 8, RLS, 256, 1000), 25)

    built_in = fading.replace({"simulation.runs": 2048})
    own = built_in.replace({"estimators.atc.rule": OwnLMS(step=0.02)})
    times = race([lambda: fadenet.simulate(own), lambda: fadenet.simulate(built_in)], rounds=5)
    yield speedup("A user's own LMS beside the built-in one, 2,048 runs", *times)

    for name, taps, rule in (("LMS", 256, {**LMS, "step": 0.002}), ("RLS", 64, RLS)):
        what = f"{name}, 10 nodes, {taps} taps, 100 runs, with compilation"
        yield speedup(what, *in_fresh_process(cold, taps, rule), 5)

    (short, small), (long, large) = (
        in_fresh_process(on_a_grid, nodes) for nodes in (10_000, 100_000)
    )
    yield growth("A grid of 100,000 nodes beside one of 10,000", long, short)
    yield growth("Their memory", large, small, megabytes)
