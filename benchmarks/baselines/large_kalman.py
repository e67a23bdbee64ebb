"""ATC Kalman filters of many states, on NumPy's LAPACK batched over runs and nodes."""

import numpy as np


def with_numpy(transition, process_variance, matrices, weights, runs, steps):
    """Each node has its own reading, of unit noise. It gives the network's MSD by step."""
    nodes, _, size = matrices.shape
    noise, gained = process_variance * np.eye(size), matrices.mT @ matrices

    def simulate():
        rng, msd = np.random.default_rng(1), np.empty(steps)
        truth, x = rng.standard_normal((runs, 1, size, 1)), np.zeros((runs, nodes, size, 1))
        p = np.tile(np.eye(size), (runs, nodes, 1, 1))
        for i in range(steps):
            y = matrices @ truth + rng.standard_normal((runs, *matrices.shape[:2], 1))
            matrix = np.linalg.inv(p)
            vector = matrix @ x + matrices.mT @ y
            pooled = weights @ (matrix + gained).reshape(runs, nodes, -1)
            p = np.linalg.inv(pooled.reshape(p.shape))
            x = p @ (weights @ vector[..., 0])[..., None]
            msd[i] = ((x - truth) ** 2).sum() / (runs * nodes)
            truth = transition @ truth + process_variance**0.5 * rng.standard_normal(truth.shape)
            x, p = transition @ x, transition @ p @ transition.T + noise
        return msd

    return simulate
