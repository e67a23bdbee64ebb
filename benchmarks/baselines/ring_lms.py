"""Incremental LMS over Rayleigh links, as a skilled user writes it without fadenet.

Each function returns one that gives the MSD of every iteration and node, in float64.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def unpack(scenario):
    model, links = scenario["model"], scenario["links"]
    (estimator,) = scenario["estimators"].values()
    return (
        np.array(model["parameter"]),
        np.linalg.cholesky(model["regressor_covariance"]),
        np.sqrt(model["noise_variance"]),
        np.sqrt(links["noise_variance"]),
        links["fading"]["mean"] * np.sqrt(2 / np.pi),
        estimator["rule"]["step"],
        scenario["simulation"]["iterations"],
    )


def with_numpy(scenario, runs):
    wo, root, noise, link_noise, scale, step, iterations = unpack(scenario)
    nodes, size = root.shape[:2]

    def simulate():
        rng, w, msd = (
            np.random.default_rng(1),
            np.zeros((runs, size)),
            np.empty((iterations, nodes)),
        )
        for i in range(iterations):
            u = rng.standard_normal((nodes, runs, size)) @ root.transpose(0, 2, 1)
            d = u @ wo + noise[:, None] * rng.standard_normal((nodes, runs))
            q = link_noise[:, None, None] * rng.standard_normal((nodes, runs, size))
            h = rng.rayleigh(scale, (nodes, runs, 1))
            for k in range(nodes):
                w = h[k] * w + q[k]
                w += step * u[k] * (d[k] - np.einsum("ra,ra->r", u[k], w))[:, None]
                error = w - wo
                msd[i, k] = np.vdot(error, error) / runs
        return msd

    return simulate


def with_numba(scenario, runs):
    import numba

    wo, root, noise, link_noise, scale, step, iterations = unpack(scenario)
    nodes, size = root.shape[:2]

    @numba.njit(fastmath=True, nogil=True)
    def share(rng, count):
        total, z, u = np.zeros((iterations, nodes)), np.empty(size), np.empty(size)
        for _ in range(count):
            w = np.zeros(size)
            for i in range(iterations):
                for k in range(nodes):
                    h = rng.rayleigh(scale)
                    for a in range(size):
                        w[a] = h * w[a] + link_noise[k] * rng.standard_normal()
                        z[a] = rng.standard_normal()
                    error = noise[k] * rng.standard_normal()
                    for a in range(size):
                        regressor = 0.0
                        for b in range(a + 1):
                            regressor += root[k, a, b] * z[b]
                        u[a] = regressor
                        error += regressor * (wo[a] - w[a])
                    squared = 0.0
                    for a in range(size):
                        w[a] += step * error * u[a]
                        squared += (w[a] - wo[a]) ** 2
                    total[i, k] += squared
        return total

    def simulate():
        counts = [len(part) for part in np.array_split(range(runs), os.cpu_count())]
        streams = [np.random.Generator(np.random.SFC64(seed)) for seed in range(len(counts))]
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(share, streams, counts)) / runs

    return simulate


def with_c(scenario, runs):
    from benchmarks.baselines import vectorised

    wo, root, *settings, iterations = unpack(scenario)
    simulate, nodes = vectorised.compiled("ring", len(wo)), len(root)
    return vectorised.on_all_cores(simulate, runs, nodes, (iterations, nodes), wo, root, *settings)


def with_jax(scenario, runs):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    wo, root, noise, link_noise, scale, step, iterations = unpack(scenario)
    nodes, size = root.shape[:2]

    def node(w, drawn):
        z, h, root, noise, link_noise = drawn
        w = h * w + link_noise * z[:size]
        u = (root[:, :, None] * z[size:-1]).sum(1)
        w += step * (noise * z[-1] + (u * (wo[:, None] - w)).sum(0)) * u
        return w, ((w - wo[:, None]) ** 2).sum(0).mean()

    def cycle(w, key):
        first, second = jax.random.split(key)
        z = jax.random.normal(first, (nodes, 2 * size + 1, runs))
        h = scale * jnp.sqrt(2 * jax.random.exponential(second, (nodes, runs)))
        return jax.lax.scan(node, w, (z, h, root, noise, link_noise))

    compiled = jax.jit(lambda keys: jax.lax.scan(cycle, jnp.zeros((size, runs)), keys)[1])
    return lambda: np.asarray(compiled(jax.random.split(jax.random.key(0), iterations)))
