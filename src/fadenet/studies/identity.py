"""What tells one study from another."""

import contextlib
import inspect
from typing import Any

from fadenet.engine import structure
from fadenet.parts import Part
from fadenet.scenario import Scenario
from fadenet.scenario.identity import choices, digest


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
    # Of the log only its period matters, and its path would tie the checkpoint to one folder.
    tables = {key: x for key, x in choices(scenario).items() if key not in ("data", "live")}
    return {
        "values": {
            "seed": settings.seed,
            "precision": settings.precision,
            "runs": settings.runs,
            **options,
        },
        "digests": {
            "scenario": digest([tables, scenario.data and scenario.data.period]),
            "version of your own parts": digest(_own_code(scenario)),
        },
    }
