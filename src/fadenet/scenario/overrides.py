"""Values that take the place of a file's own before it is checked, as if it had been edited."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from fadenet.errors import InputError
from fadenet.parts import OneOf, Part
from fadenet.scenario.keys import Place, place_of, require_all_used, with_value
from fadenet.scenario.scenario import Scenario


class _Absent(Exception):
    """A table has no such key, or is not there itself."""


def _declared(annotation: Any) -> OneOf | type[Part] | None:
    """What a table becomes under this annotation, or under one that is nested in it."""
    is_part = isinstance(annotation, type) and issubclass(annotation, Part)
    if is_part or isinstance(annotation, OneOf):
        return annotation
    return next(filter(None, map(_declared, reversed(get_args(annotation)))), None)


def _opened(field: FieldInfo | None, value: object) -> tuple[Any, Mapping[str, FieldInfo]]:
    """The table that a field's value stands for, and the keys that it may have."""
    declared = field and _declared(field.rebuild_annotation())
    if value is None and field and not field.is_required():
        value = field.get_default(call_default_factory=True)
    if isinstance(value, str) and isinstance(declared, OneOf):
        value = {"kind": value}
    if isinstance(value, Part):
        return value, type(value).model_fields
    if value is None:
        return None, {}
    if not isinstance(value, dict):
        raise InputError("only its check can make a table of this")
    if isinstance(declared, OneOf):
        declared = declared.base.kinds().get(str(value.get("kind")))
    if field and declared and get_origin(field.annotation) is dict:  # tables by name
        return value, dict.fromkeys(value, FieldInfo.from_annotation(declared))
    return value, declared.model_fields if declared else {}


def _put(field: FieldInfo | None, holder: object, place: Place, value: object, known: bool) -> Any:
    """The holder with the value in its place. If `known`, only under a key that it may have."""
    if not place:
        return value
    step, rest = place[0], place[1:]
    if isinstance(step, int):
        if not isinstance(holder, list) or step >= len(holder):
            raise InputError("only its check can make such a list of this")
        return with_value(holder, (step,), _put(field, holder[step], rest, value, known))
    table, fields = _opened(field, holder)
    if known and step not in fields:
        raise _Absent
    inner = _put(fields.get(step), dict(table or {}).get(step), rest, value, known)
    return with_value(table, (step,), inner)


def _edited(tables: dict[str, object], place: Place, value: object) -> dict[str, object]:
    """Raises `InputError` for a place that only the checked scenario can find, or explain."""
    whole = FieldInfo.from_annotation(Scenario)
    if not place or place[0] not in Scenario.model_fields:
        raise InputError("this is not the whole of a key")
    if place[:2] != ("estimators", "*"):
        return dict(_put(whole, tables, place, value, known=False))
    edited, estimators = tables, tables.get("estimators")
    for name in estimators if isinstance(estimators, dict) else ():
        with contextlib.suppress(_Absent):
            edited = _put(whole, edited, ("estimators", name, *place[2:]), value, known=True)
    if edited is tables:
        raise InputError("no estimator has this key")
    return edited


def _from_here(key: object, value: object) -> object:
    """With its paths made absolute, so that they are not taken as relative to the file."""
    if isinstance(value, dict):
        return {name: _from_here(name, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_from_here(key, item) for item in value]
    return str(Path(value).absolute()) if key == "file" and isinstance(value, str) else value


def overridden(tables: dict[str, object], settings: Mapping[str, object], folder: Path) -> Scenario:
    """The scenario of a file in `folder`, with settings as for `Scenario.replace`.

    A setting that reaches into what only the check makes, such as a list that comes from another
    file, is made afterwards. So are those that follow it, once more, which keeps their order.
    """
    later: dict[str, object] = {}
    for key, value in settings.items():
        place = place_of(key)
        name = next((step for step in reversed(place) if isinstance(step, str)), None)
        try:
            tables = _edited(tables, place, _from_here(name, value))
            made = True
        except InputError:
            made = False
        if later or not made:
            later[key] = value
    scenario = Scenario.parse(tables, folder).replace(later)
    require_all_used(scenario, settings)
    return scenario
