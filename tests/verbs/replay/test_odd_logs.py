"""Small logs at the edges of what a replay accepts."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import fadenet
from fadenet import InputError, Log
from fadenet.cli import app
from fadenet.models.state_space.clock import periods

WALK = """
network = { nodes = ["0"], topology = "ring" }
estimators.alone = { strategy = "isolated", rule = "kalman" }
data = { file = "log.csv", values = "y" }
[model]
kind = "state-space"
motion = { kind = "linear", transition = [[2.0]], noise_covariance = 1 }
sensor = { kind = "linear", matrix = [[1.0]], noise_covariance = 1 }
prior = { mean = [3.0], covariance = 1 }
"""
LINE = """
network = { nodes = ["0"], topology = "ring" }
model = { kind = "regression" }
estimators.alone = { strategy = "isolated", rule = { kind = "lms", step = 0.5 } }
data = { file = "log.csv", response = "y", regressors = "u" }
"""


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, rows, settings=None):
        (tmp_path / "log.csv").write_text("\n".join(["time,node,y,u", *rows.split()]))
        (tmp_path / "s.toml").write_text(text)
        return fadenet.load("s.toml").replace(settings or {})

    return write


def notes(results):
    return " ".join(json.loads(results.attrs["log"])["notes"])


def test_a_complex_reading_can_be_missing(scenario):
    rows = "0,0,2+2i,1 1,0,(nan+nanj),1 2,0,(nan+0j),1 3,0,(inf+0j),1"
    assert fadenet.replay(scenario(LINE, rows)).estimate.values.ravel().tolist() == [1 + 1j] * 4


def test_a_real_model_refuses_a_complex_log(scenario):
    with pytest.raises(InputError, match=r"model\.complex: found false"):
        fadenet.replay(scenario(LINE, "0,0,1+2j,1", {"model.complex": False}))


def test_a_parameter_of_another_length_is_noted(scenario):
    longer = scenario(LINE, "0,0,1,1", {"model.parameter": [1, 2, 3]})
    assert "model.parameter has length 3" in notes(fadenet.replay(longer))
    assert not notes(fadenet.replay(longer.replace({"model.parameter": [1]})))


def test_a_log_with_no_reading_gives_the_prediction(scenario):
    silent = scenario(WALK, "0,0,,1 1,0,,1")
    assert fadenet.replay(silent).estimate.values.ravel().tolist() == [3, 6]
    with pytest.raises(InputError, match="no reading"):
        fadenet.fit(silent)
    with pytest.raises(InputError, match="no row can be used"):
        fadenet.replay(scenario(WALK, "0,0,5,1", {"data.valid": {"y": [0, 1]}}))


@pytest.mark.parametrize("period", [None, 0.1])
def test_times_that_differ_by_rounding_are_one(scenario, period):
    times = [0.1 * 3, 0.3, 0.4, 0.7 + 0.1, 0.8]
    rows = " ".join(f"{time},{k % 2},{k or ''},1" for k, time in enumerate(times))
    pair = scenario(WALK, rows, {"network.nodes": 2, "data.period": period})
    assert fadenet.replay(pair).time.values.tolist() == [0.3, 0.4, 0.8]


def test_microseconds_since_1970_are_no_rounding(scenario):
    rows = "1700000000.000001,0,1,1 1700000000.000002,0,2,1"
    assert fadenet.replay(scenario(LINE, rows)).sizes["time"] == 2


@pytest.mark.parametrize("times", [[0, 2, 5], [0, 1, 2, 5000, 10_000, 20_000]])
def test_whole_times_count_steps(times):
    period, reached = periods(np.array(times, float), 0, None, "")
    assert (period, reached.tolist()) == (1, times)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 1, 2.5], "time 2.5 lies on no grid of spacing 1;"),
        ([0, 1003, 1998, 3040], "time 3040 lies on no grid"),
        ([1, 3, 5], "prior.time is 0.5 spacings of 2 before"),
        ([0, 1, 5000, 10_000], "mostly about 4999 apart, and seldom 1;"),
    ],
)
def test_a_doubtful_period_is_asked_for(times, message):
    with pytest.raises(InputError, match=message):
        periods(np.array(times, float), 0, None, "")


def test_what_the_clock_assumes_is_noted(scenario):
    walk, log = scenario(WALK, ""), Log.of([[3.0], [np.nan], [np.nan]], times=[0, 2, 5])
    counted = fadenet.replay(walk, log)
    assert counted.estimate.values.ravel().tolist() == [3, 12, 96]
    assert "taken for data.period" in notes(counted)
    assert "nearer one: 1, the first 5 s" in notes(
        fadenet.replay(walk.replace({"data.period": 2}), log)
    )
    assert not notes(fadenet.replay(walk.replace({"data.period": 1}), log))


def test_sheets_give_packed_dates_and_numeric_ids_back(scenario, tmp_path):
    names = ["-1", "+2", "007", "-1.50"]
    rows = " ".join(f"{day},{name},1,1" for day in (20240131, 20240201) for name in names)
    scenario(LINE.replace('["0"]', json.dumps(names)), rows)
    assert CliRunner().invoke(app, ["replay", "s.toml", "--out", "out"]).exit_code == 0

    def cells(file, columns):
        return [x.split(",")[columns] for x in (tmp_path / file).read_text().splitlines()[1:]]

    assert cells("out/estimates.csv", slice(1, 3)) == cells("log.csv", slice(2))
    assert cells("out/scores.csv", 1) == names


def test_the_mean_of_two_angles(scenario):
    settings = {
        "model.sensor.angles": [0],
        "model.prior.mean": [np.pi],
        "data.bin": 1,
        "data.repeats": "mean",
    }
    case = scenario(WALK, "0,0,3.1,1 0.1,0,-3.1,1", settings)
    assert fadenet.replay(case).estimate.item() == pytest.approx(np.pi)


@pytest.mark.parametrize("source", ["log.csv", "l*.csv"])
def test_a_new_log_may_not_move_the_nodes(scenario, tmp_path, source):
    reference = f'positions = {{ file = "{source}", node = "node", columns = "u", scale = 2 }}'
    case = scenario(WALK.replace("topology", f"{reference}, topology"), "0,0,1,5 1,0,2,5")
    fadenet.dump(case, "saved.toml")
    (tmp_path / "moved.csv").write_text("time,node,y,u\n0,0,1,5\n1,0,2,6\n")
    expected = fadenet.replay(case).estimate
    for same in (case, fadenet.load("saved.toml")):
        with pytest.raises(InputError, match=r"line 3: column 'u' puts node '0' at 12, but .* 10"):
            fadenet.replay(same, "moved.csv")
    assert fadenet.replay(case.replace({"data.positions": []}), "moved.csv").estimate.equals(
        expected
    )
