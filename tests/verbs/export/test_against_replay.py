"""The example program gives replay's estimates. matrix.py has every rule with every strategy."""

import numpy as np
import own_algorithms as own
import pytest
from exported import (
    C99,
    CPP,
    SANITIZERS,
    assert_equals_replay,
    build,
    estimates,
    needs_compiler,
    of_a_user,
    run,
    write,
)
from paths import CASES
from table import REGRESSION, estimator, scenario

import fadenet

pytestmark = needs_compiler
ONE_WAY = {"nodes": 5, "edges": [[0, 1], [1, 2], [2, 3], [3, 1], [0, 3]], "directed": True}


SAMPLE = {
    "rounds of posteriors": lambda: scenario(estimator("kalman", "consensus")),
    "a flood on one-way links": lambda: scenario(estimator("lms", "flooding"), network=ONE_WAY),
    "swaps beside readings": lambda: scenario(estimator("extended-kalman", "random-exchange")),
    "a ring of large complex beliefs": lambda: scenario(
        estimator("rls", "incremental"), model=REGRESSION | {"parameter": [1] * 7, "complex": True}
    ),
    "a centre": lambda: scenario(estimator("lms", "centralized")),
    "links that quantise, each in its own way": lambda: scenario(
        estimator("lms", "atc"), links={"quantiser": {"bits": [4, 5, 6, 7, 8]}}
    ),
    "a user's codec and sort": lambda: of_a_user(own.TrimmedMean(step=0.1)),
}


@pytest.mark.parametrize("name", SAMPLE)
def test_with_lost_messages(name, tmp_path):
    assert_equals_replay(SAMPLE[name](), tmp_path, *C99, *SANITIZERS)


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    """The reference case's ATC, whose motion is in discrete time with no stated period."""
    folder = tmp_path_factory.mktemp("tracker")
    case = fadenet.load(CASES / "tracking.toml")
    case = case.replace({"estimators": {"atc": case.estimators["atc"]}})
    write(case, folder)
    return case, build(folder, *CPP)


@pytest.mark.parametrize(
    "times", [[0, 1, 2, 3], [5.5, 6.5, 7, 7], [0, 2, 5, 8], [17e11, 17e11 + 8]]
)
def test_times_are_read_as_in_a_log(times, tracker):
    case, program = tracker
    values = np.random.default_rng(0).standard_normal((len(times), 6, 2)).round(3)
    values[:, 1], values[:, 2, 0], values[:, 3, 1] = np.nan, np.nan, np.nan
    text = "".join(
        f"{time!r}, {k},{a},{b}\r\n".replace(",nan\r", "\r").replace("nan", "")
        for time, step in zip(times, values, strict=True)
        for k, (a, b) in enumerate(step)
        if k != 1
    )
    expected = fadenet.replay(case, fadenet.Log.of(values, times=np.array(times))).estimate[0]
    np.testing.assert_allclose(estimates(program, f"\n{text}", 6), expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("t,node,y\n", "line 1: expected a time"),
        ("0,0,1,2\n0,6,1,2\n", "line 2: expected a node's number"),
        ("0,door,1,2\n", "line 1: expected a node's number"),
        ("0,0,1,2,3\n", "line 1: there are too many values"),
        ("0,0,1,2x\n", "line 1: expected a number"),
        ("1,0,1,2\n0,0,1,2\n", "line 2: the times must not go back"),
        ("0,0,1\n1,0,1\n2.5,0,1\n", "line 3: the times lie on no grid"),
        ("0,0," + "1" * 500, "line 1: a number is too long"),
    ],
)
def test_the_example_names_a_bad_line(text, problem, tracker):
    assert run(tracker[1], given=text, status=2).stderr.startswith(problem)
