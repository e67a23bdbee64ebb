"""What a file holds is shown to the user, and never obeyed by the terminal."""

import warnings
import zipfile

import pytest
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

STUDY = """
network = { nodes = { file = "nodes.csv", node = "id" }, topology = "line" }
estimators.atc = { strategy = "atc", rule = { kind = "lms", step = 0.1 } }
data = { file = "log.zip", response = "d", regressors = "u" }
[model]
kind = "regression"
parameter = [1.0]
noise_variance = { file = "noise.csv", node = "id" }
"""
pytestmark = pytest.mark.parametrize("code", ["\x1b[2J", "\x1b]0;x\x07", "\x9b2J", "\u202e"])


@pytest.fixture
def write(tmp_path, monkeypatch, code):
    """A study with the code in a node, a stranger's id, a file's name, and wherever `@` is."""
    monkeypatch.chdir(tmp_path)

    def write(header="time,node,d,u", last="0,stranger@,1,1"):
        rows = [f"{k},{node},{k % 3},{k % 5}" for k in range(20) for node in ("a@", "b")]
        files = {
            "study.toml": STUDY,
            "nodes.csv": "id\na@\nb\nsilent@\n",
            "noise.csv": "id,variance\na@,1\nb,1\nsilent@,1\nother@,1\n",
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace("@", code), "utf-8")
        with zipfile.ZipFile("log.zip", "w") as bundle:
            bundle.writestr(f"log{code}.csv", "\n".join([header, *rows, last]).replace("@", code))
            bundle.writestr(f"empty{code}.csv", "")

    return write


def require_shown(text, code):
    assert code[0] not in text and "\x07" not in text
    assert ascii(code[0]).strip("'") in text


@pytest.mark.parametrize("verb", ["replay", "fit", "predict --details"])
def test_in_tables_and_notes(write, code, verb):
    write()
    result = CliRunner().invoke(app, [*verb.split(), "study.toml"], color=True)
    assert result.exit_code == 0
    require_shown(result.stdout, code)
    require_shown(result.stderr, code)


@pytest.mark.filterwarnings("ignore::fadenet.InputWarning")
@pytest.mark.parametrize("fault", [{"header": "time,node,d,xyz@"}, {"last": "0,b,@,1"}])
def test_in_errors(write, code, fault):
    write(**fault)
    with pytest.raises(fadenet.InputError) as caught:
        fadenet.replay(fadenet.load("study.toml"))
    require_shown(str(caught.value), code)


def test_in_warnings(code):
    with pytest.warns(fadenet.InputWarning) as caught:
        warnings.warn(f"a{code}", fadenet.InputWarning, stacklevel=1)
    require_shown(str(caught[0].message), code)


@pytest.mark.filterwarnings("ignore::fadenet.InputWarning")
def test_an_id_cannot_add_a_line_to_the_account(write, code):
    write(last='0,"x@\nUsed all rows",1,1')
    assert "\\nUsed" in CliRunner().invoke(app, ["replay", "study.toml"]).stdout
