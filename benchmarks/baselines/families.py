"""The examples of the gallery as NumPy scripts, vectorised over the nodes and the runs.

Each draws its data once for all its estimators, and yields their estimates after every step.
Arrays are by node, tap and run, which is NumPy's quickest order for them.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.baselines.diffusion import metropolis


class Case(NamedTuple):
    """What an example draws once, such as its graph, is given to its script."""

    adjacency: np.ndarray  # by receiver and sender
    truth: np.ndarray  # by node and tap, with an axis for the runs
    runs: int
    drawn: np.ndarray | None  # anything else
    rng: np.random.Generator

    def zeros(self, count):
        return np.zeros((count, *self.truth.shape[:2], self.runs), self.truth.dtype)

    def normal(self, taps=None, rows=None):
        shape = rows or len(self.truth), taps or self.truth.shape[1], self.runs
        if np.iscomplexobj(self.truth):
            return self.rng.normal(0, 0.5**0.5, (*shape, 2)).view(complex)[..., 0]
        return self.rng.standard_normal(shape)

    def uniform(self, taps=1, rows=None):
        return self.rng.random((rows or len(self.truth), taps, self.runs))

    def response(self, u):
        return self.truth.mT @ u

    def readings(self, noise=0.01):
        while True:
            u = self.normal()
            yield u, self.response(u) + noise**0.5 * self.normal(1)

    def neighbourhoods(self):
        """Each group of nodes with as many neighbours, and rows of themselves and those."""
        hears = self.adjacency + np.eye(len(self.truth))
        for size in np.unique(hears.sum(1)):
            (nodes,) = np.nonzero(hears.sum(1) == size)
            yield nodes, np.nonzero(hears[nodes])[1].reshape(len(nodes), -1)

    def links(self, weights):
        """Receivers, senders, and the matrix that sums what each node hears by these weights."""
        to, of = np.nonzero(self.adjacency)
        return to, of, sparse.csr_array((weights[to, of], (to, range(len(to)))))


def dot(x, y):
    return np.einsum("kar,kar->kr", x, y)[:, None]


def mix(weights, w):
    return (weights @ w.reshape(len(w), -1)).reshape(-1, *w.shape[1:])


def lms(w, u, d, step=0.02):
    return w + step * (d - dot(u, w)) * u.conj()


def centre(w, u, d, step):
    """One estimate, by tap and run, which takes the mean of all nodes' gradients."""
    return w + step / len(u) * np.einsum("kr,kar->ar", d[:, 0] - np.einsum("kar,ar->kr", u, w), u)


def uniform_weights(adjacency):
    hears = adjacency + np.eye(len(adjacency))
    return hears / hears.sum(1, keepdims=True)


def shared_gradient(case, weights):
    """Σ c·u·(d − u·w) over each node's neighbourhood, as a function of w and the readings."""
    to, of, gather = case.links(weights)
    own = np.diag(weights)[:, None, None]

    def gradient(w, u, d, heard):
        terms = (heard[1] - dot(heard[0], w[to])) * heard[0]
        return own * (d - dot(u, w)) * u + mix(gather, terms)

    return gradient, of


def multitask(case):
    same = np.equal.outer(*[np.arange(16) // 2] * 2)
    weights, within = metropolis(case.adjacency), metropolis(case.adjacency * same)
    others = case.adjacency * ~same
    pull = 0.02 * 0.4 * (others / others.sum(1, keepdims=True) - np.eye(16))
    atc, alone, clustered, coupled = case.zeros(4)
    for u, d in case.readings(0.1):
        atc, alone = mix(weights, lms(atc, u, d)), lms(alone, u, d)
        clustered = mix(within, lms(clustered, u, d))
        coupled = mix(within, lms(coupled, u, d) + mix(pull, coupled))
        yield atc, alone, clustered, coupled


def noisy_regressors(case):
    weights, variances = metropolis(case.adjacency), case.drawn[:, None, None]
    (gradient, of), growth = shared_gradient(case, weights), 1 + 0.02 * mix(weights, variances)
    plain, compensated = case.zeros(2)
    for u, d in case.readings():
        u += variances**0.5 * case.normal()
        heard = u[of], d[of]
        plain = mix(weights, plain + 0.02 * gradient(plain, u, d, heard))
        compensated = mix(weights, growth * compensated + 0.02 * gradient(compensated, u, d, heard))
        yield plain, compensated


def asynchronous(case):
    weights, estimates = metropolis(case.adjacency), case.zeros(3)
    for u, d in case.readings():
        active = case.uniform() < 0.5
        steps = 0.02, 0.02 * active, 0.04 * active
        estimates = [mix(weights, lms(w, u, d, s)) for w, s in zip(estimates, steps, strict=True)]
        yield estimates


def logistic(case):
    weights, (alone, atc, central) = metropolis(case.adjacency), case.zeros(3)
    scores = []
    while True:
        u = case.normal()
        odds = np.exp(-case.response(u))
        right = case.uniform() * (1 + odds) < 1
        u *= np.where(right, 1.0, -1.0)
        best, changes = np.log1p(np.where(right, odds, 1 / odds)).mean(), []
        for w in (alone, atc, central):
            growth = 1 + np.exp(-dot(u, w))
            scores.append((np.log(growth).mean() - best, np.count_nonzero(growth > 2)))
            changes.append((0.2 - 0.2 / growth) * u)
        alone, atc = alone + changes[0], mix(weights, atc + changes[1])
        central += changes[2].mean(0)
        yield alone, atc, central[:1]


def detection(case):
    weights, (alone, atc), scores = metropolis(case.adjacency), case.zeros(2), []
    while True:
        y = 0.1 + case.normal()
        errors = y - 0.1 * alone, y - 0.1 * atc
        scores.append([np.vdot(e, e) for e in errors])
        scores.append([np.count_nonzero(w < 0) for w in (alone, atc)])
        alone, atc = alone + 0.2 * errors[0], mix(weights, atc + 0.2 * errors[1])
        yield alone, atc


def random_features(case):
    weights, (alone, atc), waves = metropolis(case.adjacency), case.zeros(2), case.drawn
    while True:
        u = (2 / len(waves)) ** 0.5 * np.cos(waves[:, :-1] @ case.normal(2) + waves[:, -1:])
        d = case.response(u) + 0.1 * case.normal(1)
        alone, atc = lms(alone, u, d, 0.5), mix(weights, lms(atc, u, d, 0.5))
        yield alone, atc


def graph_signal(case):
    weights, (alone, atc), u = metropolis(case.adjacency), case.zeros(2), case.drawn[..., None]
    while True:
        d, step = case.response(u) + 0.1 * case.normal(1), 0.05 * (case.uniform() < 0.5)
        alone = alone + step * (d - u.mT @ alone) * u
        atc = mix(weights, atc + step * (d - u.mT @ atc) * u)
        yield alone, atc


def alpha_stable(case, alpha=1.3):
    weights, (plain, sign, huber) = metropolis(case.adjacency), case.zeros(3)
    while True:
        u, angle = case.normal(), np.pi * (case.uniform() - 0.5)
        rest = np.cos((1 - alpha) * angle) / case.rng.standard_exponential(angle.shape)
        noise = np.sin(alpha * angle) * np.cos(angle) ** (-1 / alpha) * rest ** (1 / alpha - 1)
        d = case.response(u) + 0.1 / 2**0.5 * noise
        plain = mix(weights, lms(plain, u, d))
        sign = mix(weights, sign + 0.005 * np.sign(d - dot(u, sign)) * u)
        huber = mix(weights, huber + 0.02 * np.clip(d - dot(u, huber), -0.2, 0.2) * u)
        yield plain, sign, huber


def sparse_echo(case):
    weights, (nlms, proportionate, projection) = metropolis(case.adjacency), case.zeros(3)
    u = np.repeat(case.normal(1), 32, axis=1)
    d = case.response(u)
    square = dot(u, u)
    while True:
        last, last_d, last_square = u, d, square
        u = np.concatenate([0.9 * u[:, :1] + 0.19**0.5 * case.normal(1), u[:, :-1]], axis=1)
        d, square = case.response(u) + 0.001**0.5 * case.normal(1), dot(u, u)
        nlms = mix(weights, lms(nlms, u, d, 0.3 / square))
        gains = abs(proportionate)
        gains += gains.mean(1, keepdims=True) + 1e-12
        gains *= u
        gains *= 0.3 * (d - dot(u, proportionate)) / dot(u, gains)
        proportionate = mix(weights, proportionate + gains)
        a, b, c = square + 0.1, dot(u, last), last_square + 0.1
        e, f, step = d - dot(u, projection), last_d - dot(last, projection), 0.3 / (a * c - b * b)
        projection += step * (c * e - b * f) * u
        projection = mix(weights, projection + step * (a * f - b * e) * last)
        yield nlms, proportionate, projection


def variable_step(case):
    weights, (plain, variable, fourth), step = metropolis(case.adjacency), case.zeros(3), 0.05
    for u, d in case.readings(0.05):
        plain = mix(weights, lms(plain, u, d, 0.05))
        e = d - dot(u, variable)
        variable = mix(weights, variable + step * e * u)
        step = np.minimum(0.97 * step + 0.005 * e * e, 0.05)
        e = d - dot(u, fourth)
        fourth = mix(weights, fourth + 0.02 * e * e * e * u)
        yield plain, variable, fourth


def exact_diffusion(case):
    weights = metropolis(case.adjacency)
    halfway = (weights + np.eye(len(weights))) / 2
    atc, exact, psi, tracking, y, s = case.zeros(6)
    for u, d in case.readings():
        atc = mix(weights, lms(atc, u, d, 0.01))
        last, psi = psi, lms(exact, u, d, 0.01)
        exact = mix(halfway, psi + exact - last)
        last, s = s, 0.01 * (d - dot(u, tracking)) * u
        y += s - last
        tracking, y = mix(weights, tracking + y), mix(weights, y)
        yield atc, exact, tracking


def push_sum(case):
    weights, shares = case.drawn, uniform_weights(case.adjacency.T).T
    (atc, z, w), mass = case.zeros(3), np.ones((len(shares), 1, 1))
    for u, d in case.readings():
        atc = mix(weights, lms(atc, u, d, 0.005))
        z, mass = mix(shares, z + 0.005 * (d - dot(u, w)) * u), mix(shares, mass)
        w = z * (1 / mass)
        yield atc, w


def rounds(case, by_power=False):
    """Over ideal links, and no others, one power of the weights can stand for all the rounds."""
    weights, estimates, central = (
        metropolis(case.adjacency),
        list(case.zeros(3)),
        case.zeros(1)[0, 0],
    )
    mixings = [
        [np.linalg.matrix_power(weights, n)] if by_power else [weights] * n for n in (1, 5, 50)
    ]
    for u, d in case.readings():
        for k, matrices in enumerate(mixings):
            estimates[k] = lms(estimates[k], u, d, 0.1)
            for matrix in matrices:
                estimates[k] = mix(matrix, estimates[k])
        central = centre(central, u, d, 0.1)
        yield *estimates, central[None]


def shared_readings(case):
    gradient, of = shared_gradient(case, uniform_weights(case.adjacency))
    own, whole, noisy = case.zeros(3)
    for u, d in case.readings():
        heard, own = (u[of], d[of]), lms(own, u, d)
        whole += 0.02 * gradient(whole, u, d, heard)
        heard = [x + 0.1**0.5 * case.normal(x.shape[1], len(of)) for x in heard]
        noisy += 0.02 * gradient(noisy, u, d, heard)
        yield own, whole, noisy


def federated(case):
    estimates = case.zeros(3)
    for i, (u, d) in enumerate(case.readings(), 1):
        estimates = [lms(w, u, d) for w in estimates]
        if i % 5 == 0:
            heard, noise = case.uniform() < 0.8, 0.1 * case.normal()
            noises = 0, (noise * heard)[1:].sum(0), noise[0]
            for w, added in zip(estimates, noises, strict=True):
                w[:] = ((w * heard).sum(0) + added) / heard.sum(0)
        yield estimates


def attacks(case):
    weights, groups = metropolis(case.adjacency), list(case.neighbourhoods())
    to, of, gather = case.links(case.adjacency)
    (mean, median, trimmed, judged), losses, own = case.zeros(4), 0, 0

    def sent(w):
        w[[5, 15]] = 5
        return w

    def middle(w, trim):
        found = np.empty_like(w)
        for nodes, rows in groups:
            dropped = min(trim, (rows.shape[1] - 1) // 2)
            found[nodes] = np.sort(w[rows], axis=1)[:, dropped:-dropped].mean(1)
        return found

    for i, (u, d) in enumerate(case.readings()):
        mean = mix(weights, sent(lms(mean, u, d)))
        median = middle(sent(lms(median, u, d)), 16)
        trimmed = middle(sent(lms(trimmed, u, d)), 1)
        e, rate = d - dot(u, judged), 0.05 if i else 1
        judged = sent(judged + 0.02 * e * u)
        heard = judged[of]
        own += rate * (e * e - own)
        losses += rate * ((d[to] - dot(u[to], heard)) ** 2 - losses)
        trust = own[to] / losses
        trust *= trust >= 1
        judged = (judged + mix(gather, trust * heard)) / (1 + mix(gather, trust))
        yield mean, median, trimmed, judged


def compression(case):
    weights = metropolis(case.adjacency)
    whole, partial, rounded, largest, q, r = case.zeros(6)
    for u, d in case.readings():
        whole = mix(weights, lms(whole, u, d))
        psi, draws = lms(partial, u, d), case.uniform(16)
        sent = (draws <= np.sort(draws, axis=1)[:, 3:4]).astype(float)
        partial = psi + mix(weights, sent * psi) - mix(weights, sent) * psi
        change = lms(rounded, u, d) - q
        cell = abs(change).max(1, keepdims=True) / 2
        q += (np.clip(np.floor(change / cell), -2, 1) + 0.5) * cell
        change = lms(largest, u, d) - r
        sizes = abs(change)
        r += change * (sizes >= np.sort(sizes, axis=1)[:, -4:-3])
        rounded, largest = mix(weights, q), mix(weights, r)
        yield whole, partial, rounded, largest


def silence(case):
    weights, (always, at_random, with_news, q) = metropolis(case.adjacency), case.zeros(4)
    degrees, traffic = case.adjacency.sum(0), []
    for u, d in case.readings():
        always = mix(weights, lms(always, u, d))
        psi, sent = lms(at_random, u, d), (case.uniform() < 0.3).astype(float)
        at_random = psi + mix(weights, sent * psi) - mix(weights, sent) * psi
        change = lms(with_news, u, d) - q
        news = dot(change, change) > 0.005**2
        q += news * change
        with_news = mix(weights, q)
        traffic.append([degrees @ x.sum((1, 2)) for x in (sent, news)])
        yield always, at_random, with_news


def complex_gains(case):
    (to, of, gather), (w,) = case.links(metropolis(case.adjacency)), case.zeros(1)
    for u, d in case.readings():
        w, gain = lms(w, u, d), case.normal(1, len(to))
        heard = gain * w[of] + 0.001**0.5 * case.normal(2, len(to))
        gain += 0.001**0.5 * case.normal(1, len(to))
        power = gain.real**2 + gain.imag**2
        kept = power >= 0.2
        w += mix(gather, heard * (gain.conj() * (kept / power)) - kept * w[to])
        yield (w,)


def _changing(case):
    """ATC on graphs that take turns, and nodes alone, with the readings that they took."""
    atc, alone = case.zeros(2)
    turns = itertools.cycle([metropolis(adjacency) for adjacency in case.drawn])
    for weights, (u, d) in zip(turns, case.readings(), strict=True):
        atc, alone = mix(weights, lms(atc, u, d)), lms(alone, u, d)
        yield atc, alone, u, d


def mobility(case):
    return (step[:2] for step in _changing(case))


def schedule(case):
    central = case.zeros(1)[0, 0]
    for atc, alone, u, d in _changing(case):
        central = centre(central, u, d, 0.02)
        yield alone, atc, central[None]


def learning_curves(script, case, iterations, target, honest=slice(None)):
    """The MSD of the `honest` nodes from the target, by iteration and estimator."""
    msd = []
    for estimates in itertools.islice(script(case), iterations):
        errors = [w[honest] - target[honest][: len(w)] for w in estimates]
        msd.append([np.vdot(e, e).real / (len(e) * case.runs) for e in errors])
    return np.array(msd)
