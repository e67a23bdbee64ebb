"""Symmetric weights under which averaging converges fastest: the least ‖W − 11ᵀ/n‖."""

import numpy as np

from fadenet.network import Graph, Metropolis
from fadenet.theory.threads import threads_for
from fadenet.verbs.design.request import Skipped
from fadenet.verbs.design.trial import weight_matrix

MIXING_RULES = (
    "fastest",
    "fastest-non-negative",
    "best-constant",
    "max-degree",
    "local-degree",
    "metropolis",
)
_SHARPNESS = (1e1, 1e2, 1e3, 1e4, 1e5)  # of the soft maximum, in units of the spectral gap
_MOST_ITERATIONS = 300


def mixing_rate(graph: Graph, on_links: np.ndarray) -> float:
    return float(np.linalg.norm(weight_matrix(graph, on_links) - 1 / len(graph.nodes), 2))


def seconds_to_mix(graph: Graph) -> float:
    """Nominal. Raises `Skipped` if averaging cannot converge at all."""
    if not graph.two_way:
        raise Skipped("symmetric weights need two-way links")
    if graph.components().any():
        raise Skipped("the network is not connected")
    size = float(len(graph.nodes))
    each = 1e-4 + 1e-7 * size**2 + 3e-10 * size**3 + 2e-7 * len(graph)
    return 2 * len(_SHARPNESS) * _MOST_ITERATIONS * each


def _quicker(graph: Graph, *weights: np.ndarray) -> np.ndarray:
    return min(weights, key=lambda on_links: mixing_rate(graph, on_links))


def _made_non_negative(graph: Graph, on_links: np.ndarray) -> np.ndarray:
    on_links = on_links.clip(0)
    return np.asarray(on_links / max(1, np.bincount(graph.receivers, on_links).max()))


def _fastest(graph: Graph, start: np.ndarray, non_negative: bool) -> np.ndarray:
    """The problem is convex. A soft maximum of the eigenvalues, ever sharper, makes it smooth.

    Negative weights are penalised about as sharply. With a stiffer penalty, or with bounds on so
    many, L-BFGS-B stalls short of the least.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    size, one_way = len(graph.nodes), graph.senders < graph.receivers
    a, b = graph.senders[one_way], graph.receivers[one_way]
    edge_of = np.cumsum(one_way) - 1
    edge_of = np.where(one_way, edge_of, edge_of[graph.find(graph.receivers, graph.senders)])

    def cost(weights: np.ndarray, sharpness: float) -> tuple[float, np.ndarray]:
        matrix = weight_matrix(graph, weights[edge_of])
        values, vectors = np.linalg.eigh(matrix - 1 / size)
        shares = softmax(sharpness * np.array([values, -values]))
        gradient = (vectors * (shares[0] - shares[1])) @ vectors.T
        stiffness = non_negative * sharpness * 10 / size**2
        negatives, own_negatives = np.minimum(weights, 0), np.minimum(np.diagonal(matrix), 0)
        own = np.diagonal(gradient) + stiffness * own_negatives
        value = abs(values).max() - np.log(shares.max()) / sharpness
        value += stiffness * (2 * negatives @ negatives + own_negatives @ own_negatives / 2)
        return value, 2 * gradient[a, b] - own[a] - own[b] + 4 * stiffness * negatives

    best, weights = start, start[one_way]
    for sharpness in _SHARPNESS:
        gap = 1 - mixing_rate(graph, best)
        weights = minimize(
            cost,
            weights,
            args=(sharpness / gap,),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _MOST_ITERATIONS, "ftol": 1e-13, "gtol": 0, "maxcor": 30},
        ).x
        found = weights[edge_of]
        if non_negative:  # the penalty leaves some a little under 0
            found = _made_non_negative(graph, found)
        best = _quicker(graph, best, found)
    return best


def mixing_weights(graph: Graph) -> dict[str, np.ndarray]:
    """On the links of a connected, two-way graph, for each of `MIXING_RULES`."""
    degrees, ones = graph.degrees, np.ones(len(graph))
    metropolis = Metropolis().on_links(graph, lambda: ones)
    with threads_for(len(degrees)):
        laplacian = np.linalg.eigvalsh(np.eye(len(degrees)) - weight_matrix(graph, ones))
        constant = ones * 2 / (laplacian[1] + laplacian[-1])
        fastest = _fastest(graph, constant, non_negative=False)
        start = _quicker(graph, metropolis, _made_non_negative(graph, fastest))
        positive = _fastest(graph, start, non_negative=True)
        fastest = _quicker(graph, fastest, positive)
    local = 1 / np.maximum(degrees[graph.senders], degrees[graph.receivers])
    weights = fastest, positive, constant, ones / degrees.max(), local, metropolis
    return dict(zip(MIXING_RULES, weights, strict=True))
