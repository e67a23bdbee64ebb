"""A checkpoint is used again exactly while a user's code does the same."""

import functools

import numpy as np
import pytest
from one_step import regression, rule_of, state_space

import fadenet
from fadenet.engine import elementary, kernel, launch, scalar

LMS = {"kind": "lms", "step": 0.05}
LIMIT = 1e6  # which no error reaches, so that no numerical trial would tell


class Level(fadenet.Fading):
    def draw(self, rng):
        return rng.random()

    def moment(self, order, threshold):
        return LIMIT / (1e6 * (order + 1))


class Noise(fadenet.NoiseLaw):
    def draw(self, rng, shape, complex):
        return rng.standard_normal(shape)

    def variance(self):
        return LIMIT / 1e6


def clipped(w, u, d):
    return 0.05 * np.tanh(np.clip(d - u @ w, -LIMIT, LIMIT)) * u


def scaled(x, factor):
    return np.minimum(factor * x, LIMIT)


CASES = {
    "Own.increment": lambda: regression(rule_of(clipped)),
    "Level.moment": lambda: regression(LMS, links={"fading": Level(mean=0.9)}),
    "Noise.variance": lambda: regression(LMS, Noise()),
    "scaled": lambda: state_space(functools.partial(scaled, factor=2)),
}


def resumed(case, path, **options):
    """Whether all of the work was found done."""
    told = []
    fadenet.simulate(case, 4, checkpoint=path / "work.npz", progress=told.append, **options)
    return told == [1]


@pytest.mark.parametrize("name", CASES)
def test_a_changed_value_is_refused_by_name(name, tmp_path, monkeypatch):
    assert not resumed(CASES[name](), tmp_path) and resumed(CASES[name](), tmp_path)
    before = (tmp_path / "work.npz").read_bytes()
    monkeypatch.setitem(globals(), "LIMIT", 1.000001e6)
    with pytest.raises(fadenet.InputError, match=f"another version of your own {name}, or of a"):
        resumed(CASES[name](), tmp_path)
    assert (tmp_path / "work.npz").read_bytes() == before


def test_other_text_or_another_machine_or_engine_is_no_change(tmp_path, monkeypatch):
    def rewritten(weights, regressor, response):
        error = response - np.matmul(regressor, weights)
        return 0.05 * np.tanh(error.clip(-LIMIT, np.nextafter(LIMIT, 0))) * regressor

    assert not resumed(regression(rule_of(clipped)), tmp_path)
    kernel._traces.cache_clear()
    monkeypatch.setattr(launch, "full_lanes", lambda: 2)
    monkeypatch.setitem(scalar.COMPOSED, "tanh", lambda x: elementary.sinh(x) / elementary.cosh(x))
    assert resumed(regression(rule_of(rewritten)), tmp_path)
    assert resumed(regression(rule_of(rewritten)), tmp_path, device="numpy")


def test_a_change_at_only_one_point_of_a_sweep_is_refused(tmp_path, monkeypatch):
    class Own(fadenet.GradientRule):
        order: int

        def increment(self, w, u, d):
            return 0.05 * u * (d - u @ w) * (1 if self.order < LIMIT else 2)

    def sweep():
        over = {"estimators.it.rule.order": [1, 2, 3]}
        fadenet.sweep(regression(Own(order=1)), over, checkpoint=tmp_path / "work.npz")

    monkeypatch.setitem(globals(), "LIMIT", 2)
    sweep()
    monkeypatch.setitem(globals(), "LIMIT", 3)
    with pytest.raises(fadenet.InputError, match=r"your own Own\.increment"):
        sweep()


def test_code_that_runs_only_on_numpy_runs_but_does_not_resume(tmp_path):
    case = regression(rule_of(lambda w, u, d: 0.1 * u if d > 0 else -0.1 * u))
    assert not resumed(case, tmp_path, device="numpy")
    with pytest.raises(fadenet.InputError, match="nothing tells whether it is the same"):
        resumed(case, tmp_path, device="numpy")
