"""Simulating every estimator of a scenario on the same data."""

from collections.abc import Callable
from typing import Any

from fadenet.engine import Launch, execute
from fadenet.results import Results
from fadenet.scenario import Scenario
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.scenario, self.curves)  # which is far smaller than its tables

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

    def advance(fraction: float) -> None:
        if progress:
            progress(fraction / len(experiment.programs))

    estimators = {}
    for name, program in experiment.programs.items():
        launch = experiment.launch(
            device=device,
            threads=threads,
            lanes=program.plan.lanes(settings.runs),
            progress=advance,
        )
        estimators[name] = summarise(program, execute(program, launch), settings.runs)
    attributes = {"runs": settings.runs, "seed": settings.seed}
    return Results("simulation", scenario, estimators, experiment.coordinates, attributes)
