"""Verdicts on whether there is a theory, and a steady state."""

from collections.abc import Iterator

import numpy as np

from fadenet.report.text import cause, counted
from fadenet.verbs.run.verdicts.agreement import drift
from fadenet.verbs.run.verdicts.case import Case, Verdict


def _sentence(text: str) -> str:
    return f"{text.rstrip('.')}."


def coverage(case: Case) -> Iterator[Verdict]:
    if (reason := case.theory.get("reason")) and not case.unstable:
        if case.theory["applies"]:  # it has a steady state, so the reason is for what else it lacks
            yield Verdict("note", _sentence(f"Note: {reason}"))
        else:
            yield Verdict("no-theory", f"No theory: {cause(reason)}.")


def notes(case: Case) -> Iterator[Verdict]:
    if assumes := case.theory.get("assumes"):
        yield Verdict("note", f"Note: the theory is approximate. It assumes that {assumes}.")
    # The note on a state that cannot be observed is part of that verdict.
    if (note := case.theory.get("note")) and case.theory.get("observable", True):
        yield Verdict("note", _sentence(f"Note: {note}"))


def instability(case: Case) -> Iterator[Verdict]:
    if not case.unstable:
        return
    theory, radius = case.theory, case.theory.get("spectral_radius", np.nan)
    why = theory.get("reason") or "the mean-square error has no steady state"
    if radius > 1:
        why = f"the mean-square error grows without bound, with spectral radius {radius:.5g}"
    source = "" if theory.get("exact", True) else ", by an approximate theory"
    text = _sentence(f"Unstable{source}: {why}")
    if not np.isnan(theory.get("mean_spectral_radius", np.nan)):
        fate = "converges all the same" if theory["mean_stable"] else "does not converge either"
        text += f" The mean estimate {fate} (radius {theory['mean_spectral_radius']:.5g})."
    yield Verdict("unstable", text)
    if case.measured and radius > 1 and theory.get("mean_stable") and drift(case) <= 0:
        yield Verdict(
            "looks-settled",
            f"No run of {case.runs:,} diverged, but the simulated level is no steady state. The "
            "mean square grows too slowly to show, or through runs too rare to be drawn.",
        )


def divergence(case: Case) -> Iterator[Verdict]:
    if count := case.simulation.get("diverged"):
        yield Verdict(
            "diverged",
            f"{count:,} of {counted(case.runs, 'run')} diverged. None is dropped from the means, "
            "which therefore describe no steady state.",
        )
