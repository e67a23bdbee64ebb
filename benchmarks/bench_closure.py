"""Theory for any rule: how often it gives a number, how near that is, and how soon."""

import sys

import numpy as np

import fadenet
from benchmarks.measure import ROOT, Row, race, speedup
from benchmarks.random_scenarios import RULES, random_scenario
from benchmarks.random_tracking import random_tracker
from fadenet.simulation import simulate
from fadenet.theory import predict

SCENARIOS, TRACKERS, PAIRS = 200, 100, 100
# With solvers of its own, exact, and approximate.
TIMED = {"kind": "lms"}, {"kind": "leaky-lms", "leakage": 0.01}, {"kind": "huber", "threshold": 0.3}


def values(results):
    (found,) = results.estimators.values()
    return {name: quantity.values for name, quantity in found.items()}


def gaps_in_db(scenarios, runs):
    """From simulation, for each one that has a number in theory."""
    gaps = []
    for scenario in scenarios:
        msd = values(predict(scenario, curves=False))["network_msd"]
        if np.isfinite(msd):
            found = values(simulate(scenario.replace({"simulation.runs": runs}), curves=False))
            gaps.append(abs(10 * np.log10(msd / found["network_msd"])))
    return np.nan_to_num(gaps, nan=np.inf)


def accuracy(what, scenarios, runs, floors=("", "", "")):
    gaps = gaps_in_db(scenarios, runs)
    what = f"Of {len(scenarios)} random {what}, those with a number"
    yield Row(what, f"{len(gaps) / len(scenarios):.1%}", "", floor=floors[0])
    what = f"Of those, within 0.3 dB of a simulation of {runs:,} runs"
    yield Row(what, f"{np.mean(gaps <= 0.3):.1%}", "", floor=floors[1])
    sizes = f"{np.median(gaps):.2f} dB, {max(gaps):.2f} dB"
    yield Row("The median gap, and the widest", sizes, "", floor=floors[2])


def random_pairs():
    """A strategy with two options each, where that has a meaning."""
    sys.path.append(str(ROOT / "tests"))
    from families import STRATEGIES
    from theory.affine_options import OPTIONS, scenario, standard_scores

    rng, worst, tried = np.random.default_rng(0), [], 0
    while tried < PAIRS:
        try:
            drawn = scenario(rng.choice(STRATEGIES), *rng.choice([*OPTIONS], 2, replace=False))
        except fadenet.InputError:
            continue
        tried, theory = tried + 1, values(predict(drawn, curves=False))
        if theory["exact"] and theory.get("stable"):
            worst.append(np.nanmax(abs(standard_scores(fadenet.run(drawn)))))
    what = f"Of {PAIRS} random pairs of options, those with an exact steady state"
    yield Row(what, f"{len(worst)}", "")
    yield Row("Their widest gap at any node, in standard errors", f"{max(worst):.1f}", "")


def network(rule, iterations, tail, runs):
    return fadenet.Scenario(
        network={"nodes": 20, "topology": {"kind": "geometric", "radius": 0.4}},
        model={
            "kind": "regression",
            "parameter": {"taps": 8},
            "regressor_covariance": {"eigenvalue_spread": 4},
            "noise_variance": 0.01,
        },
        estimators={"atc": {"strategy": "atc", "rule": rule}},
        simulation={"iterations": iterations, "tail": tail, "runs": runs},
    )


def speeds(rule):
    what = f"{rule['kind']}, 20 nodes, 8 taps"
    for step, iterations in ((0.01, 2000), (0.001, 20_000)):
        usual = network(rule | {"step": step}, iterations, iterations // 4, 256)
        times = race([lambda x=usual: predict(x), lambda x=usual: simulate(x)], 1)
        yield speedup(f"{what}, step {step}: a curve of {iterations:,}, beside 256 runs", *times, 1)
    slow = network(rule | {"step": 1e-4}, 400_000, 150_000, 32)
    found = values(simulate(slow, curves=False))
    error = 10 / np.log(10) * found["network_msd_stderr"] / found["network_msd"]
    times = race([lambda: predict(slow, curves=False), lambda: simulate(slow, curves=False)], 1)
    yield speedup(f"{what}, step 0.0001: the steady state, beside ±{error:.2f} dB", *times, 100)


def rows():
    for rule in TIMED:
        for curves in (True, False):  # so that no turn of a race compiles
            predict(small := network(rule | {"step": 0.01}, 20, 5, 256), curves=curves)
            simulate(small, curves=curves)
        yield from speeds(rule)
    scenarios, floors = [*map(random_scenario, range(SCENARIOS))], ("≥ 80%", "≥ 95%", "< 2 dB")
    yield from accuracy(f"scenarios over {RULES} rules", scenarios, 128, floors)
    yield from accuracy("trackers", [*map(random_tracker, range(TRACKERS))], 2000)
    yield from random_pairs()
