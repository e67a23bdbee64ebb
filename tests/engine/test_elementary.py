"""Error bounds of the vector functions, against the C library's in extended precision."""

import numpy as np
import pytest
from harness import compiled_rows
from scipy.special import erf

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
