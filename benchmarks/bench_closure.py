"""Theory for any rule: how often it gives a number, how near that is, and how soon."""

import sys

import numpy as np

import fadenet
from benchmarks.measure import ROOT, Row, race, speedup
from benchmarks.random_scenarios import random_scenario
from fadenet.simulation import simulate
from fadenet.theory import predict

SCENARIOS, PAIRS = 200, 100


def values(results):
    (found,) = results.estimators.values()
    return {name: quantity.values for name, quantity in found.items()}


def accuracy():
    gaps = []
    for scenario in map(random_scenario, range(SCENARIOS)):
        msd = values(predict(scenario, curves=False))["network_msd"]
        if np.isfinite(msd):
            simulated = values(simulate(scenario.replace({"simulation.runs": 128}), curves=False))
            gaps.append(
                np.nan_to_num(abs(10 * np.log10(msd / simulated["network_msd"])), nan=np.inf)
            )
    what = f"Of {SCENARIOS} random scenarios over 19 rules, those with a steady state"
    yield Row(what, f"{len(gaps) / SCENARIOS:.1%}", "", floor="≥ 80%")
    near = f"{np.mean(np.array(gaps) <= 0.3):.1%}"
    yield Row("Of those, within 0.3 dB of a simulation of 128 runs", near, "", floor="≥ 95%")
    sizes = f"{np.median(gaps):.2f} dB, {max(gaps):.2f} dB"
    yield Row("The median gap, and the widest", sizes, "", floor="< 2 dB")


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


def speeds():
    for rule in ({"kind": "lms"}, {"kind": "huber", "threshold": 0.3}):
        what, usual = (
            f"{rule['kind']}, 20 nodes, 8 taps",
            network(rule | {"step": 0.01}, 2000, 500, 256),
        )
        times = race([lambda x=usual: predict(x), lambda x=usual: simulate(x)])
        yield speedup(f"{what}: 2,000 iterations of curves, beside 256 runs", *times, 1)
        slow = network(rule | {"step": 1e-4}, 400_000, 150_000, 64)
        found = values(simulate(slow, curves=False))
        error = 10 / np.log(10) * found["network_msd_stderr"] / found["network_msd"]
        times = race(
            [lambda x=slow: predict(x, curves=False), lambda x=slow: simulate(x, curves=False)], 1
        )
        yield speedup(f"{what}, step 1e-4: the steady state, beside ±{error:.2f} dB", *times, 100)


def rows():
    yield from speeds()
    yield from accuracy()
    yield from random_pairs()
