"""What tells one study from another."""

import contextlib
import hashlib
import inspect
import json
from importlib.metadata import version
from typing import Any

from fadenet.engine import structure
from fadenet.parts import Part
from fadenet.scenario import Scenario


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def _own_code(scenario: Scenario) -> list[str]:
    """The source of the user's functions, and of the methods of the user's parts."""
    sources = set()

    def note(leaf: Any) -> None:
        members = [leaf]
        if isinstance(leaf, type):
            own = [c for c in leaf.__mro__ if issubclass(c, Part) and not c.is_built_in()]
            members = [member for kind in own for member in vars(kind).values()]
        for member in filter(inspect.isfunction, members):
            with contextlib.suppress(OSError):  # what is typed at a prompt has no source
                sources.add(inspect.getsource(member))

    structure(scenario, note)
    return sorted(sources)


def identity(scenario: Scenario, **options: Any) -> dict[str, dict[str, Any]]:
    """`values` are what a message can show; the rest is known by its `digests`."""
    settings = scenario.simulation
    return {
        "values": {
            "fadenet version": version("fadenet"),
            "seed": settings.seed,
            "precision": settings.precision,
            "runs": settings.runs,
            **options,
        },
        "digests": {
            "scenario": _digest(scenario.to_dict() | {"live": None}),
            "version of your own parts": _digest(_own_code(scenario)),
        },
    }
