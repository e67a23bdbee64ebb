"""ATC diffusion in NumPy, vectorised over the runs and the nodes, with white regressors.

Each function gives the MSD of every iteration and node.
"""

import numpy as np
from scipy import sparse


def metropolis(adjacency):
    degrees = adjacency.sum(1)
    weights = adjacency / (1 + np.maximum.outer(degrees, degrees))
    return weights + np.diag(1 - weights.sum(1))


def _white(rng, dtype, *shape):
    if dtype.kind == "c":
        return rng.normal(0, 0.5**0.5, (*shape, 2)).view(complex)[..., 0]
    return rng.standard_normal(shape)


def _data(rng, wo, nodes, runs, noise_variance):
    u = _white(rng, wo.dtype, nodes, runs, len(wo))
    return u, u @ wo + noise_variance**0.5 * _white(rng, wo.dtype, nodes, runs)


def _msd(w, wo):
    error = (w - wo).view(float)
    return np.einsum("kra,kra->k", error, error) / w.shape[1]


def lms(weights, wo, noise_variance, step, runs, iterations, links=None):
    """`links` is the mean of a Rayleigh gain, the noise variance and the loss."""
    rng, nodes = np.random.default_rng(1), weights.shape[0]
    if links:
        receivers, senders = np.nonzero(weights - np.diag(np.diag(weights)))
        count = len(senders)
        gather = sparse.csr_array((weights[receivers, senders], (receivers, range(count))))
    w, msd = np.zeros((nodes, runs, len(wo)), wo.dtype), np.empty((iterations, nodes))
    for i in range(iterations):
        u, d = _data(rng, wo, nodes, runs, noise_variance)
        w += (step * (d - np.einsum("kra,kra->kr", u, w)))[..., None] * u.conj()
        if links:
            mean, link_noise, loss = links
            change = w[senders] * rng.rayleigh(mean * np.sqrt(2 / np.pi), (count, runs, 1))
            change += rng.normal(0, link_noise**0.5, change.shape)
            change -= w[receivers]
            change *= rng.random((count, runs, 1)) >= loss
            w += (gather @ change.reshape(count, -1)).reshape(w.shape)
        else:
            w = (weights @ w.reshape(nodes, -1)).reshape(w.shape)
        msd[i] = _msd(w, wo)
    return msd


def rls(weights, wo, noise_variance, forgetting, runs, iterations):
    rng, nodes = np.random.default_rng(1), len(weights)
    w, msd = np.zeros((nodes, runs, len(wo))), np.empty((iterations, nodes))
    p = np.tile(100 * np.eye(len(wo)), (nodes, runs, 1, 1))
    outer = np.empty_like(p)
    for i in range(iterations):
        u, d = _data(rng, wo, nodes, runs, noise_variance)
        column = (p @ u[..., None])[..., 0]
        root = 1 / np.sqrt(forgetting + np.einsum("kra,kra->kr", u, column))
        column *= root[..., None]  # so that the outer product is exactly symmetric
        w += (root * (d - np.einsum("kra,kra->kr", u, w)))[..., None] * column
        p -= np.einsum("kra,krb->krab", column, column, out=outer)
        p *= 1 / forgetting
        w = (weights @ w.reshape(nodes, -1)).reshape(w.shape)
        msd[i] = _msd(w, wo)
    return msd
