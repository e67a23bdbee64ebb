"""Times in their usual spellings, and how rows become steps."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fadenet import InputError, Log
from fadenet.logs import Data, read_log
from fadenet.models.state_space.locating import BearingSensor, RangeSensor
from fadenet.network import Nodes

NAN = np.nan
DATES = pd.to_datetime(["2024-01-02 00:00:00", "2024-01-02 13:30:00", "2024-01-13 09:05:00"])
SECONDS = [0, 48_600, 983_100]


def read(times, nodes=0, x=None, count=1, **keys):
    frame = pd.DataFrame({"time": times, "node": nodes, "x": range(len(times)) if x is None else x})
    columns = {} if "response" in keys else {"values": "x"}
    return read_log(Data.parse(columns | keys), Nodes(range(count)), frame)


@pytest.mark.parametrize(
    "format",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f+00:00"),
        *("%Y-%m-%d %H:%M:%S,%f", "%Y-%m-%d %H:%M UTC", "%Y/%m/%d %H:%M", "%Y%m%dT%H%M%S"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M:%S"),
        *("%d %b %Y %H:%M", "%d-%b-%Y %H:%M:%S", "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT"),
        *("%Y%m%d%H%M%S", "%Y%m%d%H%M"),
    ],
)
def test_spelt_dates(format):
    log = read(DATES.strftime(format))
    assert (log.times.stamps == DATES).all()
    assert log.seconds.tolist() == SECONDS


def test_typed_dates_zones_and_durations():
    zoned = DATES.tz_localize("UTC").tz_convert("America/New_York")
    mixed = ["2024-01-02", "2024-01-02T15:30:00+02:00", "2024-01-13 09:05"]
    for times in (DATES, zoned, zoned.astype(str), mixed, DATES - DATES[0]):
        assert read(times).seconds.tolist() == SECONDS


def test_date_and_time_of_day_in_two_columns():
    frame = pd.DataFrame({"day": DATES.date, "at": DATES.time, "x": 1})
    data = Data.parse({"time": ["day", "at"], "values": "x"})
    assert read_log(data, Nodes(["a"]), frame).seconds.tolist() == SECONDS
    assert read(["10:00:00", "10:00:01.5"]).seconds.tolist() == [36_000, 36_001.5]
    with pytest.raises(InputError, match="midnight"):
        read(["23:59:59", "00:00:01"])


def test_times_that_cannot_be_right_are_refused():
    with pytest.raises(InputError, match="row 2: found '9999-01-01'"):
        read(["2024-01-01", "9999-01-01"])
    with pytest.raises(InputError, match="row 3: this time is in another unit"):
        read([1_700_000_000, 1_700_000_001, 1_700_000_002_000])


def test_decimal_times_keep_their_fractions():
    frame = pl.DataFrame({"time": pl.Series(["0.25", "1.75"]).cast(pl.Decimal(9, 2)), "x": 1})
    assert read_log(Data(values="x"), Nodes(["a"]), frame).seconds.tolist() == [0.25, 1.75]


def test_dates_keep_their_nanoseconds():
    assert read([f"2024-01-01T00:00:00.00000000{k}" for k in (1, 3)]).seconds[1] == 2e-9


@pytest.mark.parametrize(
    ("format", "times", "gap"),
    [
        ("%Y-%m-%d %H:%M:%S:%f", ["2024-01-01 10:00:00:250", "2024-01-01 10:00:00:750000"], 0.5),
        ("%Y-%m-%d %I %p", ["2024-01-01 11 AM", "2024-01-01 1 PM"], 7200),
        ("%Hh%M", ["10h00", "10h30"], 1800),
        ("%M:%S.%f", ["00:59.5", "01:01.25"], 1.75),
    ],
)
def test_a_format_means_what_it_does_in_python(format, times, gap):
    assert np.ptp(read(times, time_format=format).seconds) == gap


def test_typed_times_of_day_keep_their_fractions():
    frame = pl.DataFrame({"time": [datetime.time(0, 1, 2, 500_000)], "x": 1})
    assert read_log(Data(values="x"), Nodes(["a"]), frame).seconds.tolist() == [62.5]


def test_dates_may_span_centuries():
    dates = np.array(["1700-01-01", "2024-01-01", "2500-01-01"], "M8[s]")
    assert read(dates[:2]).seconds[1] == pytest.approx((dates[1] - dates[0]).astype(int), 1e-15)
    with pytest.raises(InputError, match="row 3: found '2500-01-01"):
        read(dates)


def test_a_code_for_no_reading_may_be_a_real_time():
    assert read([0, 1, 2, -1], x=[5, 0, 7, 8], missing=[0, -1]).seconds.tolist() == [0, 1, 2]
    unset_clock = read([0, 1_700_000_000, 1_700_000_001], x=1, missing=[0])
    assert unset_clock.seconds.tolist() == [0, 1]


def test_day_or_month_first_is_never_guessed():
    times = ["01/02/2024", "01/03/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*time_format"):
        read(times)
    assert read(times, time_format="%m/%d/%Y").seconds[1] == 86_400
    assert read(times, time_format="%d/%m/%Y").seconds[1] == 29 * 86_400


@pytest.mark.parametrize("clock", ["10:00 PM", "22:00", "22:00:00,000 UTC"])
def test_the_format_that_is_asked_for_fits(clock):
    times = ["3/4/24", f"3/4/24 {clock}", f"3/5/24 {clock}"]
    with pytest.raises(InputError, match='time_format = "%d/%m/%y" or "%m/%d/%y"'):
        read(times)
    assert read(times, time_format="%m/%d/%y").seconds.tolist() == [0, 79_200, 165_600]
    with pytest.raises(InputError, match=r"a time as '%m/%d/%y %Hh'\. Mend it, change time_format"):
        read(times, time_format="%m/%d/%y %Hh")


@pytest.mark.parametrize("digits", [0, 3, 6, 9])
def test_epoch_times_keep_their_resolution(digits):
    stamps = [1_734_501_485 * 10**digits + k for k in (7, 8, 11)]
    for log in (read(stamps), read([*map(str, stamps), ""]), Log.of(np.ones((3, 1)), times=stamps)):
        assert log.times.stamps.tolist() == stamps
        np.testing.assert_allclose(log.seconds, np.array([0, 1, 4]) / 10**digits, rtol=1e-15)


def test_plain_numbers_take_a_unit_only_when_told():
    assert read([5 * 10**12, 6 * 10**12]).seconds.tolist() == [5e12, 6e12]
    assert "spreadsheet dates" in read([45300.25, 45300.5]).read_report.notes[0]
    assert read([500, 2000], time_unit="ms").seconds.tolist() == [0.5, 2]


@pytest.mark.parametrize(
    ("repeats", "times", "values", "action"),
    [
        ("each", [0, 0, 1], [[1, 5], [3, NAN], [NAN, 7]], "kept"),
        ("mean", [0, 1], [[2, 5], [NAN, 7]], "merged"),
        ("last", [0, 1], [[3, 5], [NAN, 7]], "dropped"),
    ],
)
def test_repeats_in_a_bin(repeats, times, values, action):
    log = read([0, 0.1, 0.4, 0.9], [0, 1, 0, 1], [1, 5, 3, 7], 2, bin=1, repeats=repeats)
    assert log.times.stamps.tolist() == times
    np.testing.assert_array_equal(log.values[..., 0], values)
    assert [(entry.action, entry.count) for entry in log.read_report.entries] == [(action, 1)]


def test_bins_start_at_the_first_time_even_if_it_has_no_value():
    log = read([0, 0.7, 1.2, 3.1], x=[NAN, 1, 3, NAN], bin=1, repeats="mean")
    assert log.times.stamps.tolist() == [0, 1, 3]
    np.testing.assert_array_equal(log.values.ravel(), [NAN, 2, NAN])


def test_the_account_gives_each_reason():
    log = read(
        [0, 2, 1, 1, 3, 4, None, 5, 6],
        [0, 0, 0, 0, 0, 0, 0, 9, 0],
        [1, 2, 3, 3, 99, NAN, 1, 1, 4],
        2,
        valid={"x": [0, 10]},
    )
    read_report = log.read_report
    assert {entry.reason: entry.examples for entry in read_report.entries} == {
        "the time is missing": ["the data frame, row 7"],
        "the id is no node of the network": ["the data frame, row 8"],
        "column 'x' is missing": ["the data frame, row 6"],
        "column 'x' is outside 0 to 10": ["the data frame, row 5"],
        "a row above it has a later time": ["the data frame, row 3", "the data frame, row 4"],
        "it is a copy of another row": ["the data frame, row 4"],
    }
    assert (
        read_report.rows,
        read_report.used,
        read_report.unknown_ids,
        read_report.silent_nodes,
    ) == (
        9,
        4,
        ["9"],
        ["1"],
    )
    np.testing.assert_array_equal(log.values[:, 0, 0], [1, 3, 2, NAN, NAN, 4])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=25))
def test_every_reading_reaches_its_time_and_node_in_order(rows):
    log = read(*zip(*rows, strict=True), count=3)
    steps, nodes = np.nonzero(np.isfinite(log.values[..., 0]))
    placed = zip(log.times.stamps[steps], nodes, log.values[steps, nodes, 0], strict=True)
    expected = [(*row, k) for k, row in enumerate(rows)]
    assert sorted(placed, key=lambda row: row[:2]) == sorted(expected)
    assert (np.diff(log.seconds) >= 0).all()


def test_lags_and_differences_count_periods_not_rows():
    x = np.random.default_rng(1).normal(size=(30, 2))
    x[10, 0] = x[20] = NAN
    log = read(
        np.arange(60) // 2 * 0.1,
        [0, 1] * 30,
        x.ravel(),
        2,
        response={"column": "x", "difference": 1},
        regressors={"column": "x", "lags": [1, 3], "scale": 2, "offset": 1},
        intercept=True,
    )
    frame = pd.DataFrame(x)
    expected = np.stack(
        [frame.diff(), 0 * x + 1, 2 * frame.shift(1) + 1, 2 * frame.shift(3) + 1], 2
    )
    expected[np.isnan(expected).any(axis=2)] = NAN
    np.testing.assert_array_equal(np.dstack([log.values, log.regressors]), expected)
    assert log.read_report.used == np.isfinite(expected[..., 0]).sum()


def test_too_many_lags_are_refused_before_they_are_laid_out():
    with pytest.raises(InputError, match="the limit is"):
        read(np.arange(200_000), response="x", regressors={"column": "x", "lags": [1] * 4000})


def test_a_truth_in_another_unit_than_the_log_is_noted(tmp_path):
    (tmp_path / "truth.csv").write_text("time,p\n0,0\n1000,1\n")
    truth = {"file": tmp_path / "truth.csv", "values": "p"}
    assert "read as seconds" in read([0, 1000], time_unit="ms", truth=truth).read_report.notes[0]
    log = read([0, 1000], time_unit="ms", truth=truth | {"time_unit": "ms"})
    assert (log.truth.ravel().tolist(), log.read_report.notes) == ([0, 1], [])


def test_lags_need_a_grid():
    with pytest.raises(InputError, match=r"data\.period"):
        read([0, 1, 2.5, 3.2], response="x", regressors={"column": "x", "lags": [1]})


def test_truth_is_aligned_across_units_and_not_bridged_over_gaps(tmp_path):
    known = [*np.arange(1, 30), 100, 101]
    (tmp_path / "truth.csv").write_text("at,p\n" + "".join(f"{1.7e9 + t},{2 * t}\n" for t in known))
    stamps = [17 * 10**11 + ms for ms in (0, 1000, 2500, 60_000, 101_000, 102_000)]
    truth = {"file": tmp_path / "truth.csv", "time": "at", "values": "p"}
    np.testing.assert_array_equal(read(stamps, truth=truth).truth[:, 0], [NAN, 2, 5, NAN, 202, NAN])
    assert read(stamps, truth=truth | {"time_shift": -1}).truth[0, 0] == 2
    with pytest.raises(InputError, match="meet none of the log's"):
        read([1, 2], truth=truth)


@pytest.mark.parametrize(
    ("winter", "summer", "format"),
    [
        ("CET", "CEST", None),
        ("CET", "CEST", "%Y-%m-%d %H:%M:%S %Z"),
        ("(CET)", "(CEST)", None),
        ("GMT+1", "GMT+2", "%Y-%m-%d %H:%M:%S %Z"),
        ("UTC+01:00", "UTC+02:00", None),
        ("+0100 CET", "+0200 CEST", "%Y-%m-%d %H:%M:%S %z %Z"),
        ("+0100", "+0200", "%Y-%m-%d %H:%M:%S %z"),
        ("Europe/Berlin", "Europe/Berlin", None),
    ],
)
def test_a_zone_s_name_is_its_offset(winter, summer, format):
    times = [f"2021-03-28 01:45:00 {winter}", f"2021-03-28 03:00:00 {summer}"]
    expected = pd.to_datetime(["2021-03-28 00:45", "2021-03-28 01:00"])
    assert (read(times, time_format=format).times.stamps == expected).all()


@pytest.mark.parametrize(
    "zone", ["America/Chicago", "Europe/London", "Europe/Athens", "Australia/Adelaide"]
)
@pytest.mark.parametrize("format", ["%a %b %d %H:%M:%S %Z %Y", "%d %b %Y %I:%M %p %Z"])
def test_zones_agree_with_the_time_zone_database(zone, format):
    dates = pd.date_range("2021-01-13", periods=12, freq="30D")
    times = dates.tz_localize("UTC").tz_convert(zone).strftime(format)
    assert (read(times, time_format=format).times.stamps == dates).all()


def test_a_zone_with_no_sure_offset_may_only_stand_alone():
    log = read(["2021-06-01 10:00 IST", "2021-06-01 10:01 IST"])
    assert log.seconds.tolist() == [0, 60] and "'IST'" in log.read_report.notes[0]
    with pytest.raises(InputError, match="row 2: found the time zone 'IST' beside others"):
        read(["2021-06-01 10:00 GMT", "2021-06-01 10:01 IST"])


@pytest.mark.parametrize(
    ("times", "format"),
    [
        (["2016-12-31 23:00", "2016-12-31 24:00", "2017-01-01 01:00"], None),
        (["2016-12-31T23:00:00Z", "2016-12-31T24:00:00Z", "2017-01-01T01:00:00Z"], None),
        (["31.12.2016 23:00", "31.12.2016 24:00", "01.01.2017 01:00"], "%d.%m.%Y %H:%M"),
        (["22:00:00", "23:00:00", "24:00:00"], None),
    ],
)
def test_midnight_as_24_00(times, format):
    assert np.diff(read(times, time_format=format).seconds).tolist() == [3600, 3600]


@pytest.mark.parametrize("start", [5, 1_700_000_000])
@pytest.mark.parametrize(
    ("name", "quarter", "unit"),
    [
        ("nanosec", 250_000_000, None),
        ("stamp.nsecs", 250_000_000, None),
        ("tv_usec", 250_000, None),
        ("millis", 250, None),
        ("part", 250, "ms"),
    ],
)
def test_seconds_and_their_fraction_in_two_columns(start, name, quarter, unit):
    k = np.arange(12)
    frame = pd.DataFrame({"sec": start + k // 4, name: k % 4 * quarter, "x": k})
    data = Data.parse({"time": ["sec", name], "values": "x", "time_unit": unit})
    assert np.diff(read_log(data, Nodes(["a"]), frame).seconds).tolist() == [0.25] * 11


def test_two_numbers_for_a_time_are_never_guessed():
    frame, keys = pd.DataFrame({"week": 2300, "tow": [900, 1000], "x": 1}), {"values": "x"}
    with pytest.raises(InputError, match="fraction's time_unit"):
        read_log(Data.parse(keys | {"time": ["week", "tow"]}), Nodes(["a"]), frame)
    with pytest.raises(InputError, match="row 2: found '2300 1000'"):
        read_log(Data.parse(keys | {"time": [1, 2], "time_unit": "ms"}), Nodes(["a"]), frame)


@pytest.mark.parametrize("first", [45_300, 739_324])
def test_day_numbers_are_not_taken_for_seconds(first):
    times = first + np.arange(48) / 24
    for written in (times, times.round(6), times[1::3]):
        with pytest.raises(InputError, match='give time_unit = "d"'):
            read(written)
    np.testing.assert_allclose(np.diff(read(times, time_unit="d").seconds), 3600)
    assert "time_unit" in read(first + np.arange(48) / 10).read_report.notes[0]


@pytest.mark.parametrize("scale", [1, np.pi / 180])
@pytest.mark.parametrize(
    ("degrees", "mean"), [([179, -179, NAN], 180), ([359, 2, 2], 1), ([350, 352, 354], 352)]
)
def test_angles_are_averaged_on_the_circle(degrees, mean, scale):
    x = np.radians(degrees) / scale
    frame = pd.DataFrame({"time": [0, 0.1, 0.2] * 2, "node": [0] * 3 + [1] * 3, "x": [*x, *x]})
    data = Data.parse({"values": {"column": "x", "scale": scale}, "bin": 1, "repeats": "mean"})
    sensors = BearingSensor(noise_variance=1), RangeSensor(noise_variance=1)
    angle, length = read_log(data, Nodes(range(2)), frame, sensor=sensors).values.ravel()
    assert np.exp(1j * angle) == pytest.approx(np.exp(1j * np.radians(mean)))
    assert length == pytest.approx(np.radians(np.nanmean(degrees)))


def test_true_values_at_one_time_are_averaged():
    frame = pd.DataFrame({"time": 0, "node": [0, 1], "x": 1, "p": [1, 3], "a": [3.1, -3.1]})
    data = Data.parse({"values": "x", "truth": {"values": ["p", "a"]}})
    truth = read_log(data, Nodes(range(2)), frame, angles=(1,)).truth
    np.testing.assert_allclose(abs(truth), [[2, np.pi]])
