"""Each adaptive rule and strategy in NumPy, vectorised over the runs and the nodes."""

import numpy as np

STEP, FORGETTING, NOISE = 0.02, 0.95, 0.01
SETTINGS = {
    "lms": {},
    "nlms": {},
    "leaky-lms": {"leakage": 0.01},
    "sign-error-lms": {},
    "huber": {"threshold": 1},
    "maximum-correntropy": {"bandwidth": 2},
    "zero-attracting-lms": {"attraction": 1e-4},
}


def _dot(a, b):
    return np.einsum("...a,...a->...", a, b)[..., None]


INCREMENTS = {
    "lms": lambda w, u, e: STEP * e * u,
    "nlms": lambda w, u, e: STEP * e / (1e-6 + _dot(u, u)) * u,
    "leaky-lms": lambda w, u, e: STEP * e * u - STEP * 0.01 * w,
    "sign-error-lms": lambda w, u, e: STEP * np.sign(e) * u,
    "huber": lambda w, u, e: STEP * e.clip(-1, 1) * u,
    "maximum-correntropy": lambda w, u, e: STEP * e * np.exp(e * e / -8) * u,
    "zero-attracting-lms": lambda w, u, e: STEP * e * u - 1e-4 * np.sign(w),
}


def _recursive_least_squares(shape):
    p = np.tile(100 * np.eye(shape[-1]), (*shape[:-1], 1, 1))

    def increment(w, u, e):
        column = (p @ u[..., None])[..., 0]
        root = 1 / np.sqrt(FORGETTING * NOISE + _dot(u, column))
        column *= root
        p[...] -= np.einsum("rka,rkb->rkab", column, column)
        p[...] *= 1 / FORGETTING
        return root * e * column

    return increment


def _step(strategy, network, change, w, u, d):
    match strategy:
        case "isolated":
            return w + change(w, u, d)
        case "atc":
            return network.mixing() @ (w + change(w, u, d))
        case "cta":
            w = network.mixing() @ w
            return w + change(w, u, d)
        case "consensus":
            return network.mixing() @ w + change(w, u, d)
        case "random-exchange":
            w = w[network.swaps()]
            return w + change(w, u, d)
        case "centralized":
            return w[:, :1] + change(w[:, :1], u, d).mean(1, keepdims=True)
        case "flooding":  # of LMS
            errors = network.flooded() * (d.mT - w @ u.mT)
            return w + errors @ u * (STEP / network.nodes)
        case "incremental":
            arrives = network.arrives(network.nodes, 1)
            for k in range(network.nodes):
                heard = np.where(arrives[:, k], w[:, k - 1], w[:, k])
                w[:, k] = heard + change(heard, u[:, k], d[:, k])
            return w


def simulate(kind, strategy, network, wo, iterations):
    """The MSD of every iteration."""
    w, curve, rng = np.zeros((network.runs, network.nodes, len(wo))), [], network.rng
    shape, increment = w.shape, INCREMENTS.get(kind) or _recursive_least_squares(w.shape)
    for _ in range(iterations):
        u = rng.standard_normal(shape)
        d = (u @ wo + rng.normal(0, NOISE**0.5, shape[:2]))[..., None]
        w = _step(strategy, network, lambda w, u, d: increment(w, u, d - _dot(u, w)), w, u, d)
        error = w - wo
        curve.append(_dot(error, error).mean())
    return np.array(curve)
