"""Keys that can change nothing in the scenario that holds them.

They are named in a warning, and not refused, since one table often serves a loop over strategies.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fadenet.links import Links
from fadenet.models import Model, Sensor
from fadenet.parts import Range
from fadenet.scenario.estimator import Estimator

if TYPE_CHECKING:
    from fadenet.scenario.scenario import Scenario

Finding = tuple[str, str]  # a key, and why it is of no use
_HARMS = "fading", "path_loss", "noise_variance", "noise_covariance", "loss", "bursts", "delay"


def _of_links(links: Links, analogue: bool) -> Iterator[Finding]:
    fades = links.fading or links.path_loss or links.phase_deg is not None
    noisy = links.noise_variance is not None or links.noise_covariance is not None
    if links.receiver != "raw" and not analogue:
        yield "receiver", "only packets are sent, and they have no gain to undo"
    elif links.receiver != "raw" and not (fades or (links.pilots and noisy)):
        yield "receiver", "the links have no fading or path loss to undo"
    elif links.pilots and not noisy:
        yield "pilots", "with no link noise, they give the gain exactly"


def _of_estimator(estimator: Estimator) -> Iterator[Finding]:
    rule, under = estimator.rule, f'under "{estimator.strategy or estimator.method.kind}"'
    if estimator.weights is not None and not estimator.uses_weights:
        yield "weights", f"{rule.kind if rule else 'a node'} {under} takes no weighted mean"
    elif estimator.learns_weights and not estimator.mixes_messages:
        yield "weights", f"no estimate is heard {under}, so readings are weighed evenly"
    if estimator.measurements is not None and estimator.has_pattern("centre", "flood"):
        yield "measurements", f"every node's are used {under}"
    if estimator.links and estimator.links != Links() and not estimator.exchanges:
        yield "links", f"nothing is sent {under}"
    if getattr(rule, "ring_sends", None) == "estimate" and not estimator.has_pattern("next"):
        yield "rule.ring_sends", f"there is no ring {under}"
    if rule and rule.adds_readings and estimator.has_pattern("centre"):
        for key, value in rule:
            if isinstance(value, Range | np.ndarray):
                yield f"rule.{key}", "a centre takes the first node's value for all"


def spared_the_channel(scenario: "Scenario") -> Iterator[tuple[str, list[str]]]:
    """Estimators whose own links only compress, each with the shared keys that it thus escapes."""

    def harms(links: Links) -> list[str]:
        return [key for key in _HARMS if getattr(links, key) is not None]

    for name, estimator in scenario.estimators.items():
        own = estimator.links
        if own and (own.entries or own.codec) and not harms(own) and harms(scenario.links):
            yield name, harms(scenario.links)


def _of_model(model: Model) -> Iterator[Finding]:
    given = getattr(model, "sensor", ())
    sensors = {"sensor": given} if isinstance(given, Sensor) else {}
    sensors = sensors or {f"sensor[{k}]": sensor for k, sensor in enumerate(given)}
    for key, sensor in sensors.items():
        if sensor.height is not None and not sensor.needs_positions and sensor.radius is None:
            yield f"{key}.height", f"a {sensor.kind} sensor with no radius measures no distance"


def unused_keys(scenario: "Scenario") -> Iterator[Finding]:
    tables: dict[str, list[Estimator]] = {}
    for name, estimator in scenario.estimators.items():
        yield from ((f"estimators.{name}.{key}", why) for key, why in _of_estimator(estimator))
        if estimator.sends or estimator.uploads:
            owner = "links" if estimator.links is None else f"estimators.{name}.links"
            tables.setdefault(owner, []).append(estimator)
    for owner, users in tables.items():
        found = _of_links(users[0].links or scenario.links, any(x.analogue for x in users))
        yield from ((f"{owner}.{key}", why) for key, why in found)
    yield from ((f"model.{key}", why) for key, why in _of_model(scenario.model))
