"""Each Bayesian strategy in NumPy, vectorised over the runs and the nodes.

A target keeps its velocity, and each node reads its position with noise of variance 1. Where no
loss can touch the covariances, all runs share one.
"""

import numpy as np

DENSITY = 1e-4
F = np.kron([[1, 1], [0, 1]], np.eye(2))
Q = DENSITY * np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2))
H = np.eye(2, 4)
NOISE_ROOT = np.linalg.cholesky(Q)


def _apply(matrices, vectors):
    if matrices.ndim == 2:
        return vectors @ matrices.T
    return (matrices @ vectors[..., None])[..., 0]


def _readings(strategy, network, y):
    """The sum of the readings that each node takes in, and how many they are."""
    match strategy:
        case "isolated":
            return y, 1
        case "centralized":
            return y.sum(1, keepdims=True), network.nodes
        case "consensus":
            return y * network.nodes, network.nodes
    heard = network.flooded() if strategy == "flooding" else network.heard()
    return heard @ y, heard.sum(2)[..., None, None]


def _pool(network, rounds, information, vector):
    matrices = np.broadcast_to(information, (*vector.shape, 4)).reshape(*vector.shape[:2], 16)
    both = np.concatenate([matrices, vector], axis=2)
    for _ in range(rounds):
        both = network.mixing() @ both
    return both[..., :16].reshape(*vector.shape, 4), both[..., 16:]


def kalman(strategy, network):
    rounds = {"atc": 1, "consensus": network.diameter}.get(strategy)
    x, p = np.zeros((network.runs, 1, 4)), np.eye(4)
    if strategy == "random-exchange":
        x, p = x.repeat(network.nodes, 1), np.tile(p, (network.runs, network.nodes, 1, 1))
    y = yield
    while True:
        if strategy == "random-exchange":
            holds = network.swaps()
            x, p = x[holds], p[holds]
        prior, (total, count) = np.linalg.inv(p), _readings(strategy, network, y)
        information, vector = prior + count * (H.T @ H), _apply(prior, x) + total @ H
        if rounds:
            information, vector = _pool(network, rounds, information, vector)
        p = np.linalg.inv(information)
        x = _apply(p, vector)
        y = yield x
        x, p = x @ F.T, F @ p @ F.T + Q


def particle(network, particles):
    """ATC, which pools fitted Gaussians and draws from the pool."""
    shape, rng = (network.runs, network.nodes, 4, particles), network.rng
    cloud, p, y = rng.standard_normal(shape), np.eye(4), (yield)
    while True:
        total, count = _readings("atc", network, y)
        seen = cloud[:, :, :2]
        logs = (seen * (total[..., None] - count / 2 * seen)).sum(2)
        weights = np.exp(logs - logs.max(2, keepdims=True))
        weights /= weights.sum(2, keepdims=True)
        x = _apply(cloud, weights)
        cloud -= x[..., None]
        degeneracy = (weights**2).sum(2)[..., None, None] ** 2
        information = np.linalg.inv((cloud * weights[:, :, None]) @ cloud.mT + degeneracy * p)
        information, vector = _pool(network, 1, information, _apply(information, x))
        p = np.linalg.inv(information)
        cloud = np.linalg.cholesky(p) @ rng.standard_normal(shape) + _apply(p, vector)[..., None]
        y = yield cloud.mean(3)
        cloud = F @ cloud + NOISE_ROOT @ rng.standard_normal(shape)


def simulate(estimator, network, iterations):
    """The MSD of every iteration. The estimator is sent readings, and yields estimates."""
    rng, curve = network.rng, []
    truth = rng.standard_normal((network.runs, 1, 4))
    next(estimator)
    for _ in range(iterations):
        y = truth[..., :2] + rng.standard_normal((network.runs, network.nodes, 2))
        error = estimator.send(y) - truth
        curve.append(np.einsum("rka,rka->rk", error, error).mean())
        truth = truth @ F.T + rng.standard_normal(truth.shape) @ NOISE_ROOT.T
    return np.array(curve)
