import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fadenet import InputError
from fadenet.report.folder import MANIFEST, OutputFolder
from fadenet.report.spreadsheet import as_text, write_csv
from fadenet.report.strict_json import dumps


def write(path, files, owner="run"):
    with OutputFolder(path, owner, files) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(path):
    return {file.name: file.read_text() for file in path.iterdir() if file.name != MANIFEST}


def test_a_rerun_replaces_and_removes_only_its_own_untouched_files(tmp_path):
    write(tmp_path, {"a": "1", "stale": "1", "edited": "1"})
    write(tmp_path, {"other": "1"}, owner="design")
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2", "other": "1", "edited": "mine", "notes": "mine"}


@pytest.mark.parametrize("name", ["edited", "foreign", "link"])
def test_a_users_file_is_refused(tmp_path, name):
    write(tmp_path, {"edited": "1", "link": "mine"})
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "foreign").write_text("mine")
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


def test_a_failure_leaves_the_old_results(tmp_path):
    write(tmp_path, {"a": "1", "b": "1"})
    with pytest.raises(InputError, match="No space"), OutputFolder(tmp_path, "run") as folder:
        (folder / "a").write_text("2")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {"a": "1", "b": "1"}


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


@pytest.mark.skipif(sys.platform == "win32", reason="it has no flock")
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
    assert list(tmp_path.glob(".fadenet-*/")) == [mine]
    assert (tmp_path / "b").read_text() == "whole"
