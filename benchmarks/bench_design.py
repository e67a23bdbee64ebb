"""Design, beside SciPy over a hand-written theory or simulation, and beside CVXPY."""

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.sparse.linalg import eigs

import fadenet
from benchmarks.bench_theory import arrays, study
from benchmarks.measure import import_libraries, race, speedup

LINK_NOISE = 1e-4
NOISY = {
    "links": {"noise_variance": LINK_NOISE},
    "model.noise_variance": {"low": 1e-3, "high": 1e-1, "log": True},
}


def designed(scenario, search, **options):
    return fadenet.design(scenario, search, curves=False, **options).isel(estimator=0)


def step_map(r, step):
    """What an LMS step does to a flattened second moment."""
    kept = np.eye(len(r)) - step * r
    return np.kron(kept, kept) + step**2 * (np.kron(r, r) + np.outer(r, r))


def ring_theory(lms, step):
    """The map of a cycle, and a function for the MSD. One matrix of taps² × taps² a node."""
    maps = [step_map(r, step) for r in lms.covariances]
    noise = LINK_NOISE * np.eye(lms.taps).ravel()
    cycle, fed, inputs = np.eye(lms.taps**2), 0 * noise, []
    for matrix, r, variance in zip(maps, lms.covariances, lms.noise_variances, strict=True):
        inputs.append(matrix @ noise + step**2 * variance * r.ravel())
        cycle, fed = matrix @ cycle, matrix @ fed + inputs[-1]

    def msd():
        p, total = np.linalg.solve(np.eye(len(cycle)) - cycle, fed), 0
        for matrix, added in zip(maps, inputs, strict=True):
            total = total + (p := matrix @ p + added)
        return total[:: lms.taps + 1].sum() / lms.nodes

    return cycle, msd


def atc_theory(lms, step, on_links=None):
    """The same for ATC, with the Kronecker product of the whole state."""
    nodes, taps, size = lms.nodes, lms.taps, lms.nodes * lms.taps
    heard = np.zeros((nodes, nodes))
    heard[lms.receivers, lms.senders] = lms.weights if on_links is None else on_links
    mix = np.kron(heard + np.diag(1 - heard.sum(axis=1)), np.eye(taps))
    mean = mix @ (np.eye(size) - step * block_diag(*lms.covariances))
    whole = np.kron(mean, mean)
    for k, r in enumerate(lms.covariances):
        own = np.arange(k * taps, (k + 1) * taps)
        spread = step**2 * (np.kron(r, r) + np.outer(r, r))
        whole[:, (size * own[:, None] + own).ravel()] += np.kron(mix[:, own], mix[:, own]) @ spread
    fed = (
        step**2 * mix @ block_diag(*(lms.noise_variances[:, None, None] * lms.covariances)) @ mix.T
    )
    fed += np.diag(LINK_NOISE * (heard**2).sum(axis=1).repeat(taps))

    def msd():
        return np.linalg.solve(np.eye(size**2) - whole, fed.ravel())[:: size + 1].sum() / nodes

    return whole, msd


def steps_by_scipy(theory, lms):
    def log_radius(step):
        matrix = theory(lms, step)[0]
        return np.log(abs(eigs(matrix, 1, v0=np.ones(len(matrix)), tol=1e-9)[0][0]))

    most = brentq(log_radius, 0.1, 1.0, rtol=1e-7)
    bounds, options = np.log([1e-4, 0.99 * most]), {"xatol": 1e-4}
    best = minimize_scalar(lambda x: theory(lms, np.exp(x))[1](), bounds=bounds, options=options)
    return most, np.exp(best.x)


def step_row(what, theory, scenario):
    lms, ours = arrays(scenario), designed(scenario, "step")
    most, best = steps_by_scipy(theory, lms)
    np.testing.assert_allclose(ours.max_step, most, 1e-6)
    np.testing.assert_allclose(ours.best_step, best, 1e-3)
    times = race([lambda: designed(scenario, "step"), lambda: steps_by_scipy(theory, lms)], 2)
    return speedup(f"Largest and best step, {what}; SciPy over a dense theory", *times)


def weights_row():
    scenario = study("atc", 8, 2).replace(NOISY)
    lms = arrays(scenario)
    owners = np.append(lms.receivers, np.arange(lms.nodes))

    def log_msd(merits):
        weights = (merits / np.bincount(owners, merits)[owners])[: len(lms.weights)]
        return np.log(atc_theory(lms, lms.node_steps[0], weights)[1]())

    def by_scipy():
        start = np.append(lms.weights, 1 - np.bincount(lms.receivers, lms.weights))
        bounds, options = [(1e-9, None)] * len(start), {"ftol": 3e-5}  # fadenet's, as log MSD ≈ −10
        return np.exp(minimize(log_msd, start, bounds=bounds, options=options).fun)

    found = {}  # a settling time that is never in the way gives both the same problem
    ours, theirs = race(
        [
            lambda: found.update(ours=designed(scenario, "weights", settle=10**6).improved_msd),
            lambda: found.update(theirs=by_scipy()),
        ],
        1,
    )
    np.testing.assert_allclose(found["ours"], found["theirs"], 0.01)
    what = f"{len(lms.weights)} weights of ATC, 8 nodes, 2 taps; L-BFGS over a dense theory"
    return speedup(what, ours, theirs)


def mixing_by_cvxpy(graph):
    """The least ‖W − 11ᵀ/n‖, with any weights and with non-negative ones."""
    import cvxpy

    size, one_way = len(graph.nodes), graph.senders < graph.receivers
    ends = (np.eye(size)[graph.senders] - np.eye(size)[graph.receivers])[one_way]
    weights, rate = cvxpy.Variable(len(ends)), cvxpy.Variable()
    rest = np.eye(size) - 1 / size - ends.T @ cvxpy.diag(weights) @ ends
    within = [rest << rate * np.eye(size), rest >> -rate * np.eye(size)]
    signs = [weights >= 0, abs(ends).T @ weights <= 1]
    problems = (cvxpy.Problem(cvxpy.Minimize(rate), within + more) for more in ([], signs))
    return [problem.solve(solver="SCS", eps=1e-5) for problem in problems]


def mixing_row(nodes):
    scenario = study("atc", nodes, 1).replace(NOISY | {"model.regressor_covariance": 1.0})
    graph = scenario.network.graph()
    ours = designed(scenario, "mixing").mixing_rate[:2]
    np.testing.assert_allclose(ours, mixing_by_cvxpy(graph), atol=2e-4)
    times = race([lambda: designed(scenario, "mixing"), lambda: mixing_by_cvxpy(graph)], 1)
    return speedup(f"Fastest mixing, of any sign and non-negative, {nodes} nodes; CVXPY", *times)


def nlms_msd(lms, step, runs=64, iterations=300, tail=100):
    """Of a ring, by simulation, with the runs in a vector and the same draws for every step."""
    rng, roots = np.random.default_rng(0), np.linalg.cholesky(lms.covariances).mT
    error, total = np.tile(lms.parameter, (runs, 1)), 0.0
    for i in range(iterations):
        rows, links = rng.standard_normal((2, lms.nodes, runs, lms.taps))
        rows, links = rows @ roots, LINK_NOISE**0.5 * links
        noises = lms.noise_variances[:, None] ** 0.5 * rng.standard_normal((lms.nodes, runs))
        gains = step * rows / (rows**2).sum(axis=2, keepdims=True)
        for u, gain, link, noise in zip(rows, gains, links, noises, strict=True):
            error -= link
            error -= gain * (np.vecdot(u, error) + noise)[:, None]
            total += np.vdot(error, error) if i >= iterations - tail else 0
    return total / (runs * tail * lms.nodes)


def simulation_row():
    plain = study("incremental", 20, 4).replace(NOISY)
    simulation = {"runs": 64, "iterations": 300, "tail": 100}
    scenario = plain.replace({"estimators.lms.rule.kind": "nlms", "simulation": simulation})
    lms = arrays(plain)

    def by_scipy():
        search = {"bounds": np.log([1e-3, 1.5]), "options": {"xatol": 0.05}}
        return minimize_scalar(lambda x: nlms_msd(lms, np.exp(x)), **search).fun

    best = designed(scenario, "step").best_step.item()
    np.testing.assert_allclose(nlms_msd(lms, best), by_scipy(), 0.01)
    times = race([lambda: designed(scenario, "step"), by_scipy], 2)
    return speedup("Best step of NLMS on a ring of 20, warm; SciPy over a NumPy simulation", *times)


def rows():
    import_libraries()
    for nodes in (20, 200):
        ring = study("incremental", nodes, 4).replace(NOISY)
        yield step_row(f"ring of {nodes} nodes, 4 taps", ring_theory, ring)
    yield step_row("ATC, 10 nodes, 4 taps", atc_theory, study("atc", 10, 4).replace(NOISY))
    yield weights_row()
    yield mixing_row(40)
    yield simulation_row()
