"""Clocks that go back or were never set, beside files that are merely out of order."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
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
    assert read(rows, clock="trust").read_report.used == len(rows)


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
    assert read([first, second]).read_report.used == 800
    assert read(pd.concat([first, frame(MINUTES + 30, 1)])).read_report.used == 800
    by_column = pd.concat([first, second.rename(columns={"x": "y"})])
    assert read(by_column, values=["x", "y"]).read_report.used == 800


@pytest.mark.parametrize("unset", [0, 946_684_800, 2**32 - 1])
def test_a_date_from_an_unset_clock_is_dropped(unset):
    rows = frame(np.insert(NOW + MINUTES, 100, unset))
    rows.loc[201, "x"] = np.nan  # such a row is a step otherwise
    log = read(rows)
    (entry,) = log.read_report.entries
    assert (entry.action, entry.count) == ("dropped", 2)
    assert entry.examples[0] == "the data frame, row 201"
    assert log.seconds.tolist() == MINUTES.tolist()
    assert unset in read(rows, clock="trust").times.stamps


def test_other_far_times_are_named_and_kept():
    (entry,) = read(frame(np.append(MINUTES, 2**32))).read_report.entries
    assert (entry.action, entry.examples[0]) == ("kept", "the data frame, row 401")
    assert not read(frame(NOW + np.append(MINUTES, 86_400))).read_report.entries


DAY, WEEK = 86_400, 604_800
COUNTERS = {  # the limit, the lowest value, the gap between rows, and the keys that they need
    "8 bits": (2**8, 0, 1, {}),
    "16 bits of ms": (2**16, 0, 100, {"time_unit": "ms"}),
    "24 bits of ticks": (2**24, 0, 3277, {}),
    "32 bits of us": (2**32, 0, 100_000, {"time_unit": "us"}),
    "32 bits with a sign": (2**32, -(2**31), 50, {"time_unit": "ms"}),
    "32 bits of ms, written in s": (2**32 / 1000, 0, 0.25, {}),
    "40 bits": (2**40, 0, 6_389_760_000, {"time_unit": "ns"}),
    "seconds of the hour": (3600, 0, 10, {}),
    "seconds of the day": (DAY, 0, 300, {}),
    "hours of the day": (24, 0, 0.25, {"time_unit": "h"}),
    "ms of the day, in no stated unit": (1000 * DAY, 0, 1000, {}),
    "seconds of the week": (WEEK, 0, 0.5, {}),
}
LAYOUTS = {
    "by time": lambda x: x,
    "by node": lambda x: x.sort_values("node", kind="stable"),
    "newest first": lambda x: x[::-1],
    "a file a node": lambda x: [x[x.node == k] for k in (0, 1)],
    "a file after another": lambda x: [x[:50], x[50:]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("counter", COUNTERS)
@pytest.mark.parametrize("above", [1, 25, 59])
def test_a_counter_that_wraps_is_refused_with_the_key_that_reads_it(counter, layout, above):
    limit, lowest, gap, keys = COUNTERS[counter]
    times = lowest + limit + gap * (np.arange(60) - above)
    rows = LAYOUTS[layout](frame((times - lowest) % limit + lowest))
    with pytest.raises(InputError, match=r"goes back .* wrap = \S+ in \[data\]") as caught:
        read(rows, **keys)
    log = read(rows, wrap=float(re.search(r"wrap = (\S+)", str(caught.value))[1]), **keys)
    clean = read(frame(times), **keys)
    np.testing.assert_array_equal(log.values, clean.values)
    np.testing.assert_allclose(np.diff(log.seconds), np.diff(clean.seconds))


@pytest.mark.parametrize("layout", LAYOUTS)
@given(seed=st.integers(0, 2**32))
@settings(max_examples=5)
def test_a_counter_may_wrap_often_between_uneven_rows(layout, seed):
    times = np.cumsum(np.random.default_rng(seed).integers(1, 3000, 300))
    rows = LAYOUTS[layout](frame(times % 2**16).assign(true=np.repeat(times, 2)))
    with pytest.raises(InputError, match="goes back"):
        read(rows)
    log = read(rows, wrap=2**16, truth={"values": "true"})
    assert np.diff(log.seconds).tolist() == np.diff(times).tolist()
    assert log.truth.ravel().tolist() == times.tolist()


def test_a_node_that_is_first_heard_after_the_wrap_is_in_step():
    rows = frame(np.arange(-30, 30) % 2**16)
    rows = rows[(rows.node == 0) | (rows.time < 100)]
    for layout in LAYOUTS.values():
        assert np.ptp(read(layout(rows), wrap=2**16).seconds) == 59


def test_a_wrap_that_cannot_be_followed_is_refused():
    with pytest.raises(InputError, match="wrap: found 100; expected at least the times' span, 200"):
        read(frame([0, 100, 200]), wrap=100)
    with pytest.raises(InputError, match="row 5: the time either goes back, or on by over half"):
        read(frame([0, 10, 170]), wrap=256)
    with pytest.raises(InputError, match="found dates"):
        read(frame(pd.to_datetime([0, 1], unit="s")), wrap=DAY)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(
    ("amount", "gap", "above", "named"),
    [
        *((3600, gap, 20, "an hour") for gap in (1, 420, 900, 1800)),
        *((1024 * WEEK, 1, above, "1,024 weeks") for above in (2, 20, 58)),
        (DAY, 10, 2, "a day"),
        (WEEK, 1, 58, "a week"),
        (2**32 / 1000, 1, 20, "4294967.296 s"),
    ],
)
def test_a_date_that_steps_back_by_a_round_amount_is_refused(amount, gap, named, above, dated):
    times = NOW + gap * np.arange(60) - amount * (np.arange(60) >= above)
    rows = frame(pd.to_datetime(times, unit="s").astype(str) if dated else times)
    with pytest.raises(InputError, match=f"row {2 * above + 1}: the time goes back.*lost {named}"):
        read(rows)


def test_one_row_with_yesterday_s_date_is_refused():
    with pytest.raises(InputError, match=r"row 41: .*lost a day"):
        read(frame(NOW + np.arange(60) - DAY * (np.arange(60) == 20)))


def test_times_of_day_go_on_past_midnight():
    times = ["21:00", "21:10", "06:00", "06:10"]
    with pytest.raises(InputError, match=r"midnight.*wrap = 86400"):
        read(frame(times))
    assert np.diff(read(frame(times), wrap=DAY).seconds).tolist() == [600, 31_800, 600]


def test_a_truth_has_a_clock_too(tmp_path):
    times = np.arange(-30, 30)
    pd.DataFrame({"time": times % 2**16, "p": times}).to_csv(tmp_path / "truth.csv")
    rows, truth = frame(times[40:]), {"file": tmp_path / "truth.csv", "values": "p"}
    with pytest.raises(InputError, match=r"truth\.csv: line 32: .* in \[data\.truth\]"):
        read(rows, truth=truth)
    assert read(rows, truth=truth | {"wrap": 2**16}).truth.ravel().tolist() == times[40:].tolist()


@pytest.mark.parametrize("start", [0, NOW])
@pytest.mark.parametrize(("span", "gap"), [(256, 1), (2**16, 256), (3600, 15), (DAY, 600)])
@given(data=st.data(), jitter=st.sampled_from([0, 0.2]))
@settings(max_examples=10)
def test_pieces_of_a_round_span_may_be_joined_in_any_order(start, span, gap, data, jitter):
    times = start + np.arange(0, span, gap)
    rows = frame(times + jitter * gap * np.random.default_rng(0).random(len(times)))
    pieces = np.split(np.arange(len(rows)), data.draw(st.sampled_from([2, 4, 8])))
    pieces = [rows.iloc[piece] for piece in data.draw(st.permutations(pieces))]
    for given_as in (pieces, pd.concat(pieces)):
        np.testing.assert_array_equal(read(given_as).values.ravel(), rows.x)


def test_times_of_day_may_be_joined_in_any_order():
    rows = frame(pd.date_range("2024-01-01", periods=48, freq="30min").strftime("%H:%M"))
    for disorder in (pd.concat([rows[48:], rows[:48]]), LAYOUTS["by node"](rows), rows[::-1]):
        np.testing.assert_array_equal(read(disorder).values.ravel(), rows.x)


def test_sessions_with_breaks_between_them_may_be_joined_in_any_order():
    day = 600 * np.arange(144)
    first, seventh = frame(NOW + day), frame(NOW + 6 * DAY + day, 1)
    assert read([seventh, first]).read_report.used == 576
    for later in (3600, DAY, WEEK):  # at the same time of day
        rows = pd.concat([frame(NOW + later + np.arange(30)), frame(NOW + np.arange(30), 1)])
        assert read(rows).read_report.used == 120


def test_exports_that_overlap_by_an_hour_are_copies():
    rows = frame(NOW + MINUTES)
    assert read(pd.concat([rows[:240], rows[120:]])).read_report.used == 400


def test_a_restart_shows_in_values_that_seldom_change():
    rows = frame(np.append(MINUTES, MINUTES[100:])).assign(x=np.arange(600) // 180)
    with pytest.raises(InputError, match="goes back"):
        read(rows)
