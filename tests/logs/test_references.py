"""Nodes, positions, edges and profiles from files."""

import tomllib

import jsonschema
import numpy as np
import pytest
import scipy.io
from paths import SHARED, needs_recordings

import fadenet

SCENARIO = """
[network]
nodes = { file = "places.csv", node = "id" }
positions = { file = "places.csv", node = "id", columns = ["x", "y"] }
edges = { file = "links.txt", above = 0.2 }
directed = true

[model]
kind = "regression"
parameter = { file = "profile.mat", variable = "w" }
regressor_covariance = { file = "profile.mat", variable = "nodes.R", axes = [3, 1, 2] }
noise_variance = { file = "noise.csv", node = 1, scale = 0.01 }

[links]
loss = { file = "links.txt", sender = 1, receiver = 2, complement = true }

[estimators.file]
strategy = "atc"
rule = { kind = "lms", step = 0.1 }
"""
FILES = {
    "places.csv": "Id;Y;X\n01;0,5;1\nb;2;3\n\nc;4;5\n",
    "links.txt": "01 b 0.75\nb 01 0.5\nb c 0.1\nc b 0.25\nc c 1\n",
    "noise.csv": "node,variance\nc,3\n01,1\nb,2\n",
}


@pytest.fixture
def load(tmp_path):
    def load(**changes):
        for name, text in (FILES | {"study.toml": SCENARIO}).items():
            (tmp_path / name).write_text(changes.get(name.split(".")[0], text))
        covariances = np.dstack([k * np.eye(2) for k in (1, 2, 3)])
        scipy.io.savemat(tmp_path / "profile.mat", {"w": [[1], [2]], "nodes": {"R": covariances}})
        return fadenet.load(tmp_path / "study.toml")

    return load


def test_files_become_plain_values(load):
    found = load().to_dict()
    network, model = found["network"], found["model"]
    assert network["nodes"] == ["01", "b", "c"]
    assert network["positions"] == [[1, 0.5], [3, 2], [5, 4]]
    assert network["edges"] == [["01", "b"], ["b", "01"], ["c", "b"]]
    assert found["links"]["loss"]["per_link"][:2] == [["01", "b", 0.25], ["b", "01", 0.5]]
    assert model["parameter"] == [1, 2]
    assert model["noise_variance"] == [0.01, 0.02, 0.03]
    assert model["regressor_covariance"][2] == [[3, 0], [0, 3]]


def test_the_schema_allows_files():
    jsonschema.validate(tomllib.loads(SCENARIO), fadenet.json_schema())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise": "01,1\nb,2\n"}, r"noise\.csv: it has no row for 'c'"),
        ({"noise": FILES["noise.csv"] + "b,4\n"}, "line 5: found other values for 'b'"),
        ({"places": "id,x,y\n01,1,\nb,1,1\nc,1,1"}, "line 2: a value is missing"),
        ({"places": "id,x,y\n01,1,1\nb,east,1\nc,1,1"}, "line 3: found 'east' in column 'x'"),
        ({"study": SCENARIO.replace("above", "abov")}, r"network\.edges\.abov: unknown key"),
        ({"study": SCENARIO.replace('"w"', '"ww"')}, "no numeric array 'ww'; did you mean 'w'"),
        ({"study": SCENARIO.replace("noise.csv", "none.csv")}, r"none\.csv: cannot read it"),
    ],
)
def test_refusals(load, changes, message):
    with pytest.raises(fadenet.InputError, match=message):
        load(**changes)


def test_what_is_left_out_is_named(load):
    with pytest.warns(fadenet.InputWarning) as caught:
        load(links="01 b 0.75\nb 01 0.5\nb z 0.9\nb c\nc b 0.1\n")
    said = "\n".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ("no nodes: 'z'", "first at line 4", "from them: 'c'"))


@needs_recordings
def test_the_intel_link_table_drives_theory_and_simulation(tmp_path):
    folder = (SHARED / "data" / "intel").as_posix()
    (tmp_path / "intel.toml").write_text(f"""
        [network]
        nodes = {{ file = "{folder}/mote_locs.txt" }}
        positions = {{ file = "{folder}/mote_locs.txt", node = 1 }}
        edges = {{ file = "{folder}/connectivity.txt", above = 0.2 }}
        directed = true
        [model]
        kind = "regression"
        parameter = [1.0, -0.5]
        noise_variance = 0.01
        [links.loss]
        file = "{folder}/connectivity.txt"
        sender = 1
        receiver = 2
        complement = true
        [estimators]
        atc = {{ strategy = "atc", rule = {{ kind = "lms", step = 0.05 }} }}
        [simulation]
        iterations = 600
        tail = 300
    """)
    with pytest.warns(fadenet.InputWarning) as caught:
        scenario = fadenet.load(tmp_path / "intel.toml")
    assert any(str(warning.message).endswith("to or from them: '5'") for warning in caught)
    theory, simulation = fadenet.predict(scenario), fadenet.simulate(scenario, curves=False)
    assert (abs(theory.msd - simulation.msd) < 4 * simulation.msd_stderr).all()
    alone = 0.05 * 2 * 0.01 / (2 - 0.05 * 4)  # one LMS node, with white regressors
    assert theory.msd.sel(node="5").item() == pytest.approx(alone)
