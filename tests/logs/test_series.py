"""Row filters, maps of ids, places on the Earth, and what a log has beside its readings."""

import numpy as np
import pandas as pd
import pytest

import fadenet
from fadenet import InputError
from fadenet.logs import Data, read_log
from fadenet.network import Nodes

NODES = Nodes(["a", "b"], np.array([[0.0, 0], [5, 6]]))
LOG = pd.DataFrame(
    {
        "time": [0, 1, 2, 3],
        "node": list("abab"),
        "x": [1.0, 2, 3, 4],
        "tag": ["07", "7", "cart", None],
        "quality": [0.9, 0.2, 0.5, 1],
        "ok": [True, False, True, False],
    }
)


def read(log=LOG, **keys):
    return read_log(Data.parse({"values": "x"} | keys), NODES, log)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("where", "times"),
    [
        ({"tag": "7"}, [1]),
        ({"tag": 7}, [0, 1]),
        ({"tag": ["07", "cart"]}, [0, 2]),
        ({"tag": {"other_than": "cart"}}, [0, 1, 3]),
        ({"quality": {"min": 0.5, "max": 0.9}}, [0, 2]),
        ({"ok": True, "x": 3}, [2]),
    ],
)
def test_rows_are_selected(where, times, saved, tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    assert read(tmp_path / "log.csv" if saved else LOG, where=where).seconds.tolist() == times


def test_text_that_is_nearly_selected_is_told_of():
    log = read(LOG.assign(tag=["cart", "Cart.", "carts", "cart"]), where={"tag": "cart"})
    assert log.seconds.tolist() == [0, 3]
    assert log.read_report.notes == ["where leaves out 'Cart.' in 'tag', which looks like 'cart'"]


def test_a_filter_that_selects_nothing_shows_what_there_is():
    with pytest.raises(InputError, match="'tag' holds '07', '7', 'cart'"):
        read(where={"tag": "kart"})


def test_ids_are_mapped_to_names():
    log = read(LOG.assign(node=["0xA1", "0xB2"] * 2), ids={"0xA1": "a", "0xB2": "b"})
    np.testing.assert_array_equal(log.values, read().values)


def test_degrees_become_metres():
    """At 45°, a thousandth of a degree is 111.13 m to the north, and 78.85 m to the east."""
    fixes = LOG.assign(lat=[45, 45.001, 45, 0], lon=[7, 7, 7.001, 0])
    keys = {"values": ["lat", "lon"], "geodetic": True}
    log = read(fixes, **keys, origin=[45, 7], truth=keys)
    expected = [[0, 0], [0, 111.13], [78.85, 0], [np.nan] * 2]
    np.testing.assert_allclose(np.fmax(*log.values.swapaxes(0, 1)), expected, atol=0.01)
    np.testing.assert_allclose(log.truth, expected, atol=0.01)
    with pytest.raises(InputError, match="latitude first"):
        read(fixes, **keys, origin=[7, 45])


def test_increments_become_rates(tmp_path):
    (tmp_path / "wheels.csv").write_text("time,mm\n0,7\n2.5,1000\n0.5,250\n3,0\n")
    inputs = {"file": tmp_path / "wheels.csv", "values": "mm", "scale": 0.001, "increments": True}
    found = read(inputs=inputs).inputs
    np.testing.assert_allclose(found.at(np.array([0, 1, 2.75]))[:, 0], [0.5, 0.5, 0])


def test_an_input_holds_until_the_next():
    found = read(LOG.assign(u=[np.nan, 2, np.nan, 5]), inputs="u").inputs
    assert found.at(np.array([0, 1, 2.5, 9]))[:, 0].tolist() == [0, 2, 2, 5]


def test_inputs_on_another_clock_are_refused(tmp_path):
    (tmp_path / "u.csv").write_text("time,u\n100,1\n101,2\n")
    with pytest.raises(InputError, match=r"meet none of the log's.*time_shift"):
        read(inputs={"file": tmp_path / "u.csv", "values": "u"})


def test_settings_come_from_the_row_or_a_file_of_their_own(tmp_path):
    (tmp_path / "boats.csv").write_text("time,boat,e,n\n0,a,0,0\n4,a,8,4\n0,b,1,1\n4,b,1,5\n")
    position = {"file": tmp_path / "boats.csv", "node": "boat", "values": ["e", "n"]}
    log = read(sensor={"noise_variance": {"values": "quality", "power": 2}, "position": position})
    np.testing.assert_allclose(log.settings["position"][1], [[2, 1], [1, 2]])
    assert log.settings["noise_variance"][1, 1] == pytest.approx(0.04)


def test_a_start_comes_from_a_file(tmp_path):
    (tmp_path / "poses.csv").write_text("t,x,y\n0,1,2\n1,3,4\n")
    last = {"file": tmp_path / "poses.csv", "columns": ["x", "y"], "row": -1}
    model = {
        "kind": "state-space",
        "motion": {"kind": "constant-velocity", "noise_density": 1},
        "sensor": {"kind": "linear", "matrix": np.eye(1, 4), "noise_variance": 1},
        "prior": {"mean": [last, 0, 0], "covariance": 1},
    }
    estimators = {"it": {"strategy": "isolated", "rule": "kalman"}}
    case = fadenet.Scenario(network={"nodes": 1}, model=model, estimators=estimators)
    assert case.model.prior.mean.tolist() == [3, 4, 0, 0]
