"""Sets of nodes as bits, and floods over more nodes than fit in one word."""

import numpy as np
import pytest
from harness import assert_compiles_to_numpy
from hypothesis import given
from hypothesis import strategies as st
from table import estimator, scenario

import fadenet
from fadenet.runtime import origins


@given(st.lists(st.booleans(), min_size=1, max_size=100))
def test_bits_are_the_flags(flags):
    words, count = origins.from_flags(np.array(flags)), len(flags)
    assert origins.as_flags(words, count).tolist() == flags
    assert list(origins.members(words, count)) == list(enumerate(flags))
    assert origins.size(words) == sum(flags)
    singles = [origins.only(k, count) for k in np.flatnonzero(flags)]
    assert (sum(singles, 0 * words) == words).all()


@pytest.mark.parametrize("count", [5, 32, 70, 900])
def test_they_compile(count):
    flags = np.random.default_rng(count).random(count) < 0.5
    assert_compiles_to_numpy(lambda x: origins.as_flags(origins.from_flags(x), count), flags)
    assert_compiles_to_numpy(lambda x: origins.size(-origins.from_flags(x)), flags)


@pytest.mark.parametrize("count", [33, 64, 800])
def test_a_flood_round_a_ring_reaches_all_and_counts_its_traffic(count):
    model = {"kind": "regression", "parameter": [1.0, -1.0], "noise_variance": 0.1}
    tables = (estimator("lms", name) for name in ("centralized", "flooding"))
    case = scenario(*tables, model=model, network={"nodes": count, "topology": "ring"})
    result = fadenet.simulate(case)
    np.testing.assert_allclose(*result.msd_curve, rtol=1e-9)
    rounds = count // 2  # a node offers its own reading, and then two a round, to two neighbours
    assert result.numbers[1] == count * 2 * (2 * rounds - 1) * 3
