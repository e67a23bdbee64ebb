"""Kernels on disk: they spare a new process its work, and never change an answer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from platforms import needs_unix

import fadenet
from fadenet.engine import cache

SCRIPT = """
import json, sys, time
import fadenet
from fadenet.engine import cache
from fadenet.rules import lms, nlms
from fadenet.simulation import simulate

cache._IMPORTED = time.time()  # the files were copied a moment ago
exec(sys.argv[1])
called = set()
sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
found = simulate(fadenet.Scenario(
    network={"nodes": 1},
    model={"kind": "regression", "parameter": [1.0], "noise_variance": 0.1},
    estimators={"a": {"strategy": "isolated", "rule": {"kind": "nlms", "step": 0.1}}},
    simulation={"runs": 8, "iterations": 20},
), threads=1)
work = sorted(called & {"trace_module", "optimise"})
print(json.dumps([float(found.estimators["a"]["network_msd"].values), work]))
"""


def test_a_new_process_reuses_a_kernel_unless_the_code_differs(tmp_path):
    package = shutil.copytree(Path(fadenet.__file__).parent, tmp_path / "fadenet")

    def run(change=""):
        settings = {"PYTHONPATH": str(tmp_path), "FADENET_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", SCRIPT, change]
        return json.loads(subprocess.check_output(command, env=os.environ | settings))

    msd, work = run()
    assert work == ["optimise", "trace_module"]
    assert run("nlms.NLMS.adapt = lambda self, belief, *_: belief")[0] == 1.0
    patched = run("nlms._WEAKEST = 10.0")[0]
    assert patched != msd
    assert run() == [msd, []]
    source = (package / "rules/nlms.py").read_text(encoding="utf-8")
    (package / "rules/nlms.py").write_text(
        source.replace("weight * self.step", "weight * 0.00 * 0.0"), encoding="utf-8"
    )
    assert run()[0] == 1.0


def test_a_file_that_changed_after_the_import_is_not_vouched_for(monkeypatch):
    monkeypatch.setattr(cache, "_IMPORTED", 0.0)
    assert cache._source_digest.__wrapped__() is None


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FADENET_CACHE", str(tmp_path))
    return tmp_path / "kernels"


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:40] + b"?" + x[41:], lambda x: x * 2]
)
def test_a_damaged_entry_is_made_again(folder, damage):
    cache.cached("key", lambda: b"first" * 9)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("key", lambda: b"second") == b"second"
    assert cache.cached("key", pytest.fail) == b"second"


def test_an_entry_under_another_s_name_is_not_used(folder):
    for key in "ab":
        cache.cached(key, key.encode)
    shutil.copy(*folder.iterdir())
    assert [cache.cached(key, key.encode) for key in "ab"] == [b"a", b"b"]


def test_it_is_bounded_and_keeps_what_is_used(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 50_000)
    cache.cached("used", lambda: b"often")
    for k in range(400):
        cache.cached(str(k), lambda: os.urandom(1000))
        assert cache.cached("used", pytest.fail) == b"often"
    assert sum(x.stat().st_size for x in folder.iterdir()) < 150_000


@pytest.mark.parametrize("place", ["", "file"])
def test_without_a_folder_it_only_costs_time(place, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FADENET_CACHE", place and str(tmp_path / place))
    assert [cache.cached("key", x.encode) for x in "ab"] == [b"a", b"b"]


@needs_unix
def test_a_folder_that_others_can_write_to_is_not_trusted(folder):
    cache.cached("key", lambda: b"planted")
    folder.chmod(0o777)
    assert cache.cached("key", lambda: b"own") == b"own"
