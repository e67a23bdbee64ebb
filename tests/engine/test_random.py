import numpy as np
import pytest
from harness import draws
from scipy import stats

LAWS = {
    "normal": (lambda rng: rng.standard_normal(4), 4, stats.norm()),
    "many normals": (lambda rng: rng.standard_normal(101), 101, stats.norm()),
    "uniform": (lambda rng: rng.random(4), 4, stats.uniform()),
    "exponential": (lambda rng: rng.standard_exponential(4), 4, stats.expon()),
    "rayleigh": (lambda rng: rng.rayleigh(4), 4, stats.rayleigh()),
    "complex power": (lambda rng: abs(rng.white(4, complex=True)) ** 2, 4, stats.expon()),
    "gamma 0.5": (lambda rng: rng.standard_gamma(0.5), 1, stats.gamma(0.5)),
    "gamma 1": (lambda rng: rng.standard_gamma(1.0), 1, stats.gamma(1)),
    "gamma 300": (lambda rng: rng.standard_gamma(300.0), 1, stats.gamma(300)),
}


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", LAWS)
def test_distribution(name, precision):
    draw, width, law = LAWS[name]
    sample = draws(draw, 1_000_000 // width, width, precision=precision).ravel()
    assert stats.kstest(sample, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", LAWS)
def test_tails(name):
    draw, width, law = LAWS[name]
    chances = np.array([1e-3, 1e-4, 1e-5, 1e-6])

    def beyond(rng):
        x = np.ravel(draw(rng))[:, None]
        return np.concatenate([(x < law.ppf(chances)).sum(0), (x > law.isf(chances)).sum(0)])

    steps = 1_000_000 // width
    (counts,) = draws(beyond, steps, 8, runs=64, summed=True)
    expected = np.tile(chances, 2) * 64 * steps * width
    assert np.all(abs(counts - expected) < 4 * np.sqrt(expected))


def test_a_billion_rayleigh_draws_are_finite_and_positive():
    def faults(rng):
        h = rng.rayleigh(8)
        return np.any(~np.isfinite(h) | (h <= 0))

    assert draws(faults, 2_000_000, runs=64, summed=True) == 0


@pytest.mark.parametrize("word", [0, 1, 2**31, 2**32 - 1])
def test_extreme_bits(word):
    from fadenet.engine import Generator

    class Stuck(Generator):
        def _words(self, count):
            return [np.uint32(word)] * count

    assert 0 < Stuck().rayleigh() < 6.67
    assert 0 < Stuck().random() < 1


def assert_uncorrelated(columns):
    for transformed in (columns, columns**2):
        correlation = np.corrcoef(transformed.T) - np.eye(columns.shape[1])
        assert abs(correlation).max() < 4.5 / np.sqrt(len(columns))


def test_purposes_positions_and_steps_are_independent():
    def draw(a, b):
        return np.concatenate(
            [a.standard_normal(4), b.standard_normal(4), a.standard_normal(40)[:4]]
        )

    sample = draws(draw, 200_001, 12, purposes=("data", "links"))
    assert_uncorrelated(np.hstack([sample[1:], sample[:-1]]))


def test_runs_and_seeds_are_independent():
    def sums(runs, seed=0):
        return draws(lambda rng: rng.standard_normal(), 100_000, runs=runs, seed=seed, lanes=4)

    by_run = np.diff(np.hstack([sums(runs) for runs in range(1, 7)]), prepend=0)
    assert_uncorrelated(np.hstack([by_run, sums(1, seed=1), sums(1, seed=2)]))


def test_first_draws_of_neighbouring_runs_are_normal():
    runs = 1_000_000
    (moments,) = draws(lambda rng: rng.standard_normal() ** np.arange(1, 5), 1, 4, runs=runs)
    assert np.all(abs(moments / runs - [0, 1, 0, 3]) < 4 * np.sqrt(np.array([1, 2, 15, 96]) / runs))


@pytest.mark.parametrize("name", LAWS)
def test_draws_do_not_depend_on_lanes_threads_or_compilation(name):
    draw, width, _ = LAWS[name]
    expected = draws(draw, 5, width, runs=37, device="numpy")
    for lanes, threads in [(1, 1), (2, 3), (8, 2), (16, 1), (32, 1)]:
        actual = draws(draw, 5, width, runs=37, lanes=lanes, threads=threads)
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)
