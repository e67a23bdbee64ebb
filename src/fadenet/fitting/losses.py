"""One link's losses: independent, or Gilbert and Elliott's two hidden states."""

from typing import NamedTuple

import numpy as np

from fadenet.fitting.link_log import DELIVERED, LOST, UNKNOWN
from fadenet.fitting.uncertainty import total_error

_FEWEST = 10  # of lost messages and of delivered ones, for bursts to be looked for
_EDGE = 12.0  # of a logit, where a chance counts as 0 or 1


class Losses(NamedTuple):
    """The chance of a loss in the good state, and the settings of `Bursts`."""

    loss: float
    enter: float = 0.0
    leave: float = 1.0
    bad_loss: float = 1.0


class _Likelihood:
    """The forward recursion as a tree of matrix products, in which equal branches are shared."""

    def __init__(self, fates: np.ndarray) -> None:
        self._levels: list[tuple[np.ndarray, ...]] = []
        symbols, kinds = fates.astype(np.int64), 3
        while len(symbols) > 1:  # the symbol `kinds` stands for the identity
            symbols = np.append(symbols, [kinds] * (len(symbols) % 2)).astype(np.int64)
            pairs, symbols = np.unique(
                symbols[::2] * (kinds + 1) + symbols[1::2], return_inverse=True
            )
            self._levels.append((*np.divmod(pairs, kinds + 1), np.bincount(symbols)))
            kinds = len(pairs)

    def __call__(self, law: Losses) -> float:
        moves = np.array([[1 - law.enter, law.enter], [law.leave, 1 - law.leave]])
        arrives = (1 - law.loss) * np.array([1, 1 - law.bad_loss])
        products, total = moves * np.array([1 - arrives, arrives, [1, 1]])[:, None], 0.0
        for left, right, counts in self._levels:
            products = np.concatenate([products, np.eye(2)[None]])
            products = products[left] @ products[right]
            sizes = products.sum(axis=(1, 2))
            products /= sizes[:, None, None]
            total += counts @ np.log(sizes)
        steady = np.array([law.leave, law.enter]) / (law.enter + law.leave)
        return float(total + np.log(steady @ products[0].sum(axis=1)))


def mean_loss(fates: np.ndarray) -> tuple[Losses, Losses]:
    """The share that is lost, and its standard error."""
    steps = np.flatnonzero(fates != UNKNOWN)
    lost = (fates[steps] == LOST).astype(float)
    return Losses(lost.mean()), Losses(float(total_error(lost, steps)) / len(lost), *[np.nan] * 3)


def _clustered(fates: np.ndarray, loss: float) -> bool:
    """Whether losses are correlated over 2, 8 or 32 messages, by 3 standard deviations."""
    x = np.where(fates == UNKNOWN, 0, (fates == LOST) - loss)
    sums = np.cumsum([x[lag:] @ x[:-lag] for lag in range(1, 33)]) / (x @ x)
    return any(sums[k - 1] > 3 * np.sqrt(k / np.sum(fates != UNKNOWN)) for k in (1, 8, 32))


def _hidden(
    likelihood: _Likelihood, start: Losses, free: list[int]
) -> tuple[float, Losses, Losses]:
    """The best log-likelihood with these settings free, where it is, and the standard errors."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    def law(logits: np.ndarray) -> Losses:
        values = np.array(start)
        values[free] = expit(logits)
        return Losses(*values)

    def cost(logits: np.ndarray) -> float:
        return -likelihood(law(logits))

    bounds = [(-_EDGE, _EDGE)] * len(free)
    best = minimize(cost, logit(np.array(start)[free]), bounds=bounds, options={"eps": 1e-6})
    nudges, x = 0.01 * np.eye(len(free)), best.x
    curvature = [
        [cost(x + a + b) - cost(x + a - b) - cost(x - a + b) + cost(x - a - b) for a in nudges]
        for b in nudges
    ]
    variances, errors = np.diagonal(np.linalg.pinv(curvature)) * 4 * 0.01**2, np.full(4, np.nan)
    errors[free] = np.sqrt(np.where(variances > 0, variances, np.nan)) * expit(x) * expit(-x)
    return -best.fun, law(x), Losses(*errors)


def bursty_loss(fates: np.ndarray, links: int) -> tuple[Losses, Losses]:
    """The law with the least BIC, and its standard errors.

    The more `links` a log has, the more evidence bursts need, or chance would give some to one.
    """
    plain = mean_loss(fates)
    lost, delivered, loss = np.sum(fates == LOST), np.sum(fates == DELIVERED), plain[0].loss
    if min(lost, delivered) < _FEWEST or not _clustered(fates, loss):
        return plain
    likelihood, price = _Likelihood(fates), np.log(lost + delivered) / 2
    leave = np.clip(np.sum((fates[:-1] == LOST) & (fates[1:] != LOST)) / lost, 1e-4, 0.9)
    enter = min(leave * loss / (1 - loss), 0.9)
    candidates = [(likelihood(plain[0]) - price + np.log(links), *plain)]
    for start, free in (
        (Losses(0.0, enter, leave), [1, 2]),
        (Losses(0.0, enter / 2, leave / 3, 0.7), [1, 2, 3]),
        (Losses(loss / 3, enter / 3, leave / 2), [0, 1, 2]),
        (Losses(loss / 3, enter / 5, leave / 4, 0.7), [0, 1, 2, 3]),
    ):
        best, law, errors = _hidden(likelihood, start, free)
        candidates.append((best - price * len(free), law, errors))
    return max(candidates, key=lambda candidate: candidate[0])[1:]
