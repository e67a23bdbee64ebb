"""The textbook theory of an LMS network: Kronecker products of the whole state, solved densely.

It shares no code with fadenet. The state is every node's error and then the truth, and each
stage is a sum of independent random matrices, written out by strategy.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse


def square(a, b=None):
    """The map X → a·X·bᴴ on rows laid end to end."""
    return sparse.kron(a, (a if b is None else b).conj(), format="csr")


@dataclass
class Term:
    """A random matrix, by its mean and the covariance of its Kronecker square, and a noise."""

    mean: object
    spread: object
    noise: object


@dataclass
class Kronecker:
    strategy: str
    steps: np.ndarray
    covariances: np.ndarray
    noise: np.ndarray
    parameter: np.ndarray
    weights: np.ndarray  # a matrix, whose rows sum to 1
    arrival: float = 1.0  # or one a receiver
    mean: float = 1.0
    second: float = 1.0
    link_noise: float = 0.0
    drift: float = 0.0
    real: type = field(default=np.float64)

    def __post_init__(self):
        self.nodes, self.taps = self.covariances.shape[:2]
        self.size, self.errors = (self.nodes + 1) * self.taps, self.nodes * self.taps
        self.eye = sparse.eye_array(self.size, dtype=self.real, format="csr")

    def block(self, *nodes):
        """Picks a node's error from the state, or the sum of several."""
        return sum(self.eye[k * self.taps : (k + 1) * self.taps] for k in nodes)

    def gradient(self, k, out, share=1):
        r, step = self.covariances[k], self.real(self.steps[k]) * share
        r = r.astype(np.result_type(r, self.real))
        isserlis = np.einsum("ad,cb->adbc", r, r)
        if not np.iscomplexobj(self.parameter):
            isserlis = isserlis + np.einsum("ac,bd->adbc", r, r)
        fourth, r = sparse.csr_array(isserlis.reshape(self.taps**2, -1)), sparse.csr_array(r)
        return Term(
            -step * out @ r @ self.block(k),
            step**2 * square(out) @ fourth @ square(self.block(k)),
            step**2 * self.noise[k] * out @ r @ out.T,
        )

    def link(self, k, sender, weight):
        out, truth = self.real(weight) * self.block(k).T, self.block(self.nodes)
        gained, plain = out @ (self.block(sender) - truth), out @ (truth - self.block(k))
        arrival = np.broadcast_to(self.arrival, self.nodes)[k]
        p, m, s = map(self.real, (arrival, self.mean, self.second))
        mean = p * (m * gained + plain)
        both = square(gained, plain) + square(plain, gained)
        second = p * (s * square(gained) + m * both + square(plain))
        return Term(mean, second - square(mean), p * self.link_noise * out @ out.T)

    def stages(self):
        nodes = range(self.nodes)
        if self.strategy == "centralized":
            return [[self.gradient(k, self.block(*nodes).T, 1 / self.nodes) for k in nodes]]
        adapt = [self.gradient(k, self.block(k).T) for k in nodes]
        if self.strategy == "incremental" and self.nodes > 1:
            ring = [self.link(k, (k - 1) % self.nodes, 1) for k in nodes]
            return [[term] for pair in zip(ring, adapt, strict=True) for term in pair]
        pairs = [(k, j) for k, j in np.argwhere(self.weights) if k != j]
        combine = [self.link(k, j, self.weights[k, j]) for k, j in pairs]
        stages = {"atc": [adapt, combine], "cta": [combine, adapt], "consensus": [adapt + combine]}
        return stages.get(self.strategy, [adapt])

    @cached_property
    def maps(self):
        """Of one iteration: for the mean, for the second moment, and the noise that it adds."""
        first, second, noise = self.eye, square(self.eye), np.zeros(self.size**2, self.real)
        for terms in self.stages():
            mean = sum((term.mean for term in terms), self.eye)
            stage = sum((term.spread for term in terms), square(mean))
            added = sum((term.noise for term in terms), 0 * self.eye).toarray().ravel()
            first, second, noise = mean @ first, stage @ second, stage @ noise + added
        return first.toarray(), second, noise

    @cached_property
    def inner(self):
        """Which entries of the second moment are the errors' own."""
        return np.arange(self.size**2).reshape(self.size, -1)[: self.errors, : self.errors].ravel()

    def error_map(self):
        return self.maps[1][self.inner][:, self.inner].toarray()

    def radii(self):
        """Mean and mean square. A centre's copies are equal, so theirs is the sum along a row."""
        first, second = self.maps[0][: self.errors, : self.errors], self.error_map()
        if self.strategy == "centralized":
            read, copy = self.block(0)[:, : self.errors], np.tile(np.eye(self.taps), self.nodes).T
            first, second = read @ first @ copy, square(read) @ second @ np.kron(copy, copy)
        return [abs(np.linalg.eigvals(matrix)).max() for matrix in (first, second)]

    def walk(self):
        return self.drift * np.tile(np.eye(self.taps), (self.nodes + 1,) * 2)

    def readings(self, before, after, mean):
        def blocks(second):
            return np.einsum("kikj->kij", second.reshape((self.nodes + 1, self.taps) * 2))[:-1]

        before, after = blocks(before), blocks(after)
        if self.strategy == "incremental":
            before = np.concatenate([before[-1:], after[:-1]])
        return {
            "msd": np.einsum("kii->k", after).real,
            "emse": np.einsum("kij,kji->k", self.covariances, before).real,
            "bias": np.linalg.norm(mean.reshape(-1, self.taps)[:-1], axis=1),
        }

    def steady(self):
        (first, second, noise), n, w = self.maps, self.errors, self.parameter
        mean = np.append(fixed_point(first[:n, :n], first[:n, n:] @ w), w)
        before = np.outer(mean, mean.conj())
        before[:n, :n] = 0
        fed = (second @ before.ravel() + noise + self.walk().ravel())[self.inner]
        before[:n, :n] = fixed_point(self.error_map(), fed).reshape(n, n)
        return self.readings(before, second @ before.ravel() + noise, mean)

    def curves(self, iterations, jumps):
        (first, second, noise), rows = self.maps, []
        mean = np.tile(self.parameter, self.nodes + 1)
        moment = np.outer(mean, mean.conj())
        forget = np.eye(self.size) - np.tile(self.block(self.nodes).toarray(), (self.nodes + 1, 1))
        for i in range(iterations):
            moment = moment + self.walk() * (i > 0)
            if i in jumps:
                spread = forget @ (moment - np.outer(mean, mean.conj())) @ forget.T
                mean = forget @ mean + np.tile(jumps[i], self.nodes + 1)
                moment = spread + np.outer(mean, mean.conj())
            before, mean = moment, first @ mean
            moment = (second @ moment.ravel() + noise).reshape(moment.shape)
            rows.append(self.readings(before, moment, mean))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def fixed_point(matrix, fed):
    """Refined, so that it has the precision of its arguments even if LAPACK has not."""
    system, kind = np.eye(len(matrix)) - matrix, complex if np.iscomplexobj(fed) else float
    x = np.zeros_like(fed)
    for _ in range(1 if fed.dtype == kind else 4):
        x = x + np.linalg.solve(system.astype(kind), (fed - system @ x).astype(kind))
    return x
