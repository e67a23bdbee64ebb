"""A user's code gives NumPy's answer, or an error that names their line. Never another answer."""

import collections
import cProfile
import datetime
import functools
import itertools
import logging
import numbers
import os
import pickle
import pstats
import random
import secrets
import time
import types
import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest
from one_step import RING, increments, regression, rule_of, state_space, track
from scipy import stats

import fadenet

U, D = np.array([1.26, -0.4, 0.7]), 0.5
NAMED = r"test_checks.py, line \d+: "
COUNT, HISTORY, BUFFER = 0, [], np.zeros(3)
notes = types.ModuleType("notes")
notes.count = 0


class Counter:
    count = 0

    def __call__(self):
        self.count += 1
        return self.count

    @classmethod
    def shared(cls):
        cls.count += 1
        return cls.count


def in_a_global():
    global COUNT
    COUNT += 1
    return COUNT


def by_its_name():
    globals()["COUNT"] += 1
    return globals()["COUNT"]


def in_a_module(module=notes):
    module.count += 1
    return module.count


def in_an_array():
    BUFFER[1:] += 1
    return BUFFER[1]


def in_a_list():
    HISTORY.append(0)
    return len(HISTORY)


def in_a_default(seen={"count": 0}):  # noqa: B006
    seen["count"] += 1
    return seen["count"]


def in_itself():
    in_itself.count = getattr(in_itself, "count", 0) + 1
    return in_itself.count


def closure():
    count = 0

    def counted():
        nonlocal count
        count += 1
        return count

    return counted


def of_a_deque(queue=collections.deque(range(9))):  # noqa: B006
    queue.rotate()
    return queue[0]


COUNTERS = [in_a_global, in_a_module, in_an_array, in_a_list, in_a_default, in_itself, of_a_deque]
COUNTERS += [by_its_name, closure(), Counter(), Counter.shared, itertools.count().__next__]
COUNTERS += [functools.partial(next, (k for k in itertools.count()))]


@pytest.mark.parametrize("count", COUNTERS)
def test_state_in_python_is_refused_long_before_it_would_show(count):
    with pytest.raises(fadenet.TraceError, match=NAMED + "this changes .* rule's state"):
        increments(lambda w, u, d: u * (0.1 if count() < 10_000 else 0.01), U, D)


class Decaying(fadenet.GradientRule):
    _count: int = 0

    def increment(self, w, u, d):
        self._count += 1
        return 0.05 / self._count * (d - u @ w) * u


class Momentum(fadenet.GradientRule):
    _velocity: Any = 0.0

    def increment(self, w, u, d):
        self._velocity = 0.9 * self._velocity + 0.002 * (d - u @ w) * u
        return self._velocity


class InASetting(fadenet.GradientRule):
    memory: dict = {"count": 0}  # noqa: RUF012

    def increment(self, w, u, d):
        self.memory["count"] += 1
        return u


class Forced(fadenet.GradientRule):
    def increment(self, w, u, d):
        object.__setattr__(self, "last", u)
        return u


@pytest.mark.parametrize("device", ["cpu", "numpy"])
@pytest.mark.parametrize("rule", [Decaying, Momentum, InASetting, Forced])
def test_state_in_the_part_is_refused(rule, device):
    with pytest.raises(fadenet.TraceError, match=NAMED + r"increment changes self\.\w+, but"):
        fadenet.simulate(regression(rule()), device=device)


def test_a_traced_value_that_is_kept_is_refused_each_time():
    kept = []

    def from_the_first(w, u, d):
        kept.extend([] if kept else [u])
        return u - kept[0]

    for message in ("something else on a second call", "outlived its step"):
        with pytest.raises(fadenet.TraceError, match=NAMED + f".*{message}"):
            increments(from_the_first, U, D)


GENERATOR, LEGACY, PYTHON_S = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
DRAWS = [
    lambda: np.random.rand(),  # noqa: NPY002
    lambda: np.random.randn(),  # noqa: NPY002
    lambda: random.random(),
    lambda: random.gauss(),
    lambda: GENERATOR.random(),
    lambda: GENERATOR.spawn(1)[0].random(),
    lambda: LEGACY.randn(),
    lambda: PYTHON_S.gauss(),
    GENERATOR.normal,
    lambda: stats.norm.rvs(),
    lambda: np.random.default_rng().random(),
    lambda: random.Random().random(),
    lambda: secrets.randbits(1),
    lambda: os.urandom(1)[0],
]


@pytest.mark.parametrize("draw", DRAWS)
def test_an_outside_generator_is_refused_though_no_draw_shows(draw):
    class Erase(fadenet.Effect):
        def distort(self, x, rng):
            return x * (draw() < 1000)

    case = regression({"kind": "lms", "step": 0.05}, links={"effects": [Erase()]})
    with pytest.raises(fadenet.TraceError, match=NAMED + "draw from the rng that it is given"):
        fadenet.simulate(case)


@pytest.mark.parametrize(
    "clock", [time.time, time.perf_counter_ns, lambda: datetime.datetime.now().year]
)
def test_a_clock_is_refused(clock):
    with pytest.raises(fadenet.TraceError, match=NAMED + "this reads the clock"):
        increments(lambda w, u, d: u * (clock() > 0), U, D)


def test_a_draw_that_is_switched_on_later_is_refused():
    erasing = [False]
    case = regression(rule_of(lambda w, u, d: u * (not erasing[0] or random.random() < 2)))
    fadenet.simulate(case)
    erasing[0] = True
    with pytest.raises(fadenet.TraceError, match="draw from the rng"):
        fadenet.simulate(case)


@functools.lru_cache
def window(taps):
    return np.hanning(taps + 2)[1:-1]


def memoised(taps, known={}):  # noqa: B006
    return known.setdefault(taps, np.arange(taps))


def imports(u):
    from scipy.special import expit

    return expit(u)


def works_in_scratch(u):
    terms, total = [], np.zeros(3)
    for k in range(3):
        terms.append(u**k)
        total += terms[-1]
    logging.getLogger(__name__).warning("traced %d terms", len(terms))
    return total


def with_errors_ignored(u):
    with np.errstate(all="ignore"):
        try:
            return np.linalg.solve(np.diag(u), u * u)
        finally:
            pass


def rows(x):
    try:
        return len(x)
    except TypeError:
        return 1


real = iter(range(9))  # a global that only shares its name with an attribute
FRAME = pd.DataFrame({"gain": [1.0, 2.0, 3.0]})
RIGHT = [
    lambda w, u, d: u * FRAME["gain"].to_numpy(),
    lambda w, u, d: u * window(len(u)) * memoised(len(u)),
    lambda w, u, d: u * np.random.default_rng(5).normal(size=3) * random.Random(5).random(),
    lambda w, u, d: imports(u.real) + works_in_scratch(u.real) + with_errors_ignored(u),
    lambda w, u, d: u * (d if np.isscalar(d) else 0) * (2 if np.isscalar(u) else 3),
    lambda w, u, d: d * (u.conj() if isinstance(d, complex) else u),
    lambda w, u, d: u * sum(2**k * isinstance(x, t) for x in (u, d) for k, t in enumerate(TYPES)),
    lambda w, u, d: (
        u * isinstance(abs(d) > 1, np.bool_) * isinstance(np.argmax(abs(u)), np.integer)
    ),
    lambda w, u, d: u * (rows(u) + 10 * rows(d) + 100 * np.iterable(d) + 1000 * np.ndim(d)),
    lambda w, u, d: u * np.iscomplexobj(d) + np.issubdtype(u.dtype, np.floating),
    lambda w, u, d: u * np.linalg.norm(np.array([abs(u[0]), abs(d)])),
]
TYPES = (float, complex, np.ndarray, np.generic, numbers.Real, numbers.Number, list)


@pytest.mark.parametrize("phase", [1, 0.6 + 0.8j])
@pytest.mark.parametrize("function", RIGHT)
def test_code_without_state_takes_numpy_s_branch(function, phase):
    u, d = U * phase, np.array(D * phase)[()]
    assert increments(function, u, d) == pytest.approx(function(0 * u, u, d), rel=1e-12)


def real_part(z):
    return z.real


def falling_back(attempt, errors=Exception):
    def function(w, u, d):
        try:
            return attempt(u)
        except errors:
            return 0 * u

    return function


def strictly(u):
    with np.errstate(divide="raise"):
        return 1 / u


def warily(u):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return np.log(u)


def through_an_alias(w, u, d):
    total = alias = np.zeros(3)
    total += u * (d > 1e9)
    return alias + u


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda w, u, d: u * (type(d) is np.float64), "another answer on ordinary arrays"),
        (lambda w, u, d: np.clip(u, -1e3, 1e3) if type(u) is np.ndarray else u, "another answer"),
        (lambda w, u, d: u * hasattr(d, "__len__"), "another answer"),
        (lambda w, u, d: u * getattr(u, "nbytes", 1), "another answer"),
        (falling_back(lambda u: np.unique(u)), "np.unique cannot be compiled"),
        (falling_back(lambda u: u * (1 if u[0] > 1e9 else 0)), "np.where"),
        (falling_back(lambda u: u * float(u[0]), ValueError), "no Python number"),
        (falling_back(lambda u: np.linalg.inv(np.diag(u))[0], np.linalg.LinAlgError), "catch"),
        (falling_back(lambda u: u * u[u[0].astype(int)], IndexError), "cannot catch"),
        (falling_back(strictly, FloatingPointError), "cannot catch"),
        (falling_back(warily, RuntimeWarning), "cannot catch"),
        (through_an_alias, "still in use"),
        (lambda w, u, d: undefined * u, "NameError: name 'undefined'"),  # noqa: F821
    ],
)
def test_code_that_would_take_another_branch_is_refused(function, message):
    with pytest.raises(fadenet.TraceError, match=NAMED + f".*{message}") as error:
        increments(function, U, D)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


def test_the_real_part_of_an_array_of_traced_values_is_right_or_refused():
    def function(w, u, d):
        return abs(real_part(np.array([*u]) * np.exp(0.7j)))

    try:  # only the newest NumPy takes the real part of each object
        assert increments(function, U, D) == pytest.approx(function(0, U, D))
    except fadenet.TraceError as refusal:
        assert "like=" in str(refusal)


def test_a_method_that_returns_the_wrong_thing_names_its_line():
    class Forgetful(fadenet.Combiner):
        def weigh(self, heard, before, memory):
            np.linalg.norm(heard)

    case = regression({"kind": "lms", "step": 0.05}).replace({"estimators.it.weights": Forgetful()})
    with pytest.raises(fadenet.TraceError, match=NAMED + "what this returns cannot be used"):
        fadenet.simulate(case)


def test_an_error_in_a_model_s_function_names_its_line():
    with pytest.raises(fadenet.TraceError, match=NAMED + "IndexError"):
        state_space(lambda x: x[5])


def test_on_numpy_a_debugger_gets_the_error_itself_and_may_keep_values():
    seen = []
    fadenet.simulate(regression(rule_of(lambda w, u, d: seen.append(d) or u)), device="numpy")
    assert len(seen) == RING["nodes"] * 10 * 2 and np.isfinite(seen).all()
    with pytest.raises(ZeroDivisionError):
        fadenet.simulate(regression(rule_of(lambda w, u, d: 1 / 0)), device="numpy")


def test_a_part_may_work_things_out_from_its_settings():
    class Derived(fadenet.GradientRule):
        step: float
        sign: ClassVar[int] = -1
        _twice: float

        def model_post_init(self, context):
            self._twice = 2 * self.step

        @functools.cached_property
        def half(self):
            return self.step / 2

        @staticmethod
        def scaled(x, *, by):
            return x * by

        def increment(self, w, u, d):
            return self.scaled(u, by=self.sign * (self._twice + self.half))

    for step in (0.1, 0.2):
        assert track(Derived(step=step), U, D) == pytest.approx(-2.5 * step * U)


def test_a_profiler_goes_on_after_the_checks():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        increments(lambda w, u, d: u, U, D)
        afterwards()
    assert "afterwards" in pstats.Stats(profile).get_stats_profile().func_profiles
