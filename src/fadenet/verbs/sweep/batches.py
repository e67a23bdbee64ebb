"""The pieces into which a simulation is cut.

They depend on the study alone, not on who runs them. Since their sums are added in order, neither
threads nor interruptions change a bit of the result.
"""

import math
import threading
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fadenet.engine import Accumulator, Launch, compile_program, execute
from fadenet.engine.kernel import Kernel
from fadenet.results import Quantities
from fadenet.simulation.experiment import Experiment
from fadenet.simulation.program import SimulationProgram
from fadenet.simulation.summary import summarise

Sums = list[list[np.ndarray]]  # for each estimator, what each of its `totals` holds

_BLOCK = 32  # the most runs that a processor takes side by side
_PIECES = 256  # in a study, to share among many cores, if that does not make them too small
_LEAST_EFFORT, _MOST_EFFORT = 1 << 25, 1 << 28  # roughly nanoseconds
# Each node's learning curves make a piece dear to set up and add, so there are fewer and longer.
_PIECES_WITH_CURVES, _EFFORT_PER_SUM = 32, 2048
_WORTH_TWO_KERNELS = 5000  # runs
GPU_RUNS = 1 << 18  # that fill a card
_COMPILING = threading.Lock()


def totals(program: SimulationProgram) -> list[Accumulator]:
    return [value for value in vars(program).values() if isinstance(value, Accumulator)]


def summaries(experiment: Experiment, sums: Sums, runs: int) -> dict[str, Quantities]:
    return {
        name: summarise(program, dict(zip(totals(program), arrays, strict=True)), runs)
        for (name, program), arrays in zip(experiment.programs.items(), sums, strict=True)
    }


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

    def launches(self, program: SimulationProgram, **options: Any) -> list[Launch]:
        """All pieces share a kernel. A long study takes a narrower one for the odd runs."""
        whole = self.experiment.launch(
            first=self.first, runs=self.runs, device=self.device, threads=1, **options
        )
        if self.device != "cpu" or self.total < _WORTH_TWO_KERNELS or self.widest < _BLOCK:
            return [replace(whole, lanes=program.plan.lanes(self.widest))]
        lanes = program.plan.lanes(self.total)
        rest = self.runs % lanes if self.runs % lanes <= lanes // 2 else 0
        bulk = replace(whole, runs=self.runs - rest, lanes=lanes)
        narrow = replace(whole, first=bulk.end, runs=rest, lanes=min(lanes, 8 if rest <= 8 else 16))
        return [launch for launch in (bulk, narrow) if launch.runs]

    def kernels(self, known: Container[Kernel] = ()) -> list[Kernel]:
        """Each estimator's widest. Its narrower one is compiled too, unless the widest is `known`.

        Ask for them before running pieces side by side, or each compiles them for itself.
        """
        found = []
        with _COMPILING:
            for program in self.experiment.programs.values():
                widest, *narrower = self.launches(program)
                found.append(compile_program(program, widest.target()))
                for launch in () if found[-1] in known else narrower:
                    compile_program(program, launch.target())
        return found

    def queue(self) -> int:
        """How many like it to have waiting for each thread: more if they are small."""
        effort = sum(map(_effort, self.experiment.programs.values())) * max(self.runs, 64)
        return min(max(2 * _MOST_EFFORT // effort, 3), 32)

    def __call__(self, heed: Callable[[float], None] = lambda fraction: None) -> Sums:
        """`heed` is called many times a second, and may raise to give the piece up."""
        sums = []
        for program in self.experiment.programs.values():
            first, *more = (execute(program, x) for x in self.launches(program, progress=heed))
            with np.errstate(all="ignore"):  # diverged runs may overflow
                sums.append([sum((x[part] for x in more), first[part]) for part in totals(program)])
        return sums


def _effort(program: SimulationProgram) -> int:
    """Of one run. It only has to be right within a factor of ten or so."""
    plan = program.plan
    update = plan.state_numbers
    return program.network_curves.shape[0] * plan.nodes * update


def cut(experiment: Experiment, runs: range, points: int, device: str) -> Iterator[range]:
    """The runs in pieces. Their length is the same wherever `runs` starts."""
    programs = experiment.programs.values()
    effort = sum(map(_effort, programs))
    curves = sum(math.prod(p.node_curves.shape) for p in programs if p.node_curves)
    most = max(_MOST_EFFORT, _EFFORT_PER_SUM * curves) // effort
    even = runs.stop * points // (_PIECES_WITH_CURVES if curves else _PIECES)
    length = max(min(even, most), _LEAST_EFFORT // effort, 1)
    block = max(program.plan.algorithm.part.lanes or _BLOCK for program in programs)
    length = GPU_RUNS if device == "cuda" else -(-length // block) * block
    return (runs[start : start + length] for start in range(0, len(runs), length))
