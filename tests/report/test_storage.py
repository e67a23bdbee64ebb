from pathlib import Path

import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from small_scenarios import RING, TRACKER, scenario

import fadenet

NAMES = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=12)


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
    rules = {name: {"kind": "lms", "step": step}, "no theory": {"kind": "nlms", "step": 0.1}}
    estimators = {key: {"strategy": "isolated", "rule": rule} for key, rule in rules.items()}
    changes = {"network.nodes": nodes, "model.parameter": parameter, "simulation.seed": seed}
    study = scenario(RING, changes | {"estimators": estimators})
    results = getattr(fadenet, verb)(study)
    fadenet.save(results, tmp_path / "results.nc")
    loaded = fadenet.open_results(tmp_path / "results.nc")
    xarray.testing.assert_identical(loaded, results)
    assert all(loaded[key].dtype.kind == results[key].dtype.kind for key in results.variables)
    assert fadenet.scenario_of(loaded) == study


def test_the_saved_scenario_gives_the_results_again(tmp_path):
    results = fadenet.run(scenario(TRACKER), runs=16, rng=np.random.default_rng(3))
    fadenet.save(results, tmp_path / "a.nc")
    again = fadenet.run(fadenet.scenario_of(fadenet.open_results(tmp_path / "a.nc")))
    xarray.testing.assert_identical(again, results)


def test_other_files_are_neither_read_nor_replaced(tmp_path):
    results = fadenet.predict(scenario(RING), curves=False)
    (tmp_path / "text.nc").write_text("mine")
    xarray.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc")
    results.assign_attrs(fadenet_format=2).to_netcdf(tmp_path / "newer.nc")
    faults = {"text.nc": "not a whole NetCDF", "other.nc": "fadenet's", "newer.nc": "format 2"}
    for name, words in faults.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(fadenet.InputError, match=f"{name}: .*{words}"):
            fadenet.open_results(tmp_path / name)
        with pytest.raises(fadenet.InputError, match="not overwritten"):
            fadenet.save(results, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(fadenet.InputError, match="No such file"):
        fadenet.open_results(tmp_path / "absent.nc")


def test_a_file_of_format_1_still_opens():
    frozen = fadenet.open_results(Path(__file__).with_name("format_1.nc"))
    again = fadenet.predict(fadenet.scenario_of(frozen), curves=False)
    np.testing.assert_allclose(frozen.msd, again.msd, rtol=1e-8)
