"""What the authors of filters, aggregators and sensor models type, against NumPy itself.

Each line is an expression, or statements that end in one, of a matrix a and vectors u and v.
"""

import copy

import numpy as np
import pytest
from harness import Mapped, as_own, assert_compiles_to_numpy, compiled_rows, draws
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scipy import special

from fadenet.engine import Table, Target, compile_program, linearise, traced

ANY_KIND = """
a.flatten() + a.flatten("F") + a.transpose().ravel() + a.transpose(1, 0).reshape((-1,))
a.mT + a.swapaxes(0, 1) + np.rot90(a) + np.fliplr(a) + np.flipud(a) + u.repeat(2)[1::2]
u * u.std() + u.var(ddof=1) + np.std(a, axis=0, ddof=1) + np.nanmean(u) + np.nanvar(a, 1)
u.round() + np.round(u, 1) + np.around(100 * u, -1) + u[0].item()
np.inner(u, v) + np.inner(a, u) + np.vecdot(a, u) + np.tensordot(a, a) + np.tensordot(a, u, (0, 0))
np.einsum("i,i", u, v) + np.einsum("ji", a) + np.einsum("...i,...i->...", a, u) + np.einsum("ii", a)
np.stack([a, a.T]) @ a + a @ np.stack([a, a.T]) + (np.stack([a, a.T]) @ u)[:, None]
np.stack([a, a.T])[:, None] @ np.stack([a, 2 * a, a.T])
np.dot(np.stack([a, a.T]), a) + np.trace(a, 1)
np.concatenate([np.kron(u, v), np.kron(a[:2, :3], np.eye(2)).ravel()])
np.concatenate([np.convolve(u, v), np.convolve(u, v[:2], "same"), np.convolve([1, 2], u, "valid")])
np.concatenate([np.correlate(u, v, "full"), np.correlate(u[:2], v, "same"), np.correlate(u, v)])
np.diff(u, append=0.0) + np.diff(a, axis=0, prepend=u[None]) + np.diff(u, 2, prepend=[1, 2])
np.cross(u[:3], v[:3]) + np.cross(a[:, :3], [0, 0, 1])
np.polyval([2, -1, 0.5], u) + np.polyval(v[:3], 0.3)
np.cumprod(u) + np.cumsum(a, axis=0) + a.cumsum(1) + np.multiply.accumulate(a, 1)
np.add.reduce(a) + np.multiply.reduce(u) + np.subtract.outer(u, v) + np.multiply.outer(u, v)
np.average(u, weights=abs(v)) + np.average(a, axis=0, weights=abs(u)) + np.average(a)
np.sum(u, where=abs(v) > 1) + np.mean(a, 0, where=abs(a) > 0.1 * abs(a[0]))
np.count_nonzero(u.round()) + np.count_nonzero(abs(a) > 1, axis=0) + np.any(u) + u.astype(bool)
np.isclose(u, v, rtol=0.9) * 1 + np.allclose(u, u + 1e-12) + np.isclose(u, 0, atol=1)
np.select([abs(u) > 1, abs(u) > 0.5], [u, v], 2.0)
np.concatenate([np.pad(u, 2), np.pad(u, (1, 0), "edge"), np.pad(u, 1, constant_values=v[0])])
np.append(np.delete(a, 1, axis=0), u[None], axis=0)
np.block([[a, u[:, None]], [v, 1.0]])
np.linalg.det(a / 3) + np.linalg.slogdet(a).sign + np.linalg.slogdet(a)[1]
np.linalg.matrix_power(a / 3, 5) + np.linalg.matrix_power(a, -1) + np.linalg.matrix_power(a, 0)
sum(np.linalg.norm(a, order) for order in ("fro", 1, np.inf)) + np.linalg.norm(a, 1, axis=0)
sum(np.linalg.norm(u, order) for order in (0, 3, 0.5, -np.inf))
np.cov(a) + np.cov(a, rowvar=False, bias=True) + np.cov(u)
np.sqrt(u + 0j) + np.reciprocal(u) + np.tanh(u)
np.divide(u, v.round(), out=np.zeros_like(u), where=v.round() != 0)
z = np.zeros(len(u), u.dtype); z += u; z[0] = u[2]; z
z = np.zeros(len(u), u.dtype, like=u); z[0] = u[2]; z[1:] += v[1:]; z
z = np.eye(len(u), dtype=u.dtype, like=u); z[0, 2] = u[1]; np.fill_diagonal(z, v); z @ u
np.exp(np.array([u[0], 1.0, 2.0], like=u)) + np.asarray(u, dtype=u.dtype, like=u)[:3]
np.array([[u[0], -u[1]], [u[1], 1]]) @ v[:2] + np.asarray(u)[:2]
z = np.empty_like(u); z.fill(v[0]); y = copy.deepcopy(z); y[0] = 0; z + y + sum(u)
u[np.argsort(abs(u))] + u[np.argmin(abs(v))] + np.take(u, np.argmax(abs(v)) - 1)
a[np.argmax(abs(u))] + a[:, np.argmin(abs(u))] + a[np.argsort(abs(u)), np.arange(len(u))]
a[None, ..., np.argsort(abs(u))[:2]] + a[np.argmax(abs(u)), :2] + a[:, [np.argmax(abs(v)), 0]]
np.take_along_axis(a, np.argsort(abs(a), axis=0), 0)
np.take(u, np.argmax(abs(v)) + 9, mode="wrap")
k = np.argpartition(abs(u), -2)[-2:]; z = np.zeros_like(u); z[k] = u[k]; z
z = np.zeros_like(u, bool); z[np.argsort(-abs(u))[:2]] = True; u * z
a[np.argmax(abs(u)), 1:] *= 2; a[:, np.argmin(abs(v))] = u; a
u[abs(u) < 0.5] = 0; a[abs(a) > 1] *= 2; a[abs(u) > 1] = v; a + u
u[abs(u) > 1] = v[abs(u) > 1] - u[abs(u) > 1]; u
keep = abs(u) > 0.3; u[keep].sum() + u[keep].mean() + a[keep].mean(axis=0) + a[keep, :].std()
keep = abs(u) > 0.3; u[keep] @ v[keep] + np.linalg.norm(u[keep]) + v[keep] @ a[keep]
"""
REAL = """
np.sort(u) + np.sort(a, axis=0) + np.sort(a)[::-1] + np.sort(a, axis=None)[: len(u)]
u.sort(); a.sort(axis=0); u + a
np.argsort(u) + np.argsort(a.round(), axis=0, kind="stable") + np.argsort(u > 0, stable=True)
np.partition(u, 1)[1] + np.partition(a, -1, axis=0)[-1] + np.sort((3 * u).astype(int))
np.median(u) + np.median(a, axis=0) + np.median(a) + np.median(a[1:], 0, keepdims=True)
np.median(abs(u - np.median(u))) + np.sort(a, axis=0)[1:-1].mean(axis=0)
np.percentile(u, 30) + np.quantile(a, [0.1, 0.9], axis=1)
np.quantile(u, special.expit(v[0])) + np.nanmedian(np.where(a > 1.5, np.nan, a), axis=0)
np.nanmax(np.log(a + 1), 0) + np.nansum(np.sqrt(u)) + np.nanpercentile(np.sqrt(u + 1), 20)
keep = u > u.min(); np.median(u[keep]) + u[keep].min() + np.median(a[keep], axis=0) + a[a > 0].max()
np.argmax(u) + u.argmin() + np.argmax(a, axis=0) + a.argmin(1, keepdims=True) + np.argmax(a > 0)
np.amax(u) + np.amin(a, 0) + np.ptp(a, axis=1)
np.maximum.accumulate(u) + np.minimum.reduce(a, axis=1) + np.logaddexp.reduce(u)
np.logical_and.reduce(a > -1) * 1 + np.logical_or.accumulate(u > 0)
u // 0.3 + np.fmod(u, 0.3) + divmod(u, -0.7)[1] + (9 * u).astype(int) // -2 + round(u[0])
np.logaddexp(0, u) + np.fmax(u, v) + np.fmin(u, 0) + np.heaviside(u.round(), 0.5) + np.signbit(u)
np.exp2(u) + np.fabs(u) + np.float_power(2, u) + np.arccosh(1.1 + u * u) + np.sinc(u)
np.degrees(u) + np.radians(u)
special.expit(u) + special.logit(special.expit(v)) + special.erfc(u) + special.xlogy(u > 0, abs(v))
np.interp(u, [-1, 0, 0.5], [3, 1, 2]) + np.interp(0.1, np.sort(u), v)
np.interp(u, [0, 1], v[:2], 7)
np.searchsorted(np.sort(u), v) + np.searchsorted([-1, 0, 0, 1], u.round(), side="right")
np.clip(u, -0.5, 0.5, out=u); u.clip(max=0.2) + np.nan_to_num(1 / v.round(), posinf=7, neginf=-7)
np.array([0.1, 0.2, 0.3], like=u)[(u[0] > 0) + 1] + np.arange(500.0, like=u)[(99 * u).astype(int)]
"""
WITHOUT_SLOPES = """
values, vectors = np.linalg.eigh(a + a.conj().T); (vectors * np.exp(values / 9)) @ vectors.conj().T
np.linalg.eigvalsh(a) + np.linalg.eigvalsh(np.outer(u, u.conj())) + np.linalg.eigvalsh(0 * a)
np.linalg.pinv(a) + np.linalg.pinv(np.outer(u, v), 1e-10) + np.linalg.pinv(0 * a)
np.linalg.pinv(a[:, :2]) + np.linalg.pinv(a[:2]).T
np.linalg.svdvals(a) + np.linalg.norm(a, 2)
np.linalg.matrix_rank(a) + 100 * np.linalg.matrix_rank(np.outer(u, v))
"""


def lines(*texts):
    return [line for text in texts for line in text.strip().splitlines()]


def function_of(line):
    *statements, last = line.split("; ")
    names = {"np": np, "special": special, "copy": copy}
    exec(f"def f(a, u, v): {'; '.join([*statements, f'return {last}'])}", names)
    return names["f"]


def inputs(size, complex=False):
    real, imaginary = np.random.default_rng(size).normal(size=(2, size + 2, size))
    rows = real + 1j * imaginary if complex else real
    return rows[2:], rows[0], rows[1]


# Unrolled, with only the matrix in memory, and with all in memory.
LAYOUTS = [(3, 4), (8, 1), (26, 2)]
CASES = [(x, False, *layout) for x in lines(ANY_KIND, REAL, WITHOUT_SLOPES) for layout in LAYOUTS]
CASES += [(x, True, *layout) for x in lines(ANY_KIND, WITHOUT_SLOPES) for layout in LAYOUTS[::2]]


@pytest.mark.parametrize(("line", "complex", "size", "lanes"), CASES)
def test_it_compiles_to_numpy_s_answer(line, complex, size, lanes):
    arguments = inputs(size, complex)
    assert_compiles_to_numpy(function_of(line), *arguments, tolerance=1e-9, lanes=lanes, own=True)


@pytest.mark.parametrize("line", lines(ANY_KIND, REAL))
@np.errstate(all="ignore")
def test_its_jacobian_is_the_function_s(line):
    typed = function_of(line)

    def function(x):
        y = typed(x[6:].reshape(3, 3) * 1, x[:3] * 1, x[3:6] * 1)
        return np.ravel(np.real(y * (1 + 0.5j)))

    x = np.concatenate([*inputs(3)[1:], *inputs(3)[0]])
    differences = [(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    value, jacobian = linearise(as_own(function), x)
    np.testing.assert_allclose(value, function(x), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(jacobian, np.transpose(differences), rtol=1e-5, atol=1e-5)
    assert_compiles_to_numpy(lambda x: linearise(as_own(function), x)[1], x, tolerance=1e-9)


@pytest.mark.parametrize("line", lines(ANY_KIND, REAL, WITHOUT_SLOPES))
def test_it_builds_for_a_gpu_in_single_precision(line):
    tables = tuple(Table(x[None]) for x in inputs((3, 26)[len(line) % 2]))
    program = Mapped(as_own(function_of(line)), tables, 1, 1)
    code = compile_program(program, Target(precision="float32", gpu=True)).code
    assert ".entry kernel" in code and ".extern" not in code


@pytest.mark.parametrize("size", [1, 2, 5, 24, 33, 256])
def test_order_with_ties_and_special_values(size):
    def ordered(x):
        middle = [np.median(x), np.nanmedian(x), np.argmax(x), np.argmin(x)]
        return np.concatenate([np.sort(x), np.argsort(x, stable=True), np.stack(middle)])

    rng = np.random.default_rng(size)
    rows = rng.choice([np.inf, 0.0, 1.0, -2.5, 1e300, *rng.normal(size=size)], (60, size))
    rows[::3, 1:] = np.where(rng.random((20, size - 1)) < 0.2, np.nan, rows[::3, 1:])
    found = compiled_rows(ordered, rows, shape=(2 * size + 4,)).real
    np.testing.assert_allclose(found, [ordered(row) for row in rows], rtol=1e-15)


def test_the_code_of_a_sort_does_not_grow_with_its_length():
    def length(size):
        program = Mapped(lambda x: np.sort(x)[0], (Table(np.zeros((1, size))),), 1, 1)
        return traced(program, Target(8)).text.count("\n")

    assert length(4096) == length(256) < 500


@pytest.mark.parametrize("size", [4, 30])
def test_each_run_has_its_own_order_indices_and_masks(size):
    def draw(rng):
        x = rng.standard_normal(size)
        y, largest = x.copy(), np.argsort(-abs(x))[:2]
        y[largest] = np.median(x[x > x.min()])
        y[y < 0] = np.sort(x)[np.argmax(y)] * x[y < 0]
        return y + np.linalg.eigvalsh(np.outer(x[:3], y[:3]))[0]

    expected = draws(draw, 5, size, runs=11, device="numpy")
    np.testing.assert_allclose(draws(draw, 5, size, runs=11, lanes=8), expected, rtol=1e-9)


PARTS = st.sampled_from(["k", "-k", "p", "q", "1", ":", "1:", "None", "...", "[0, 2, 1]"])


@settings(max_examples=100)
@given(st.lists(PARTS, min_size=1, max_size=4), st.booleans(), st.sampled_from([3, 5]))
def test_traced_indices_mix_with_others_as_in_numpy(parts, writing, size):
    key = f"a[{', '.join(parts)}]"
    action = f"{key} = {key} * 2 + 1; a" if writing else key
    function = function_of(f"k, p, q = np.argmax(u), np.argsort(v), (u > v)[:, None] * 2; {action}")
    a = np.random.default_rng(size).normal(size=(size, 3, 3))
    try:
        function(a.copy(), *inputs(3)[1:])
    except IndexError:
        reject()
    assert_compiles_to_numpy(function, a, *inputs(3)[1:])


@pytest.mark.parametrize(
    "line",
    [
        "u[(v[0] * 0).astype(int) + 3]",
        "u[(v[0] * 0).astype(int) - 4] = 0; u[0]",
        "u[(v[0] * np.nan).astype(int)]",
        "u[u > 9].max()",
        "np.median(u[u > 9])",
        "(u[u > -9] + v[v > v.min()]).sum()",
        "np.quantile(u, v[0] * 0 + 1.5)",
    ],
)
def test_what_numpy_cannot_answer_is_no_number(line):
    assert np.isnan(compiled_rows(function_of(line), *(x[None] for x in inputs(3))).real).all()


def test_a_narrower_float_is_rounded_and_a_lost_value_is_no_small_integer():
    assert_compiles_to_numpy(lambda x: x - x.astype(np.float32), [0.1, 1 / 3], tolerance=1e-20)
    found = compiled_rows(lambda x: x.astype(int), np.array([np.nan, np.inf, 1e30, -2.7])).real
    assert found.tolist() == [-(2.0**63)] * 3 + [-2]


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("unit", [1e-15, 1, 1e15])
def test_eigenvalues_and_pseudo_inverses_have_no_unit(unit, precision):
    a, u, v = inputs(5)
    tolerance = 300 * np.finfo(precision).eps
    for function, matrix in ((np.linalg.eigvalsh, a + a.T), (np.linalg.pinv, np.outer(u, v))):
        expected = function(unit * matrix)
        found = compiled_rows(
            function, unit * matrix[None], shape=expected.shape, precision=precision
        )
        np.testing.assert_allclose(found[0], expected, atol=tolerance * abs(expected).max())
