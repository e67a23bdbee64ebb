"""Traced code gives NumPy's answer or an error."""

import math
import operator

import numpy as np
import pytest
from harness import as_own, assert_compiles_to_numpy, compiled_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from fadenet.engine import TraceError, Variable, columnwise, linearise, loop, tally


def changed_in_place(a, v):
    result = np.zeros_like(v)
    result[0] = v[1]
    result[1:] = a[0, 1:]
    alias, before = result, result * 1
    alias += v
    result *= 2
    return alias - before


def accumulated(a, v):
    total = Variable((a, v, v))
    for _ in loop(0, 3):
        m, x, y = total.value
        total.value = (m.T + 1, y - x[::-1], x / 2)
    m, x, y = total.value
    return m @ x + y


ANY_KIND = {
    "arithmetic": lambda a, v: (a + v) * v[:, None] / (3 + a[0]) - 2 / v,
    "products": lambda a, v: a @ a.conj().T @ v + v @ a + np.vdot(v, v) + np.dot(v, v),
    "outer": lambda a, v: np.outer(v, np.conj(v)) - np.trace(a) * np.eye(len(v)),
    "einsum": lambda a, v: np.einsum("ij,j,kj->ki", a, v, a),
    "sums": lambda a, v: a.sum(0) + np.mean(a, axis=-1, keepdims=True) + np.prod(v) + a.sum(),
    "running sum": lambda a, v: np.cumsum(v),
    "norms": lambda a, v: np.linalg.norm(a, axis=1) + np.linalg.norm(v, 1) + np.linalg.norm(a),
    "parts": lambda a, v: a.real * v.imag + abs(v) ** 2 + np.angle(v),
    "powers": lambda a, v: v**3 + v**-2 + np.square(v) + v**0,
    "sign": lambda a, v: np.sign(v) + np.sign(v - v) + np.round(3 * v),
    "exp": lambda a, v: np.exp(v),
    "where": lambda a, v: np.where((abs(a) > 1) & ~(a == v), a, 0),
    "slices": lambda a, v: a[::-1, 1:][1] + a.T[0, :-1] + np.diag(a)[1:] + v[[0]],
    "shuffles": lambda a, v: np.roll(v, 1) + np.flip(v) + np.tril(a) + np.diag(v),
    "joins": lambda a, v: np.concatenate([v[1:] * 2, [1.0], np.stack([v, a[0]]).ravel()]),
    "reshape": lambda a, v: np.tile(v, 2).reshape(2, -1) + a.reshape(-1)[: len(v)],
    "in place": changed_in_place,
    "loop": accumulated,
    "solve": lambda a, v: np.linalg.solve(a, v) + np.linalg.inv(a),
    "cholesky": lambda a, v: np.linalg.cholesky(a @ a.conj().T + np.eye(len(v))),
    "constants": lambda a, v: np.arange(len(v) ** 2).reshape(a.shape) @ v + 1j,
    "truth": lambda a, v: np.any(a == 0) | np.all(np.isfinite(a), axis=0),
    "counts": lambda a, v: (abs(a) > 1).sum(1) * 2 - 1,
}
REAL = {
    "extremes": lambda a, v: np.maximum(a, v).min(0) + a.max() + np.clip(v, -0.5, 0.5),
    "rounding": lambda a, v: np.floor(v) + np.ceil(a) + np.trunc(v) + v % 0.3 + v.astype(int),
    "logic": lambda a, v: np.logical_or(v > 1, np.logical_not(a < 0)) * 1.5,
    "array of scalars": lambda a, v: np.sqrt(np.array([v[0] ** 2, v[1] ** 2])) * v[2],
    "gather": lambda a, v: np.take(a, (v * 9).astype(int), axis=1, mode="clip"),
    "tally": lambda a, v: tally((v * 3).astype(int), len(v)),
    "columns": lambda a, v: columnwise(lambda k, x, y: x[:2] * y + k, len(v), a, v),
}


def inputs(size, complex=False):
    rng = np.random.default_rng(size)
    a, v = rng.normal(size=(2, size, size)), rng.normal(size=(2, size))
    return (a[0] + 1j * a[1], v[0] + 1j * v[1]) if complex else (a[0], v[0])


SIZES = pytest.mark.parametrize(("size", "lanes"), [(3, 4), (10, 2), (27, 4), (27, 1)])


@SIZES
@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("name", ANY_KIND)
def test_real_and_complex(name, complex, size, lanes):
    assert_compiles_to_numpy(ANY_KIND[name], *inputs(size, complex), tolerance=1e-10, lanes=lanes)


@SIZES
@pytest.mark.parametrize("name", REAL)
def test_real(name, size, lanes):
    assert_compiles_to_numpy(REAL[name], *inputs(size), lanes=lanes)


@pytest.mark.parametrize(
    "function",
    [
        lambda v: 0 * v,
        lambda v: v - v,
        lambda v: v == v,
        lambda v: np.maximum(v, 0.0),
        lambda v: v.max(),
        np.nan_to_num,
        np.sign,
        np.isinf,
        lambda v: np.where(np.isnan(v), 0.0, v),
    ],
)
def test_non_finite_values(function):
    assert_compiles_to_numpy(function, [np.nan, np.inf, -np.inf, 0.0, -2.0])


def into_zeros(v):
    result = np.zeros(3)
    result[0] = v[0]
    return result


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda v: 1.0 if v[0] > 0 else 0.0, "np.where"),
        (lambda v: max(v[0], 0), "np.maximum"),
        (lambda v: math.exp(v[0]), "NumPy's functions"),
        (into_zeros, "like="),
        (lambda v: np.asarray(v, dtype=float), "like="),
        (lambda v: np.cos(np.array([v[0], 1.0, 2.0])), "like="),
        (lambda v: np.array([0.1, 0.2, 0.3])[abs(v[0]).astype(int)], "like="),
        (lambda v: np.linalg.inv(np.array([[v[0], 1], [0, v[1]]])), "like="),
        (lambda v: np.nan_to_num(np.array([v[0], np.log(v[1])])), "like="),
        (lambda v: np.array([v[0] > 0, v[1] > 0]).sum(), "like="),
        (lambda v: np.unique(v), "np.unique cannot be compiled"),
        (lambda v: np.nextafter(v, 0), "nextafter is not"),
        (lambda v: len(v[v > 0]), "mask.sum()"),
        (lambda v: np.sort(v[v > 0]), "np.sort cannot be compiled for what a mask selects"),
        (lambda v: v[v > 0] + v, "np.where"),
        (lambda v: v[: np.argmax(v)], "no Python number"),
        (lambda v: v[v[0]], "must be integers"),
        (lambda v: np.roll(v, np.argmax(v)), "index it"),
        (lambda v: np.outer(v, v).T.ravel("K"), "index it"),
        (lambda v: np.subtract.reduce(v), "write a loop"),
        (lambda v: np.sort(v * 1j), "sort by abs"),
        (lambda v: np.arctan(v * 1j), ".real and .imag"),
        (lambda v: np.sum(v, initial=1), "these arguments"),
        (lambda v: v.astype(np.uint8), "% to wrap"),
        (lambda v: v.astype(np.float16), "float16 is not"),
        (lambda v: np.uint8(200) * (v > 0) + np.uint8(100), "% to wrap"),
        (lambda v: operator.iadd(v.astype(int), 0.5), "a = a + b"),
        (lambda v: v[7], "IndexError: index 7"),
        (lambda v: v + np.ones(4), "broadcast"),
        (lambda v: v.nbytes, "no .nbytes"),
        (lambda v: f"{v[0]:.2f}", "TypeError"),
        (lambda v: {v[0]: 1}, "unhashable"),
        (lambda v: special.softmax(v), "like="),
        (lambda v: linearise(lambda x: np.linalg.eigvalsh(np.outer(x, x)), v), "no derivative"),
    ],
)
def test_errors_name_the_line_and_the_remedy(function, advice):
    with pytest.raises(TraceError, match=r"test_arrays.py, line \d+") as error:
        compiled_rows(as_own(function), np.ones((1, 3)))
    assert advice in str(error.value)


UNARY = [np.negative, np.abs, np.sin, np.tanh, np.flip, np.cumsum, lambda x: x - x.mean()]
BINARY = [np.add, np.multiply, np.minimum, np.hypot, lambda x, y: x * (x @ y) / len(x)]
EXPRESSIONS = st.recursive(
    st.sampled_from([0, 1]),
    lambda inner: (
        st.tuples(st.sampled_from(UNARY), inner) | st.tuples(st.sampled_from(BINARY), inner, inner)
    ),
    max_leaves=8,
)


@given(EXPRESSIONS, st.sampled_from([1, 2, 12, 13, 40]), st.sampled_from([1, 2, 8, 16]))
def test_random_expressions(expression, size, lanes):
    def evaluate(node, *xs):
        return xs[node] if node in (0, 1) else node[0](*(evaluate(n, *xs) for n in node[1:]))

    vectors = np.random.default_rng(size).normal(size=(2, size))
    assert_compiles_to_numpy(
        lambda *xs: evaluate(expression, *xs), *vectors, tolerance=1e-9, lanes=lanes
    )


VIEWS = ["a", "a.T", "a[1]", "a[:, 1:]", "a[::-1, 0]", "a.reshape(-1)", "a.real", "a.T.imag[0]"]
COPIES = ["a.T.reshape(-1)", "a[[0, 1]]", "np.diag(a[0])", "a.copy()", "a * 1", "np.roll(a, 1)"]
WRITES = ["{}[0] = 5", "{}[1:] = {}[:-1]", "{} *= 2", "{}[[0, 0, 1]] += 1", "{}[0] -= {}[1]"]


@given(
    st.sampled_from([2, 6, 7]),
    st.tuples(*[st.sampled_from(VIEWS + COPIES)] * 2),
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(WRITES)), min_size=1, max_size=3),
)
def test_writes_reach_the_views_that_they_reach_in_numpy(size, derived, writes):
    def function(a):
        names = {"np": np, "a": a * 1}
        names["b"], names["c"] = (eval(text, names) for text in derived)
        for name, write in writes:
            exec(write.format(name, name), names)
        return np.concatenate([np.ravel(names[name]) for name in "abc"])

    matrix = np.random.default_rng(size).normal(size=(size, 2 * size)).view(complex)
    assert_compiles_to_numpy(function, matrix)


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("function", [np.remainder, np.floor_divide, np.left_shift, np.right_shift])
def test_integers_at_their_edges(function, lanes):
    edges = [0, 1, -1, 7, -7, 63, 64, 2**31, 123456789 * 1103515245, -(2**63)]

    def digits(x, y):  # which fit in a float
        return np.stack([function(x, y) >> 32, function(x, y) & 2**32 - 1])

    assert_compiles_to_numpy(digits, *np.reshape(np.meshgrid(edges, edges), (2, -1)), lanes=lanes)


def test_remainder_of_infinity_and_trace_of_flags():
    assert_compiles_to_numpy(np.remainder, [3.0, -3.0, 3.0], [np.inf, np.inf, -np.inf])
    assert_compiles_to_numpy(lambda a: np.trace(a > 0), np.ones((3, 3)))
