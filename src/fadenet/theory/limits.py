"""How much work a theory may take, and what it raises past that."""

from fadenet.errors import NoTheory

MOST_COVARIANCE_ENTRIES = 50_000_000
MOST_WORK = 3e11  # floating-point operations, with each NumPy call counted as its time's worth
MOST_NODE_VALUES = 1 << 22  # iterations times nodes, beyond which only the network's are kept
COSTLY_CURVES = (
    f"the learning curves are left out: they would take over {MOST_WORK:.0e} operations; "
    "use fewer iterations"
)


class TooLarge(NoTheory):
    """The scenario is past a limit of size."""


class TooCostly(Exception):
    """The curves would take more operations than were allowed. The steady state may still stand."""


def require(found: float, limit: float, what: str) -> None:
    if found > limit:
        raise TooLarge(f"{what} is {found:,.0f}; the theory's limit is {limit:,.0f}")
