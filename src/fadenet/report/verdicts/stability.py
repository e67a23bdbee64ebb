"""Verdicts on whether there is a theory, and a steady state."""

from collections.abc import Iterator

import numpy as np

from fadenet.report.text import counted
from fadenet.report.verdicts.agreement import drift
from fadenet.report.verdicts.case import Case, Verdict


def _sentence(text: str) -> str:
    return f"{text.rstrip('.')}."


def coverage(case: Case) -> Iterator[Verdict]:
    if (reason := case.theory.get("reason")) and not case.unstable:
        lack = "No steady state in theory" if case.theory["applies"] else "No exact theory"
        yield Verdict("no-theory", _sentence(f"{lack}: {reason.removeprefix('no true error: ')}"))


def notes(case: Case) -> Iterator[Verdict]:
    if note := case.theory.get("note"):
        yield Verdict("note", _sentence(f"Note: {note}"))


def instability(case: Case) -> Iterator[Verdict]:
    if not case.unstable:
        return
    theory, radius = case.theory, case.theory.get("spectral_radius", np.nan)
    text = "Unstable: the mean-square error has no steady state"
    text += f" (spectral radius {radius:.5g}, and it must be under 1)." if radius > 0 else "."
    if "mean_spectral_radius" in theory:
        fate = "converges all the same" if theory["mean_stable"] else "does not converge either"
        text += f" The mean estimate {fate} (radius {theory['mean_spectral_radius']:.5g})."
    elif reason := theory.get("reason"):
        text = _sentence(f"{text[:-1]}; {reason}")
    yield Verdict("unstable", text)
    if case.measured and theory.get("mean_stable") and drift(case) <= 0:
        yield Verdict(
            "looks-settled",
            f"No run of {case.runs:,} diverged, but do not trust the simulated level. The mean "
            "square grows through runs too rare to be drawn, so Monte Carlo sits low or looks "
            "settled, and its standard errors are too small.",
        )


def divergence(case: Case) -> Iterator[Verdict]:
    if count := case.simulation.get("diverged"):
        yield Verdict(
            "diverged",
            f"{count:,} of {counted(case.runs, 'run')} diverged. None is dropped from the means, "
            "which therefore describe no steady state.",
        )
