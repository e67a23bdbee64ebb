"""One link's losses: independent, or Gilbert and Elliott's two hidden states."""

from typing import NamedTuple

import numpy as np

from fadenet.verbs.fit.link_rows import DELIVERED, LOST, UNKNOWN
from fadenet.verbs.fit.uncertainty import total_error

_FEWEST = 10  # of lost messages and of delivered ones, for bursts to be looked for
_EDGE = 12.0  # of a logit, where a chance counts as 0 or 1
_FOR_GRADIENT, _FOR_CURVATURE = 1e-6, 0.01  # nudges of a logit


class Losses(NamedTuple):
    """The chance of a loss in the good state, and the settings of `Bursts`."""

    loss: float
    enter: float = 0.0
    leave: float = 1.0
    bad_loss: float = 1.0


class _Likelihood:
    """The log-likelihood of a link's fates under a chain with a good and a bad state.

        likelihood = π·M(fate₁)·M(fate₂)⋯M(fateₙ)·1,    M(fate)ᵢⱼ = P(i → j)·P(fate | j)

    with π the chain's steady state. The matrices are multiplied in pairs, the results in pairs
    again, and so on. Equal pairs are multiplied once, and most are equal at the first levels.
    """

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

    def __call__(self, laws: np.ndarray) -> np.ndarray:
        """Of several laws at once, each a row of `Losses`."""
        loss, enter, leave, bad_loss = laws.T
        moves = np.array([[1 - enter, enter], [leave, 1 - leave]])
        arrives = np.array([1 - loss, (1 - loss) * (1 - bad_loss)])
        # By row, column, symbol and law.
        products = moves[:, :, None] * np.stack([1 - arrives, arrives, np.ones_like(arrives)], 1)
        identity, total = np.eye(2)[..., None, None] * np.ones(len(laws)), 0.0
        for left, right, counts in self._levels:
            products = np.concatenate([products, identity], axis=2)
            products = np.einsum("ijsl,jksl->iksl", products.take(left, 2), products.take(right, 2))
            sizes = products.sum(axis=(0, 1))
            products /= sizes
            total += counts @ np.log(sizes)
        from_good, from_bad = products[:, :, 0].sum(axis=1)
        return np.asarray(total + np.log((leave * from_good + enter * from_bad) / (enter + leave)))


def mean_loss(fates: np.ndarray) -> tuple[Losses, Losses]:
    """The share that is lost, and its standard error.

    That is at least what independent losses give by Laplace's rule of succession, so that a few
    messages which all arrived do not show a perfect link.
    """
    steps = np.flatnonzero(fates != UNKNOWN)
    lost, count = (fates[steps] == LOST).astype(float), len(steps)
    chance = (lost.sum() + 1) / (count + 2)
    error = max(total_error(lost, steps) / count, np.sqrt(chance * (1 - chance) / (count + 3)))
    return Losses(lost.mean()), Losses(float(error), *[np.nan] * 3)


def reported_loss(ratios: np.ndarray) -> tuple[Losses, Losses]:
    """From the shares that were delivered in successive spells, which count alike."""
    error = total_error(ratios, np.arange(len(ratios))) / len(ratios) or np.nan
    return Losses(1 - ratios.mean()), Losses(float(error), *[np.nan] * 3)


def _clustered(fates: np.ndarray, loss: float) -> bool:
    """Whether losses are correlated over 2, 8 or 32 messages, by 3 standard deviations."""
    x = np.where(fates == UNKNOWN, 0, (fates == LOST) - loss)
    sums = np.cumsum([x[lag:] @ x[:-lag] for lag in range(1, 33)]) / (x @ x)
    return any(sums[k - 1] > 3 * np.sqrt(k / np.sum(fates != UNKNOWN)) for k in (1, 8, 32))


class _ChainFit:
    """The likeliest law with these settings free, and the others as they start."""

    def __init__(self, likelihood: _Likelihood, start: Losses, free: list[int]) -> None:
        from scipy.optimize import minimize
        from scipy.special import logit

        self._likelihood, self._start, self.free = likelihood, start, free
        bounds = [(-_EDGE, _EDGE)] * len(free)
        best = minimize(self._cost, logit(np.array(start)[free]), jac=True, bounds=bounds)
        self._logits, self.log_likelihood = best.x, -best.fun

    def _laws(self, logits: np.ndarray) -> np.ndarray:
        laws = np.tile(self._start, (len(logits), 1))
        laws[:, self.free] = 1 / (1 + np.exp(-logits))
        return laws

    def _cost(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, and its gradient by forward differences."""
        nudges = _FOR_GRADIENT * np.eye(len(logits) + 1, len(logits), -1)
        costs = -self._likelihood(self._laws(logits + nudges))
        return costs[0], (costs[1:] - costs[0]) / _FOR_GRADIENT

    def outcome(self) -> tuple[Losses, Losses]:
        """The law, and its standard errors from the likelihood's curvature."""
        nudges = _FOR_CURVATURE * np.eye(len(self.free))

        def costs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return np.array([-self._likelihood(self._laws(self._logits + x + b)) for x in a])

        differences = costs(nudges, nudges) - costs(nudges, -nudges)
        differences -= costs(-nudges, nudges) - costs(-nudges, -nudges)
        variances = np.diagonal(np.linalg.pinv(differences)) * 4 * _FOR_CURVATURE**2
        (law,), errors = self._laws(self._logits[None]), np.full(4, np.nan)
        errors[self.free] = np.sqrt(np.where(variances > 0, variances, np.nan))
        return Losses(*law), Losses(*(errors * law * (1 - law)))


def bursty_loss(fates: np.ndarray, links: int) -> tuple[Losses, Losses]:
    """The law with the least BIC, and its standard errors.

    The more `links` a log has, the more evidence bursts need, or chance would give some to one.
    """
    plain = mean_loss(fates)
    lost, delivered, loss = np.sum(fates == LOST), np.sum(fates == DELIVERED), plain[0].loss
    if min(lost, delivered) < _FEWEST or not _clustered(fates, loss):
        return plain
    likelihood, penalty = _Likelihood(fates), np.log(lost + delivered) / 2
    leave = np.clip(np.sum((fates[:-1] == LOST) & (fates[1:] != LOST)) / lost, 1e-4, 0.9)
    enter = min(leave * loss / (1 - loss), 0.9)
    candidates = [
        _ChainFit(likelihood, Losses(0.0, enter, leave), [1, 2]),
        _ChainFit(likelihood, Losses(0.0, enter / 2, leave / 3, 0.7), [1, 2, 3]),
        _ChainFit(likelihood, Losses(loss / 3, enter / 3, leave / 2), [0, 1, 2]),
        _ChainFit(likelihood, Losses(loss / 3, enter / 5, leave / 4, 0.7), [0, 1, 2, 3]),
    ]
    merits = [x.log_likelihood - penalty * len(x.free) for x in candidates]
    if max(merits) <= likelihood(np.array([plain[0]]))[0] - penalty + np.log(links):
        return plain
    return candidates[np.argmax(merits)].outcome()
