import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paths import CASES, ROOT

import fadenet
from fadenet import InputError, Scenario
from fadenet.scenario.writing import to_toml

EXAMPLES = [
    path
    for path in (ROOT / "src/fadenet/examples").glob("*.toml")
    if not path.with_suffix(".py").exists() and "{ file" not in path.read_text(encoding="utf-8")
]
RING = fadenet.load(CASES / "ring_real.toml")


@pytest.mark.parametrize("path", sorted([*CASES.glob("*.toml"), *EXAMPLES]), ids=lambda x: x.stem)
def test_a_scenario_loads_back_equal_with_the_keys_it_had(path, tmp_path):
    scenario, given = fadenet.load(path), tomllib.loads(path.read_text(encoding="utf-8"))
    fadenet.dump(scenario, tmp_path / "copy.toml")
    assert fadenet.load(tmp_path / "copy.toml") == scenario
    written = tomllib.loads(to_toml(scenario, path.parent))
    assert {k: x.keys() for k, x in written.items()} == {k: x.keys() for k, x in given.items()}


@given(
    st.lists(st.text(min_size=1), min_size=2, max_size=2, unique=True),
    st.lists(st.complex_numbers(max_magnitude=1e90), min_size=1, max_size=9),
)
def test_any_names_and_numbers_survive(names, parameter):
    scenario = Scenario.parse(
        {
            "network": {"nodes": names, "edges": [names]},
            "model": {"kind": "regression", "parameter": parameter},
            "links": {"loss": {"per_link": [(*names, 0.5)], "symmetric": True}},
            "estimators": {names[0]: {"strategy": "atc", "rule": {"kind": "lms", "step": 0.1}}},
        }
    )
    assert Scenario.parse(tomllib.loads(to_toml(scenario, "."))) == scenario


def test_paths_are_relative_to_the_folder():
    text = to_toml(fadenet.load(CASES / "tracking.toml"), CASES.parent / "elsewhere")
    assert tomllib.loads(text)["data"]["file"] == ["../cases/tracking_log.csv"]


def test_a_function_is_refused_by_its_key(tmp_path):
    sensor = {"kind": "function", "function": lambda x: np.sin(x[0]), "noise_variance": 1}
    scenario = fadenet.load(CASES / "ranging.toml").replace({"model.sensor": sensor})
    with pytest.raises(InputError, match=r"model\.sensor\.function: found a Python function"):
        fadenet.dump(scenario, tmp_path / "own.toml")
    assert not list(tmp_path.iterdir())


def test_only_an_untouched_file_of_its_own_is_replaced(tmp_path):
    path, other = tmp_path / "ring.toml", RING.replace({"links.loss": 0.5})
    fadenet.dump(RING, path)
    fadenet.dump(other, path)
    assert fadenet.load(path) == other
    for content in (path.read_bytes() + b"# mine\n", b"", b"[network]\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not overwritten"):
            fadenet.dump(RING, path)
        assert path.read_bytes() == content
    with pytest.raises(InputError, match="cannot write it"):
        fadenet.dump(RING, tmp_path / "absent" / "ring.toml")
    assert list(tmp_path.iterdir()) == [path]
