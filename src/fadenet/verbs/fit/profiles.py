"""A regression's parameter, and each node's regressor covariance and noise."""

import numpy as np

from fadenet.errors import InputError, listing
from fadenet.logs import Log
from fadenet.models import Regression
from fadenet.verbs.fit.outcome import Fit, Fitted
from fadenet.verbs.fit.uncertainty import total_error

_FEWEST_ROWS = 10  # for a node to get a profile of its own
_ROUNDS = 100  # of weighing the nodes by their noise; a long log settles in three or four
_MEMORY = 0.3  # a correlation between successive regressors that is worth a remark


def _require_independent(gram: np.ndarray) -> None:
    sizes = np.sqrt(np.diagonal(gram).real)
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
    if values[0] < 1e-13:
        tied = ", ".join(f"x{k}" for k in np.flatnonzero(abs(vectors[:, 0]) > 1e-3))
        raise InputError(
            f"the log does not determine {tied}: a regressor is always 0, or follows from others "
            "(one that varies little about a large mean needs an offset)",
            "data.regressors",
        )


def _memory(u: np.ndarray) -> float:
    """The largest correlation of a regressor with itself one step before."""
    power = np.einsum("tkm,tkm->m", u.conj(), u).real
    return float(np.max(abs(np.einsum("tkm,tkm->m", u[1:].conj(), u[:-1])) / power))


def fit_profiles(fit: Fit, log: Log) -> None:
    """Least squares over all nodes, each weighted by the inverse of its own noise variance."""
    model, nodes = fit.scenario.model, fit.scenario.network.graph().nodes
    assert isinstance(model, Regression) and log.regressors is not None
    known = np.isfinite(log.values[..., 0] + log.regressors.sum(axis=2))
    d, u = np.where(known, log.values[..., 0], 0), np.where(known[..., None], log.regressors, 0)
    counts, steps = known.sum(axis=0), np.arange(len(d))
    if counts.sum() < (needed := log.width + _FEWEST_ROWS):
        raise InputError(f"found {counts.sum()} complete readings; a fit needs at least {needed}")
    adjoints = u.conj().transpose(1, 2, 0)
    grams = adjoints @ u.swapaxes(0, 1)
    _require_independent(grams.sum(axis=0))
    own = counts >= _FEWEST_ROWS

    def per_reading(sums: np.ndarray) -> np.ndarray:
        """A node with too few readings gets the network's mean."""
        return np.asarray(
            np.where(own, sums.T / np.maximum(counts, 1), sums.sum(0).T[..., None] / counts.sum()).T
        )

    weights, parameter, residuals = np.ones(len(nodes)), np.zeros(log.width), d
    rows = u.reshape(-1, log.width)
    for _ in range(_ROUNDS):
        inverse = np.linalg.inv(np.tensordot(weights, grams, 1))
        # As a correction, which also mends the rounding that regressors far from 0 bring.
        parameter = parameter + inverse @ ((residuals * weights).ravel() @ rows.conj())
        residuals = d - (rows @ parameter).reshape(d.shape)
        squares = abs(residuals) ** 2
        # Each node's residuals lack the degrees of freedom that it lends to the parameter.
        lent = weights * np.einsum("kij,ji->k", grams, inverse).real
        growth = counts / np.maximum(counts - lent, 1e-3)
        variances = per_reading(squares.sum(axis=0) * growth)
        # A stuck sensor is fitted exactly by some parameter, and must not get all the weight.
        floor = 1e-4 * np.median(variances) or variances.max() or 1
        before, weights = weights, 1 / np.maximum(variances, floor)
        if np.allclose(weights, before, 1e-6, 0):
            break
    # Each step's part in the parameter's error.
    influence = np.einsum("kmt,tk->tm", adjoints, residuals * (weights * growth)) @ inverse.T
    spread = total_error(known * (squares * growth - variances), steps)
    spread *= np.sqrt(growth) / np.maximum(counts, 1)
    law = model.noise.bind(nodes).everywhere().nominal_variance()
    covariances, names = per_reading(grams), list(nodes.numbers)
    fit.adopt(
        {
            "model.parameter": Fitted(parameter, total_error(influence, steps)),
            "model.regressor_covariance": Fitted(
                (covariances + covariances.conj().swapaxes(1, 2)) / 2, places=names
            ),
            "model.noise_variance": Fitted(
                variances / law, np.where(own, spread / law, np.nan), names
            ),
        },
        {"model.complex": log.complex or None, "model.snr_db": None, "model.delay_line": None},
    )
    if not own.all():
        few = listing([names[k] for k in np.flatnonzero(~own)])
        fit.notes.append(f"With under {_FEWEST_ROWS} readings, these get the mean profile: {few}.")
    if (memory := _memory(u)) > _MEMORY + 3 / np.sqrt(counts.sum()):
        fit.notes.append(
            f"Successive regressors have a correlation of up to {memory:.2f}, while predict and "
            "simulate take them as independent, with mean 0."
        )
