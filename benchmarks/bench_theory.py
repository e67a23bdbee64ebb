"""Exact theory of LMS networks: the steady state, its stability, and the learning curves."""

import numpy as np

import fadenet
from benchmarks.measure import (
    CASES,
    Row,
    duration,
    in_fresh_process,
    peak_megabytes,
    race,
    seconds,
    speedup,
)
from fadenet.theory import predict
from fadenet.theory.lms import Recursion
from tests.theory.lms_kronecker import Kronecker

FADING = {"fading": {"kind": "rician", "mean": 0.98, "k_factor": 50}, "noise_variance": 1e-3}


def study(strategy, nodes, taps, step=0.02):
    """A fading ring, or a random geometric network of up to about 15 neighbours that loses too."""
    ring, radius = strategy == "incremental", (5 / nodes) ** 0.5
    return fadenet.Scenario.parse(
        {
            "network": {
                "nodes": nodes,
                "topology": "ring" if ring else {"kind": "geometric", "radius": radius},
            },
            "model": {
                "kind": "regression",
                "parameter": {"taps": taps},
                "regressor_covariance": {"eigenvalue_spread": 5},
                "noise_variance": 0.01,
            },
            "links": FADING if ring else FADING | {"loss": 0.2},
            "estimators": {"lms": {"strategy": strategy, "rule": {"kind": "lms", "step": step}}},
        }
    )


def steady(scenario):
    """The MSD, from a whole `predict` that must have found the spectral radius as well."""
    (found,) = predict(scenario, curves=False).estimators.values()
    assert found["stable"].values and found["spectral_radius"].values < 1
    return found["msd"].values


def textbook(scenario):
    graph = scenario.network.graph()
    world = scenario.world(graph)
    lms = Recursion.of(scenario.plans(graph, world.sensing)["lms"], world)
    weights, links = np.zeros((lms.nodes, lms.nodes)), lms.links
    weights[lms.receivers, lms.senders] = lms.weights
    moments = links.arrival, links.mean, links.square, links.noise[0, 0, 0]
    data = lms.node_steps, lms.covariances, lms.noise_variances, lms.parameter
    return Kronecker("atc", *data, weights, *(np.ravel(moment)[0] for moment in moments))


def large_network(nodes):
    scenario = study("atc", nodes, 4)
    assert not scenario.network.graph().components().any()
    return seconds(lambda: steady(scenario)), peak_megabytes()


def rows():
    # First, since a new process starts with its parent's peak memory.
    time, megabytes = in_fresh_process(large_network, 500)
    paper = fadenet.load(CASES / "paper.toml")
    with_curves, without = race([lambda: predict(paper), lambda: steady(paper)], 10)
    what = "The paper's ring: with 2,000 iterations of curves, over the steady state alone"
    yield Row(what, duration(with_curves), duration(without), with_curves / without)

    rings = [study("incremental", nodes, 4) for nodes in (100, 1000, 10_000)]
    times = race([lambda ring=ring: steady(ring) for ring in rings])
    for nodes, small, large in zip((1000, 10_000), times, times[1:], strict=False):
        what = f"Ring of {nodes:,} nodes, 4 taps: time over that of {nodes // 10:,}"
        yield Row(what, duration(large), duration(small), large / small, "about 10")

    wide, narrow = study("incremental", 20, 64, 0.005), study("incremental", 20, 4, 0.005)
    large, small = race([lambda: steady(wide), lambda: steady(narrow)])
    what = "Ring of 20 nodes, 64 taps: time over that of 4 taps"
    yield Row(what, duration(large), duration(small), large / small)

    scenario = study("atc", 20, 4)
    book = textbook(scenario)
    np.testing.assert_allclose(steady(scenario), book.steady()["msd"], 1e-8)
    system = np.eye(80**2) - book.error_map()  # building it is not counted
    times = race([lambda: steady(scenario), lambda: np.linalg.solve(system, np.ones(80**2))])
    yield speedup(
        "ATC, 20 nodes, 4 taps, with stability: beside a dense Kronecker solve", *times, 50
    )

    what = "ATC, 500 nodes, 4 taps, with stability: peak memory over the allowance"
    yield Row(what, f"{megabytes:,.0f} MB in {duration(time)}", "4,000 MB", megabytes / 4000, "≤ 1")
