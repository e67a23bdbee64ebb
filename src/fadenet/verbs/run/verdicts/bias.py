"""Verdicts on how much of a regression's error is bias, and why."""

from collections.abc import Iterator

import numpy as np

from fadenet.errors import NoTheory
from fadenet.links.gain import Fade
from fadenet.report.statistics import true_bias_square
from fadenet.verbs.run.verdicts.case import Case, Verdict

_SHARES = {0.9: "nearly all", 0.5: "mostly", 0.2: "partly"}
_SHRINKING = ("leaky", "zero-attracting")
_NOISE_DEVIATIONS = 3


def _raw_gain(case: Case) -> tuple[np.ndarray, float] | None:
    """Each link's mean gain, and the mean square of gain over mean, if nothing undoes them."""
    scenario, name = case.scenario, case.name
    if scenario.links_of(name).receiver != "raw" or not scenario.estimators[name].mixes_messages:
        return None
    if not (fade := scenario.channel(name, case.graph, case.world.sensing).stage(Fade)):
        return None
    try:
        mean, square = (fade.scale**order * fade.law.moment(order, 0.0) for order in (1, 2))
    except NoTheory:
        return None
    if np.allclose(mean, 1, rtol=1e-12, atol=0):
        return None
    return np.asarray(mean), float(np.mean(square / mean**2))


def cause(case: Case) -> Iterator[Verdict]:
    if _share(case) < min(_SHARES):
        return
    kind = case.scenario.estimators[case.name].method.kind
    if gain := _raw_gain(case):
        mean, square = gain
        ends = " to ".join(dict.fromkeys(f"{x:.6g}" for x in (mean.min(), mean.max())))
        effect = "shrink" if mean.max() <= 1 else "inflate" if mean.min() >= 1 else "scale"
        text = (
            f"The links' mean gain is {ends}, so hops {effect} the estimate. "
            'Setting receiver = "mean-gain" removes that bias'
        )
        if square > 1 + 1e-9:
            text += (
                f", but leaves a gain of mean square {square:.3g}, which can make the estimator "
                'unstable. Setting receiver = "equalise" removes the fading too; on noisy links '
                "give it a threshold, or deep fades amplify the noise"
            )
        yield Verdict("mean-gain", f"{text}.")
    if kind.startswith(_SHRINKING):
        yield Verdict("shrinkage", f"The {kind} rule pulls the estimate towards 0.")


def _is_noise(case: Case) -> bool:
    found, by_chance = (
        np.mean(case.simulation[name][case.honest] ** 2) for name in ("bias", "bias_stderr")
    )
    return bool(0 < found <= _NOISE_DEVIATIONS**2 * by_chance)


def _share(case: Case) -> float:
    """How much of the MSD is bias, by theory if there is one."""
    if case.scenario.model.needs_covariance:  # its consistency is judged instead
        return 0.0
    if case.predicted:
        square, msd, least = case.theory["bias"] ** 2, case.theory["network_msd"], 0.0
    elif case.measured and not case.unstable and not _is_noise(case):
        square, msd = true_bias_square(case.simulation), case.simulation["network_msd"]
        least = case.rounding
    else:
        return 0.0
    return float(np.mean(square[case.honest]) / msd) if msd > least else 0.0


def bias(case: Case) -> Iterator[Verdict]:
    share = _share(case)
    if words := next((words for least, words in _SHARES.items() if share >= least), None):
        yield Verdict("bias", f"The error is {words} bias ({share:.0%} of the MSD).")


def sampling_noise(case: Case) -> Iterator[Verdict]:
    if case.scenario.model.needs_covariance or case.unstable or not case.measured:
        return
    if _is_noise(case) and _share(case) < 1e-9:
        yield Verdict(
            "bias-is-noise",
            "The simulated bias is no more than sampling noise, which shrinks with more runs.",
        )
