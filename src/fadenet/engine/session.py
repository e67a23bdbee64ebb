"""One run of a program, a step at a call, with its tables changed in place between the calls."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from fadenet.engine.kernel import Process, Program, compile_program, trace_module
from fadenet.engine.launch import MOST_STATE_BYTES, Launch, fitting
from fadenet.engine.layout import Layout
from fadenet.engine.region import aligned
from fadenet.engine.table import Accumulator, Table
from fadenet.engine.trace import Target
from fadenet.engine.tree import named_leaves
from fadenet.errors import InputError

_NEVER = -1  # the step at which the run ends


class _Watched(Program):
    """A program that hands over the process which it makes."""

    def __init__(self, program: Program, made: list[Process]) -> None:
        self.program, self.made = program, made

    def process(self) -> Process:
        self.made.append(self.program.process())
        return self.made[-1]


class Session:
    """The draws are those of the first run of a launch with the same seed."""

    def __init__(self, program: Program, seed: int = 0) -> None:
        launch = Launch(runs=1, steps=0, seed=seed)
        self._program, self._kernel = program, compile_program(program, Target())
        fitting(self._kernel, 1, MOST_STATE_BYTES)
        self._layout = Layout(program, launch.precision)
        self._heap = aligned(self._kernel.heap_bytes)
        self._totals = aligned(self._layout.totals_bytes)
        memories = self._heap, self._totals, self._layout.tables
        self._start, self._stop = ctypes.c_int64(), ctypes.c_int64()
        numbers: Any = 0, 1, 1, self._start, self._stop, _NEVER, *launch.key()
        self._arguments = (  # converted once, which halves the cost of a call
            *(ctypes.c_void_p(memory.ctypes.data) for memory in memories),
            *(x if isinstance(x, ctypes.c_int64) else ctypes.c_int64(x) for x in numbers),
        )
        self._state: dict[str, np.ndarray] | None = None
        self.steps = 0  # that have been taken

    def table(self, table: Table) -> np.ndarray:
        """The rows that the next step will read, to be written to."""
        return self._layout.rows(table)

    @property
    def memory(self) -> memoryview:
        """All that the run carries from step to step, as bytes to copy and to put back."""
        return self._heap.data

    def totals(self, totals: Accumulator) -> np.ndarray:
        """Where each step leaves what it adds up. The next step overwrites it."""
        return self._layout.unpack(self._totals)[totals]

    def step(self) -> None:
        self._totals.fill(0)
        self._start.value = self.steps
        self._stop.value = self.steps = self.steps + 1
        self._kernel.code(*self._arguments)

    def state(self) -> dict[str, np.ndarray]:
        """Flat views of what the process names as `lasting`, with the paths in its trees added."""
        if self._state is None:
            made: list[Process] = []
            trace_module(_Watched(self._program, made), self._kernel.target)
            self._state = {
                path: self._heap[region.place[0] : sum(region.place)].view(region.unit)
                for name, holder in made[0].lasting().items()
                for path, region in named_leaves(holder.regions(), name).items()
            }
        return self._state

    def restore(self, state: Mapping[str, np.ndarray], steps: int) -> None:
        own = self.state()
        for name in sorted({*own, *state}):
            if (
                name not in own
                or name not in state
                or (own[name].shape, own[name].dtype) != (state[name].shape, state[name].dtype)
            ):
                raise InputError(f"its state does not fit this program at {name!r}")
        for name, view in own.items():
            view[:] = state[name]
        self.steps = steps
