"""Locks and hidden folders."""

import errno
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fadenet.storing import locked, replacing, staging


def test_a_lock_admits_one_at_a_time_and_leaves_no_file(tmp_path):
    inside, most = [], []

    def work(number):
        for _ in range(50):
            with locked(tmp_path, "a", seconds=60):
                inside.append(number)
                time.sleep(0.0001)
                most.append(len(inside))
                inside.remove(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert most == [1] * 200 and not list(tmp_path.iterdir())


def test_a_lock_holds_against_other_processes_and_ends_with_its_own(tmp_path):
    holding = (
        "import pathlib, sys; from fadenet.storing import locked\n"
        "with locked(pathlib.Path(sys.argv[1]), 'a'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holding, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with locked(tmp_path, "b"), pytest.raises(BlockingIOError), locked(tmp_path, "a"):
            pass
        holder.kill()
        holder.wait()
    with locked(tmp_path, "a", seconds=10):
        pass
    assert not list(tmp_path.iterdir())


def test_a_drive_without_locks_is_written_and_nobodys_folder_is_cleared(tmp_path, monkeypatch):
    def unsupported(*arguments, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("filelock.lock_descriptor", unsupported)
    with locked(tmp_path, "a"), staging(tmp_path) as another:
        with replacing(tmp_path / "file") as staged:
            staged.write_text("whole")
        assert another.exists()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_hidden_folders_have_the_permissions_of_any_other(tmp_path):
    """On Windows a file inherits them, and keeps them when it is moved out."""
    (usual := tmp_path / "usual").mkdir()
    with staging(tmp_path) as folder:
        assert folder.stat().st_mode == folder.parent.stat().st_mode == usual.stat().st_mode
