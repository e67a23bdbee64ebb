"""Simulating every estimator of a scenario on the same data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import Launch, execute
from fadenet.errors import within
from fadenet.montecarlo.program import Simulation
from fadenet.montecarlo.summary import summarise
from fadenet.results import Findings
from fadenet.scenario import Scenario


def with_settings(scenario: Scenario, rng: Any = None, **settings: Any) -> Scenario:
    """The scenario with other `[simulation]` values. `rng` is a seed, or a generator of one."""
    if isinstance(rng, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        rng = int(np.random.default_rng(rng).integers(2**63))
    given = {key: value for key, value in {"seed": rng, **settings}.items() if value is not None}
    with within("simulation"):
        simulation = scenario.simulation.parse({**dict(scenario.simulation), **given})
    return scenario.model_copy(update={"simulation": simulation})


def simulate(
    scenario: Scenario,
    *,
    device: str = "cpu",
    threads: int | None = None,
    curves: bool = True,
    progress: Callable[[float], None] | None = None,
) -> Findings:
    """`progress` is told, from any thread, each further fraction of the work that is done."""
    settings, graph = scenario.simulation, scenario.network.graph()
    world = scenario.world(graph)
    plans = scenario.plans(graph, world.sensing)

    def advance(fraction: float) -> None:
        if progress:
            progress(fraction / len(plans))

    estimators = {}
    for name, plan in plans.items():
        program = Simulation.of(plan, world, settings.iterations, settings.tail_length, curves)
        launch = Launch(
            settings.runs,
            settings.iterations,
            settings.seed,
            device,
            settings.precision,
            threads,
            plan.rule.lanes,
            advance,
        )
        estimators[name] = summarise(program, execute(program, launch), settings.runs)
    coordinates = {"node": graph.nodes.names, "iteration": range(settings.iterations)}
    return Findings(
        "simulation",
        scenario,
        estimators,
        coordinates,
        {"runs": settings.runs, "seed": settings.seed},
    )
