"""`fadenet.fit`: choosing what to fit, and fitting it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fadenet.errors import InputError, require_choice, within
from fadenet.logs import Log
from fadenet.models import Regression, StateSpace
from fadenet.scenario import Scenario
from fadenet.verbs.fit.link_log import read_messages
from fadenet.verbs.fit.link_rows import LinkLog
from fadenet.verbs.fit.links import fit_fading, fit_losses
from fadenet.verbs.fit.noise import fit_noise
from fadenet.verbs.fit.outcome import Fit
from fadenet.verbs.fit.profiles import fit_profiles
from fadenet.verbs.fit.sensors import fit_sensor, law_obstacle
from fadenet.verbs.replay import as_log, prepare

_NOISES = {"motion-noise": "motion", "sensor-noise": "sensor"}
_OF_LINKS = ("loss", "bursts", "fading")
TARGETS = ("profiles", "sensor-law", *_NOISES, *_OF_LINKS)
_CRITERIA = ("truth", "readings")
_NO_NOISE = "this bears on motion-noise and sensor-noise, and neither is fitted"


def _obstacles(scenario: Scenario, log: Log) -> dict[str, str]:
    """For each target but the links', why it cannot be fitted, or nothing if it can."""
    model = scenario.model
    tracking = "" if isinstance(model, StateSpace) else "a state-space model"
    variances = "a noise_variance that does not come with each reading"
    return {
        "profiles": "" if isinstance(model, Regression) else "a regression model",
        "sensor-law": tracking or law_obstacle(model, log),
        "motion-noise": tracking,
        "sensor-noise": tracking or (variances if "noise_variance" in log.settings else ""),
    }


def _adopt_period(fit: Fit, log: Log) -> None:
    """Have a simulation take readings as often as a node does in the log."""
    scenario = fit.scenario
    if scenario.simulation.period or (scenario.data and scenario.data.period):
        return
    taken = np.isfinite(log.values).any(axis=2).T
    gaps = np.concatenate([np.diff(np.unique(log.seconds[own])) for own in taken])
    if len(gaps) and scenario.model.motion.continuous:  # type: ignore[attr-defined]
        fit.adopt({}, {"simulation.period": float(f"{np.median(gaps):.4g}")})


def _fit_model(scenario: Scenario, given: object, what: list[str], by: str | None) -> Fit:
    log = as_log(scenario, given)
    if not np.isfinite(log.values).any():
        raise InputError("found no reading; expected some to fit to", "log")
    obstacles = _obstacles(scenario, log)
    what = what or [target for target, obstacle in obstacles.items() if not obstacle]
    for target in what or obstacles:
        if obstacles[target]:
            raise InputError(f"{target} needs {obstacles[target]}", "what")
    if by and not set(what) & set(_NOISES):
        raise InputError(_NO_NOISE, "by")
    if by == "truth" and log.truth is None:
        raise InputError("found truth, but the log has none; give data.truth", "by")
    # This checks the log against the model alone: an estimator may need what is not fitted yet.
    prepare(scenario.model_copy(update={"estimators": {}}), scenario.network.graph(), log)
    found = Fit(scenario, log.read_report)
    if "profiles" in what:
        fit_profiles(found, log)
        return found
    if "sensor-law" in what:
        fit_sensor(found, log)
    if parts := [part for target, part in _NOISES.items() if target in what]:
        fit_noise(found, log, parts, by_truth=log.truth is not None and by != "readings")
    _adopt_period(found, log)
    return found


def _fit_links(
    scenario: Scenario, given: object, what: list[str], columns: Mapping[str, Any]
) -> Fit:
    with within("link_log"):
        settings = LinkLog.parse(columns)
    if given is None and not (given := settings.file):
        raise InputError("expected a log to fit")
    chosen = set(what or _OF_LINKS)
    messages = read_messages(given, settings, scenario.network.graph(), chosen != {"fading"})
    found = Fit(scenario, messages.read_report)
    if chosen != {"fading"}:
        fit_losses(found, messages, "bursts" in chosen)
    if "fading" in chosen:
        fit_fading(found, messages, required=bool(what))
    return found


def fit(
    scenario: Scenario,
    log: object = None,
    *,
    what: str | Sequence[str] | None = None,
    by: str | None = None,
    link_log: Mapping[str, Any] | None = None,
) -> Fit:
    """The scenario with the settings that describe a log, and their standard errors.

    `log` is as for `replay`. `what` names any of "profiles", "sensor-law", "motion-noise" and
    "sensor-noise", by default all that apply. Noise is fitted `by` the likelihood of the "truth"
    if the log has one, or else of the "readings".
    From a log of messages, whose columns `link_log` describes, `what` names any of "loss",
    "bursts" and "fading", or "links" for all three.
    """
    listed = what.split(",") if isinstance(what, str) else what or ()
    targets = [
        target for x in listed for target in (_OF_LINKS if x.strip() == "links" else [x.strip()])
    ]
    for target in targets:
        require_choice(target, [*TARGETS, "links"], "what")
    if by is not None:
        require_choice(by, _CRITERIA, "by")
    described = scenario.data is not None or isinstance(log, Log | np.ndarray)
    of_links = [target in _OF_LINKS for target in targets] + ([True] if link_log else [])
    if any(of_links) and not all(of_links):
        raise InputError(
            "links and the model are fitted from different logs; fit them in turn", "what"
        )
    if by and (any(of_links) or not (targets or described)):
        raise InputError(_NO_NOISE, "by")
    if any(of_links):
        return _fit_links(scenario, log, targets, link_log or {})
    if targets or described:
        return _fit_model(scenario, log, targets, by)
    try:
        return _fit_links(scenario, log, targets, {})
    except InputError as error:
        problem = f"{error.problem}. With no [data] table, the log is read as one of messages"
        raise InputError(problem, error.key, error.file) from None
