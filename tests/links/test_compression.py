"""What the codecs put on a link."""

import numpy as np
import pytest
from harness import draws
from statistical import assert_mean

from fadenet.engine.random import fixed_generator
from fadenet.links import Differential, Partial
from fadenet.theory.symbolic.sources import Subset


@pytest.mark.parametrize(("size", "entries"), [(5, 2), (30, 7), (2, 3)])
def test_partial_messages_have_their_entries_and_moments(size, entries):
    codec = Partial(entries=entries)
    chosen = draws(lambda rng: 1.0 * codec.encode(np.ones(size), None, rng)[0].chosen, 4000, size)
    assert (chosen.sum(axis=1) == min(entries, size)).all()
    source = Subset(size, entries)
    moments = source.moments([(x,) for x in source.atoms])
    assert_mean(chosen[:, :5, None] * chosen[:, None, -5:], moments[:5, -5:])


def code_of(x, rng=None, **settings):
    codec = Differential(**settings)
    return codec, codec.encode(x, codec.start(np.zeros_like(x)), rng or fixed_generator())[0]


def test_dither_leaves_no_bias_even_in_the_largest_entry():
    x = np.array([2.0, -0.3, 0.9])
    codes = draws(lambda rng: code_of(x, rng, bits_each=2, dither=True)[1], 4000, 3)
    assert_mean(codes, x)
    np.testing.assert_allclose(np.unique(codes.round(9)), [-2 / 3, 2 / 3, 2], atol=1e-8)


def test_top_k_breaks_ties_and_counts_places_and_both_parts():
    codec, code = code_of(np.array([1, 3j, 1j, -1, 0]), top_k=3, bits_each=4)
    assert code.chosen.tolist() == [True, True, True, False, False]
    assert (codec.numbers(code), codec.bits(code)) == (6, 6 * 4 + 3 * 3 + 32)


@pytest.mark.parametrize("top_k", [1, 4, 12])
def test_error_feedback_is_stable_with_its_default_damping(top_k):
    codec, x = Differential(top_k=top_k, error_feedback=True), np.linspace(-1, 2, 16)
    memory = codec.start(0 * x)
    for _ in range(2000):
        _, memory = codec.encode(x, memory, None)
    np.testing.assert_allclose(memory.value, x, atol=1e-6)
