"""What tells one study from another."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from fadenet.engine import Target, TraceError, as_arrays, leaves, traced
from fadenet.errors import NoTheory
from fadenet.models import NoiseLaw
from fadenet.parts.own import answers, own_code_in, spell
from fadenet.scenario import Scenario
from fadenet.scenario.identity import choices, digest
from fadenet.simulation.experiment import Experiment
from fadenet.simulation.program import SimulationProgram


def scenario_digest(scenario: Scenario, version: int = 2) -> str:
    """As a checkpoint of this format holds it."""
    # Of the log only its period matters, and its path would tie the checkpoint to one folder.
    tables = {k: x for k, x in choices(scenario, version).items() if k not in ("data", "live")}
    return digest([tables, scenario.data and scenario.data.period])


def identity(scenario: Scenario, **options: Any) -> dict[str, Any]:
    """`values` are what a message can show; the rest is known by its `digests`."""
    settings = scenario.simulation
    return {
        "values": {
            "seed": settings.seed,
            "precision": settings.precision,
            "runs": settings.runs,
            **options,
        },
        "digests": {"scenario": scenario_digest(scenario)},
    }


def _tapes(program: SimulationProgram) -> Iterator[tuple[str, Any]]:
    """The calls of NumPy that each of a user's functions makes, which no engine has a part in."""
    for premise in traced(program, Target()).premises:
        yield premise.tape.name, [(step.function, step.arguments) for step in premise.tape.steps]


def _moments(point: Scenario) -> tuple[Experiment, list[tuple[str, Any]]]:
    """A point laid out, and the numbers that a user's parts give to that and to the theory."""
    with answers() as given:
        experiment = Experiment(point, curves=False)
        for program in experiment.programs.values():
            laws = [part for part in own_code_in(program.world) if isinstance(part, NoiseLaw)]
            asks: list[Callable[[], object]] = [program.plan.channel.moments]
            for ask in asks + [as_arrays(law).variance for law in laws]:
                with contextlib.suppress(NoTheory):
                    ask()
    plain = ((name, vars(x) if dataclasses.is_dataclass(x) else x) for name, x in given)
    numbers = int | float | complex | np.number | np.ndarray
    return experiment, [
        (name, [y for y in leaves(x) if isinstance(y, numbers)]) for name, x in plain
    ]


def own_code(points: Iterable[Scenario]) -> dict[str, str] | None:
    """A digest of what each of a user's functions does, or None if one cannot be traced.

    Neither the machine nor the text of the code counts, nor how often it is called.
    """
    digests: dict[str, str] = {}
    for point in points:
        if not any(True for _ in own_code_in(point)):
            continue
        experiment, moments = _moments(point)
        try:
            tapes = [list(_tapes(program)) for program in experiment.programs.values()]
        except TraceError:
            return None
        steps = [
            (f"{x.algorithm.kind}.stages", repr(x.algorithm.checked_stages()))
            for x in point.estimators.values()
            if x.algorithm
        ]
        for found in (moments, steps, *tapes):
            for name, text in dict.fromkeys((name, spell(x, rounded=True)) for name, x in found):
                digests[name] = digest([digests.get(name), text])
    return digests
