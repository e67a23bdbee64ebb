"""Each node's true error, where the filters' gains do not depend on the data."""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.models import BoundStateSpace
from fadenet.results import Quantities, Quantity, by_node, single
from fadenet.scenario import Simulation
from fadenet.theory.tracking.curves import continued, until_repeating
from fadenet.theory.tracking.flow import InformationFlow
from fadenet.theory.tracking.moments import Filters
from fadenet.theory.tracking.steady import steady_state
from fadenet.theory.tracking.subspaces import Modes
from fadenet.theory.tracking.system import MOST_NUMBERS, LinearSystem, at_nodes

_MOST_LISTED = 10
_LONGEST_STAND_IN = 8000  # steps, for a simulation that is too long to follow


def noise_factors(model: BoundStateSpace) -> tuple[np.ndarray, np.ndarray]:
    """By node, the multiples of the stated noise covariance that filters assume, and that hold."""
    return (
        at_nodes(model, lambda group: group.sensor.everywhere().noise.nominal_variance()),
        at_nodes(model, lambda group: group.sensor.everywhere().noise.variance()),
    )


def _curves(filters: Filters, which: np.ndarray, iterations: int) -> Quantities:
    shares = np.bincount(which) / len(which)
    fits, network, nodes = iterations * len(which) <= MOST_NUMBERS, [], []
    for state in until_repeating(filters, iterations):
        msd = filters.system.msd(filters.true_covariances(state))
        network.append(msd @ shares)
        nodes += [msd] * fits
    period, steps = filters.system.period, np.arange(iterations)
    curves = {"network_msd_curve": Quantity(("iteration",), continued(network, period, steps))}
    if fits:
        rows = continued(nodes, period, steps)[:, which]
        curves["msd_curve"] = Quantity(("iteration", "node"), rows)
    return curves


def _tail_nees(filters: Filters, settings: Simulation) -> np.ndarray:
    """As a simulation measures it. A tail beyond the limit of steps is moved to an earlier time."""
    steps, most, period = settings.iterations, filters.most_steps, filters.system.period
    steps = steps if steps <= most else min(most, _LONGEST_STAND_IN)
    first = max(steps - settings.tail_length, steps // 2 if steps < settings.iterations else 0)
    rows = [filters.nees(state) for state in until_repeating(filters, steps)]
    return np.asarray(continued(rows, period, np.arange(first, steps)).mean(axis=0))


def _unbounded_at(unbounded: np.ndarray) -> str:
    if unbounded.all():
        return "the error grows without bound at every node"
    nodes = np.flatnonzero(unbounded)
    listed = ", ".join(map(str, nodes[:_MOST_LISTED])) + ", …" * (len(nodes) > _MOST_LISTED)
    return (
        f"the error grows without bound at {len(nodes):,} of {len(unbounded):,} nodes: "
        f"{listed} (counting from 0)"
    )


def true_errors(
    system: LinearSystem,
    modes: Modes,
    flow: InformationFlow,
    noise: tuple[np.ndarray, np.ndarray],
    settings: Simulation,
    curves: bool,
) -> Quantities:
    if flow.mixing is not None and system.period * flow.mixing.size * system.size**2 > MOST_NUMBERS:
        raise NoTheory(f"the coupled errors take over {MOST_NUMBERS:,} numbers in a period")
    filters, which = Filters.of(system, flow, *noise)
    steady, reasons = steady_state(filters, modes), []
    stable = steady.variances is not None
    if steady.variances is None:
        reasons.append(_unbounded_at(steady.unbounded[which]))
        variances, nees = np.full((len(which), system.size), np.nan), np.full(len(which), np.nan)
    else:
        variances = steady.variances[which]
        nees = (_tail_nees(filters, settings) if steady.nees is None else steady.nees)[which]
    msd = variances.sum(axis=1)
    quantities = {
        "stable": single(stable),
        "msd": by_node(msd),
        "bias": by_node(msd * 0),
        "rmse": Quantity(("node", "component"), np.sqrt(variances)),
        "nees": by_node(nees),
        "network_msd": single(float(msd.mean())),
    }
    try:
        quantities |= _curves(filters, which, settings.iterations) if curves else {}
    except NoTheory as error:
        reasons.append(str(error))
    return {"applies": single(True), "reason": single("; ".join(reasons))} | quantities
