"""`--set` acts as an edit of the file would."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_scenarios import RING, TRACKER

import fadenet
from fadenet.cli.loading import parse_settings, read_scenario

RULE = '{ kind = "lms", step = 0.05 }'
OTHERS = """
[estimators.rls]
strategy = "atc"
rule = "rls"
links = { loss = 0.1 }

[estimators.nlms]
strategy = "cta"
rule = { kind = "nlms", step = 0.2 }
weights = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]

[links]
fading = "rayleigh"
"""


def read(tmp_path, text, *settings, **simulation):
    (path := tmp_path / "study.toml").write_text(text)
    return read_scenario(path, list(settings), **simulation)


@pytest.mark.parametrize(
    ("right", "wrong", "settings"),
    [
        (", step = 0.05", "", ["estimators.ring.rule.step=0.05"]),
        (", step = 0.05", "", ["estimators.*.rule.step=0.05"]),
        (RULE, '"lms"', ["estimators.ring.rule.step=0.05"]),
        (RULE, '"lms"', ["estimators.*.rule.step=0.05"]),
        (RULE, '"lsm"', ["estimators.ring.rule.kind=lms", "estimators.*.rule.step=0.05"]),
        (RULE, '{ kind = "lms", stop = 1 }', [f"estimators.ring.rule={RULE}"]),
        (f"rule = {RULE}", "", [f"estimators.*.rule={RULE}"]),
        ("step = 0.05", "step = -1", ["estimators.ring.rule.step=0.05"]),
        ("0.03", '"loud"', ["model.noise_variance[2]=0.03"]),
        ("nodes = 4", "nodes = 5", ["network.nodes=4"]),
        ("[0.6, 0.8]", '{ file = "absent.csv" }', ["model.parameter=[0.6, 0.8]"]),
        (
            '[network]\nnodes = 4\ntopology = "ring"',
            "",
            ["network.nodes=4", "network.topology=ring"],
        ),
    ],
)
def test_a_key_may_be_missing_or_wrong_in_the_file(tmp_path, right, wrong, settings):
    faulty = RING.replace(right, wrong)
    with pytest.raises(fadenet.InputError):
        read(tmp_path, faulty)
    assert read(tmp_path, faulty, *settings) == read(tmp_path, RING)


def test_the_runs_may_be_wrong_in_the_file_too(tmp_path):
    assert read(tmp_path, RING.replace("runs = 64", "runs = 0"), runs=64) == read(tmp_path, RING)


SETTINGS = [
    *(
        "estimators.*.rule.step=0.01",
        "estimators.nlms.rule.step=0.3",
        "estimators.*.links.loss=0.3",
    ),
    *("estimators.rls.rule.forgetting=0.9", "estimators.*.rule.forgetting=0.95"),
    *("estimators.nlms.weights.rows[0]=[0.5, 0.5, 0, 0]", "model.noise_variance[1]=0.5"),
    *(
        "links.fading.correlation=0.5",
        "links.loss=0.2",
        "model.noise=gaussian",
        "network.topology=complete",
    ),
]
MISTAKES = ["nodes=3", "estimators.*.rule.stop=1", "model.parameter[2]=1", "network.nodes.a=1"]


@pytest.mark.filterwarnings("ignore::fadenet.InputWarning")
@given(st.lists(st.sampled_from(SETTINGS), max_size=6, unique=True))
def test_on_a_sound_file_it_equals_replace(tmp_path, settings):
    expected = read(tmp_path, RING + OTHERS).replace(parse_settings(settings))
    assert read(tmp_path, RING + OTHERS, *settings) == expected


@pytest.mark.parametrize("setting", MISTAKES)
def test_a_mistake_is_explained_as_by_replace(tmp_path, setting):
    with pytest.raises(fadenet.InputError) as expected:
        read(tmp_path, RING).replace(parse_settings([setting]))
    with pytest.raises(fadenet.InputError) as found:
        read(tmp_path, RING, setting)
    assert str(found.value) == f"{tmp_path / 'study.toml'}: {expected.value}"


def test_paths_start_where_they_are_written(command):
    (folder := Path("study")).mkdir()
    (folder / "noise.csv").write_text("node,noise\n0,1\n1,2\n2,3\n3,4\n")
    Path("noise.csv").write_text("node,noise\n0,5\n1,6\n2,7\n3,8\n")
    reference = '{ file = "noise.csv", node = "node" }'
    text = RING.replace("[0.01, 0.02, 0.03, 0.04]", reference)
    for setting, expected in {
        "model.noise_variance[1]=9": [1, 9, 3, 4],
        "model.noise_variance.file=noise.csv": [5, 6, 7, 8],
        f"model.noise_variance={reference}": [5, 6, 7, 8],
        'network.nodes=["3", "2", "1", "0"]': [4, 3, 2, 1],
    }.items():
        assert list(read(folder, text, setting).model.noise_variance) == expected
    logged = read(folder, TRACKER + '[data]\nvalues = "y"', "data.file=log.csv")
    assert logged.data.file == (Path("log.csv").resolve(),)


@pytest.mark.parametrize(
    "path",
    [r"C:\Users\me\log.csv", r"D:\data\log.csv", r"logs\today.csv", "logs\\", r"a\new\*.csv"],
)
def test_a_backslash_in_a_path_gets_a_hint(command, path):
    Path("study.toml").write_text(f'{TRACKER}[data]\nvalues = "y"\nfile = "{path}"\n')
    assert "forward slashes" in command("replay", "study.toml", status=2).stderr
    settings = "--set", "data.values=y", "--set", f'data.file="{path}"'
    assert "forward slashes" in command("replay", "tracker.toml", *settings, status=2).stderr


def test_other_faults_get_no_such_hint(command):
    Path("study.toml").write_text(f"# from C:\\data\n{TRACKER}[data")
    assert "slashes" not in command("replay", "study.toml", status=2).stderr
    settings = "--set", "data.values=y", "--set", "data.file=absent.csv"
    assert "slashes" not in command("replay", "tracker.toml", *settings, status=2).stderr
