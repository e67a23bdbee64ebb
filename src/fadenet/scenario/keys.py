"""The places in a scenario that a dotted key stands for, and putting a value there."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, join_keys, listing, suggest, within
from fadenet.parts import Part
from fadenet.scenario.estimator import require_in_method

if TYPE_CHECKING:
    from fadenet.scenario.scenario import Scenario

Place = tuple[str | int, ...]
_STEP = r"\[(\d{1,9})\]|([^.\[]+|\[)"  # an index, or a name


def place_of(key: str) -> Place:
    return tuple(int(index) if index else name for index, name in re.findall(_STEP, key))


def _require(holder: Any, place: Place, optional: bool, numeric: bool = True) -> None:
    """Refuse a place that the holder lacks. If `optional`, a table on the way may be absent."""
    for step in place:
        if holder is None and optional:
            return
        if isinstance(holder, Part) and holder.kind and step == "kind":
            holder = holder.kind
        elif isinstance(holder, Part) and isinstance(step, str):
            if step not in (fields := type(holder).model_fields):
                raise InputError(f"found the unknown key {step!r}; {suggest(step, fields)}")
            is_flag = fields[step].annotation in (bool, bool | None)  # which would take 0 and 1
            if numeric and is_flag:
                raise InputError("found numbers; expected true or false")
            holder = getattr(holder, step)
        elif isinstance(step, int) and (isinstance(holder, tuple | list) or np.ndim(holder)):
            if step >= len(holder):
                raise InputError(f"found [{step}]; expected at most [{len(holder) - 1}]")
            holder = holder[step]
        else:
            kind = "list" if isinstance(step, int) else "table"
            raise InputError(f"the scenario has no {kind} here to hold {step!r}")
    if numeric and isinstance(holder, str):
        raise InputError(f"found numbers; expected names, such as {holder!r}")


def _in_estimators(scenario: "Scenario", key: str, numeric: bool) -> list[Place]:
    estimators = scenario.estimators
    if key.startswith("*."):
        place, having, faults = place_of(key[2:]), [], []
        for name, estimator in estimators.items():
            try:
                require_in_method(place, estimator.method_key, dict(estimator.method))
                _require(estimator, place, optional=False, numeric=numeric)
                having.append(("estimators", name, *place))
            except InputError as fault:
                faults.append(f"in {name}, {fault}")
        if not having:
            raise InputError(f"no estimator has this key: {faults[0]}")
        return having
    names = [name for name in estimators if f"{key}.".startswith(f"{name}.")]
    if not names:
        name = key.partition(".")[0]
        raise InputError(f"found the estimator {name!r}; {suggest(name, [*estimators, '*'])}")
    name = max(names, key=len)  # a name may have dots of its own
    place = place_of(key[len(name) :])
    if place[:1] == ("links",) and place[1:] and estimators[name].links is None:
        raise InputError(f"{name} has no links of its own; give it some, or sweep the shared ones")
    require_in_method(place, estimators[name].method_key, dict(estimators[name].method))
    _require(estimators[name], place, optional=True, numeric=numeric)
    return [("estimators", name, *place)]


def _keys(holder: Any, outer: str = "") -> Iterator[str]:
    for name, value in dict(holder).items() if isinstance(holder, Part | dict) else ():
        yield (key := join_keys(outer, str(name)))
        yield from _keys(value, key) if key != "sweep" else ()


def _require_whole(scenario: "Scenario", key: str) -> None:
    """Refuse the mere end of a key, such as `nodes`."""
    if key.partition(".")[0] not in type(scenario).model_fields and (
        whole := [known for known in _keys(scenario) if known.endswith(f".{key}")]
    ):
        raise InputError(f"expected the whole key; did you mean {listing(whole, 4)}?")


def _require_used(scenario: "Scenario", key: str) -> None:
    """Refuse a key of `[links]` if all the estimators that send anything have their own."""
    estimators = scenario.estimators
    owners = [name for name, estimator in estimators.items() if estimator.links is not None]
    shared = any(estimator.sends and estimator.links is None for estimator in estimators.values())
    if key.partition(".")[0] == "links" and owners and not shared:
        raise InputError(
            f"no estimator uses [links], since it is replaced in {listing(owners)}; use "
            f"estimators.{owners[0] if len(owners) == 1 else '*'}.{key}, or remove their own links"
        )


def require_all_used(scenario: "Scenario", settings: Mapping[str, object]) -> None:
    for key, value in settings.items():
        if key != "links" or value is not None:  # an unused table can be dropped
            with within(key):
                _require_used(scenario, key)


def swept_places(scenario: "Scenario", key: str, numeric: bool) -> list[Place]:
    """One place or, with `estimators.*.`, one in each estimator that has it."""
    if key.startswith("estimators."):
        return _in_estimators(scenario, key.removeprefix("estimators."), numeric)
    _require_whole(scenario, key)
    _require_used(scenario, key)
    place = place_of(key)
    is_table = key in ("network", "model", "links") and not numeric
    if not is_table and (len(place) < 2 or place[0] == "sweep"):
        raise InputError("expected the whole key of a setting, such as links.loss")
    _require(scenario, place, optional=True, numeric=numeric)
    return [place]


def replaced(scenario: "Scenario", settings: Mapping[str, object]) -> Any:
    """The scenario's tables with other values, which may also be tables, or new keys."""
    tables = scenario
    for key, value in settings.items():
        with within(key):
            _require_whole(scenario, key)
            everywhere = key.startswith("estimators.*.")
            rest = key.removeprefix("estimators.")
            for place in _in_estimators(scenario, rest, False) if everywhere else [place_of(key)]:
                tables = with_value(tables, place, value)
    return tables


def with_value(holder: Any, place: Place, value: object) -> Any:
    """The holder as tables and lists, with the value in its place. What it leaves is shared."""
    if not place:
        return value
    step, rest = place[0], place[1:]
    if isinstance(step, int):
        _require(holder, (step,), optional=False, numeric=False)
        return [with_value(x, rest, value) if k == step else x for k, x in enumerate(holder)]
    if isinstance(holder, Part):
        keys = holder.model_fields_set | ({step} & type(holder).model_fields.keys())
        holder = {key: getattr(holder, key) for key in keys} | (
            {"kind": holder.kind} if holder.kind else {}
        )
    elif not isinstance(holder, dict | None):
        raise InputError(f"the scenario has no table here to hold {step!r}")
    return {**(holder or {}), step: with_value((holder or {}).get(step), rest, value)}
