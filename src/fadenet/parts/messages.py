"""Pydantic's findings as messages that name the key, what was found and what is expected."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fadenet.errors import InputError, join_keys, suggest

_TABLES = ("model_type", "dict_type", "model_attributes_type")


def _explain(finding: ErrorDetails) -> InputError:
    steps = [step for step in finding["loc"] if step not in ("int", "str")]  # a union's branches
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    key = key.removeprefix(".")
    cause, found = finding.get("ctx", {}).get("error"), f"found {finding['input']!r:.60}"
    if isinstance(cause, InputError):
        return type(cause)(cause.problem, join_keys(key, cause.key), cause.file)
    if finding["type"] == "missing":
        return InputError("this is required", key)
    if finding["type"] == "frozen_instance":
        return InputError("settings are annotated fields, and no method may assign to them", key)
    if finding["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", finding["ctx"]["expected"])
        return InputError(f"{found}; {suggest(finding['input'], choices)}", key)
    if finding["type"] in _TABLES:
        return InputError(f"{found}; expected a table", key)
    expected = re.sub(r"^Input should be", "expected", finding["msg"])
    expected = expected.replace("valid tuple", "list")
    return InputError(f"{found}; {expected[0].lower()}{expected[1:]}", key)


def explain(error: ValidationError) -> InputError:
    """The first fault. The others often follow from it."""
    return _explain(error.errors(include_url=False)[0])
