"""The page that `--out` writes."""

import base64
import json
import tomllib
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_scenarios import RING, scenario

import fadenet
from fadenet.errors import printable
from fadenet.report.text import sentence, table
from fadenet.report.web_page import write_page

OUR_TAGS = "html head meta title style body h1 h2 p b div table caption tr th td pre footer"
MARKUP = '</pre></td><script>alert("&amp;")</script><!--'


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], {}
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.elements:
            self.texts.setdefault(self.elements[-1][0], []).append(data)

    @property
    def tags(self):
        return {tag for tag, _ in self.elements}


def test_it_holds_the_summary_the_verdicts_the_figures_and_the_scenario(command):
    rule = {"strategy": "incremental", "rule": {"kind": "lms", "step": 0.1}}
    case = scenario(RING, {"network.nodes": [MARKUP, "b", "c", "é"]})
    case = case.replace({"estimators": {**case.estimators, MARKUP: rule}})
    fadenet.dump(case, "a&b.toml")
    result = command("run", "a&b.toml", "--out", "out", "--json", "--runs", 32)
    assert f"open {Path('out/summary.html')}" in result.stderr
    page = Parsed("out/summary.html")
    assert page.tags == {*OUR_TAGS.split(), "figure", "img", "figcaption"}
    assert page.texts["title"] == ["a&b: summary"] and "Over best" in page.texts["th"]
    assert page.texts["td"].count(MARKUP) > 2
    for entry in json.loads(result.stdout)["estimators"].values():
        assert all(verdict["text"] in page.texts["b"] for verdict in entry["verdicts"])
    sources = [x[key] for _, x in page.elements for key in x.keys() & {"src", "href"}]
    pictures = [base64.b64decode(x.removeprefix("data:image/png;base64,")) for x in sources]
    assert sorted(pictures) == sorted(x.read_bytes() for x in Path("out").glob("*.png"))
    assert scenario(*page.texts["pre"]) == case.replace({"simulation.runs": 32})


@pytest.mark.parametrize(
    ("arguments", "name", "words"),
    [
        ("design ring.toml --only step", "design", "Stable steps"),
        ("sweep ring.toml --over links.loss=0,0.25 --only theory", "summary", "0.25"),
    ],
)
def test_other_commands_have_one(command, arguments, name, words):
    command(*arguments.split(), "--out", "out")
    page = Parsed(f"out/{name}.html")
    assert words in page.texts["td"] and "img" in page.tags
    assert tomllib.loads(*page.texts["pre"])["network"]["nodes"] == 4


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("page") / "page.html"


@given(
    st.lists(st.text() | st.sampled_from([MARKUP, "<", "&lt;", "</title>", "\x1b"])).map("".join)
)
def test_any_text_stays_text(path, text):
    text = f"a{text}z"
    shown = [text, sentence(text, text), table(text, [text], [[text]])]
    write_page(path, shown, shown, [], scenario(RING), None)
    page = Parsed(path)
    assert page.tags == set(OUR_TAGS.split())
    assert page.texts["p"] == [printable(text)] * 2
    if text.isprintable():  # a table drops some of the others
        assert page.texts["td"] == page.texts["th"] == page.texts["caption"] == [text] * 2


def test_a_scenario_with_a_function_names_it(path):
    attack = {"nodes": [1], "kind": "function", "function": np.cos}
    write_page(path, [], [], [], scenario(RING, {"network.attackers": attack}), None)
    assert "cos" in tomllib.loads(*Parsed(path).texts["pre"])["network"]["attackers"]["function"]
