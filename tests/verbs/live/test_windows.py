"""Live nodes are refused on Windows, before anything is read or written."""

from types import SimpleNamespace

import pytest
from paths import CASES
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

REFUSAL = "live nodes need Linux or macOS; on Windows, use WSL"


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr("fadenet.verbs.live.processes.sys", SimpleNamespace(platform="win32"))


@pytest.mark.parametrize("line", ["live --out results", "node 0 --input lines --state state.npz"])
def test_the_commands_refuse(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *options = line.split()
    done = CliRunner().invoke(app, [command, str(CASES / "tracking.toml"), *options])
    assert (done.exit_code, done.stderr) == (2, f"fadenet: {REFUSAL}\n")
    assert not list(tmp_path.iterdir())


def test_the_functions_refuse():
    case = fadenet.load(CASES / "tracking.toml")
    with pytest.raises(fadenet.InputError, match=REFUSAL):
        fadenet.live(case)
    with pytest.raises(fadenet.InputError, match=REFUSAL):
        fadenet.Node(case, 0)
