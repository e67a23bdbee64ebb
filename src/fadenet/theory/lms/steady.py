"""Stability and the steady state, from the cheapest system that is exact for each part."""

from dataclasses import dataclass

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.limits import require
from fadenet.theory.lms.groups import groups, labels
from fadenet.theory.lms.isolated import IsolatedNodes
from fadenet.theory.lms.linked import LinkedNodes
from fadenet.theory.lms.lossy_ring import LossyRing
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.ring import Ring
from fadenet.theory.lms.system import MomentSystem, NodeErrors, Stability
from fadenet.theory.threads import threads_for

MOST_STACKED = 2560  # nodes times taps, in one linked group
MOST_GROUPS = 5000

Subsystems = list[tuple[np.ndarray | slice, MomentSystem]]  # each with the index of its nodes


def is_lossless_ring(recursion: Recursion) -> bool:
    return recursion.order.in_turn and bool(np.all(recursion.links.arrival == 1))


def _require_stackable(recursion: Recursion, sizes: np.ndarray) -> None:
    require(sizes.max() * recursion.taps, MOST_STACKED, "nodes × taps in one linked group")
    require(len(sizes), MOST_GROUPS, "the number of separate linked groups")
    squares = np.sum(np.square(sizes)) * recursion.taps**2
    require(squares, 2 * MOST_STACKED**2, "the sum of (nodes × taps)² over the linked groups")


def ring_of(recursion: Recursion, mean_radius: bool = False) -> Ring:
    whole = recursion.order.central or is_lossless_ring(recursion)
    return Ring(recursion) if whole else LossyRing(recursion, mean_radius)


def split(recursion: Recursion, mean_radius: bool = False) -> Subsystems:
    """Subsystems whose errors do not affect each other's. Raises `NoTheory` if they are too large.

    Without `mean_radius`, they may leave that out.
    """
    if recursion.order.relays:
        return [(slice(None), ring_of(recursion, mean_radius))]
    hops = recursion.hops()
    if not len(hops.senders):
        return [(slice(None), IsolatedNodes(recursion))]
    group = labels(recursion.nodes, hops, "weak")
    sizes = np.bincount(group)
    _require_stackable(recursion, sizes[sizes > 1])
    merged = np.unique_inverse(np.where(sizes[group] > 1, group, -1)).inverse_indices
    return [
        (members, LinkedNodes(part) if len(part.senders) else IsolatedNodes(part))
        for members, part in groups(recursion, merged)
    ]


@dataclass(frozen=True)
class SteadyState:
    """The metrics are arrays over the nodes. Unless `stable` they are NaN, for this `reason`."""

    stable: bool
    reason: str
    log_radius: float  # of the mean-square recursion, for one iteration; NaN if it is not known
    mean_log_radius: float
    msd: np.ndarray
    emse: np.ndarray
    bias: np.ndarray


def obstacle(stability: Stability) -> str:
    """Why there is no steady state, if these radii tell."""
    unknown = np.isnan(stability.mean)
    if stability.mean > 0:
        return "the mean error grows without bound"
    if (stability.mean == 0 and not stability.mean_square > 0) or (
        unknown and stability.mean_square == 0
    ):
        return (
            "the spectral radius is 1: some part of the error never decays, "
            "as when the regressors leave a direction unexcited"
        )
    if not stability.stable and unknown:
        return "the error's mean square grows without bound"
    if not stability.stable:
        bounded = "settles" if stability.mean < 0 else "is bounded"
        return f"the mean error {bounded}, but its mean square grows without bound"
    return ""


def _obstacle(recursion: Recursion, stability: Stability) -> str:
    if reason := obstacle(stability):
        return reason
    if recursion.drift is not None and recursion.hops().scaling:
        return (
            "the links scale the estimate, so the error follows the drifting parameter "
            "and grows without bound"
        )
    return ""


def settle(recursion: Recursion, parts: Subsystems, radius: bool) -> SteadyState:
    with threads_for(max(system.rows for _, system in parts)):
        stability = Stability.worst([system.stability(radius) for _, system in parts])
        reason, errors = _obstacle(recursion, stability), np.full((3, recursion.nodes), np.nan)
        for nodes, system in () if reason else parts:
            errors[:, nodes] = np.clip(system.settled(), 0, None)  # rounding may undershoot 0
    if not reason and not np.isfinite(errors).all():
        raise NoTheory("the steady state overflows double precision")
    return SteadyState(
        not reason, reason, stability.mean_square, stability.mean, *NodeErrors(*errors)
    )


@np.errstate(all="ignore")
def steady_state(
    recursion: Recursion, *, radius: bool = True, mean_radius: bool = True
) -> SteadyState:
    """Without `radius`, linked nodes are tested for stability alone, which is quicker."""
    return settle(recursion, split(recursion, radius and mean_radius), radius)
