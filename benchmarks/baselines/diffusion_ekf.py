"""ATC diffusion of extended Kalman filters on ranges, as a skilled user writes it without fadenet.

Each node adapts on its own range, then pools its neighbours' posteriors with uniform weights.
Each function returns one that gives the MSD of every iteration and node, in float64.
"""

import numpy as np


def unpack(scenario):
    model, network = scenario["model"], scenario["network"]
    positions = np.array(network["positions"])
    hears = np.linalg.norm(positions[:, None] - positions, axis=-1) <= network["radius"]
    return (
        positions,
        hears / hears.sum(1, keepdims=True),
        np.array(model["motion"]["transition"]),
        np.array(model["motion"]["noise_covariance"]),
        np.array(model["prior"]["mean"]),
        np.array(model["prior"]["covariance"]),
        model["sensor"]["noise_variance"],
    )


def build(xp, scenario, runs):
    """Return the first state and the step function, for the array library `xp`."""
    positions, weights, f, q, mean, covariance, variance = unpack(scenario)
    nodes = len(positions)

    def step(state, process_noise, range_noise):
        truth, x, p = state
        measured = (
            xp.linalg.norm(truth[:, None, :2] - positions, axis=-1) + variance**0.5 * range_noise
        )
        offset = x[..., :2] - positions
        expected = xp.linalg.norm(offset, axis=-1)
        h = xp.concatenate([offset / expected[..., None], 0 * offset], -1)
        prior = xp.linalg.inv(p)
        information = prior + h[..., None] * h[..., None, :] / variance
        vector = (prior @ x[..., None])[..., 0] + h * (measured - expected + (h * x).sum(-1))[
            ..., None
        ] / variance
        p = xp.linalg.inv(
            (weights @ information.reshape(runs, nodes, 16)).reshape(information.shape)
        )
        x = (p @ (weights @ vector)[..., None])[..., 0]
        msd = ((x - truth[:, None]) ** 2).sum(-1).mean(0)
        return (
            truth @ f.T + process_noise @ np.linalg.cholesky(q).T,
            x @ f.T,
            f @ p @ f.T + q,
        ), msd

    truth = np.random.default_rng(0).multivariate_normal(mean, covariance, runs)
    return (truth, np.tile(mean, (runs, nodes, 1)), np.tile(covariance, (runs, nodes, 1, 1))), step


def with_numpy(scenario, runs):
    first, step = build(np, scenario, runs)

    def simulate():
        rng, state, curve = np.random.default_rng(1), first, []
        for _ in range(scenario["simulation"]["iterations"]):
            state, msd = step(
                state, rng.standard_normal((runs, 4)), rng.standard_normal(first[1].shape[:2])
            )
            curve.append(msd)
        return np.array(curve)

    return simulate


def with_jax(scenario, runs):
    import jax

    jax.config.update("jax_enable_x64", True)
    first, step = build(jax.numpy, scenario, runs)

    def draw_and_step(state, key):
        one, two = jax.random.split(key)
        return step(
            state, jax.random.normal(one, (runs, 4)), jax.random.normal(two, first[1].shape[:2])
        )

    compiled = jax.jit(lambda state, keys: jax.lax.scan(draw_and_step, state, keys)[1])
    keys = jax.random.split(jax.random.key(0), scenario["simulation"]["iterations"])
    first = jax.device_put(first)
    return lambda: np.asarray(compiled(first, keys))
