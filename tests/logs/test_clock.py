"""Clocks that go back or were never set, beside files that are merely out of order."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fadenet import InputError
from fadenet.logs import Data, read_log
from fadenet.network import Nodes

NOW, MINUTES = 1_730_000_000, 60 * np.arange(200)


def frame(times, seed=0):
    x = np.random.default_rng(seed).normal(size=2 * len(times))
    return pd.DataFrame({"time": np.repeat(times, 2), "node": [0, 1] * len(times), "x": x})


def read(rows, **keys):
    return read_log(Data.parse({"values": "x"} | keys), Nodes(range(2)), rows)


@pytest.mark.parametrize(
    "later",
    [MINUTES[140:], MINUTES[-6] + MINUTES, MINUTES[:50] + 13],
    ids=["an hour back", "six readings back", "a restart"],
)
@pytest.mark.parametrize("start", [0, NOW])
def test_a_clock_that_goes_back_is_refused_unless_trusted(later, start):
    rows = frame(start + np.append(MINUTES, later))
    back = f"row 401: the time goes back from '{start + MINUTES[-1]}' to '{start + later[0]}'"
    with pytest.raises(InputError, match=f'{back}.*counter restarts.*clock = "trust"'):
        read(rows)
    assert read(rows, clock="trust").account.used == len(rows)


def test_one_node_s_clock_may_be_at_fault():
    rows = frame(MINUTES)
    rows.loc[(rows.node == 1) & (rows.index > 200), "time"] -= 3600
    with pytest.raises(InputError, match=r"row 202: .* 60 readings of node '1'"):
        read(rows)


DISORDERS = {
    "shuffled": lambda x, rng: x.sample(frac=1, random_state=rng),
    "reversed": lambda x, rng: x[::-1],
    "by node": lambda x, rng: x.sort_values("node", kind="stable"),
    "days in any order": lambda x, rng: x.iloc[
        rng.permutation(np.arange(400).reshape(8, -1)).ravel()
    ],
    "exports that overlap": lambda x, rng: pd.concat([x[:300], x[100:]]),
    "lost rows sent later": lambda x, rng: x.iloc[np.argsort(rng.random(400) < 0.2, kind="stable")],
    "delayed": lambda x, rng: x.iloc[np.argsort(np.arange(400) + rng.exponential(2, 400))],
}


@pytest.mark.parametrize("disorder", DISORDERS)
@given(seed=st.integers(0, 2**32), jitter=st.sampled_from([0, 5]))
def test_mere_disorder_is_sorted(disorder, seed, jitter):
    rng = np.random.default_rng(seed)
    rows = frame(MINUTES + jitter * rng.random(200))
    log = read(DISORDERS[disorder](rows, rng))
    np.testing.assert_array_equal(log.values.ravel(), rows.x)


def test_loggers_may_share_the_nodes():
    first, second = frame(MINUTES), frame(MINUTES, 1)
    assert read([first, second]).account.used == 800
    assert read(pd.concat([first, frame(MINUTES + 30, 1)])).account.used == 800
    by_column = pd.concat([first, second.rename(columns={"x": "y"})])
    assert read(by_column, values=["x", "y"]).account.used == 800


@pytest.mark.parametrize("unset", [0, 946_684_800, 2**32 - 1])
def test_a_date_from_an_unset_clock_is_dropped(unset):
    rows = frame(np.insert(NOW + MINUTES, 100, unset))
    rows.loc[201, "x"] = np.nan  # such a row is a step otherwise
    log = read(rows)
    (entry,) = log.account.entries
    assert (entry.action, entry.count) == ("dropped", 2)
    assert entry.examples[0] == "the data frame, row 201"
    assert log.seconds.tolist() == MINUTES.tolist()
    assert unset in read(rows, clock="trust").times.stamps


def test_other_far_times_are_named_and_kept():
    (entry,) = read(frame(np.append(MINUTES, 2**32))).account.entries
    assert (entry.action, entry.examples[0]) == ("kept", "the data frame, row 401")
    assert not read(frame(NOW + np.append(MINUTES, 86_400))).account.entries
