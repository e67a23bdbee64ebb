"""Verdicts on whether the simulation has settled, and agrees with the theory."""

from collections.abc import Iterator

import numpy as np

from fadenet.report.statistics import student_limit
from fadenet.report.text import counted, decibels
from fadenet.report.verdicts.case import Case, Verdict

FALSE_ALARM = 0.001  # the nominal chance to report a disagreement where there is none
_FEWEST_RUNS = 8
_ROUNDING = {"float64": 1e-7, "float32": 1e-3}  # relative errors that no number of runs removes
_NOTABLE_DRIFT = 0.5  # dB between the halves of the tail
_NOTABLE_LEFTOVER = 0.01  # of the steady state
_HEAVY_SPREAD = 1.5  # the deviation of a run's MSD over its mean; a squared normal has 1.41


def chance_limit(case: Case, tests: int = 1) -> float:
    """How many standard errors chance can explain in the worst of so many tests."""
    if case.runs < _FEWEST_RUNS:
        return np.inf
    return student_limit(FALSE_ALARM / tests, case.runs - 1)


def drift(case: Case) -> float:
    """The change in dB from the tail's first half to its second, or 0 if it may be chance."""
    simulation, tail = case.simulation, case.scenario.simulation.tail_length
    if tail < 2:
        return 0.0
    first, second = map(np.mean, np.array_split(simulation["network_msd_curve"][-tail:], 2))
    # The halves' difference varies at most twice as much as their mean does.
    chance = 2 * chance_limit(case) * simulation["network_msd_stderr"]
    change = float(decibels(second / first))
    return change if abs(second - first) > chance and abs(change) > _NOTABLE_DRIFT else 0.0


def _steps_to_settle(case: Case) -> float:
    """After how many iterations the slowest mode, given all of the first error, is negligible."""
    radius, steady = case.theory.get("spectral_radius", np.nan), case.theory["network_msd"]
    if not 0 < radius < 1:
        return 0.0
    first = case.simulation["network_msd_curve"][0]
    steps = np.log(_NOTABLE_LEFTOVER * steady / abs(first - steady)) / np.log(radius)
    return float(steps) if steps > 0 else 0.0


def _explanation(case: Case, difference: float) -> Verdict:
    settings, simulation = case.scenario.simulation, case.simulation
    start, needed = settings.iterations - settings.tail_length, _steps_to_settle(case)
    if needed > start:
        more = f"; it takes up to {needed:,.0f}" if np.isfinite(needed) else ""
        return Verdict(
            "transient",
            f"The transient has not died out: the spectral radius is "
            f"{case.theory['spectral_radius']:.6g}, and the tail starts after "
            f"{counted(start, 'iteration')}{more}. Raise simulation.iterations.",
        )
    if change := drift(case):
        return _drifting(change)
    spread = simulation["network_msd_stderr"] * case.runs**0.5 / simulation["network_msd"]
    if difference < 0 and (spread > _HEAVY_SPREAD or case.scenario.links_of(case.name).fading):
        return Verdict(
            "heavy-tails",
            "The likely cause is a heavy-tailed error, which random gains can give (the runs "
            f"spread by {spread:.2g} times their mean). Rare runs then carry much of the mean "
            "square, so Monte Carlo sits low, and its standard errors are too small.",
        )
    return Verdict("unexplained", "Try another seed, and more iterations before the tail.")


def _drifting(change: float) -> Verdict:
    return Verdict(
        "not-settled",
        f"The simulated MSD has not settled: it {'rises' if change > 0 else 'falls'} by "
        f"{abs(change):.1f} dB between the halves of the tail.",
    )


def agreement(case: Case) -> Iterator[Verdict]:
    if not (case.predicted and case.measured):
        return
    if case.runs < _FEWEST_RUNS:
        yield Verdict(
            "few-runs", f"It takes at least {_FEWEST_RUNS} runs to judge agreement with theory."
        )
        return
    theory, simulation = case.theory, case.simulation
    exact = np.append(theory["msd"], theory["network_msd"])
    found = np.append(simulation["msd"], simulation["network_msd"])
    stderr = np.append(simulation["msd_stderr"], simulation["network_msd_stderr"])
    # In logarithms the mean of squared errors, which is skewed, is much closer to normal.
    rounding = _ROUNDING[case.scenario.simulation.precision]
    relative = np.nan_to_num(stderr / found)
    # A node whose runs missed the rare large errors has too small a standard error as well.
    relative[:-1] = np.maximum(relative[:-1], np.median(relative[:-1]))
    scores = abs(np.log(found / exact)) / np.hypot(relative, rounding)
    first = max(simulation["network_msd_curve"][0], theory["network_msd"])
    scores[abs(found - exact) <= rounding**2 * first] = 0  # both are zero but for rounding
    difference = float(decibels(found[-1] / exact[-1]))
    if scores[-1] <= chance_limit(case, 2) and scores.max() <= chance_limit(case, 2 * len(scores)):
        yield Verdict(
            "agrees",
            f"Simulation agrees with theory: the network's MSD is within {scores[-1]:.1f} "
            "standard errors, and no node is further off than chance explains.",
        )
        return
    gap = f"is {abs(difference):.2f} dB {'above' if difference > 0 else 'below'}"
    gap = gap if np.isfinite(difference) else f"is {found[-1]:.3g} against {exact[-1]:.3g} in"
    yield Verdict(
        "disagrees",
        f"Simulation and theory differ by more than chance: the network's MSD {gap} theory.",
    )
    yield _explanation(case, difference)


def settling(case: Case) -> Iterator[Verdict]:
    """Where there is no theory to compare with."""
    if case.measured and not case.predicted and (change := drift(case)):
        yield _drifting(change)
