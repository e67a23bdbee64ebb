"""What the searches ask of the LMS theory, and what each answer costs."""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms import Recursion, SteadyState, steady_state
from fadenet.theory.lms.steady import split
from fadenet.theory.lms.system import Stability
from fadenet.theory.threads import threads_for

SETTLED = np.log(1e-4)  # the slowest mode's power has fallen by 40 dB, and its size to 1%


def settling_time(steady: SteadyState) -> float:
    if not steady.stable:
        return np.inf
    return float(SETTLED / steady.log_radius)


def network_msd(recursion: Recursion) -> float:
    """Infinite where there is no steady state, or none can be found."""
    try:
        steady = steady_state(recursion, radius=False)
    except NoTheory:
        return np.inf
    return float(steady.msd.mean()) if steady.stable else np.inf


@np.errstate(all="ignore")
def log_radius(recursion: Recursion, exact: bool = True) -> float:
    """Of the mean square. If it is not found, or need not be `exact`, its sign is right."""
    parts = split(recursion)
    try:
        with threads_for(max(system.rows for _, system in parts)):
            stability = Stability.worst([system.stability(exact) for _, system in parts])
    except NoTheory:  # the test cannot decide within rounding of the limit
        return 0.0
    if np.isnan(stability.mean_square):
        return -1e-12 if stability.stable else float(np.fmax(2 * stability.mean, 1e-12))
    return stability.mean_square if stability.stable else max(stability.mean_square, 0.0)


def seconds_to_solve(recursion: Recursion) -> float:
    """Nominal, for one steady state."""
    cubes = sum(float(system.rows) ** 3 for _, system in split(recursion))
    turns = recursion.nodes if recursion.order.in_turn else 1
    return turns * (1.5e-3 if cubes else 1e-4) + 1e-8 * cubes + 1e-7 * recursion.covariances.size
