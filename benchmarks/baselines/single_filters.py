"""One node's filter of a range and a bearing, in JAX. Each function returns one that runs it."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def sense(xp, x):
    return xp.stack([xp.hypot(x[0] + 100, x[1]), xp.arctan2(x[1], x[0] + 100)])


def _trajectory(key, f, q, r, steps):
    first, moves, noise = jax.random.split(key, 3)
    pushes = jax.random.normal(moves, (steps, 4)) @ np.linalg.cholesky(q).T
    _, x = jax.lax.scan(lambda x, u: (f @ x + u, x), jax.random.normal(first, 4), pushes)
    return x, sense(jnp, x.T).T + jax.random.normal(noise, (steps, 2)) * np.sqrt(np.diag(r))


def with_dynamax(f, q, r, runs, steps):
    """Drawing the data is not timed."""
    from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, extended_kalman_filter

    model = ParamsNLGSSM(
        jnp.zeros(4),
        jnp.eye(4),
        lambda x: f @ x,
        jnp.array(q),
        lambda x: sense(jnp, x),
        jnp.array(r),
    )
    keys = jax.random.split(jax.random.key(0), runs)
    truth, readings = jax.vmap(lambda key: _trajectory(key, f, q, r, steps))(keys)

    def squared_errors(x, y):
        means = extended_kalman_filter(model, y, output_fields=["filtered_means"]).filtered_means
        return ((means - x) ** 2).sum(-1)

    compiled = jax.jit(lambda x, y: jax.vmap(squared_errors)(x, y).mean(0))
    return lambda: np.asarray(compiled(truth, readings))


def with_particles(f, q, r, particles, steps):
    """One run, resampled systematically when the effective sample size is under a half."""
    truth, readings = _trajectory(jax.random.key(0), f, q, r, steps)
    root, deviations = np.linalg.cholesky(q), np.sqrt(np.diag(r))[:, None]

    def resample(x, weights, key):
        points = (jnp.arange(particles) + jax.random.uniform(key)) / particles
        return x[:, jnp.searchsorted(jnp.cumsum(weights), points)], jnp.zeros(particles)

    def step(cloud, inputs):
        (x, logs), (y, key) = cloud, inputs
        first, second = jax.random.split(key)
        logs -= 0.5 * (((y[:, None] - sense(jnp, x)) / deviations) ** 2).sum(0)
        weights = jax.nn.softmax(logs)
        mean, depleted = x @ weights, weights @ weights * particles > 2
        x, logs = jax.lax.cond(depleted, lambda: resample(x, weights, first), lambda: (x, logs))
        return (f @ x + root @ jax.random.normal(second, x.shape), logs), mean

    @jax.jit
    def compiled(key):
        cloud = jax.random.normal(key, (4, particles)), jnp.zeros(particles)
        _, means = jax.lax.scan(step, cloud, (readings, jax.random.split(key, steps)))
        return ((means - truth) ** 2).sum(-1)

    return lambda: np.asarray(compiled(jax.random.key(1)))
