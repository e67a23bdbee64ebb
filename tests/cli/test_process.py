"""What only a process of its own can show."""

import json
import os
import re
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from paths import CASES

FADENET = [sys.executable, "-m", "fadenet"]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *FADENET[1:], *arguments]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return set(re.findall(r"\| +(\w+)", log))


def test_help_imports_nothing_heavy():
    imported = imported_by("--help")
    assert "typer" in imported and not imported & {"numpy", "pydantic", "llvmlite", "rich"}


def test_json_imports_only_what_it_needs():
    imported = imported_by("run", CASES / "paper.toml", "--json")
    assert "llvmlite" in imported
    assert not imported & {"xarray", "pandas", "matplotlib", "rich", "scipy", "networkx"}


def test_output_that_is_not_utf8(command):
    names = '--set=network.nodes=["Küche", "台所", "c", "d"]'
    done = subprocess.run(
        [*FADENET, "run", "ring.toml", "--details", names],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert rb"K\xfcche" in done.stdout and b"agrees" in done.stdout and not done.stderr


def in_shell(arguments):
    line = f"{shlex.join(FADENET)} {arguments}"
    return subprocess.run(line, shell=True, capture_output=True, text=True)


needs_full_device = pytest.mark.skipif(sys.platform != "linux", reason="it has no /dev/full")


@needs_full_device
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--help >/dev/full", "free some space"),
        ("--version >/dev/full", "free some space"),
        ("schema >/dev/full", "free some space"),
        ("predict ring.toml >/dev/full", "free some space"),
        ("predict ring.toml --json >&-", "it is closed"),
    ],
)
def test_output_that_cannot_be_written_gets_one_line(command, arguments, words):
    done = in_shell(arguments)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "cannot write standard output" in done.stderr and words in done.stderr


@needs_full_device
@pytest.mark.parametrize("errors", ["2>/dev/full", "2>&-"])
def test_messages_that_cannot_be_written_stop_nothing(command, errors):
    Path("loud.py").write_text("import warnings; warnings.warn('mind')")
    done = in_shell(f"simulate ring.toml --json --plugin loud.py {errors}")
    assert done.returncode == 0 and "ring" in json.loads(done.stdout)["estimators"]


@pytest.mark.parametrize("argument", ["--version", "examples"])
def test_a_reader_that_has_gone_needs_no_word(argument):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*FADENET, argument], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
def test_a_terminal_shows_progress_and_ctrl_c_stops_it(command):
    terminal, stderr = os.openpty()
    with subprocess.Popen(
        [*FADENET, "simulate", "ring.toml", "--runs", "1000000000", "--threads", "2"],
        stderr=stderr,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            shown = b""
            while b"%" not in shown:
                assert select.select([terminal], [], [], 60)[0]
                shown += os.read(terminal, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()
    shown += os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(stderr)
    assert b"Simulating" in shown and b"interrupted" in shown and b"Traceback" not in shown
