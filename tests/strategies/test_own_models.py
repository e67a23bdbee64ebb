"""A user's model, motion, sensor, Bayesian rule and curves, against built-in ones."""

import json
from typing import NamedTuple

import numpy as np
import own_algorithms as own
import pytest
import table
from scipy import stats
from table import assert_same_curves, estimator, scenario
from tracks import SCALAR, noise, state_space, study, track
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

DESCENT = {"kind": "gradient-descent", "step": 0.05}
LOSS = 1.0


class Level(NamedTuple):
    level: np.ndarray


class Drifting(fadenet.Model):
    """Each node reads its own level in noise, and the levels wander."""

    levels: fadenet.Vectors
    deviation: fadenet.Positive

    def truth(self):
        return self.levels

    def move(self, truth, rng):
        return truth + 0.01 * rng.standard_normal(2)

    def draw(self, truth, rng):
        return Level(truth + self.deviation * rng.standard_normal(2))

    def log_likelihood(self, w, sample):
        return -LOSS * ((sample.level - w) ** 2).sum() / 2


DRIFTING = Drifting(levels=[[1, 2], [3, 4]], deviation=[0.1, 0.3])
PAIR = {"nodes": 2, "topology": "line"}


def test_each_node_is_scored_against_its_own_moving_truth():
    result = fadenet.simulate(study(DRIFTING, DESCENT, network=PAIR, simulation={"runs": 400}))
    a, noises = 0.95, np.array([0.1, 0.3]) ** 2
    expected = 2 * (a**2 * 1e-4 + 0.05**2 * noises) / (1 - a**2)
    assert (abs(result.msd[0] - expected) < 4 * result.msd_stderr[0]).all()


def test_a_sampled_run_can_be_replayed():
    case = study(DRIFTING, DESCENT, "atc", PAIR, simulation={"iterations": 20})
    run = fadenet.sample(case)
    np.testing.assert_array_equal(run.truth[0], [[1, 2], [3, 4]])
    replayed = fadenet.replay(case, fadenet.Log.of(run.reading))
    np.testing.assert_allclose(replayed.estimate, run.estimate, atol=1e-13)
    errors = run.reading[1:].values - run.estimate[0, :-1].values
    expected = -((errors**2).sum((0, 2)) + (run.reading[0] ** 2).sum("value")) / 2
    np.testing.assert_allclose(replayed.log_likelihood[0], expected)


def test_a_change_behind_a_reading_s_gradient_is_never_ignored(monkeypatch):
    case = fadenet.Scenario(
        network={"nodes": 1},
        model=Drifting(levels=[0, 0], deviation=1),
        estimators={"it": {"algorithm": own.Diffusion(step=0.1)}},
    )
    for loss in (1.0, 3.0):
        monkeypatch.setitem(globals(), "LOSS", loss)
        assert track(case, [[[1.0, 2.0]]])[0] == pytest.approx([0.1 * loss, 0.2 * loss])


def test_a_model_s_scores_become_curves():
    case = study(
        own.Logistic(weights=[2.0, 0.0]), DESCENT | {"step": 1e-3}, simulation={"runs": 200}
    )
    result, x = fadenet.simulate(case), np.linspace(-8, 8, 4001)
    best = np.trapezoid(stats.norm.pdf(x) / (1 + np.exp(2 * abs(x))), x)  # Bayes' error rate
    assert result.network_mistakes_curve[0, 0] == 1
    assert abs(result.network_mistakes - best) < 4 * result.network_mistakes_stderr + 0.002
    assert result.network_mistakes_curve_stderr.shape == (1, 1000)


@pytest.mark.parametrize("complex", [False, True])
def test_a_regression_s_gradient_and_likelihood(complex):
    model = table.REGRESSION | {"complex": complex}
    assert_same_curves(
        fadenet.simulate(
            scenario(*(estimator(x, "atc") for x in ("lms", "gradient-descent")), model=model)
        )
    )
    u, w, d = noise(3) + 1j * complex * noise(3, seed=1), noise(3, seed=2), 0.3 + 0.2j * complex
    error = d - u @ w
    row = fadenet.models.Row(*((u, d) if complex else (u.real, d.real)), precision=4.0)
    parts = [error.real, error.imag] if complex else [error.real]
    assert row.log_likelihood(w) == pytest.approx(
        stats.norm.logpdf(parts, scale=(0.25 / len(parts)) ** 0.5).sum()
    )


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda: fadenet.simulate(study(DRIFTING, {"kind": "lms", "step": 0.1}, network=PAIR)),
            "has no u, but level",
        ),
        (lambda: study(DRIFTING, "kalman", network=PAIR), "kalman does not fit a Drifting model"),
        (
            lambda: study(DRIFTING, DESCENT),
            "found 2 values; expected one, or one for each of the 1",
        ),
        (
            lambda: track(study(DRIFTING, DESCENT, network=PAIR), noise(4, 2, 3)),
            "3 columns for level; expected 2",
        ),
        (
            lambda: study(type("Bare", (fadenet.Model,), {"__module__": __name__})(), DESCENT),
            "needs a method `truth`",
        ),
    ],
)
def test_a_model_that_does_not_fit_is_explained(action, message):
    with pytest.raises(fadenet.InputError, match=message):
        action()


class Decay(fadenet.Motion):
    rate: float

    def move(self, x, tick):
        return self.rate * x


class Scaled(fadenet.Sensor):
    gain: fadenet.Real

    def measure(self, x, site):
        return self.gain * x[0]


class Textbook(fadenet.BayesianRule):
    def start(self, prior, rng):
        return own.Belief(prior.mean, prior.covariance)

    def predict(self, belief, motion, rng):
        x, f = motion.linearised(belief.estimate)
        return own.Belief(x, f @ belief.covariance @ f.T + motion.covariance())

    def adapt(self, belief, reading, weight, anchor):
        (x, p), (expected, h) = belief, reading.linearised(belief.estimate)
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + reading.covariance / weight)
        return own.Belief(x + gain @ reading.difference(reading.y, expected), p - gain @ h @ p)


@pytest.mark.parametrize("rule", ["extended-kalman", "unscented-kalman"])
def test_a_user_s_motion_and_sensor_equal_the_linear_ones(rule):
    linear = (
        {"kind": "linear", "transition": 0.9, "noise_covariance": 0.1},
        SCALAR | {"matrix": [[[2]], [[3]]]},
    )
    mine = Decay(rate=0.9, noise_covariance=0.1), Scaled(gain=[2, 3], noise_variance=1)
    found, expected = (
        fadenet.simulate(
            study(state_space(*x, [1], 1), rule, "atc", PAIR, simulation={"iterations": 10})
        )
        for x in (mine, linear)
    )
    np.testing.assert_allclose(found.msd_curve, expected.msd_curve, rtol=1e-9)


@pytest.mark.parametrize("strategy", ["atc", "consensus", "flooding", "random-exchange"])
def test_a_user_s_bayesian_rule_equals_the_kalman_filter(strategy):
    kalman = estimator("kalman", strategy)
    result = fadenet.simulate(scenario(kalman, kalman | {"rule": Textbook()}, links={"loss": 0.3}))
    assert_same_curves(result, ("msd_curve", "nees_curve", "nis_curve", "log_likelihood_curve"))


def squared_error(belief, truth):
    return ((belief.estimate - truth) ** 2).sum()


@pytest.mark.parametrize("rule", ["lms", "kalman"])
def test_a_recorded_function_is_treated_as_the_msd_is(rule):
    recording = estimator(rule, "atc") | {"record": squared_error}
    result = fadenet.simulate(scenario(recording, estimator(rule, "isolated"), runs=50))
    for name in ("{}", "{}_stderr", "{}_curve", "{}_curve_stderr"):
        for form in (name, f"network_{name}"):
            np.testing.assert_allclose(
                result[form.format("squared_error")][0], result[form.format("msd")][0]
            )
    assert result.squared_error[1].isnull().all()


def test_traffic_as_curves():
    network = table.MESH | {"failures": {"probability": 0.5, "recovery": 0.5}}
    result = fadenet.simulate(
        scenario(estimator("lms", "atc") | {"record": "traffic"}, network=network, runs=400)
    )
    degrees = np.array([2, 2, 2, 3, 1])  # each node sends over all its links, half of the time
    assert result.messages_curve[0, 0] == 10
    assert (abs(result.messages_curve - 5) < 4 * result.messages_curve_stderr)[0, 1:].all()
    np.testing.assert_allclose(
        result.messages_curve_stderr[0, 1:], (degrees @ degrees / 4 / 400) ** 0.5, rtol=0.15
    )
    np.testing.assert_allclose(result.bits_curve, 64 * 3 * result.messages_curve)


def msd(state, truth):
    return 0.0


def vector(state, truth):
    return truth


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([lambda state, truth: 0], "write this function with def"),
        ([msd], "which the results use"),
        ([squared_error] * 2, "twice"),
        (["trafic"], "did you mean 'traffic'"),
        ([vector], "expected one real number"),
    ],
)
def test_what_cannot_be_recorded_is_explained(record, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.simulate(scenario(estimator("lms", "atc") | {"record": record}))


FILE = """
[network]
nodes = 3
topology = "ring"

[model]
kind = "Logistic"
weights = [[1.0, 0.0], [1.0, 0.5], [0.5, 0.5]]

[estimators.mine]
algorithm = { kind = "GradientTracking", step = 0.05 }
record = ["traffic", "Length"]

[estimators.alone]
strategy = "isolated"
rule = { kind = "gradient-descent", step = 0.05 }

[simulation]
iterations = 100
runs = 16

[data]
file = "log.csv"
response = "label"
regressors = ["a", "b"]
"""
LENGTH = """

class Length(fadenet.Score):
    def of(self, state, truth):
        return np.linalg.norm(state.estimate)
"""


@pytest.mark.parametrize("verb", ["run", "predict", "design", "replay", "sweep"])
def test_a_file_names_a_user_s_parts_through_a_plugin(verb, tmp_path):
    (tmp_path / "study.toml").write_text(FILE)
    with open(own.__file__, encoding="utf-8") as source:  # noqa: PTH123
        (tmp_path / "mine.py").write_text(source.read() + LENGTH, encoding="utf-8")
    rows = (f"{k // 3},{k % 3},{a},{b},{np.sign(a)}" for k, (a, b) in enumerate(noise(90, 2)))
    (tmp_path / "log.csv").write_text("\n".join(["time,node,a,b,label", *rows]))
    words = [verb, tmp_path / "study.toml", "--plugin", tmp_path / "mine.py"]
    words += ["--over", "links.loss=0,0.5"] if verb == "sweep" else []
    shown = CliRunner().invoke(app, [*map(str, words), "--out", str(tmp_path / "out")])
    assert shown.exit_code == 0, shown.output
    assert "mine" in shown.output
    if verb == "run":
        assert "mistakes" in shown.output and "Length" in shown.output
        assert {"curve_mistakes.png", "curve_Length.png", "curve_bits.png"} <= {
            x.name for x in (tmp_path / "out").iterdir()
        }
        document = json.loads(CliRunner().invoke(app, [*map(str, words), "--json"]).stdout)
        assert 0 < document["estimators"]["mine"]["simulation"]["network_mistakes"] < 0.5
