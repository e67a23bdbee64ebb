"""Random tracking scenarios whose gains are random: by loss, by swaps, or by the target's track."""

import numpy as np

import fadenet

_STRATEGIES = [
    *({"strategy": x} for x in ("centralized", "flooding", "consensus", "atc", "random-exchange")),
    {"strategy": "atc", "measurements": "own"},
    {"strategy": "random-exchange", "measurements": "own"},
    {"strategy": "atc", "rule": {"kind": "extended-kalman", "sends": "mean"}},
    {"strategy": "atc", "rule": "unscented-kalman"},
]
_LINKS = [{"loss": 0.1}, {"loss": 0.4}, {"fading": "rayleigh", "threshold": 0.3}]


def random_tracker(seed):
    """A target crosses a field 100 wide. The kinds of sensor come in turn."""
    rng = np.random.default_rng(seed)

    def any_of(options):
        return options[rng.integers(len(options))]

    nodes, noise = int(rng.integers(4, 11)), 10 ** rng.uniform(-1.5, 0.5)
    turns = rng.uniform(0, 2 * np.pi, nodes)
    axes = np.column_stack([np.cos(turns), np.sin(turns), np.zeros((nodes, 2))])
    sensor = [
        {"kind": "linear", "matrix": axes[:, None], "noise_variance": noise},
        {"kind": "range", "noise_variance": noise},
        {"kind": "bearing", "noise_variance": noise / 1000},
        {"kind": "signal-strength", "power": -30, "exponent": 3, "noise_variance": noise},
    ][seed % 4] | any_of([{}, {}, {"missing": 0.3}])
    strategy = {"rule": "extended-kalman"} | any_of(_STRATEGIES)
    analogue = isinstance(strategy["rule"], dict)
    width = 10 ** rng.uniform(-0.5, 2)
    return fadenet.Scenario(
        network={
            "nodes": nodes,
            "topology": any_of(["ring", "line", "star"]),
            "positions": rng.uniform(0, 100, (nodes, 2)),
        },
        model={
            "kind": "state-space",
            "motion": {"kind": "constant-velocity", "noise_density": 10 ** rng.uniform(-4, -2)},
            "sensor": sensor,
            "prior": {"mean": [30, 35, 0.5, 0.4], "covariance": [width, width, 0.01, 0.01]},
        },
        links=any_of([{}] * bool(seed % 4) + _LINKS[: 3 - analogue]),
        estimators={"filter": strategy},
        simulation={"iterations": 80 if seed % 4 else 300, "tail": 40, "seed": seed},
    )
