"""The gradient of the steady-state MSD, for any LMS estimator, and what it costs."""

from fadenet.theory.lms import Recursion
from fadenet.verbs.design.network_gradient import NetworkSensitivity
from fadenet.verbs.design.request import Skipped
from fadenet.verbs.design.ring_gradient import RingSensitivity
from fadenet.verbs.design.stability import seconds_to_solve

MOST_ENTRIES = 100_000_000
_MOMENTS = 42  # that are held at once, as a rule


def sensitivity_of(recursion: Recursion) -> RingSensitivity | NetworkSensitivity:
    return (RingSensitivity if recursion.order.relays else NetworkSensitivity)(recursion)


def rows_solved_for(recursion: Recursion) -> int:
    return recursion.taps * (1 if recursion.order.relays else recursion.nodes)


def seconds_to_differentiate(recursion: Recursion) -> float:
    """Nominal. Raises `Skipped` if the moments would not fit in memory."""
    rows, relays = float(rows_solved_for(recursion) + recursion.taps), recursion.order.relays
    blocks = recursion.nodes if relays else len(recursion.senders)
    if (entries := _MOMENTS * rows**2 + 9 * blocks * recursion.taps**2) > MOST_ENTRIES:
        raise Skipped(f"it would hold {entries:,.0f} numbers; the limit is {MOST_ENTRIES:,}")
    if relays:
        return 1e-3 + seconds_to_solve(recursion)
    return 1e-3 + 1e-7 * rows**2 + 1e-8 * rows**3 + 2e-8 * recursion.covariances.size
