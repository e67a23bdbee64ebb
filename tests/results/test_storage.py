import itertools
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from small_scenarios import RING, TRACKER, scenario

import fadenet
from fadenet.results import netcdf

NAMES = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=12)

LIBRARIES = {"netCDF4": netcdf.NETCDF4, "h5netcdf": netcdf.H5NETCDF}
INSTALLED = {name: library for name, library in LIBRARIES.items() if find_spec(name)}


@pytest.fixture(params=INSTALLED)
def library(request, monkeypatch):
    monkeypatch.setattr(netcdf, "LIBRARY", INSTALLED[request.param])


@settings(max_examples=12)
@given(
    verb=st.sampled_from(["predict", "simulate", "run", "sample"]),
    nodes=st.just(4) | st.lists(NAMES, min_size=4, max_size=4, unique=True),
    name=NAMES,
    step=st.sampled_from([0.05, 9.0]),
    parameter=st.sampled_from([[0.6, 0.8], ["1+2j", 0.5]]),
    seed=st.integers(0, 2**128),
)
def test_saved_results_load_back_whole(tmp_path, verb, nodes, name, step, parameter, seed):
    """Whichever library wrote them, and whichever reads them."""
    projection = {"kind": "affine-projection", "step": 0.1, "order": 2, "regularisation": 0.1}
    rules = {name: {"kind": "lms", "step": step}, "no theory": projection}
    estimators = {key: {"strategy": "isolated", "rule": rule} for key, rule in rules.items()}
    changes = {"network.nodes": nodes, "model.parameter": parameter, "simulation.seed": seed}
    study = scenario(RING, changes | {"estimators": estimators})
    results = getattr(fadenet, verb)(study)
    for writer, reader in itertools.product(INSTALLED.values(), repeat=2):
        with mock.patch.object(netcdf, "LIBRARY", writer):
            fadenet.save(results, tmp_path / "results.nc")
        with mock.patch.object(netcdf, "LIBRARY", reader):
            loaded = fadenet.open_results(tmp_path / "results.nc")
        xarray.testing.assert_identical(loaded, results)
        assert all(loaded[key].dtype.kind == results[key].dtype.kind for key in results.variables)
    assert fadenet.scenario_of(loaded) == study


def test_the_saved_scenario_gives_the_results_again(tmp_path):
    results = fadenet.run(scenario(TRACKER), runs=16, rng=np.random.default_rng(3))
    fadenet.save(results, tmp_path / "a.nc")
    again = fadenet.run(fadenet.scenario_of(fadenet.open_results(tmp_path / "a.nc")))
    xarray.testing.assert_identical(again, results)


def test_other_files_are_neither_read_nor_replaced(tmp_path, library):
    results = fadenet.predict(scenario(RING), curves=False)
    (tmp_path / "text.nc").write_text("mine")
    (tmp_path / "empty.nc").touch()
    netcdf.write_dataset(xarray.Dataset({"x": 1}), tmp_path / "other.nc")
    netcdf.write_dataset(results.assign_attrs(fadenet_format=2), tmp_path / "newer.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "newer.nc").read_bytes()[:3000])
    faults = dict.fromkeys(["text.nc", "empty.nc", "cut.nc"], "not a whole NetCDF")
    faults |= {"other.nc": "fadenet's", "newer.nc": "format 2"}
    for name, words in faults.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(fadenet.InputError, match=f"{name}: .*{words}"):
            fadenet.open_results(tmp_path / name)
        with pytest.raises(fadenet.InputError, match="not overwritten"):
            fadenet.save(results, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(fadenet.InputError, match="No such file"):
        fadenet.open_results(tmp_path / "absent.nc")


# Only Linux allows the last two: a backslash, and a byte that is not UTF-8.
FOLDERS = ["Müller", "台所", *(["a\\b", "M\udcfcller"] if sys.platform == "linux" else [])]


@pytest.mark.parametrize("name", FOLDERS, ids=ascii)
def test_results_are_kept_in_a_folder_of_any_name(tmp_path, library, name):
    results = fadenet.sample(scenario(RING, {"model.parameter": ["1+2j", 0.5]}))
    (path := tmp_path / name / "results.nc").parent.mkdir()
    for _ in range(2):
        fadenet.save(results, path)
    xarray.testing.assert_identical(fadenet.open_results(path), results)
    assert list(path.parent.iterdir()) == [path]


THREADS = """
import sys, fadenet
from concurrent.futures import ThreadPoolExecutor
results = fadenet.open_results(sys.argv[1])

def work(k):
    fadenet.save(results, f"{k % 3}.nc")
    return fadenet.open_results(f"{k % 3}.nc").identical(results)

with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(work, range(40)))
"""


def test_threads_save_and_open_at_once(tmp_path):
    """In a process of its own, since the fault is a crash."""
    command = [sys.executable, "-c", THREADS, Path(__file__).with_name("format_1.nc")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_file_of_format_1_still_opens(library):
    frozen = fadenet.open_results(Path(__file__).with_name("format_1.nc"))
    again = fadenet.predict(fadenet.scenario_of(frozen), curves=False)
    np.testing.assert_allclose(frozen.msd, again.msd, rtol=1e-8)
