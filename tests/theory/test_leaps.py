import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from theory.affine_options import scenario

import fadenet
from fadenet.theory import leaps
from fadenet.theory.seen import Seen


class Spinning(leaps.Recurrence):
    """P ← B·P·Bᵀ + Q, for a B that is not normal, and whose modes turn as they fade."""

    def __init__(self, seed, gap, turn):
        rng = np.random.default_rng(seed)
        skew, basis = rng.normal(size=(12, 12)), np.eye(12) + 0.1 * rng.normal(size=(12, 12))
        spin = np.linalg.solve(
            np.eye(12) + turn * (skew - skew.T), np.eye(12) - turn * (skew - skew.T)
        )
        self.matrix = basis @ (spin * (1 - np.linspace(gap, 0.1, 12))) @ np.linalg.inv(basis)

    def advance(self, state):
        state = self.matrix @ state @ self.matrix.T + 1e-6 * np.eye(12)
        return state, Seen(np.array([state.diagonal(), state.diagonal()]), state)

    def chart(self, state):
        units = np.sqrt(np.outer(state.diagonal(), state.diagonal()))

        def to_point(x):
            return (x / units).ravel()

        return leaps.Chart(to_point(state), lambda x: x.reshape(12, 12) * units, to_point)


@settings(max_examples=20)
@given(st.integers(0, 99), st.sampled_from([-1e-3, 1e-5, 1e-2]), st.sampled_from([0, 1e-3, 1]))
def test_a_course_is_that_of_single_steps(seed, gap, turn):
    recurrence, state, expected = Spinning(seed, gap, turn), np.eye(12), []
    for _ in range(1000):
        state, seen = recurrence.advance(state)
        expected.append(seen.errors())
    parts = list(recurrence.course(np.eye(12), 1000, np.inf))
    np.testing.assert_allclose(np.concatenate([x.errors for x in parts]), expected, rtol=1e-8)
    assert abs(parts[-1].state - state).max() < 1e-8 * state.max()
    assert sum(part.effort for part in parts) < 2000


def efforts_for_equal_curves(case, step, iterations, monkeypatch):
    """With leaps, and without."""
    slow = scenario(*case.split(","), iterations=iterations)
    slow = slow.replace({"estimators.*.rule.step": step})
    efforts, course = [], leaps.Recurrence.course

    def counted(*arguments):
        for part in course(*arguments):
            efforts[-1] += part.effort
            yield part

    def curves():
        efforts.append(0)
        return fadenet.predict(slow)

    monkeypatch.setattr(leaps.Recurrence, "course", counted)
    found = curves()
    monkeypatch.setattr(leaps, "_SHORTEST", iterations + 1)
    expected = curves()
    for name in ("msd_curve", "emse_curve", "bias_curve"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-8)
    return efforts


@pytest.mark.parametrize(
    "case",
    [
        "atc",
        "atc,phase",
        "cta,fading,jump",
        "consensus,drift,loss",
        "incremental,link noise",
        "incremental,loss,drift",
        "isolated,drift,jump",
        "centralized",
        "exact-diffusion,own truths",
        "gradient-tracking",
        "atc,every,drift,jump",
    ],
)
def test_long_curves_are_those_of_single_steps_for_a_part_of_the_work(case, monkeypatch):
    leaping, stepping = efforts_for_equal_curves(case, 1e-3, 1000, monkeypatch)
    assert leaping < 0.7 * stepping


@pytest.mark.parametrize(
    "case",
    [
        "exact-diffusion",
        "gradient-tracking",
        "gradient-tracking,drift",
        "gradient-tracking,link noise",
    ],
)
def test_a_tiny_step_does_not_magnify_rounding_in_a_conserved_sum(case, monkeypatch):
    leaping, stepping = efforts_for_equal_curves(case, 1e-4, 5000, monkeypatch)
    assert leaping < 0.4 * stepping
