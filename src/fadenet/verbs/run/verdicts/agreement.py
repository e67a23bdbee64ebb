"""Verdicts on whether the simulation has settled, and agrees with the theory."""

from collections.abc import Iterator

import numpy as np

from fadenet.models import GenerativeRegression
from fadenet.report.statistics import HEAVY_TAILS, student_limit
from fadenet.report.text import decibels
from fadenet.results.assumptions import tolerance_db
from fadenet.verbs.run.verdicts.case import Case, Verdict, nodes_where

FALSE_ALARM = 0.001  # the nominal chance to report a disagreement where there is none
FEWEST_RUNS = 8  # whose standard error is worth a test
_ROUNDING = {"float64": 1e-7, "float32": 1e-3}  # relative errors that no number of runs removes
_NOTABLE_DRIFT = 0.5  # dB between the halves of the tail
# In dB, the widest gap that is called an agreement: with light tails, and with the heaviest.
_WIDEST_GAP, _NARROWEST_GAP = 3.0, 0.5


def chance_limit(case: Case, tests: int = 1) -> float:
    """How many standard errors chance can explain in the worst of so many tests."""
    if case.runs < FEWEST_RUNS:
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


def _transient(case: Case) -> str:
    """Why the tail is not in the steady state, if that explains most of the gap."""
    theory, settings = case.theory, case.scenario.simulation
    steady, found = theory["network_msd"], case.simulation["network_msd"]
    if "network_msd_curve" in theory:
        expected = theory["network_msd_curve"][-settings.tail_length :].mean()
        if not abs(np.log(found / expected)) < abs(np.log(found / steady)) / 2:
            return ""
        return (
            "The tail is not in the steady state: theory's learning curve has "
            f"{decibels(expected):z.2f} dB there, and the simulation {decibels(found):z.2f} dB."
        )
    if not isinstance(case.world, GenerativeRegression):
        least = theory.get("bound", 0)
        slow = least - steady > abs(found - steady) / 2 or steady == 0 < least
        return "The tail is not in the steady state: no filter could be there yet." if slow else ""
    from fadenet.theory.lms.transient import Transient

    radius, start = theory["spectral_radius"], settings.iterations - settings.tail_length
    if np.isnan(radius):
        return ""
    left = Transient.of(case.world).left(np.log(radius), start)
    if not left > (found - steady) / 2 > 0:
        return ""
    return (
        f"With a spectral radius of {radius:.6g}, the start or a jump need not have died out by "
        f"iteration {start:,}, where the tail starts."
    )


def _explanation(case: Case) -> Verdict | None:
    if transient := _transient(case):
        return Verdict("transient", f"{transient} Raise simulation.iterations.")
    if change := drift(case):
        return _drifting(change)
    if case.theory["network_msd"] < case.simulation["network_msd"] <= case.rounding:
        return Verdict(
            "rounding",
            f"Rounding in {case.scenario.simulation.precision} can give such an error, for values "
            "of this size. Move the origin nearer to them.",
        )
    return None


def _drifting(change: float) -> Verdict:
    return Verdict(
        "not-settled",
        f"The simulated MSD has not settled: it {'rises' if change > 0 else 'falls'} by "
        f"{abs(change):.1f} dB between the halves of the tail.",
    )


def _gaps(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Simulation less theory in dB, and what chance explains: at each node, then in the mean."""
    theory, simulation = case.theory, case.simulation
    exact = np.append(theory["msd"], theory["network_msd"])
    found = np.append(simulation["msd"], simulation["network_msd"])
    stderr = np.append(simulation["msd_stderr"], simulation["network_msd_stderr"])
    # In logarithms the mean of squared errors, which is skewed, is much closer to normal.
    relative = np.where(found > 0, stderr / found, 0)
    # A node whose runs missed the rare large errors has too small a standard error as well.
    relative[:-1] = np.maximum(relative[:-1], np.median(relative[:-1]))
    limits = np.append(
        [chance_limit(case, 2 * len(exact))] * (len(exact) - 1), chance_limit(case, 2)
    )
    chance = limits * np.hypot(relative, _ROUNDING[case.scenario.simulation.precision])
    gaps = np.where((exact == 0) & (found <= case.rounding), 0, decibels(found / exact))
    return gaps, decibels(np.exp(1)) * chance


def _in_words(case: Case, gaps: np.ndarray, wrong: np.ndarray) -> str:
    """The network's gap or, if that is not at fault, the widest of the nodes' that are."""
    k = -1 if wrong[-1] or not wrong.any() else int(np.argmax(np.where(wrong, abs(gaps), 0)))
    which = np.arange(len(gaps) - 1) == k
    whose = "the network's MSD" if k < 0 else f"the MSD of {nodes_where(case.graph, which)}"
    if not np.isfinite(gaps[k]):
        found, exact = (
            np.append(x["msd"], x["network_msd"])[k] for x in (case.simulation, case.theory)
        )
        return f"{whose} is {found:.3g} against {exact:.3g} in theory"
    return f"{whose} is {abs(gaps[k]):.2f} dB {'above' if gaps[k] > 0 else 'below'} theory"


def agreement(case: Case) -> Iterator[Verdict]:
    if not (case.predicted and case.measured):
        return
    if case.runs < FEWEST_RUNS:
        yield Verdict(
            "few-runs", f"It takes at least {FEWEST_RUNS} runs to judge agreement with theory."
        )
        return
    gaps, chance = _gaps(case)
    tolerance = tolerance_db(case.theory.get("assumes", ""))
    chance += tolerance * np.append(np.full(len(gaps) - 1, 2), 1)  # a node may be further off
    theory, allowance = "theory", "chance explains"
    if tolerance:
        theory = "the approximate theory"
        allowance = f"chance and its tolerance of {tolerance:g} dB explain"
    widest = np.full(len(gaps), max(_WIDEST_GAP / case.widening, _NARROWEST_GAP))
    widest[:-1] *= 2
    unlikely, wide = ~(abs(gaps) <= chance) | np.isinf(gaps), abs(gaps) > widest
    if not (unlikely | wide).any():
        yield Verdict(
            "agrees",
            f"Simulation agrees with {theory}: {_in_words(case, gaps, wide)}, and neither it nor "
            f"any node's is further off than {allowance}.",
        )
        return
    explanation = _explanation(case)
    if unlikely.any() or (explanation and wide[-1] and gaps[-1] > 0):
        words = _in_words(case, gaps, unlikely if unlikely.any() else wide)
        yield Verdict("disagrees", f"Simulation and {theory} differ: {words}.")
        yield explanation or Verdict(
            "unexplained",
            f"That is more than {allowance}. Try another seed, and more iterations before the "
            "tail.",
        )
    else:
        yield Verdict(
            "inconclusive",
            f"The runs scatter too much to confirm the theory or refute it: "
            f"{_in_words(case, gaps, wide)}.",
        )


def settling(case: Case) -> Iterator[Verdict]:
    """Where there is no theory to compare with."""
    if case.measured and not case.predicted and (change := drift(case)):
        yield _drifting(change)


def heavy_tails(case: Case) -> Iterator[Verdict]:
    if case.measured and not case.unstable and case.widening >= HEAVY_TAILS:
        size = f"{case.widening:,.1f} times the usual ones"
        yield Verdict(
            "heavy-tails",
            "The error is heavy-tailed: rare runs carry much of its mean square, so a simulation "
            "tends to sit low, and more runs help only slowly. To allow for that, the standard "
            f"errors are {size if np.isfinite(case.widening) else 'infinite'}.",
        )
