import contextlib
import csv
import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms import needs_links

from fadenet import InputError, storing
from fadenet.report import folder as folders
from fadenet.report.folder import MANIFEST, OutputFolder
from fadenet.report.spreadsheet import as_text, write_csv
from fadenet.report.strict_json import dumps


def write(path, files, owner="run"):
    with OutputFolder(path, owner, files) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(path):
    return {
        entry.name: contents(entry) if entry.is_dir() else entry.read_text()
        for entry in path.iterdir()
        if entry.name != MANIFEST
    }


@pytest.fixture
def hold(monkeypatch):
    """Keeps a file open for a block. Elsewhere than on Windows, the refusal is imitated."""
    held, replace = set(), Path.replace
    monkeypatch.setattr(storing, "_BRIEF_SECONDS", 0.05)

    def refusing(source, target):
        if held & {source, target}:
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        return replace(source, target)

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", refusing)

    @contextlib.contextmanager
    def holding(path):
        held.add(path)
        with path.open("rb"):
            yield
        held.remove(path)

    return holding


def test_a_rerun_replaces_and_removes_only_its_own_untouched_files(tmp_path):
    write(tmp_path, {"a": "1", "stale": "1", "edited": "1"})
    write(tmp_path, {"other": "1"}, owner="design")
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2", "other": "1", "edited": "mine", "notes": "mine"}


@pytest.mark.parametrize("name", ["edited", "foreign", pytest.param("link", marks=needs_links)])
def test_a_users_file_is_refused(tmp_path, name):
    write(tmp_path, {"edited": "1", "link": "mine"})
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "foreign").write_text("mine")
    if name == "link":
        (tmp_path / "link").unlink()
        (tmp_path / "link").symlink_to("foreign")
    with pytest.raises(InputError, match=f"{name}: fadenet did not write"):
        write(tmp_path, {name: "2"})
    assert set(contents(tmp_path).values()) == {"mine"}


def test_a_file_that_appears_during_the_work_is_kept_too(tmp_path):
    with OutputFolder(tmp_path, "run", ["a.csv"]) as folder:
        (folder / "a.csv").write_text("ours")
        (tmp_path / "a.csv").write_text("mine")
    assert contents(tmp_path) == {"a.csv": "mine", "a-2.csv": "ours"}


def test_a_failure_names_the_file_where_the_user_expects_it(tmp_path):
    with pytest.raises(InputError) as caught, OutputFolder(tmp_path, "run") as folder:
        raise InputError("cannot write it", file=str(folder / "a"))
    assert caught.value.file == str(tmp_path / "a")


def test_a_failure_leaves_the_old_results(tmp_path):
    write(tmp_path, {"a": "1", "b": "1"})
    with pytest.raises(InputError, match="free some"), OutputFolder(tmp_path, "run") as folder:
        (folder / "a").write_text("2")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {"a": "1", "b": "1"}


OLD, NEW = {"a": "1", "b": "1", "stale": "1"}, {"a": "2", "b": "2", "c": "2"}


@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_held_open_is_named_before_the_work(tmp_path, hold, name):
    write(tmp_path, OLD)
    refused = pytest.raises(InputError, match=f"{name}: cannot replace it: .*close any program")
    with hold(tmp_path / name), refused, OutputFolder(tmp_path, "run", NEW):
        pytest.fail("it began")
    assert contents(tmp_path) == OLD


@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_opened_during_the_work_costs_neither_run(tmp_path, hold, name):
    write(tmp_path, OLD)
    (checkpoint := tmp_path / "checkpoint").write_text("work")
    for _ in range(2):
        refused = pytest.raises(InputError, match=f"{name}: cannot replace it: .*are in .*new-res")
        with contextlib.ExitStack() as excel, refused, OutputFolder(tmp_path, "run") as folder:
            folder.superseded.append(checkpoint)
            for file, text in NEW.items():
                (folder / file).write_text(text)
            excel.enter_context(hold(tmp_path / name))
    rescued = {"new-results": NEW, "new-results-2": NEW, "checkpoint": "work"}
    assert contents(tmp_path) == OLD | rescued
    write(tmp_path, {"a": "3"})
    assert contents(tmp_path) == {"a": "3"} | rescued


def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, hold, monkeypatch):
    write(tmp_path, OLD)
    monkeypatch.setattr(storing, "_BRIEF_SECONDS", 60)
    with contextlib.ExitStack() as scanner:
        scanner.enter_context(hold(tmp_path / "b"))
        monkeypatch.setattr(time, "sleep", lambda seconds: scanner.close())
        write(tmp_path, NEW)
    assert contents(tmp_path) == NEW


@pytest.mark.parametrize("moves", range(6))
def test_no_moment_of_a_commit_shows_two_runs_and_ctrl_c_undoes_it(tmp_path, monkeypatch, moves):
    write(tmp_path, OLD)
    seen = []

    def move(source, target):
        seen.append({path.read_text() for path in tmp_path.glob("[!.]*")})
        if len(seen) == moves + 1:
            raise KeyboardInterrupt
        storing.move(source, target)

    with pytest.raises(KeyboardInterrupt), OutputFolder(tmp_path, "run") as folder:
        for file, text in NEW.items():
            (folder / file).write_text(text)
        monkeypatch.setattr("fadenet.report.folder.move", move)
    assert contents(tmp_path) == OLD and max(map(len, seen)) == 1


def test_commands_that_end_together_neither_mix_nor_forget_their_files(tmp_path):
    def work(owner):
        for _ in range(5):
            write(tmp_path, dict.fromkeys([owner, *"123456"], owner), owner)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    found = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert len({found[name] for name in "123456"}) == 1
    write(tmp_path, dict.fromkeys(found, "all were ours"))


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 2, "files": []}'])
def test_an_unknown_manifest_is_left_alone(tmp_path, text):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(InputError, match="choose another folder"):
        write(tmp_path, {"a": "1"})


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_stays_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["007", "-3", "a-b", "00:1A:7D", "Küche", " a ", "1e5", ""])
def test_an_ordinary_name_is_untouched(text):
    assert as_text(text) == text


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_csv_keeps_every_digit(tmp_path, numbers):
    write_csv(tmp_path / "a.csv", ["x"], [[x] for x in np.array(numbers)])
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [float(row["x"]) for row in rows] == numbers


@given(st.lists(st.floats(), min_size=1))
def test_json_is_strict_and_exact(numbers):
    expected = [x if np.isfinite(x) else None for x in numbers]
    forms = [numbers, np.array(numbers), list(np.array(numbers)), list(map(np.array, numbers))]
    assert json.loads(dumps(forms), parse_constant=pytest.fail) == [expected] * 4


def test_only_a_dead_run_loses_its_hidden_folder(tmp_path):
    dying = (
        "import os, sys; from fadenet.report.folder import OutputFolder\n"
        "with OutputFolder(sys.argv[1], 'run') as x: (x / 'a').write_text('half'); os._exit(0)"
    )
    (mine := tmp_path / ".fadenet-mine").mkdir()
    (mine / "claim").write_text("mine")
    with OutputFolder(tmp_path, "design") as running:
        (running / "b").write_text("whole")
        subprocess.run([sys.executable, "-c", dying, tmp_path], check=True)
        assert len(list(tmp_path.glob(".fadenet-*/"))) == 3
        write(tmp_path, {"a": "1"})
    assert contents(tmp_path) == {"a": "1", "b": "whole", mine.name: {"claim": "mine"}}


def test_an_old_file_is_read_once_unless_it_is_edited_during_the_work(tmp_path, monkeypatch):
    write(tmp_path, {"a.csv": "one", "b.csv": "one"})
    for name in ("a.csv", "b.csv"):
        os.utime(tmp_path / name, (1e9, 1e9))
    read, digest = [], folders._digest
    monkeypatch.setattr(folders, "_digest", lambda path: read.append(path) or digest(path))
    with OutputFolder(tmp_path, "run", ["a.csv", "b.csv"]) as folder:
        (tmp_path / "b.csv").write_text("own")
        for name in ("a.csv", "b.csv"):
            (folder / name).write_text("two")
    assert contents(tmp_path) == {"a.csv": "two", "b.csv": "own", "b-2.csv": "two"}
    assert (read.count(tmp_path / "a.csv"), read.count(tmp_path / "b.csv")) == (1, 2)
