"""The manual's code runs, its links lead somewhere, and the examples work."""

import functools
import re
import runpy
import shlex
import sys
import tomllib
import types
from pathlib import Path

import pytest
from paths import ROOT
from platforms import needs_unix
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = ROOT / "src" / "fadenet" / "examples"
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
by_name = {"ids": lambda path: path.name}


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def stands_alone(words):
    """Whether a command needs nothing but a file that is here: no shell, and no other machine."""
    others = {"|", "<", ">", "&", "node", "--cluster", "cuda"}
    if words[:1] != ["fadenet"] or len(words) < 3 or others & set(words) or "://" in "".join(words):
        return False
    if words[1] == "examples":
        return names_no_log(EXAMPLES / f"{words[2]}.toml")
    return Path(words[2]).exists()


def names_no_log(path):
    return "file = " not in path.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@functools.cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


RUNNABLE = [pytest.param(x, marks=needs_unix) if x.name == "live.md" else x for x in PAGES]


@pytest.mark.parametrize("page", RUNNABLE, **by_name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    """A titled block is a file. Commands run if they are about one that the page has made."""
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", script)
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            (tmp_path / title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(script))
        elif language == "toml":
            tomllib.loads(code)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                if stands_alone(words := shlex.split(line, comments=True)):
                    run_command(*words[1:])


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], **by_name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]()
    stored = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert stored == generated, "run: python docs/make_reference.py"
    assert "['" not in generated and "- `parameter` (list of numbers, matrix, [Random" in generated
    assert "- **`estimators`** (table of names, each with [Estimator]" in generated


GALLERY = runpy.run_path(str(ROOT / "docs" / "make_gallery.py"))["FIGURES"]  # with tests of its own
SIMULATED = [
    path
    for path in sorted(EXAMPLES.glob("*.toml"))
    if names_no_log(path) and path.stem not in GALLERY
]


@pytest.mark.parametrize("path", SIMULATED, **by_name)
def test_example_scenarios_run(path):
    plugin = ["--plugin", path.with_suffix(".py")] if path.with_suffix(".py").exists() else []
    output = run_command("run", path, "--runs", 16, *plugin)
    assert all(
        name in output for name in tomllib.loads(path.read_text(encoding="utf-8"))["estimators"]
    )


def test_the_example_of_a_model_gains_from_cooperation(capsys):
    result = runpy.run_path(str(EXAMPLES / "own_model.py"), run_name="__main__")["result"]
    isolated, atc, centralized = result.network_msd.values
    assert isolated > atc > centralized
    assert "atc" in capsys.readouterr().out


def test_equalisation_repairs_the_example_ring():
    theory = fadenet.predict(fadenet.load(EXAMPLES / "equalised_ring.toml"), curves=False)
    assert theory.bias.sel(estimator="raw").min() > 0.9
    assert theory.bias.sel(estimator="equalised").max() < 1e-9
