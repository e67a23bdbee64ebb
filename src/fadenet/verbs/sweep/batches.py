"""The batches into which a simulation is cut.

They depend on the study alone, not on who runs them. Since their sums are added in order, neither
threads nor interruptions change a bit of the result.
"""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fadenet.engine import Accumulator, Launch, execute_together
from fadenet.engine.kernel import Kernel, compile_programs
from fadenet.results import Quantities
from fadenet.simulation.experiment import Experiment
from fadenet.simulation.program import SimulationProgram

Sums = list[list[np.ndarray]]  # for each estimator, what each of its `totals` holds

_BLOCK = 32  # the most runs that a processor takes side by side
_BATCHES = 256  # in a study, to share among many cores, if that does not make them too small
_LEAST_EFFORT, _MOST_EFFORT = 1 << 25, 1 << 28  # roughly nanoseconds
# Each node's learning curves make a batch dear to set up and add, so there are fewer and longer.
_BATCHES_WITH_CURVES, _EFFORT_PER_SUM = 32, 2048
_WORTH_TWO_KERNELS = 5000  # runs
GPU_RUNS = 1 << 18  # that fill a card
_COMPILING = threading.Lock()


def totals(program: SimulationProgram) -> list[Accumulator]:
    return [value for value in vars(program).values() if isinstance(value, Accumulator)]


def summaries(experiment: Experiment, sums: Sums, runs: int) -> dict[str, Quantities]:
    pairs = zip(experiment.programs.values(), sums, strict=True)
    return experiment.summaries(
        [dict(zip(totals(x), held, strict=True)) for x, held in pairs], runs
    )


@dataclass(frozen=True)
class Batch:
    """Some runs of every estimator at one point."""

    point: int
    experiment: Experiment
    first: int
    runs: int
    widest: int  # the most runs that any point has
    total: int  # of all points
    device: str

    def launches(self, **options: Any) -> list[tuple[Launch, list[int]]]:
        """With each estimator's lanes. A long study takes narrower kernels for the odd runs."""
        whole = self.experiment.launch(
            first=self.first,
            runs=self.runs,
            device=self.device,
            threads=1,
            any_runs=True,
            **options,
        )
        if self.device != "cpu" or self.total < _WORTH_TWO_KERNELS or self.widest < _BLOCK:
            return [(whole, self.experiment.lanes(self.widest))]
        lanes = self.experiment.lanes(self.total)
        rest = self.runs % max(lanes) if self.runs % max(lanes) <= max(lanes) // 2 else 0
        bulk = replace(whole, runs=self.runs - rest), lanes
        narrow = (
            replace(whole, first=bulk[0].end, runs=rest),
            [min(x, max(lanes) // 2 or 1) for x in lanes],
        )
        return [(launch, x) for launch, x in (bulk, narrow) if launch.runs]

    def kernels(self) -> list[Kernel]:
        """Ask for them before running batches side by side, or each compiles them for itself."""
        programs = list(self.experiment.programs.values())
        with _COMPILING:
            return [
                kernel
                for launch, lanes in self.launches()
                for kernel in compile_programs(programs, list(map(launch.target, lanes)))
            ]

    def draws(self) -> tuple[object, ...]:
        """What batches must have in common to run together, and so share their draws."""
        settings = self.experiment.scenario.simulation
        runs = [(launch.first, launch.runs) for launch, _ in self.launches()]
        return *runs, settings.iterations, settings.seed, settings.precision

    def queue(self) -> int:
        """How many like it to have waiting for each thread: more if they are small."""
        effort = sum(map(_effort, self.experiment.programs.values())) * max(self.runs, 64)
        return min(max(2 * _MOST_EFFORT // effort, 3), 32)

    def __call__(self) -> Sums:
        return run_together([self])[0]


def run_together(
    batches: list[Batch], heed: Callable[[float], None] = lambda fraction: None
) -> list[Sums]:
    """Of batches with the same `draws`. `heed` is called often, and may raise to give them up."""
    programs = [program for batch in batches for program in batch.experiment.programs.values()]
    first, *more = (
        execute_together(programs, same[0][0], [x for _, lanes in same for x in lanes])
        for same in zip(*(batch.launches(progress=heed) for batch in batches), strict=True)
    )
    with np.errstate(all="ignore"):  # diverged runs may overflow
        sums = [
            [sum((x[k][part] for x in more), first[k][part]) for part in totals(program)]
            for k, program in enumerate(programs)
        ]
    each = len(programs) // len(batches)
    return [sums[k : k + each] for k in range(0, len(sums), each)]


def _effort(program: SimulationProgram) -> int:
    """Of one run. It only has to be right within a factor of ten or so."""
    plan = program.plan
    update = plan.state_numbers
    return program.network_curves.shape[0] * plan.nodes * update


def cut(experiment: Experiment, runs: range, points: int, device: str) -> Iterator[range]:
    """The runs in batches. Their length is the same wherever `runs` starts."""
    programs = experiment.programs.values()
    effort = sum(map(_effort, programs))
    curves = sum(math.prod(p.node_curves.shape) for p in programs if p.node_curves)
    most = max(_MOST_EFFORT, _EFFORT_PER_SUM * curves) // effort
    even = runs.stop * points // (_BATCHES_WITH_CURVES if curves else _BATCHES)
    length = max(min(even, most), _LEAST_EFFORT // effort, 1)
    block = max(program.plan.algorithm.part.lanes or _BLOCK for program in programs)
    length = GPU_RUNS if device == "cuda" else -(-length // block) * block
    return (runs[start : start + length] for start in range(0, len(runs), length))
