import math

import numpy as np
import pytest
from harness import assert_compiles_to_numpy
from scipy.linalg import hilbert, invhilbert
from scipy.special import erf

from fadenet.engine import invert, linearise, root


def covariance(size, rank):
    factor = np.random.default_rng(size).normal(size=(size, rank))
    return factor @ factor.T


@pytest.mark.parametrize("size", [1, 4, 11])
def test_invert(size):
    matrix = covariance(size, 2 * size)
    inverse, pivots = invert(matrix)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), rtol=1e-10)
    assert np.prod(pivots) == pytest.approx(np.linalg.det(matrix))
    assert_compiles_to_numpy(lambda a: invert(a)[0] + invert(a)[1], matrix)


@pytest.mark.parametrize("matrix", [covariance(4, 2), covariance(10, 3), np.diag([1.0, 0, 2])])
def test_singular_covariances(matrix):
    np.testing.assert_allclose(root(matrix) @ root(matrix).T, matrix, atol=1e-12)
    np.testing.assert_allclose(matrix @ invert(matrix)[0] @ matrix, matrix, atol=1e-10)
    assert_compiles_to_numpy(lambda a: root(a) @ root(a).T, matrix)


def test_solve_pivots():
    assert_compiles_to_numpy(np.linalg.solve, [[0.0, 1.0], [2.0, 0.0]], [3.0, 4.0])


FUNCTIONS = [
    lambda x: np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0]), 2.0]),
    lambda x: np.exp(x) * np.sin(x[::-1]) / np.sqrt(x @ x) - np.cos(x) ** 3,
    lambda x: np.log10(np.linalg.norm(x - 3)) + np.tanh(x) * abs(x) ** 1.5,
    lambda x: np.where(x > 0, x**2, -x) + np.maximum(x, 0.5) + np.arcsin(x / 9) + x % 0.7,
    lambda x: np.linalg.solve(np.outer(x, x) + np.eye(len(x)), x),
    lambda x: (np.exp(1j * x) * x[0]).imag + np.log1p(x**2) + np.expm1(x),
    lambda x: np.sinh(x - x[0]) * np.cosh(x) + np.arcsinh(x) + np.arctanh(x / 9) + erf(x),
    lambda x: x * np.var(x) + np.std(np.outer(x, x * 1j + 1), axis=0),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_jacobians_match_central_differences(function):
    x = np.random.default_rng(1).normal(size=3)
    value, jacobian = linearise(function, x)
    differences = [(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(value, function(x), rtol=1e-12)
    np.testing.assert_allclose(jacobian, np.transpose(differences), atol=1e-7)
    assert_compiles_to_numpy(lambda x: linearise(function, x)[1], x)


def test_jacobian_of_a_long_vector():
    assert_compiles_to_numpy(lambda x: linearise(FUNCTIONS[1], x)[1], np.linspace(1, 2, 26))


@pytest.mark.parametrize("size", [3, 9])
def test_an_ill_conditioned_inverse_is_as_accurate_as_its_condition_allows(size):
    matrix = hilbert(size) * math.lcm(*range(1, 2 * size))  # whole numbers, so it is exact
    exact = invhilbert(size, exact=True) / math.lcm(*range(1, 2 * size))
    error = abs(invert(np.rint(matrix))[0] - exact).max() / abs(exact).max()
    assert error < np.linalg.cond(matrix) * np.finfo(float).eps
