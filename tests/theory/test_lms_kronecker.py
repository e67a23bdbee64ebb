"""The theory against a dense Kronecker solve of the whole state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from theory.lms_networks import STRATEGIES, draw, plain, predicted, scenario_of

from fadenet.theory.lms.stein import Stein

FADING = {"mean": 0.95, "second": 0.93, "link_noise": 0.002}
LINKS = {"ideal": {}, "fading": FADING, "lossy": FADING | {"arrival": 0.7}}


def assert_same_steady_state(book, rtol=1e-9, radii=True):
    ours = predicted(scenario_of(book))
    assert ours["applies"], ours["reason"]
    if radii:
        mean, square = book.radii()
        assert_allclose(
            [ours["mean_spectral_radius"], ours["spectral_radius"]], [mean, square], 1e-8
        )
        assert (ours["mean_stable"], ours["stable"]) == (mean < 1, square < 1)
        if square >= 1:
            assert np.isnan(ours["msd"]).all() and ours["reason"]
            return
    if book.strategy != "centralized":  # whose copies make the dense system singular
        for name, expected in book.steady().items():
            assert_allclose(ours[name], expected.astype(float), rtol, 1e-12 * (name == "bias"))


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("links", LINKS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_steady_state_and_radii(strategy, links, complex):
    assert_same_steady_state(draw(strategy, complex=complex, **LINKS[links]))


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("links", ["fading", "lossy"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_curves_with_drift_and_jumps(strategy, links, complex):
    book = draw(strategy, complex=complex, drift=0.01, **LINKS[links])
    jumps = {1: 2 * book.parameter, 20: -book.parameter[::-1], 99: book.parameter}
    ours = predicted(scenario_of(book, 40, jumps), curves=True)
    for name, expected in book.curves(40, jumps).items():
        assert_allclose(ours[f"{name}_curve"], expected, 1e-10)


@pytest.mark.parametrize("arrival", [1, 0.7])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_curves_that_settle_early_still_follow_the_drift_to_a_jump(strategy, arrival):
    book = draw(strategy, 6, 1, drift=0.01, link_noise=0.002, covariances=np.ones((6, 1, 1)))
    book.arrival = arrival
    jumps = {600: -book.parameter}
    scenario = scenario_of(book, 1200, jumps)
    ours = predicted(scenario, curves=True)
    for name, expected in book.curves(1200, jumps).items():
        assert_allclose(ours[f"{name}_curve"], expected, 1e-10, 1e-12)
        assert_allclose(ours[name], expected[-1], 1e-10, 1e-12)


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize(
    ("strategy", "arrival"),
    [("incremental", 1), ("incremental", 0.4), ("centralized", 1), ("atc", 1)],
)
def test_more_taps_than_are_tabulated(strategy, arrival, complex):
    book = draw(strategy, 2, 9, complex, arrival=arrival, **FADING)
    assert_same_steady_state(book)
    ours = predicted(scenario_of(book, 5), curves=True)
    for name, expected in book.curves(5, {}).items():
        assert_allclose(ours[f"{name}_curve"], expected, 1e-10)


@pytest.mark.parametrize("complex", [False, True])
def test_complex_modes(complex):
    ring = np.roll(np.eye(13), 1, axis=1)  # one way round, so that the modes are complex
    book = draw("cta", 13, 4, complex, weights=0.6 * np.eye(13) + 0.4 * ring, **LINKS["lossy"])
    first, second, noise = book.maps
    mean = np.append(np.zeros(52), book.parameter)
    moment = np.outer(mean, mean.conj()).ravel()
    for _ in range(800):  # a dense solve of this size would take seconds
        mean, moment = first @ mean, second @ moment + noise
    ours = predicted(scenario_of(book))
    for name, expected in book.readings(moment, moment, mean).items():
        assert_allclose(ours[name], expected, 1e-9)


@settings(max_examples=60)
@given(
    strategy=st.sampled_from(STRATEGIES),
    nodes=st.integers(1, 4),
    taps=st.integers(1, 3),
    complex=st.booleans(),
    seed=st.integers(0, 10_000),
    scale=st.sampled_from([0.01, 1, 4, 10]),
    arrival=st.sampled_from([1, 0.9, 0.3, 0]),
    gain=st.sampled_from([(1, 1), (0.7, 0.6), (1, 1.3), (1.1, 1.25)]),
)
def test_any_network(strategy, nodes, taps, complex, seed, scale, arrival, gain):
    """Sparse and negative weights, nodes apart, and steps on both sides of the stable range."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(-0.1, 0.5, (nodes, nodes)) * (rng.random((nodes, nodes)) < 0.6)
    weights += np.diag(1 - weights.sum(axis=1))
    book = draw(strategy, nodes, taps, complex, seed, weights=weights, link_noise=0.01)
    book.steps, book.arrival = book.steps * scale * rng.choice([0.1, 1], nodes), arrival
    book.mean, book.second = gain
    assert_same_steady_state(book, rtol=1e-8)


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("shape", ["dense", "slow", "defective"])
def test_the_preconditioner_solves_the_stein_equation(shape, complex):
    """A wrong one would only make the other tests slow."""
    rng, size = np.random.default_rng(0), 101
    a, root = rng.normal(size=(2, size, size, 2)) @ [1, 1j if complex else 0] / (3 * size**0.5)
    b = np.triu(a, 1) + 0.5 * np.eye(size) if shape == "defective" else a
    b = b * (1 - 1e-6) / abs(np.linalg.eigvals(b)).max() if shape == "slow" else b
    stein, right = Stein.of(b - np.eye(size)), root @ root.conj().T
    for solver, matrix, shift in [
        (stein, b, 0),
        (stein, b, 0.3),
        (stein.backward(), b.conj().T, 0),
    ]:
        x = solver.solve(right, shift)
        assert_allclose((1 + shift) * x - matrix @ x @ matrix.conj().T, right, atol=1e-5)


def test_a_ring_whose_links_differ_in_loss():
    """One lossless link and one that is dead or nearly so, against the stacked recursion."""
    for worst in (0.95, 1.0):
        book = draw("incremental", 4, **FADING)
        book.arrival = 1 - np.array([0.3, 0, worst, 0.5])
        assert_same_steady_state(book)


def test_a_sparse_network_with_tiny_steps_has_its_radius():
    """Its products are sparse, and its radius lies too near the mean's for single precision."""
    scenario = plain("atc", 90, 1, step=1e-5, links__loss=0.2)
    ours = predicted(scenario)
    assert_allclose(1 - ours["spectral_radius"], 2e-5, 1e-4)
    assert_allclose(ours["network_msd"], 1e-5 * 0.01 / (2 * 90), 0.2)  # as the step goes to 0


@pytest.mark.parametrize("arrival", [1, 0.6])
@pytest.mark.parametrize("taps", [2, 9])
def test_complex_data_with_real_covariances(taps, arrival):
    real = draw("incremental", 2, taps).covariances
    book = draw("incremental", 2, taps, True, covariances=real, arrival=arrival, **FADING)
    assert_same_steady_state(book)


def test_a_long_ring_has_the_same_curves_before_and_after_it_is_tabulated():
    """Equal nodes take the steps of one node that hears itself: here, of a ring of two."""
    links = {"fading": {"kind": "moments", "mean": 0.9999, "second_moment": 0.9999}}
    long, short = (
        predicted(plain("incremental", n, step=1e-4, links=links, simulation__iterations=i), True)
        for n, i in ((150, 50), (2, 3750))
    )
    for name in ("msd_curve", "emse_curve", "bias_curve"):
        assert_allclose(long[name].ravel(), short[name].ravel(), 1e-9)


def test_halves_of_a_ring_that_each_see_one_direction():
    """Each half leaves next to nothing of its own direction, and the radius keeps its digits."""
    covariances = np.repeat([np.diag([1.0, 0]), np.diag([0, 1.0])], 200, axis=0)
    ours = predicted(plain("incremental", 400, step=0.3, model__regressor_covariance=covariances))
    assert_allclose(ours["mean_spectral_radius"], 0.7**200, 1e-10)
    assert_allclose(ours["spectral_radius"], (1 - 2 * 0.3 + 3 * 0.3**2) ** 200, 1e-10)


def test_defective_weights():
    """Down a one-way line of equal nodes, the Jordan blocks are about as long as the line."""
    weights = 0.5 * (np.eye(7) + np.eye(7, k=-1))
    weights[0, 0] = 1
    one = draw("isolated", 1)
    equal = {"covariances": one.covariances.repeat(7, axis=0), "steps": one.steps.repeat(7)}
    book = draw("atc", 7, weights=weights, **equal, **LINKS["lossy"])
    assert_same_steady_state(book, radii=False)
    assert_allclose(predicted(scenario_of(book))["spectral_radius"], one.radii()[1], 1e-12)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
@pytest.mark.parametrize("arrival", [1, 0.75])
@pytest.mark.parametrize("strategy", ["incremental", "atc", "cta", "consensus", "isolated"])
def test_tiny_steps_and_a_large_spread_lose_no_accuracy(strategy, arrival):
    """The dense solve needs extended precision here: 1 − ρ is about 1e-9."""
    basis = np.array([[0.8, 0.6], [-0.6, 0.8]])
    covariances = np.array([basis * [1, small] @ basis.T for small in (1e-3, 2e-3, 5e-4)])
    tiny = {"steps": np.full(3, 1e-6), "covariances": covariances, "real": np.longdouble}
    assert_same_steady_state(draw(strategy, arrival=arrival, **tiny), 2e-9, radii=False)
