"""`fadenet.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from fadenet import fitting
from fadenet.scenario import Scenario


def fit(
    scenario: Scenario,
    log: Any = None,
    *,
    what: str | Sequence[str] | None = None,
    by: str | None = None,
    link_log: Mapping[str, Any] | None = None,
) -> fitting.Fit:
    """The scenario with the settings that describe a log, and their standard errors.

    `log` is as for `replay`. `what` names any of "profiles", "sensor-law", "motion-noise" and
    "sensor-noise", by default all that apply. Noise is fitted `by` the likelihood of the "truth"
    if the log has one, or else of the "readings".
    From a log of messages, whose columns `link_log` describes, `what` names any of "loss",
    "bursts" and "fading", or "links" for all three.
    """
    return fitting.fit(scenario, log, what, by, link_log)
