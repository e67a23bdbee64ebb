"""A layer of polynomials as sparse matrices, which move a mean and a covariance.

The layer is  y = Σ ξₐ·Aₐ·x,  over the products of random atoms ξₐ, where x includes a 1. As these
are independent of x, whose mean is m and covariance P,

    E y = B·m,    Cov y = B·P·Bᵀ + Σ Cov(ξₐ, ξᵦ)·Aₐ·(P + m·mᵀ)·Aᵦᵀ,    with B = Σ E ξₐ·Aₐ.

Only products that share a source have a covariance, so the sum is sparse.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.limits import require
from fadenet.theory.symbolic.polynomial import (
    Known,
    Number,
    Polynomial,
    Variable,
    terms_of,
    value_of,
)
from fadenet.theory.symbolic.sources import Monomial, Source

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

MOST_PAIRS = 30_000_000  # of terms whose coefficients are correlated


class AffineMap(NamedTuple):
    """Writes  matrix·x + offset  at the places `rows`, with a random part of mean 0.

    Those rows that have a covariance come first. `noise` gives that of their random part, from the
    mean, or None for no mean and no noises, and the covariance of x.
    """

    rows: np.ndarray
    matrix: "csr_array"
    offset: np.ndarray
    varying: "csr_array"  # the part of the matrix among the places that have a covariance
    noise: Callable[[np.ndarray | None, np.ndarray], np.ndarray | float]


def _selection(columns: np.ndarray, width: int) -> "csr_array":
    from scipy.sparse import csr_array

    count = len(columns)
    return csr_array((np.ones(count), columns, np.arange(count + 1)), (count, width))


def moments_of(monomials: list[Monomial], uses: np.ndarray) -> tuple[np.ndarray, "csr_array"]:
    """The mean of each product of random atoms, and their covariances. Each is in `uses` terms.

    A mean of a product is the product of its means over each source.
    """
    from scipy.sparse import csr_array

    parts: dict[Source, dict[Monomial, int]] = {}
    entries = []  # of a monomial, one of its sources, and the number of its part in that
    for k, monomial in enumerate(monomials):
        for source in dict.fromkeys(atom.joint for atom in monomial):
            own, part = parts.setdefault(source, {(): 0}), monomial
            if len(monomial) > 1:
                part = tuple(atom for atom in monomial if atom.joint is source)
            entries.append((k, source, own.setdefault(part, len(own))))
    count, numbers = len(monomials), {source: k + 1 for k, source in enumerate(parts)}
    if not entries:
        return np.ones(count), csr_array((count, count))
    owners, sources, within = np.array([(k, numbers[x], n) for k, x, n in entries]).T
    pairs = np.square(np.bincount(sources, uses[owners])).sum()
    require(pairs, MOST_PAIRS, "the number of pairs of correlated terms in a stage")
    # Source 0 has only the number 1, and fills up the monomials that have few.
    tables = [np.ones((1, 1)), *(source.moments(list(own)) for source, own in parts.items())]
    sizes, flat = np.array([len(x) for x in tables]), np.concatenate([x.ravel() for x in tables])
    columns = np.arange(len(owners)) - np.searchsorted(owners, owners)
    source_of, part_of = np.zeros((2, count, columns.max() + 1), int)
    source_of[owners, columns], part_of[owners, columns] = sources, within
    rows = (np.cumsum(sizes**2) - sizes**2)[source_of] + part_of * sizes[source_of]
    incidence = csr_array((np.ones(len(owners)), (owners, sources)), (count, len(tables)))
    # For each pair that shares a source, E[a·b] is the product over a's sources of the joint
    # moment with b's part in each, which may be empty, times the means of b's other parts.
    a, b = (incidence @ incidence.T).tocoo().coords
    products, left = np.ones(len(a)), flat[rows[b]]
    for column in range(rows.shape[1]):
        shared = source_of[a, column, None] == source_of[b]
        products *= flat[rows[a, column] + (shared * part_of[b]).sum(axis=1)]
        left[shared] = 1
    means = flat[rows].prod(axis=1)
    covariances = csr_array(
        (products * left.prod(axis=1) - means[a] * means[b], (a, b)), (count,) * 2
    )
    covariances.eliminate_zeros()
    return means, covariances


class LinearLayer:
    """The formulas of some variables, over a vector of places of which `size` have a covariance."""

    def __init__(
        self, formulas: dict[Variable, Number], places: dict[int, int], size: int, length: int
    ) -> None:
        ordered = sorted(formulas, key=places.__getitem__)
        self._rows, self._size, self._length = np.array([places[y] for y in ordered]), size, length
        self._count = int((self._rows < size).sum())
        products, terms, coefficients = dict[Monomial, int](), [], []
        for row, y in enumerate(ordered):
            for (x, atoms), coefficient in terms_of(formulas[y]).items():
                terms.append(
                    (row, places.get(x, length), products.setdefault(atoms, len(products)))
                )
                coefficients.append(coefficient.real)
        self._row, self._column, product = np.array(terms, int).reshape(-1, 3).T
        self._coefficients = np.array(coefficients, float)
        varies = self._row < self._count
        if (varies != (self._column < size))[self._column < length].any():
            raise NoTheory("a matrix in the state of a rule that is not linear mixes with a vector")
        knowns, randoms = dict[Monomial, int](), dict[Monomial, int]()
        split = [
            [
                table.setdefault(tuple(x for x in atoms if (type(x) is Known) is known), len(table))
                for table, known in ((knowns, True), (randoms, False))
            ]
            for atoms in products
        ]
        self._known, random = np.array(split, int).reshape(-1, 2)[product].T
        self._knowns = [Polynomial({(0, atoms): 1.0}) for atoms in knowns]
        self._fixed: AffineMap | None = None
        uses = np.bincount(random[varies], minlength=len(randoms))
        means, covariances = moments_of(list(randoms), uses)
        self._means = means[random]
        # The mean's terms are summed for each ξ and row before they are squared. Where they cancel,
        # as the truth and an estimate do, that keeps twice the digits.
        self._random = np.flatnonzero(varies & (np.diff(covariances.indptr)[random] > 0))
        keys = random[self._random] * len(ordered) + self._row[self._random]
        keys, self._sum_of = np.unique(keys, return_inverse=True)
        self._sum_rows = _selection(keys % len(ordered), self._count)
        chosen = _selection(keys // len(ordered), len(randoms))
        self._sums = (chosen @ covariances @ chosen.T).tocsr()
        on_state = self._random[self._column[self._random] < size]
        chosen = _selection(random[on_state], len(randoms))
        pairs = (chosen @ covariances @ chosen.T).tocoo()
        self._pairs, self._pair_covariances = [on_state[k] for k in pairs.coords], pairs.data
        self.work = 2 * (len(pairs.data) + self._sums.nnz + len(terms) * size)

    def _on_covariance(self, coefficients: np.ndarray) -> "coo_array":
        """Σ Cov(ξₐ, ξᵦ)·Aₐ ⊗ Aᵦ, which takes the flattened P to its share of Cov y."""
        from scipy.sparse import coo_array

        a, b = self._pairs
        written, read = (
            x[a] * n + x[b] for x, n in ((self._row, self._count), (self._column, self._size))
        )
        data = self._pair_covariances * coefficients[a] * coefficients[b]
        return coo_array((data, (written, read)), (self._count**2, self._size**2))

    def at(self, values: dict[int, float]) -> AffineMap:
        """For these values of the known numbers."""
        from scipy.sparse import csr_array

        if self._fixed:
            return self._fixed
        factors = np.array([value_of(x, values) for x in self._knowns], float)
        coefficients = self._coefficients * factors[self._known]
        shape, count = (len(self._rows), self._length + 1), self._count
        whole = csr_array((coefficients * self._means, (self._row, self._column)), shape)
        on_covariance, random = self._on_covariance(coefficients), self._random
        sum_rows = self._sum_rows.indices
        written = (
            np.repeat(sum_rows, np.diff(self._sums.indptr)) * count + sum_rows[self._sums.indices]
        )
        first = np.repeat(np.arange(len(sum_rows)), np.diff(self._sums.indptr))

        def noise(mean: np.ndarray | None, covariance: np.ndarray) -> np.ndarray | float:
            if not len(random):
                return 0.0
            total = np.reshape(on_covariance @ covariance.ravel(), count**2)
            if mean is not None:
                terms = coefficients[random] * np.append(mean, 1)[self._column[random]]
                sums = np.bincount(self._sum_of, terms)
                products = self._sums.data * sums[first] * sums[self._sums.indices]
                total = total + np.bincount(written, products, math.prod(total.shape))
            return total.reshape(count, count)

        offset = whole[:, [self._length]].toarray().ravel()
        found = AffineMap(self._rows, whole[:, :-1], offset, whole[:count, : self._size], noise)
        if all(x.terms.keys() == {(0, ())} for x in self._knowns):
            self._fixed = found
        return found
