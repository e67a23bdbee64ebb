"""A change of units, of origin or of order changes nothing in what a log says."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fadenet.logs import Data, read_log
from fadenet.network import Nodes

NAMES = ["a", "b", "c"]
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "min": 1 / 60, "h": 1 / 3600}
seeds = st.integers(0, 2**32)
pytestmark = pytest.mark.parametrize(
    "keys",
    [
        {"values": "x"},
        {"values": "x", "bin": 0.2, "repeats": "mean"},  # half of the times lie between two bins
        {"response": "x", "regressors": {"column": "x", "lags": [1, 2]}, "period": 0.1},
    ],
    ids=["plain", "bins", "lags"],
)


def drawn(seed):
    """Readings in tenths of a second, a fifth of them lacking."""
    rng = np.random.default_rng(seed)
    tenths = np.repeat(np.arange(40), 3)
    rows = pd.DataFrame({"tenths": tenths, "node": NAMES * 40, "x": rng.normal(size=120)})
    return rows.assign(time=tenths / 10, true=np.sin(tenths / 9))[rng.random(120) > 0.2]


def read(rows, keys, names=NAMES, **more):
    return read_log(Data.parse(keys | {"truth": {"values": "true"}} | more), Nodes(names), rows)


def require_same(log, plain, nodes=slice(None), scale=1.0, offset=0.0):
    """The tolerance is that of a float's seconds since 1970."""
    np.testing.assert_allclose(np.diff(log.seconds), np.diff(plain.seconds), atol=1e-6)
    np.testing.assert_allclose((log.truth - offset) / scale, plain.truth, atol=1e-6)
    for found, expected in ((log.values, plain.values), (log.regressors, plain.regressors)):
        if expected is not None:
            np.testing.assert_allclose((found - offset) / scale, expected[:, nodes], atol=1e-6)
    assert log.read_report.used == plain.read_report.used


@given(seeds, st.sampled_from(list(PER_SECOND)), st.sampled_from([0, -70, 10**7, 1_700_000_000]))
def test_the_unit_and_the_origin_of_time(keys, seed, unit, origin):
    rows, rate = drawn(seed), PER_SECOND[unit]
    times = origin * rate + (rows.tenths * (rate // 10) if rate > 1 else rows.time * rate)
    require_same(read(rows.assign(time=times), keys, time_unit=unit), read(rows, keys))


@given(seeds, st.integers(-30, 30), st.sampled_from([0, 4e6]))
def test_the_unit_and_the_origin_of_values(keys, seed, decades, origin):
    rows, scale = drawn(seed), 10.0**decades
    moved = rows.assign(x=(rows.x + origin) * scale, true=(rows.true + origin) * scale)
    require_same(read(moved, keys), read(rows, keys), scale=scale, offset=origin * scale)


@given(seeds, st.permutations(range(3)), st.sampled_from([1, 2, 5, 96]))
def test_the_order_of_nodes_and_of_rows(keys, seed, order, pieces):
    rows, rng = drawn(seed), np.random.default_rng(seed)
    parts = np.array_split(np.arange(len(rows)), pieces)
    mixed = rows.iloc[np.concatenate([parts[k] for k in rng.permutation(pieces)])]
    require_same(read(mixed, keys, [NAMES[k] for k in order]), read(rows, keys), order)


@pytest.mark.parametrize("origin", [0, 10**7, 1_700_000_000])
def test_rounding_makes_no_steps_at_any_origin(keys, origin):
    rows = drawn(0)
    times = origin + rows.time
    times = np.where(rows.node == "b", np.nextafter(times, np.inf), times)
    require_same(read(rows.assign(time=times), keys), read(rows, keys))
