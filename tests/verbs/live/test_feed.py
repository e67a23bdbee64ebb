"""Readings from pipes and growing files."""

import contextlib
import errno
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms import needs_unix

import fadenet
from fadenet.verbs.live.feed import Feed, InputReading, parse
from fadenet.verbs.live.lines import LONGEST_LINE

pytestmark = needs_unix


@pytest.fixture
def file(tmp_path):
    """Something to append to, and what makes feeds of it."""
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context((tmp_path / "lines").open("ab", buffering=0))

        def feed(regression=False, **options):
            reader = stack.enter_context((tmp_path / "lines").open("rb"))
            return Feed(reader.fileno(), regression, lambda *reading: None, **options)

        yield writer, feed


def test_the_forms_of_a_line():
    assert parse(b"1.5, 2 3\r", True) == InputReading([1.5], [2, 3])
    line = b'{"response": "1+2j", "regressors": [1], "step": 4}'
    assert parse(line, True) == InputReading([1 + 2j], [1], 4)
    assert parse(b'{"values": 1, "inputs": [2, 3]}', False) == InputReading([1], inputs=[2, 3])
    assert parse(b"", True) == parse(b"{}", False) == InputReading()
    for line in (b",2", b"nan 2", b'{"values": [null, 2]}'):
        np.testing.assert_array_equal(parse(line, False).values, [np.nan, 2])


JSON_LIKE = st.text('{}[]":, 019.ejtruevaluestep', max_size=40).map(str.encode)


@given(st.binary() | JSON_LIKE | st.just(b'{"values":' + b"[" * 100_000))
def test_any_line_is_a_reading_or_a_clear_error(line):
    with contextlib.suppress(fadenet.InputError):
        assert all(type(x) in (float, complex) for x in parse(line, True).values or ())


def test_a_file_is_followed_as_it_grows_resumed_and_emptied(file):
    writer, make = file
    feed = make()
    writer.write(b"1\n2\n3")
    assert [feed.take(k).values for k in range(3)] == [[1], [2], None]
    writer.write(b"4\n")
    resumed = make()
    resumed.seek(feed.position)
    assert feed.take(3).values == resumed.take(3).values == [34]
    writer.truncate(0)
    writer.write(b"5\n")
    assert [feed.take(k).values for k in (4, 5)] == [None, [5]]


def test_a_file_that_was_replaced_is_not_resumed_within_a_line(file):
    writer, make = file
    writer.write(b"1234\n")
    feed = make()
    feed.seek(2)
    assert feed.take(0).values == [1234]


def test_lines_for_a_step_wait_for_it_or_are_passed_over(file):
    writer, make = file
    writer.writelines(b'{"step": %d, "values": %d}\n' % (k, k) for k in (0, 1, 2, 4))
    feed = make()
    assert [feed.take(k).values for k in (2, 3, 4)] == [[2], None, [4]]
    assert feed.counts == {"used": 2, "unreadable": 0, "passed over": 2}


def test_latest_skips_the_backlog(file):
    writer, make = file
    writer.write(b"1\n2\n3\n")
    assert make(latest=True).take(0).values == [3]


def test_bad_lines_are_noted_and_cost_no_step(file):
    writer, make = file
    writer.write(b'x y\n{"value": 1}\n' + b"1" * (LONGEST_LINE * 3 // 2) + b"\n7\n")
    feed = make()
    with pytest.warns(fadenet.InputWarning) as notes:
        assert [feed.take(k).values for k in range(2)] == [None, [7]]
    for note, words in zip(notes, ("line 1", "did you mean 'values'", "limit"), strict=True):
        assert words in str(note.message)


def test_a_pipe_never_blocks_and_its_last_line_needs_no_end(notes):
    reader, writer = os.pipe()
    feed = Feed(reader, False, lambda *reading: None)
    os.write(writer, b"8")
    assert feed.take(0).values is None
    os.close(writer)
    assert [feed.take(k).values for k in (1, 2, 3)] == [[8], None, None]
    (note,) = notes()
    assert "step 2: the input has ended" in note
    os.close(reader)


@pytest.fixture(params=["file", "pipe"])
def source(request, file):
    """What writes to a file or a pipe, and what makes a feed of it."""
    if request.param == "file":
        yield file[0].write, file[1]
        return
    reader, writer = os.pipe()
    yield (
        lambda data: os.write(writer, data),
        lambda regression=False, **options: Feed(reader, regression, lambda *_: None, **options),
    )
    os.close(reader)
    os.close(writer)


def line(step, value=None):
    return b'{"step": %d, "values": %d}\n' % (step, step if value is None else value)


@pytest.mark.parametrize("latest", [False, True])
@pytest.mark.parametrize("far", [[10**6], [10**400], range(2000, 2050)], ids=len)
def test_lines_for_far_steps_hold_up_no_others(source, notes, latest, far):
    write, make = source
    feed = make(latest=latest)
    write(b"".join(line(step, 0) for step in far))
    for step in range(20):
        write(line(step) if step % 2 else b"%d\n" % step)
        assert feed.take(step).values == [step]
    (note,) = notes()
    assert f"step 0: a line of the input is for step {far[0]}"[:60] in note


@given(st.permutations(range(30)), st.integers(0, 29))
def test_each_line_reaches_its_step_in_any_order_and_across_a_restart(file, order, restart):
    writer, make = file
    writer.truncate(0)
    writer.writelines(map(line, order))
    feed = make()
    for step in range(30):
        if step == restart:
            bookmark, feed = json.loads(json.dumps(feed.bookmark())), make()
            feed.seek(**bookmark)
        assert feed.take(step).values == [step]


def test_a_full_room_of_far_lines_keeps_a_recording_but_yields_to_a_live_source(
    file, notes, monkeypatch
):
    monkeypatch.setattr("fadenet.verbs.live.feed._MOST_HELD", 10)
    writer, make = file
    writer.writelines(map(line, range(500, 515)))
    recording, live = make(), make()
    taken = [recording.take(step).values for step in range(515)]
    assert taken == [None] * 500 + [[step] for step in range(500, 515)]
    assert "the rest of the input waits" in notes()[0]
    for step in range(20):
        writer.write(line(step))
        last = live.take(step)
    assert last.values == [19]


def test_lines_that_always_come_too_late_are_said_once(source, notes):
    write, make = source
    feed = make()
    for step in range(1, 9):
        write(line(step - 1))
        assert feed.take(step).values is None
    (note,) = notes()
    assert "line for step 0 came too late" in note


@pytest.mark.parametrize("backlog", [1, 30, 5000])
def test_a_filter_catches_up_with_a_live_sensor(source, notes, backlog):
    write, make = source
    feed = make()
    write(b"0\n" * backlog)
    lags = []
    for step in range(1, 30):
        write(b"%d\n" % step)
        lags.append(step - feed.take(step).values[0])
    assert not any(lags[6:])
    assert feed.counts == {"used": 29, "unreadable": 0, "passed over": backlog}
    (note,) = notes()
    assert "older lines are passed over" in note


def test_a_regression_keeps_its_backlog_and_says_so(source, notes):
    write, make = source
    feed = make(regression=True)
    write(b"0 1\n1 1\n")
    for step in range(20):
        write(b"%d 1\n" % (step + 2))
        assert feed.take(step).values == [step]
    (note,) = notes()
    assert "--latest" in note


def test_a_recording_is_taken_a_line_a_step_even_in_blocks(source, notes):
    write, make = source
    feed = make()
    write(b"".join(b"%d\n" % k for k in range(2000)))
    for step in range(50):
        if not feed._lines.is_file and step < 10:
            write(b"-1\n" * 1500)
        assert feed.take(step).values == [step]
    assert not notes()


def test_latest_reaches_the_end_of_any_backlog_at_once(file):
    writer, make = file
    writer.write(b"".join(b"%d\n" % k for k in range(50_000)))
    feed = make(latest=True)
    assert (feed.take(0).values, feed.counts["passed over"]) == ([49_999], 49_999)


def test_a_file_is_followed_through_each_kind_of_rotation(file, tmp_path):
    (writer, make), path = file, tmp_path / "lines"
    feed = make(path=path)
    writer.write(b"1\n")
    assert feed.take(0).values == [1]
    writer.truncate(0)
    writer.write(b"22\n")  # longer than before
    assert [feed.take(k).values for k in (1, 2)] == [None, [22]]
    path.rename(tmp_path / "old")
    assert feed.take(3).values is None
    path.touch()
    assert feed.take(4).values is None
    writer.write(b"3\n")  # before the writer has turned to the new one
    assert feed.take(5).values == [3]
    path.write_text("4\n")
    assert [feed.take(k).values for k in (6, 7)] == [None, [4]]
    path.write_text("5\n6\n")
    resumed = make()
    resumed.seek(**feed.bookmark())
    assert resumed.take(8).values == [5]


def test_an_input_that_fails_or_falls_silent_is_said_once(clock, file, notes, monkeypatch):
    writer, make = file
    feed = make()
    writer.write(b"1\n")
    for step in range(300):
        feed.take(step)
        clock.sleep(1)

    def unplugged(self):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("fadenet.verbs.live.lines.Lines._read", unplugged)
    feed = make()
    assert [feed.take(step).values for step in range(3)] == [None] * 3
    silent, failed = notes()
    assert "no line has come since step 0" in silent
    assert "cannot be read (Input/output error)" in failed
