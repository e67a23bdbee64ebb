"""Readings from pipes and growing files."""

import contextlib
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms import needs_unix

import fadenet
from fadenet.deployment.feed import LONGEST_LINE, Feed, Reading, parse

pytestmark = needs_unix


@pytest.fixture
def file(tmp_path):
    """Something to append to, and what makes feeds of it."""
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context((tmp_path / "lines").open("ab", buffering=0))

        def feed(**options):
            reader = stack.enter_context((tmp_path / "lines").open("rb"))
            return Feed(reader.fileno(), False, lambda *reading: None, **options)

        yield writer, feed


def test_the_forms_of_a_line():
    assert parse(b"1.5, 2 3\r", True) == Reading([1.5], [2, 3])
    assert parse(b'{"response": "1+2j", "regressors": [1], "step": 4}', True) == ([1 + 2j], [1], 4)
    assert parse(b"", True) == parse(b"{}", False) == Reading()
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


def test_a_pipe_never_blocks_and_its_last_line_needs_no_end():
    reader, writer = os.pipe()
    feed = Feed(reader, False, lambda *reading: None)
    os.write(writer, b"8")
    assert feed.take(0).values is None
    os.close(writer)
    assert [feed.take(k).values for k in (1, 2)] == [[8], None]
    os.close(reader)
