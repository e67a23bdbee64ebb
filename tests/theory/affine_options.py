"""The options under which LMS stays affine, and how far a simulation is from their theory."""

import families
import numpy as np
import table

import fadenet

_OF_THE_FAMILIES = (
    *("rounds", "every", "coupling", "server", "over the air", "shared readings"),
    *("measurement weights", "analogue readings", "compensated", "delay", "entries"),
    *("constant attack", "flipped sign", "false readings", "schedule", "mobility"),
)
_TRUTHS = np.random.default_rng(0).normal(table.REGRESSION["parameter"], 0.1, (5, 3))
OPTIONS = {name: families.OPTIONS[name] for name in _OF_THE_FAMILIES} | {
    "activity": {"activity": [0.9, 0.5, 0.7, 0.6, 0.8]},
    "participation": {"participation": 0.7},
    "noise attack": {"network.attackers": {"nodes": [3], "kind": "noise", "variance": 0.01}},
    "own truths": {"model.parameter": _TRUTHS},
    "common target": {"model.parameter": _TRUTHS, "model.target": "common"},
    "missing": {"model.missing": 0.3},
    "drift": {"model.drift_covariance": 1e-5},
    "jump": {"model.jumps": [{"iteration": 60, "parameter": [1.0, 0.0, 0.5]}]},
    "graph signal": {"model.features": "graph-signal", "model.regressor_covariance": None},
    "loss": {"links.loss": 0.3},
    "link noise": {"links.noise_variance": 1e-3},
    "fading": {"links.fading": table.RICIAN, "links.threshold": 0.7},
    "phase": {"model.complex": True, "links.phase_deg": 20},
    "equalised": {f"links.{key}": x for key, x in table.LINKS["equalised"].items()},
    "differences": {"links.codec": {"kind": "differential", "damping": 0.8, "leak": 0.1}},
}


def scenario(strategy, *options, **simulation):
    settings = families.settings_of(strategy)
    for name in options:
        settings |= OPTIONS[name]
    return families.scenario(settings, **{"iterations": 400, "tail": 100, "runs": 256} | simulation)


def standard_scores(result):
    """Simulation less the theory's curve over the tail, at each node and in the network's mean."""
    tail = slice(-fadenet.scenario_of(result).simulation.tail_length, None)
    scores = []
    for name in ("msd", "emse", "network_msd", "network_emse"):
        expected = result[f"theory_{name}_curve"].isel(iteration=tail).mean("iteration")
        scores.append(np.ravel((result[name] - expected) / result[f"{name}_stderr"]))
    return np.concatenate(scores)
