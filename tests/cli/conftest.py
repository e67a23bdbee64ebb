import pytest
from small_scenarios import RING, TRACKER
from typer.testing import CliRunner

from fadenet.cli import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `fadenet` in an empty folder that holds ring.toml and tracker.toml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    (tmp_path / "ring.toml").write_text(RING)
    (tmp_path / "tracker.toml").write_text(TRACKER)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
