"""Each link's losses: independent, or Gilbert and Elliott's two hidden states."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fadenet.verbs.fit.link_rows import DELIVERED, LOST, UNKNOWN
from fadenet.verbs.fit.newton import maximise_each
from fadenet.verbs.fit.uncertainty import total_error

_FEWEST = 10  # of lost messages and of delivered ones, for bursts to be looked for
_EDGE = 12.0  # of a logit, where a chance counts as 0 or 1
_TOGETHER = 150_000  # messages of the links that are fitted at once, so that all stays in the cache


class Losses(NamedTuple):
    """The chance of a loss in the good state, and the settings of `Bursts`."""

    loss: float
    enter: float = 0.0
    leave: float = 1.0
    bad_loss: float = 1.0


class _Level(NamedTuple):
    """The distinct products of two matrices of the level below, in the order of their links."""

    links: np.ndarray
    left: np.ndarray
    right: np.ndarray  # −1 for the identity, after a link's last matrix
    counts: np.ndarray  # how often each occurs


class _Likelihood:
    """The log-likelihood of each link's fates under a chain with a good and a bad state.

        likelihood = π·M(fate₁)·M(fate₂)⋯M(fateₙ)·1,    M(fate)ᵢⱼ = P(i → j)·P(fate | j)

    with π the chain's steady state. The matrices are multiplied in pairs, the results in pairs
    again, and so on. Equal pairs are multiplied once, and most are equal at the first levels.
    """

    def __init__(self, fates: Sequence[np.ndarray]) -> None:
        lengths = np.array(list(map(len, fates)))
        self._count, self._levels = len(fates), list[_Level]()
        links = np.arange(self._count).repeat(3)  # of each distinct matrix: at first, one a fate
        symbols = np.concatenate(fates) + 3 * np.arange(self._count).repeat(lengths)
        while not self._levels or lengths.max() > 1:
            symbols = np.insert(symbols, np.cumsum(lengths)[lengths % 2 == 1], -1)
            lengths, base = (lengths + 1) // 2, len(links) + 1
            pairs, symbols = np.unique(symbols[::2] * base + symbols[1::2] + 1, return_inverse=True)
            left, right = np.divmod(pairs, base)
            links = links[left]
            self._levels.append(_Level(links, left, right - 1, np.bincount(symbols)))

    def _levels_of(self, links: np.ndarray) -> Iterator[_Level]:
        """As if there were only these links."""
        if len(links) == self._count:
            yield from self._levels
            return
        wanted = np.isin(range(self._count), links)
        kept = wanted.repeat(3)
        for level in self._levels:
            places, kept = np.append(np.cumsum(kept) - 1, -1), wanted[level.links]
            left, right = places[level.left[kept]], places[level.right[kept]]
            yield _Level(level.links[kept], left, right, level.counts[kept])

    def __call__(self, links: np.ndarray, laws: np.ndarray) -> np.ndarray:
        """By link and law. `laws` has those axes and then the fields of `Losses`."""
        loss, enter, leave, bad_loss = np.moveaxis(laws, -1, 0)
        moves = np.array([[1 - enter, enter], [leave, 1 - leave]])
        arrives = np.array([1 - loss, (1 - loss) * (1 - bad_loss)])
        chances = np.stack([1 - arrives, arrives, np.ones_like(arrives)], axis=2)
        # By row, column, matrix and law.
        products = (moves[:, :, :, None] * chances).reshape(2, 2, -1, laws.shape[1])
        total = np.zeros(loss.shape)
        for level in self._levels_of(links):
            left, right = products.take(level.left, 2), products.take(level.right, 2)
            right[:, :, level.right < 0] = np.eye(2)[..., None, None]
            products = np.einsum("ijml,jkml->ikml", left, right)
            sizes = products.sum(axis=(0, 1))
            products *= 1 / sizes
            starts = np.searchsorted(level.links, links)
            total += np.add.reduceat(level.counts[:, None] * np.log(sizes), starts)
        from_good, from_bad = products.sum(axis=1)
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


class _Chains(NamedTuple):
    """For each link, the likeliest law of one form."""

    laws: np.ndarray
    errors: np.ndarray  # standard ones, from the likelihood's curvature
    log_likelihoods: np.ndarray

    @classmethod
    def fit(cls, likelihood: _Likelihood, starts: np.ndarray, free: list[int]) -> "_Chains":
        """These fields of `Losses` are free, as logits, and the others stay as they start."""

        def laws_at(links: np.ndarray, logits: np.ndarray) -> np.ndarray:
            laws = starts[links, None].repeat(logits.shape[1], axis=1)
            laws[..., free] = 1 / (1 + np.exp(-logits))
            return laws

        logits = np.log(starts[:, free] / (1 - starts[:, free]))
        best = maximise_each(lambda links, x: likelihood(links, laws_at(links, x)), logits, _EDGE)
        laws = laws_at(np.arange(len(starts)), best.point[:, None])[:, 0]
        variances = np.diagonal(np.linalg.pinv(best.curvature), axis1=1, axis2=2)
        errors = np.full(laws.shape, np.nan)
        errors[:, free] = np.sqrt(np.where(variances > 0, variances, np.nan))
        return cls(laws, errors * laws * (1 - laws), best.value)


def _least_bic(fates: Sequence[np.ndarray], links: int) -> Iterator[tuple[Losses, Losses] | None]:
    """For each of these links, the best chain, or None if independent losses are better still."""
    lost, delivered = (np.array([np.sum(x == fate) for x in fates]) for fate in (LOST, DELIVERED))
    bursts = np.array([np.sum((x[:-1] == LOST) & (x[1:] != LOST)) for x in fates])
    loss, leave = lost / (lost + delivered), np.clip(bursts / lost, 1e-4, 0.9)
    enter = np.minimum(leave * loss / (1 - loss), 0.9)
    forms = [  # a first guess at `Losses`, and its free fields
        ((0.0, enter, leave, 1.0), [1, 2]),
        ((0.0, enter / 2, leave / 3, 0.7), [1, 2, 3]),
        ((loss / 3, enter / 3, leave / 2, 1.0), [0, 1, 2]),
        ((loss / 3, enter / 5, leave / 4, 0.7), [0, 1, 2, 3]),
    ]
    likelihood, penalty = _Likelihood(fates), np.log(lost + delivered) / 2
    fits, merits = [], []
    for guess, free in forms:
        fits.append(_Chains.fit(likelihood, np.column_stack(np.broadcast_arrays(*guess)), free))
        merits.append(fits[-1].log_likelihoods - penalty * len(free))
    independent = lost * np.log(loss) + delivered * np.log1p(-loss) - penalty
    for k, form in enumerate(np.argmax(merits, axis=0)):
        bursty = merits[form][k] > independent[k] + np.log(links)
        yield (Losses(*fits[form].laws[k]), Losses(*fits[form].errors[k])) if bursty else None


def bursty_losses(fates: Sequence[np.ndarray], links: int) -> list[tuple[Losses, Losses]]:
    """For each link's fates, the law with the least BIC, and its standard errors.

    The more `links` a log has, the more evidence bursts need, or chance would give some to one.
    """
    found = list(map(mean_loss, fates))
    suspects = [
        k
        for k, x in enumerate(fates)
        if min(np.sum(x == LOST), np.sum(x == DELIVERED)) >= _FEWEST
        and _clustered(x, found[k][0].loss)
    ]
    groups = np.cumsum([len(fates[k]) for k in suspects]) // _TOGETHER
    for group in np.unique(groups):
        together = np.array(suspects)[groups == group].tolist()
        for k, chain in zip(together, _least_bic([fates[k] for k in together], links), strict=True):
            found[k] = chain or found[k]
    return found
