"""Every rule and strategy on a grid of 25 lossy nodes, beside the same code uncompiled."""

import typing

import fadenet
from benchmarks.measure import Row, duration, race, seconds
from fadenet.strategies import Strategy

NODES = 25
MODELS = {
    "regression": {"parameter": {"taps": 5}, "snr_db": 20},
    "state-space": {
        "motion": {"kind": "constant-velocity", "noise_density": 1e-4},
        "sensor": {"kind": "linear", "matrix": [[1, 0, 0, 0], [0, 1, 0, 0]], "noise_variance": 1},
        "prior": {"mean": [0, 0, 0, 0], "covariance": 1},
    },
}
ADAPTIVE = {
    "lms": {},
    "nlms": {},
    "leaky-lms": {"leakage": 0.01},
    "sign-error-lms": {},
    "huber": {"threshold": 1},
    "maximum-correntropy": {"bandwidth": 2},
    "zero-attracting-lms": {"attraction": 1e-4},
}


def row(kind, strategy):
    model = "regression" if kind in (*ADAPTIVE, "rls") else "state-space"
    settings = {"step": 0.02, **ADAPTIVE[kind]} if kind in ADAPTIVE else {}
    settings, runs = ({"particles": 200}, 4) if kind == "particle" else (settings, 256)
    scenario = fadenet.Scenario(
        network={"nodes": NODES, "topology": "grid"},
        model={"kind": model, **MODELS[model]},
        links={"loss": 0.1},
        estimators={"it": {"strategy": strategy, "rule": {"kind": kind, **settings}}},
        simulation={"runs": runs, "iterations": 400},
    )
    first = seconds(lambda: fadenet.simulate(scenario))
    brief = scenario.replace({"simulation": {"runs": 1, "iterations": 2}})
    warm, plain = race(
        [lambda: fadenet.simulate(scenario), lambda: fadenet.simulate(brief, device="numpy")], 2
    )
    ours, theirs = warm / (NODES * runs * 400), plain / (NODES * 2)
    shown = f"{duration(ours)} an update (compiles in {duration(max(first - warm, 0))})"
    return Row(f"`{kind}`, `{strategy}`", shown, duration(theirs), theirs / ours)


def rows():
    strategies = [name for name in typing.get_args(Strategy) if name != "atc"]
    for kind in (*ADAPTIVE, "rls", "kalman", "extended-kalman", "unscented-kalman", "particle"):
        yield row(kind, "atc")
    yield from (row("lms", name) for name in strategies)
    yield from (row("kalman", name) for name in strategies if name not in ("incremental", "cta"))
