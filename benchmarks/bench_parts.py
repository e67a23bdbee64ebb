"""Time of an update of each rule and strategy, over that of ATC LMS, on 25 lossy nodes."""

import typing

import fadenet
from benchmarks.measure import Row, duration, import_libraries, race, seconds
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


def update_and_compile_seconds(kind, strategy):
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
    (warm,) = race([lambda: fadenet.simulate(scenario)], rounds=1)
    return warm / (NODES * runs * 400), max(first - warm, 0)


def rows():
    kinds = (*ADAPTIVE, "rls", "kalman", "extended-kalman", "unscented-kalman", "particle")
    others = [name for name in typing.get_args(Strategy) if name != "atc"]
    pairs = [(kind, "atc") for kind in kinds] + [("lms", name) for name in others]
    pairs += [("kalman", name) for name in others if name not in ("incremental", "cta")]
    import_libraries()
    times = {pair: update_and_compile_seconds(*pair) for pair in pairs}
    plain, _ = times["lms", "atc"]
    for (kind, strategy), (update, compiling) in times.items():
        shown = f"{duration(update)} (compiles in {duration(compiling)})"
        yield Row(f"`{kind}`, `{strategy}`", shown, duration(plain), update / plain)
