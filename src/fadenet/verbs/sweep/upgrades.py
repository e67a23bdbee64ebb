"""Headers of older checkpoints, brought to today's format."""

import contextlib
import inspect
from typing import Any

from fadenet.parts import Part
from fadenet.parts.own import guarded_attribute, own_code_in
from fadenet.scenario import Scenario
from fadenet.scenario.identity import digest
from fadenet.verbs.sweep.identity import scenario_digest


def _sources(scenario: Scenario, skipped: tuple[str, ...]) -> list[str]:
    """Of a user's functions, and of the methods of their parts."""
    members = []
    for own in own_code_in(scenario):
        kinds = [c for c in type(own).__mro__ if issubclass(c, Part) and not c.is_built_in()]
        written = (x for c in kinds for name, x in vars(c).items() if name not in skipped)
        members += [own, *(x for x in written if x is not guarded_attribute)]
    sources = set()
    for member in filter(inspect.isfunction, members):
        with contextlib.suppress(OSError):  # what is typed at a prompt has no source
            sources.add(inspect.getsource(member))
    return sorted(sources)


def from_format_1(header: dict[str, Any], scenario: Scenario, own_code: Any) -> dict[str, Any]:
    """It knew a user's code by its text alone. If that is the same, so is taken to be the rest."""
    # From Python 3.14 on, a class has one more function, which an older one may not have saved.
    texts = [digest(_sources(scenario, skipped)) for skipped in ((), ("__annotate_func__",))]
    if header["digests"]["version of your own parts"] not in texts:
        own_code = dict.fromkeys(own_code or ["code"])
    if header["digests"]["scenario"] == scenario_digest(scenario, 1):
        header = header | {"digests": {"scenario": scenario_digest(scenario)}}
    return header | {"format": 2, "own code": own_code}
