"""The theory of one LMS estimator, as named quantities."""

import numpy as np

from fadenet.models import GenerativeRegression
from fadenet.results import Quantities, Quantity, by_node, single
from fadenet.scenario import Simulation
from fadenet.theory.limits import COSTLY_CURVES, MOST_NODE_VALUES, TooCostly
from fadenet.theory.lms.curves import TruthMotion, learning_curves
from fadenet.theory.lms.isolated import IsolatedNodes
from fadenet.theory.lms.lossy_ring import MOST_MEANS
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.steady import SteadyState, is_lossless_ring, settle, split
from fadenet.theory.threads import threads_for

_ALL = slice(None)


def steady_quantities(
    steady: SteadyState, noise: np.ndarray, honest: np.ndarray | slice = _ALL
) -> Quantities:
    """`noise` is each node's noise variance. The network's means are of the `honest` nodes."""
    means = {"msd": steady.msd, "emse": steady.emse, "mse": steady.emse + noise}
    return {
        "reason": single(steady.reason),
        "stable": single(steady.stable),
        "mean_stable": single(steady.stable or steady.mean_log_radius < 0),
        "spectral_radius": single(float(np.exp(steady.log_radius))),
        "mean_spectral_radius": single(float(np.exp(steady.mean_log_radius))),
        **{name: by_node(values) for name, values in (means | {"bias": steady.bias}).items()},
        **{
            f"network_{name}": single(float(values[honest].mean()))
            for name, values in means.items()
        },
    }


def _paper_condition(recursion: Recursion) -> Quantities:
    """Condition (30) of the fading paper: sₖ·ρ(Fₖ) < 1 at every node."""
    hops = recursion.hops()
    square = hops.variance + hops.mean**2
    less_one = square * IsolatedNodes(recursion).radii_less_one() + (square - 1)
    return {
        "paper_condition": by_node(1 + less_one),
        "paper_condition_holds": single(bool((less_one < 0).all())),
    }


def curve_quantities(
    network: np.ndarray,
    nodes: np.ndarray | None,
    noise: np.ndarray,
    honest: np.ndarray | slice = _ALL,
) -> Quantities:
    means = {"msd": network[0], "emse": network[1], "mse": network[1] + noise[honest].mean()}
    quantities = {f"network_{name}_curve": Quantity(("iteration",), v) for name, v in means.items()}
    if nodes is not None:
        each = {"msd": nodes[0], "emse": nodes[1], "mse": nodes[1] + noise, "bias": nodes[2]}
        for name, values in each.items():
            quantities[f"{name}_curve"] = Quantity(("iteration", "node"), values)
    return quantities


@np.errstate(all="ignore")  # an unstable network overflows, and that is a result
def predict_lms(
    recursion: Recursion, world: GenerativeRegression, settings: Simulation, curves: bool
) -> Quantities:
    """Raises `NoTheory` if it is too large, or cannot be solved in double precision."""
    parts = split(recursion, mean_radius=True)
    steady = settle(recursion, parts, radius=True)
    quantities, notes = steady_quantities(steady, recursion.noise_variances), []
    if np.isnan(steady.log_radius):
        notes.append("the mean-square radius is left out: the search for it did not converge")
    if np.isnan(steady.mean_log_radius):
        notes.append(
            "the mean's radius is left out, and mean_stable only repeats stable: "
            f"nodes × taps is above {MOST_MEANS:,}"
        )
    if is_lossless_ring(recursion):
        quantities |= _paper_condition(recursion)
    if curves:
        truth = TruthMotion.of(world, recursion)
        try:
            with threads_for(max(system.rows for _, system in parts)):
                network, nodes = learning_curves(parts, truth, settings.iterations, steady)
        except TooCostly:
            notes.append(COSTLY_CURVES)
        else:
            quantities |= curve_quantities(network, nodes, recursion.noise_variances)
            if nodes is None:
                notes.append(
                    "only the network's learning curves are kept: "
                    f"iterations × nodes is above {MOST_NODE_VALUES:,}"
                )
    return quantities | {"note": single("; ".join(notes))}
