"""Draws that are made ahead, and shared between programs, are the draws of each run alone."""

import numpy as np
import pytest
from harness import Drawing, draws

from fadenet.engine import Launch, buffer, execute, execute_together, threads

PATTERNS = {
    "normals of several sizes": lambda rng: np.concatenate(
        [rng.standard_normal(n) for n in (3, 16, 1)]
    ),
    "Rayleigh": lambda rng: rng.rayleigh(7),
    "exponential": lambda rng: rng.standard_exponential(3),
    "mixed": lambda rng: np.append(rng.standard_normal(2), rng.random()),
}


@pytest.mark.parametrize("lanes", [1, 4, 16])
@pytest.mark.parametrize("name", PATTERNS)
def test_they_are_the_untraced_draws(name, lanes):
    draw = PATTERNS[name]
    width = len(draw(np.random.default_rng(0))) if name != "Rayleigh" else 7
    expected = draws(draw, 90, width, runs=3, device="numpy")
    np.testing.assert_allclose(draws(draw, 90, width, runs=3, lanes=lanes), expected, atol=1e-5)


def programs(steps):
    """They take one stream at different rates, and as different distributions."""
    kinds = [(lambda rng: rng.standard_normal(4), 4)] * 3
    kinds += [(lambda rng: rng.standard_normal(7), 7), (lambda rng: rng.rayleigh(2), 2)]
    return [Drawing(draw, "a", steps, width) for draw, width in kinds]


@pytest.mark.parametrize("room", [1 << 12, 1 << 23])
def test_programs_give_together_what_they_give_alone(room, monkeypatch):
    monkeypatch.setattr(buffer, "_MOST_MEMO_BYTES", room)
    several, launch = programs(700), Launch(19, 700, lanes=8, threads=1)
    for program, found in zip(several, execute_together(several, launch), strict=True):
        np.testing.assert_array_equal(*found.values(), *execute(program, launch).values())


def test_common_draws_are_made_once(monkeypatch):
    memos = []
    monkeypatch.setattr(
        threads, "Memo", lambda *x, **k: memos.append(buffer.Memo(*x, **k)) or memos[-1]
    )
    execute_together(programs(6400)[:3], Launch(8, 6400, lanes=8))
    needed = 6400 * 2 // 32  # two calls a step, and 32 in a block
    assert needed <= memos[0].blocks_made < 1.1 * needed
