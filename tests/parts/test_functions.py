"""A model's f and h: their arguments and their Jacobians."""

import functools

import numpy as np
import pytest
from harness import as_own, compiled_rows
from one_step import state_space
from scipy.special import expit

import fadenet
from fadenet.engine import linearise


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (lambda x: x + (x / 2).astype(int), 5.2),
        (lambda x: x + x.astype(bool) + np.logical_and(x, 1) + x // 2, 5.2),
        (lambda x: sum(x**k for k in range(3)), 0.0),
        (lambda x: (x[:, None] ** np.arange(20)).sum(1), 0.0),
        (lambda x: x + np.maximum(x - 20, 0) ** 0.7, 5.2),
        (lambda x: x + np.maximum(x - 20, 0) ** x, 5.2),
        (lambda x: x + np.exp(0.7 * np.log(np.maximum(x - 20, 0))), 5.2),
        (lambda x: x + 1 / (1 + np.exp(-1000 * x)) + expit(1000 * x), -5.0),
        (lambda x: np.logaddexp(0, x) + np.maximum(x, 0) + np.log1p(np.exp(-abs(x))), 0.0),
        (lambda x: x + np.sinc(x) + x * abs(x) + np.linalg.norm(x) ** 2, 0.0),
        (lambda x: x + np.arccos(np.clip(x, -1, 1)), 2.0),
        (lambda x: np.where(x > 0, np.sqrt(x), x), -1.0),
        (lambda x: np.take(x, (x > 9) * 1, mode="clip") * x, 1.5),
        (lambda x: np.interp(x, [0, 1, 3], [0, 2, 3]) + np.fmod(x, 1) + np.fmax(x, np.nan), 1.5),
        (lambda x: x * np.linalg.det(np.stack([x, x + 1, x * 2, x * 0 + 3]).reshape(2, 2)), 1.0),
        (lambda x: x + np.linalg.det(np.stack([x, x + 1, x * 2, x * 0 + 3]).reshape(2, 2)), 0.0),
    ],
)
@np.errstate(all="ignore")
def test_a_jacobian_is_the_function_s(function, point):
    x = np.array([point])
    slope = (function(x + 1e-7) - function(x - 1e-7)).item() / 2e-7

    def derived(x):
        return linearise(as_own(function), x)[1][0, 0]

    assert derived(x) == pytest.approx(slope, abs=1e-6)
    assert compiled_rows(derived, x[None]).item() == pytest.approx(slope, abs=1e-6)


def test_a_filter_takes_the_slope_through_a_node_s_number():
    case = state_space(lambda x, node: 3 * np.take(x, node, mode="clip") + (x / 2).astype(int))
    estimate = fadenet.replay(case, fadenet.Log.of([[3.3]])).estimate.item()
    assert estimate == pytest.approx(1 + 3 / (9 + 0.01) * 0.3)


def decay(x, step, time=None):
    return x - step * x


@functools.wraps(bound := functools.partial(decay, step=0.1))
def wrapped(*args, **options):
    return bound(*args, **options)


@pytest.mark.parametrize(
    "motion",
    [
        functools.partial(decay, step=0.1),
        functools.partial(functools.partial(decay, step=0.1), time=3),
        functools.partial(lambda step, x: x - step * x, 0.1),
        wrapped,
    ],
)
def test_an_argument_that_the_user_bound_is_theirs(motion):
    truth = fadenet.sample(state_space(lambda x: x, 1, 0, motion)).truth
    assert truth.values.ravel() == pytest.approx([1, 0.9, 0.81])
