"""Figures that other processes draw."""

import functools
import os
import signal
import subprocess
import sys
import time

import pytest
from small_scenarios import RING, TRACKER, scenario

from fadenet.report import renderers
from fadenet.report.page import Page
from fadenet.verbs.run.figures.pages import scenario_pages

PLUGIN = """
import atexit, sys
import numpy as np
import fadenet

class Own(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step * u * (d - u @ w)

print("loaded", file=sys.stderr)
atexit.register(lambda: print(*{"matplotlib", "dask"} & set(sys.modules), end="", file=sys.stderr))
"""
needs_cores = pytest.mark.skipif(renderers.usable_cores() < 2, reason="there is only one core")


@pytest.fixture
def one():
    with renderers.Renderers(1) as started:
        yield started


def topology(names):
    return scenario_pages(scenario(RING, {"network.nodes": names}))["topology"]()


def test_a_process_draws_the_same_bytes_and_passes_its_warnings_on(one, tmp_path, monkeypatch):
    drawing, page = topology(["a", "b", "c", "台"]), Page(columns=1)
    here = renderers.Renderers()
    here.submit(drawing, page, tmp_path / "here")
    with pytest.warns(UserWarning, match="missing from font"):
        here.finish()
    monkeypatch.setattr(renderers, "_render", lambda *_: pytest.fail("it was drawn here"))
    one.submit(drawing, page, tmp_path / "Küche 台")
    with pytest.warns(UserWarning, match="missing from font"):
        one.finish()
    for suffix in ("png", "pdf"):
        assert (tmp_path / f"Küche 台.{suffix}").read_bytes() == (
            tmp_path / f"here.{suffix}"
        ).read_bytes()


def test_what_a_killed_process_leaves_is_drawn_here(one, tmp_path):
    one.submit(topology(4), Page(), tmp_path / "before")
    one._running[0]._process.kill()
    one.submit(topology(4), Page(), tmp_path / "after")
    one.finish()
    assert sorted(x.name for x in tmp_path.glob("*.pdf")) == ["after.pdf", "before.pdf"]


def test_an_error_is_raised_as_itself(one, tmp_path):
    one.submit(functools.partial(int, "a figure"), Page(), tmp_path / "figure")
    with pytest.raises(ValueError, match="a figure"):
        one.finish()


def test_a_process_ends_when_its_caller_has_gone(one):
    (renderer,) = one._running
    renderer._jobs.close()
    assert renderer._process.wait(60) == 0


@needs_cores
def test_the_command_imports_no_matplotlib_and_the_processes_no_plugin(tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN)
    (tmp_path / "ring.toml").write_text(RING.replace('"lms"', '"Own"'))
    command = [sys.executable, "-m", "fadenet", "simulate", "ring.toml", "--plugin", "own.py"]
    done = subprocess.run([*command, "--out", "out"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[:-1] == ["loaded", "Wrote 23 files to out"]


@needs_cores
@pytest.mark.skipif(sys.platform == "win32", reason="a test cannot press Ctrl-C there")
def test_ctrl_c_leaves_no_process_no_file_and_no_traceback(tmp_path):
    (tmp_path / "ring.toml").write_text(TRACKER)
    command = "-m", "fadenet", "simulate", "ring.toml", "--runs", "1000000000", "--out", "out"
    with subprocess.Popen(
        [sys.executable, *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not any(tmp_path.rglob("topology.png")):
                assert process.poll() is None
                time.sleep(0.02)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert process.stderr.read() == b"fadenet: interrupted\n"
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert {x.name for x in tmp_path.glob("out/*")} <= {"checkpoint.npz"}
