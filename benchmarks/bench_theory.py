"""Exact theory of LMS and Kalman networks: the steady state, its stability, and the curves."""

import numpy as np
from scipy.linalg import block_diag

import fadenet
from benchmarks.measure import (
    CASES,
    Row,
    duration,
    growth,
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


def arrays(scenario):
    graph = scenario.network.graph()
    world = scenario.world(graph)
    return Recursion.of(scenario.plans(graph, world.sensing)["lms"], world)


def textbook(scenario):
    lms = arrays(scenario)
    weights, links = np.zeros((lms.nodes, lms.nodes)), lms.links
    weights[lms.receivers, lms.senders] = lms.weights
    moments = links.arrival, links.mean, links.square, links.noise[0, 0, 0]
    data = lms.node_steps, lms.covariances, lms.noise_variances, lms.parameter
    return Kronecker("atc", *data, weights, *(np.ravel(moment)[0] for moment in moments))


def lossy_ring_curve(lms):
    """The network's MSD after each cycle, from each node's mean and second moment."""
    w, links = lms.parameter, lms.links
    p, m, s = (np.ravel(moment)[0] for moment in (links.arrival, links.mean, links.square))
    fed = (1 - 2 * m + s) * np.outer(w, w) + links.noise[0]
    means, seconds = [w] * lms.nodes, [np.outer(w, w)] * lms.nodes
    nodes = list(
        enumerate(zip(lms.scaled_covariances(), lms.node_steps * lms.noise_variances, strict=True))
    )
    while True:
        for k, (mu_r, noise) in nodes:
            cross = np.outer(means[k - 1], (m - s) * w)
            second = p * (s * seconds[k - 1] + cross + cross.T + fed) + (1 - p) * seconds[k]
            mean = p * (m * means[k - 1] + (1 - m) * w) + (1 - p) * means[k]
            product = mu_r @ second
            spread = mu_r * (product.trace() + noise) + 2 * product @ mu_r
            means[k], seconds[k] = mean - mu_r @ mean, second - product - product.T + spread
        yield np.sum(seconds, axis=0).trace() / lms.nodes


def tracker(nodes):
    """Constant velocity in a plane, with sensors that each see two mixtures of the state."""
    matrices = np.random.default_rng(0).standard_normal((nodes, 2, 4))
    transition = np.eye(4) + 0.1 * np.eye(4, k=2)
    scenario = fadenet.Scenario(
        network={"nodes": nodes, "topology": {"kind": "geometric", "radius": (5 / nodes) ** 0.5}},
        model={
            "kind": "state-space",
            "motion": {"kind": "linear", "transition": transition, "noise_covariance": 0.01},
            "sensor": {"kind": "linear", "matrix": matrices, "noise_variance": 1.0},
            "prior": {"mean": np.zeros(4), "covariance": 1.0},
        },
        estimators={"atc": {"strategy": "atc", "rule": "kalman", "weights": "uniform"}},
    )
    near = np.eye(nodes) + scenario.network.graph().adjacency().toarray()
    return scenario, lambda: kalman_curve(transition, matrices, near)


def kalman_curve(transition, matrices, near):
    """The network's MSD after each step of ATC, from the joint covariance of all errors."""
    nodes, weights = len(near), near / near.sum(axis=1, keepdims=True)
    information = np.tensordot(near, matrices.mT @ matrices, 1)
    mix, move = np.kron(weights, np.eye(4)), np.kron(np.eye(nodes), transition)
    heard = mix @ np.kron(near, np.eye(4)) @ block_diag(*matrices.mT)
    noise, ones = heard @ heard.T, np.tile(np.eye(4), (nodes, nodes))
    own, joint = np.tile(np.eye(4), (nodes, 1, 1)), ones
    while True:
        prior = np.linalg.inv(own)
        own = np.linalg.inv(np.tensordot(weights, prior + information, 1))
        kept, pooled = mix @ block_diag(*prior), block_diag(*own)
        joint = pooled @ (kept @ joint @ kept.T + noise) @ pooled
        yield joint.trace() / nodes
        own = transition @ own @ transition.T + 0.01 * np.eye(4)
        joint = move @ joint @ move.T + 0.01 * ones


def until_constant(curve, iterations):
    """As `predict` does, a recursion stops once it has settled."""
    values = [next(curve)]
    while len(values) < iterations and (
        len(values) < 2 or abs(values[-1] / values[-2] - 1) > 1e-13
    ):
        values.append(next(curve))
    return np.pad(values, (0, iterations - len(values)), "edge")


def beside_recursion(what, scenario, curve):
    iterations = scenario.simulation.iterations
    (found,) = predict(scenario).estimators.values()
    expected = until_constant(curve(), iterations)
    np.testing.assert_allclose(found["network_msd_curve"].values, expected, 1e-8)
    times = race([lambda: predict(scenario), lambda: until_constant(curve(), iterations)], 2)
    return speedup(f"{what}: all of predict, beside a NumPy recursion for one curve", *times)


def large_network(nodes):
    scenario = study("atc", nodes, 4)
    assert not scenario.network.graph().components().any()
    return seconds(lambda: steady(scenario)), peak_megabytes()


def rows():
    # First, since a new process starts with its parent's peak memory.
    time, megabytes = in_fresh_process(large_network, 500)
    paper = fadenet.load(CASES / "paper.toml")
    with_curves, without = race([lambda: predict(paper), lambda: steady(paper)], 10)
    what = "The paper's ring: with 2,000 iterations of curves, beside the steady state alone"
    yield growth(what, with_curves, without)

    rings = [study("incremental", nodes, 4) for nodes in (100, 1000, 10_000)]
    times = race([lambda ring=ring: steady(ring) for ring in rings])
    for nodes, small, large in zip((1000, 10_000), times, times[1:], strict=False):
        what = f"Ring of {nodes:,} nodes, 4 taps, beside one of {nodes // 10:,}"
        yield growth(what, large, small)

    wide, narrow = study("incremental", 20, 64, 0.005), study("incremental", 20, 4, 0.005)
    large, small = race([lambda: steady(wide), lambda: steady(narrow)])
    yield growth("Ring of 20 nodes, 64 taps beside 4", large, small)

    lossy = study("incremental", 160, 4).replace({"links.loss": 0.2})
    lms = arrays(lossy)
    yield beside_recursion("Ring of 160 nodes with loss", lossy, lambda: lossy_ring_curve(lms))
    yield beside_recursion("ATC Kalman filters, 100 nodes, 4 components", *tracker(100))

    scenario = study("atc", 20, 4)
    book = textbook(scenario)
    np.testing.assert_allclose(steady(scenario), book.steady()["msd"], 1e-8)
    system = np.eye(80**2) - book.error_map()  # building it is not counted
    times = race([lambda: steady(scenario), lambda: np.linalg.solve(system, np.ones(80**2))])
    yield speedup(
        "ATC, 20 nodes, 4 taps, with stability: beside a dense Kronecker solve", *times, 50
    )

    what = "ATC, 500 nodes, 4 taps, with stability: time and peak memory"
    yield Row(what, f"{duration(time)}, {megabytes:,.0f} MB", "")
