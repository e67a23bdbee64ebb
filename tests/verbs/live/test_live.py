"""Local processes on loopback, against replay and the theory."""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import pytest
from paths import CASES, SHARED, needs_recordings
from platforms import needs_unix
from table import ADAPTIVE_STRATEGIES, MESH, REGRESSION, TRACKING, estimator, scenario

import fadenet
from fadenet.verbs.live import NodeFailure, local, local_network, mailbox

pytestmark = [needs_unix, pytest.mark.filterwarnings("ignore:.*is skipped")]
ONE_WAY = {"nodes": 5, "edges": [[0, 1], [1, 2], [2, 3], [3, 1], [0, 3]], "directed": True}
LMS = estimator("lms", "atc")


def log_for(case, steps=25):
    """Random readings, of which a fifth are missing."""
    rng, nodes = np.random.default_rng(3), len(case.network.graph().nodes)
    values = rng.standard_normal((steps, nodes, 2 if case.model.timed else 1))
    values[rng.random(values.shape) < 0.2] = np.nan
    if case.model.timed:
        return fadenet.Log.of(values, times=np.cumsum(rng.integers(0, 3, steps)))
    regressors = rng.standard_normal((steps, nodes, len(case.model.parameter)))
    if case.model.complex:
        values, regressors = values * (1 + 2j), regressors + 1j * regressors[::-1]
    return fadenet.Log.of(values, regressors / np.sqrt(regressors.shape[2]))


def assert_equals_replay(case, log, **options):
    live, replayed = fadenet.live(case, log, **options), fadenet.replay(case, log)
    np.testing.assert_array_equal(live.time, replayed.time)
    assert np.isfinite(live.estimate).all()
    for name in {"estimate", "deviation"} & set(replayed):
        expected = replayed[name].sel(estimator=live.estimator)
        np.testing.assert_allclose(live[name], expected, rtol=0, atol=1e-10)
    return live


def test_tracking_case_equals_replay_and_skips_the_centre():
    with pytest.warns(fadenet.InputWarning, match="centralized is skipped"):
        live = assert_equals_replay(fadenet.load(CASES / "tracking.toml"), None)
    assert list(live.estimator) == ["atc", "isolated"]
    assert (live.delivery.sel(estimator="atc") == 1).all()


@needs_recordings
def test_path_loss_case_equals_replay():
    assert_equals_replay(fadenet.load(SHARED / "cases" / "pathloss.toml"), None)


def test_every_adaptive_strategy_equals_replay():
    tables = [estimator("lms", name) for name in ADAPTIVE_STRATEGIES]
    case = scenario(*tables, estimator("lms", "cta") | {"measurements": "neighbours"})
    assert_equals_replay(case, log_for(case))


def test_every_gaussian_strategy_equals_replay():
    names = "consensus", "flooding", "atc, means"
    tables = [estimator("kalman", name) for name in names]
    case = scenario(*tables, estimator("extended-kalman", "random-exchange"))
    assert_equals_replay(case, log_for(case))


CASES_OF_NOTE = {
    "complex and large beliefs": lambda: scenario(
        estimator("rls", "random-exchange"),
        estimator("lms", "flooding"),
        model=REGRESSION | {"parameter": [0.1] * 26, "complex": True},
    ),
    "RLS on a ring, which passes its covariance": lambda: scenario(estimator("rls", "incremental")),
    "complex RLS on a ring": lambda: scenario(
        estimator("rls", "incremental"), model=REGRESSION | {"complex": True}
    ),
    "one-way links, and a node with none": lambda: scenario(
        LMS, estimator("lms", "flooding"), network=ONE_WAY
    ),
    "a node with nobody to swap with": lambda: scenario(
        estimator("lms", "random-exchange"), network={"nodes": 4, "edges": [[0, 1], [1, 3]]}
    ),
    "links with memory and settings of their own": lambda: scenario(
        LMS, links={"delay": [0, 1, 2, 3, 1], "trigger": 0.05, "quantiser": {"bits": 6}}
    ),
    "nodes that fail": lambda: scenario(
        estimator("lms", "atc, neighbours"),
        estimator("lms", "random-exchange"),
        network=MESH | {"failures": {"probability": 0.2, "recovery": 0.5}},
    ),
}


@pytest.mark.parametrize("name", CASES_OF_NOTE)
def test_equals_replay_with(name):
    case = CASES_OF_NOTE[name]()
    assert_equals_replay(case, log_for(case))


def test_a_rule_that_no_module_holds_reaches_the_nodes():
    unrelated = threading.Lock()  # noqa: F841, which cannot be pickled, and need not be

    class Halfway(fadenet.GradientRule):
        def increment(self, w, u, d):
            return 0.5 * u * (d - u @ w) / (1 + u @ u)

    case = scenario({"strategy": "atc", "rule": Halfway()})
    assert_equals_replay(case, log_for(case))


SCRIPT = """
import os, sys, numpy as np, fadenet, tuning

os.register_at_fork(before=lambda: print("forked"))
print("started")
tuning.GAIN = 0.25

class Own(fadenet.GradientRule):
    def increment(self, w, u, d):
        return tuning.GAIN * u * (d - u @ w)

case = fadenet.Scenario(
    network={"nodes": 2, "topology": "ring"},
    model={"kind": "regression"},
    estimators={"own": {"strategy": "atc", "rule": Own()}},
)
log = fadenet.Log.of(np.full((1, 2), 8.0), np.ones((1, 2, 1)))
print(fadenet.live(case, log).estimate.values.ravel())
"""


def test_a_script_without_a_main_guard_runs_once_and_is_never_forked(tmp_path):
    (tmp_path / "tuning.py").write_text("GAIN = 1.0")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("started\n[2. 2.]\n", "")


def test_a_fault_in_a_users_rule_has_its_own_traceback():
    class Faulty(fadenet.GradientRule):
        def increment(self, w, u, d):
            return {}["absent"]

    case = scenario(LMS, {"strategy": "atc", "rule": Faulty()})
    with pytest.raises(fadenet.TraceError, match=r"test_live.py, line \d+: KeyError") as raised:
        fadenet.live(case, log_for(case), watch=lambda now: pytest.fail("the first one ran"))
    cause = pytest.ExceptionInfo.from_exception(raised.value.__cause__)
    assert cause.traceback[-1].name == "increment"


def test_a_rule_that_cannot_travel_is_refused_in_words():
    lock = threading.Lock()

    class Locked(fadenet.GradientRule):
        def increment(self, w, u, d):
            with lock:
                return u * d

    case = scenario({"strategy": "atc", "rule": Locked()})
    with pytest.raises(fadenet.InputError, match=r"cannot send your own parts to the nodes.*lock"):
        fadenet.live(case, log_for(case))


def test_particles_swap_summaries_and_follow_the_kalman_filter():
    particles = 20_000  # whose cloud is ten times too large for a datagram
    case = scenario(
        estimator("kalman", "random-exchange"),
        estimator("particle", "random-exchange", particles=particles),
        model=TRACKING,
    )
    live = fadenet.live(case, log_for(case, 10))
    scaled = (live.estimate[1] - live.estimate[0]) / live.deviation[0]
    # Each of a step's few redraws and reweighings adds about 1 / particles to the variance.
    assert 0 < (scaled**2).mean() < 30 / particles


def test_lockstep_survives_dropped_repeated_and_reordered_datagrams(monkeypatch):
    turns, held = [], []

    def unreliable(self, transmit, *datagram):
        turn = len(turns) % 7
        turns.append(turn)
        held.extend([datagram] * (turn in (2, 4)))  # again or only, after later ones
        if turn not in (0, 2):
            transmit(self, *datagram)
        while turn == 6 and held:
            transmit(self, *held.pop())

    def run_unreliably(*arguments):  # in the interpreter that starts the nodes
        transmit, mailbox._PATIENCE = mailbox.Mailbox._transmit, 0.002
        mailbox.Mailbox._transmit = lambda self, *datagram: unreliable(self, transmit, *datagram)
        return local._run(*arguments)

    monkeypatch.setattr(local, "_run", run_unreliably)
    case = scenario(LMS, estimator("lms", "incremental"), estimator("lms", "random-exchange"))
    live = assert_equals_replay(case, log_for(case))
    assert (live.refused.sel(reason="replayed").sum("node") > 0).all()


@pytest.mark.parametrize("strategy", ["atc", "incremental"])
def test_lossy_network_agrees_with_theory(strategy):
    case = scenario(estimator("lms", strategy), links={"loss": 0.2}, iterations=6500)
    run = fadenet.sample(case)
    live = fadenet.live(case, fadenet.Log.of(run.response.values, run.regressors.values))
    squares = ((live.estimate.values[0] - case.model.parameter) ** 2).sum(axis=2)
    batches = squares[500:].reshape(30, -1, 5).mean(axis=1)  # far longer than the memory of LMS
    error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    theory = fadenet.predict(case).msd.values[0]
    assert (abs(batches.mean(axis=0) - theory) < 4 * error).all()
    assert (error < 0.06 * theory).all()
    assert (abs(live.delivery - 0.8) < 4 * np.sqrt(0.16 / 6500)).all()
    assert len(set(live.delivered.values[0])) > len(live.link) / 2  # nodes do not share draws


def test_fading_network_agrees_with_theory():
    links = {"fading": {"kind": "rayleigh", "mean": 0.9}, "noise_variance": 1e-3, "loss": 0.2}
    case = scenario(LMS, links=links, iterations=3200)
    run = fadenet.sample(case)
    live = fadenet.live(case, fadenet.Log.of(run.response.values, run.regressors.values))
    squares = ((live.estimate.values[0] - case.model.parameter) ** 2).sum(axis=2)
    batches = squares[200:].reshape(30, -1).mean(axis=1)
    theory = fadenet.predict(case).msd.mean()
    assert abs(batches.mean() - theory) < 4 * batches.std(ddof=1) / np.sqrt(30) < 0.2 * theory


def test_pace_follows_the_recorded_times():
    case = scenario(LMS).replace({"live.deadline": 60.0})
    live = assert_equals_replay(case, log_for(case, 11), pace=25)
    assert live.steps_a_second.item() <= 11 / 0.4


def kill_node_1(snapshots):
    def watch(now):
        if not snapshots:
            os.kill(now.processes[1], signal.SIGKILL)
        snapshots.append(now)

    return watch


def test_paced_nodes_go_on_without_a_dead_one():
    case = scenario(LMS)
    with pytest.warns(fadenet.InputWarning, match="node 1 has ended"):
        live = fadenet.live(case, log_for(case, 50), pace=50, watch=kill_node_1([]))
    assert list(live.steps.values[0] == 50) == [True, False, True, True, True]
    assert np.isfinite(live.estimate.drop_sel(node=1)).all()
    assert (live.delivery.where(live.sender == 1, drop=True) < 1).all()


def test_lockstep_stops_for_a_dead_node_and_leaves_no_process():
    case, snapshots = scenario(LMS), []
    with pytest.raises(NodeFailure, match="node 1 has ended"):
        fadenet.live(case, log_for(case, 100_000), watch=kill_node_1(snapshots))
    for process in snapshots[0].processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_slow_watcher_is_not_handed_a_backlog():
    case, steps = scenario(LMS), []

    def watch(now):
        steps.append(now.steps.min())
        time.sleep(1.5 * (len(steps) == 1))  # through the whole run

    fadenet.live(case, log_for(case, 11), pace=10, watch=watch)
    assert len(steps) <= 3  # of the five that a second of work gives


def test_an_interrupted_run_leaves_no_process():
    case, processes = scenario(LMS), []

    def interrupt(now):
        processes.extend(now.processes)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fadenet.live(case, log_for(case), pace=1e-3, watch=interrupt)
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_huge_reading_is_missing_and_is_said_once():
    case = scenario(LMS, estimator("rls", "incremental"), estimator("nlms", "flooding"))
    log, without = log_for(case), log_for(case)
    log.values[3:6, 1], log.regressors[5:8, 1] = 1e200, 1e100
    without.values[3:8, 1] = np.nan
    with pytest.warns(fadenet.InputWarning, match="node 1, step 3: a reading beyond") as notes:
        live = fadenet.live(case, log)
    np.testing.assert_allclose(live.estimate, fadenet.replay(case, without).estimate, atol=1e-10)
    assert len(notes) == 3


@pytest.mark.parametrize("strategy", ["atc", "incremental", "random-exchange", "flooding"])
def test_an_overflow_leaves_no_node_broken(strategy):
    case = scenario(estimator("lms", strategy), iterations=400)
    run = fadenet.sample(case)
    log = fadenet.Log.of(run.response.values.copy(), run.regressors.values.copy())
    log.regressors[350, 1] = 1e25  # within the limit, but its square is not
    with pytest.warns(fadenet.InputWarning, match="step 350: the estimate overflowed"):
        live = fadenet.live(case, log)
    assert abs(live.estimate[0, 340:] - case.model.parameter).max() < 0.2


def test_lockstep_says_when_a_node_holds_the_others_up(monkeypatch):
    def run_impatiently(*arguments):  # in the interpreter that starts the nodes
        local_network._STUCK_SECONDS = 0.5
        return local._run(*arguments)

    monkeypatch.setattr(local, "_run", run_impatiently)
    case = scenario(LMS)
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(fadenet.InputWarning, match=r"no node has moved.*stopped process"),
    ):
        fadenet.live(
            case, log_for(case, 100_000), watch=lambda x: os.kill(x.processes[1], signal.SIGSTOP)
        )


def test_refusals_come_before_any_node_runs():
    large = scenario(
        estimator("rls", "random-exchange"), model=REGRESSION | {"parameter": [0.1] * 91}
    )
    with pytest.raises(fadenet.InputError, match=r"estimators.0: a belief has up to 8,372 numbers"):
        fadenet.live(large, log_for(large))
    with pytest.raises(fadenet.InputError, match="only centralized"):
        fadenet.live(scenario(estimator("lms", "centralized")))
    with pytest.raises(fadenet.InputError, match="limit on one computer is 256"):
        fadenet.live(scenario(LMS, network={"nodes": 257, "topology": "ring"}))
    with pytest.raises(fadenet.InputError, match="pace: found 0"):
        fadenet.live(large, pace=0)
