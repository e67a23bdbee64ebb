"""Simulating every estimator of a scenario on the same data."""

import operator
from collections.abc import Callable
from itertools import repeat
from typing import Any

from fadenet.engine import Launch, Totals, execute_together
from fadenet.results import Quantities, Results
from fadenet.scenario import Scenario
from fadenet.simulation.pairing import paired
from fadenet.simulation.program import SimulationProgram
from fadenet.simulation.summary import summarise


class Experiment:
    """Each estimator's program, on the same data. A `[sweep]` is left to `fadenet.verbs.sweep`."""

    def __init__(self, scenario: Scenario, curves: bool) -> None:
        settings, graph = scenario.simulation, scenario.network.graph()
        world = scenario.world(graph)
        self.scenario, self.curves = scenario, curves
        self.programs = {
            name: SimulationProgram.of(
                plan,
                world,
                settings.iterations,
                settings.tail_length,
                curves,
                settings.precision,
            )
            for name, plan in scenario.plans(graph, world.sensing).items()
        }
        self.coordinates = {"node": graph.nodes.names, "iteration": range(settings.iterations)}
        self.coordinates["baseline"] = list(self.programs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.scenario, self.curves)  # which is far smaller than its tables

    def lanes(self, runs: int) -> list[int]:
        """How many of so many runs each estimator computes side by side."""
        sharing = len(self.programs) > 2
        return [program.plan.lanes(runs, sharing) for program in self.programs.values()]

    def summaries(self, totals: list[Totals], runs: int) -> dict[str, Quantities]:
        """From each estimator's sums."""
        programs = list(self.programs.values())
        found = list(map(summarise, programs, totals, repeat(runs)))
        pairs = paired([sums[x.groups] for x, sums in zip(programs, totals, strict=True)], found)
        return dict(zip(self.programs, map(operator.or_, found, pairs), strict=True))

    def launch(self, **options: Any) -> Launch:
        """Of all the scenario's runs, unless the options say which."""
        settings = self.scenario.simulation
        whole = {"runs": settings.runs, "seed": settings.seed, "precision": settings.precision}
        options = whole | options
        return Launch(steps=settings.iterations, **options)


def simulate(
    scenario: Scenario,
    *,
    device: str = "cpu",
    threads: int | None = None,
    curves: bool = True,
    progress: Callable[[float], None] | None = None,
) -> Results:
    """`progress` is told, from any thread, each further fraction of the work that is done."""
    settings, experiment = scenario.simulation, Experiment(scenario, curves)
    launch = experiment.launch(
        device=device, threads=threads, progress=progress or (lambda _: None)
    )
    found = execute_together(
        [*experiment.programs.values()], launch, experiment.lanes(settings.runs)
    )
    estimators = experiment.summaries(found, settings.runs)
    attributes = {"runs": settings.runs, "seed": settings.seed}
    return Results("simulation", scenario, estimators, experiment.coordinates, attributes)
