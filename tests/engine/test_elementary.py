"""Error bounds of the vector functions, against the C library's in extended precision."""

import numpy as np
import pytest
from harness import as_own, compiled_rows
from scipy.special import erf, erfc

RNG = np.random.default_rng(0)
COUNT = 20_000
SPECIAL = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, np.inf, -np.inf, np.nan]


def uniform(limit):
    return RNG.uniform(-limit, limit, COUNT)


def magnitudes(low, high):
    return 10.0 ** RNG.uniform(low, high, COUNT)


# The bound is in units of the last place. Each case takes the largest decimal exponent.
CASES = {
    "exp": (2, lambda top: [np.append(uniform(2.3 * top), uniform(1))]),
    "expm1": (6, lambda top: [np.append(uniform(5), magnitudes(-30, 0))]),
    "log": (4, lambda top: [np.append(magnitudes(-top - 5, top), 1 + uniform(0.5))]),
    "exp2": (2, lambda top: [np.append(uniform(3.3 * top), uniform(1))]),
    "log2": (5, lambda top: [np.append(magnitudes(-top - 5, top), 1 + uniform(0.5))]),
    "log10": (6, lambda top: [np.append(magnitudes(-top - 5, top), 1 + uniform(0.5))]),
    "arccosh": (6, lambda top: [1 + magnitudes(-6, top - 1)]),
    "logaddexp": (3, lambda top: [magnitudes(-1, 3), uniform(30)]),
    "log1p": (6, lambda top: [np.append(magnitudes(-top, top), uniform(1))]),
    "sin": (3, lambda top: [np.append(uniform(10), uniform(1e5))]),
    "cos": (3, lambda top: [np.append(uniform(10), uniform(1e5))]),
    "tan": (5, lambda top: [uniform(10)]),
    "tanh": (6, lambda top: [np.append(uniform(30), magnitudes(-20, 0))]),
    "sinh": (6, lambda top: [np.concatenate([uniform(2.3 * top), uniform(3), magnitudes(-20, 0)])]),
    "cosh": (6, lambda top: [np.append(uniform(2.3 * top), uniform(3))]),
    "arcsinh": (6, lambda top: [np.append(magnitudes(-top, top), uniform(3))]),
    "arctanh": (6, lambda top: [np.append(uniform(1), magnitudes(-20, -1))]),
    "arcsin": (5, lambda top: [uniform(1)]),
    "arccos": (5, lambda top: [uniform(1)]),
    "arctan2": (4, lambda top: [uniform(3), uniform(3)]),
    "hypot": (2, lambda top: [magnitudes(-top, top), magnitudes(-top, top)]),
    "power": (40, lambda top: [magnitudes(-1, 1), uniform(5)]),
    "remainder": (1, lambda top: [uniform(1e4), uniform(7)]),
}


@pytest.mark.parametrize(("precision", "top"), [("float64", 307), ("float32", 37)])
@pytest.mark.parametrize("name", CASES)
def test_error_bound(name, precision, top):
    function, (bound, arguments) = getattr(np, name), CASES[name]
    arguments = [x.astype(precision) for x in arguments(top)]
    exact = function(*(x.astype(np.longdouble) for x in arguments))
    actual = compiled_rows(function, *arguments, precision=precision).real
    assert np.max(abs(actual - exact) / np.spacing(abs(exact).astype(precision))) <= bound


@pytest.mark.parametrize("name", [name for name in CASES if name != "remainder"])
def test_special_values(name):
    function = getattr(np, name)
    arguments = [grid.ravel() for grid in np.meshgrid(*[[*SPECIAL, 1e4, -1e4]] * function.nin)]
    with np.errstate(all="ignore"):
        expected = function(*arguments)
    np.testing.assert_allclose(compiled_rows(function, *arguments).real, expected, rtol=1e-11)


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_erf(precision):
    x = np.concatenate([uniform(7), uniform(1.1), magnitudes(-30, 1), SPECIAL]).astype(precision)
    actual, exact = compiled_rows(erf, x, precision=precision).real, erf(x.astype(float))
    np.testing.assert_allclose(actual, exact, rtol=6 * np.finfo(precision).eps / 2)


def test_erfc_keeps_its_digits_far_in_the_tail():
    x = np.concatenate([uniform(3), uniform(26), SPECIAL])
    np.testing.assert_allclose(compiled_rows(erfc, x).real, erfc(x), rtol=2e-13)


@pytest.mark.parametrize(("precision", "most"), [("float64", 22), ("float32", 10)])
def test_whole_results_are_exact_so_that_floor_and_ceil_agree_with_numpy(precision, most):
    def exactly(function, *arguments):
        return compiled_rows(as_own(function), *arguments, precision=precision).real.tolist()

    k = np.arange(-most, most + 1.0)
    assert exactly(np.log2, 2**k) == exactly(np.log10, 10**k) == k.tolist()
    assert exactly(np.exp2, k) == exactly(lambda k: 2**k, k) == (2**k).tolist()
    bases, powers = (grid.ravel() for grid in np.meshgrid(np.arange(-10.0, 11), np.arange(6.0)))
    assert exactly(np.power, bases, powers) == (bases**powers).tolist()


@pytest.mark.parametrize("function", [np.floor_divide, np.fmod, np.fmax, np.fmin, np.heaviside])
def test_functions_of_two_numbers_at_special_values(function):
    arguments = [grid.ravel() for grid in np.meshgrid(*[[*SPECIAL, 0.1, -7.5]] * 2)]
    with np.errstate(all="ignore"):
        expected = function(*arguments)
    np.testing.assert_allclose(compiled_rows(function, *arguments).real, expected, rtol=1e-12)
