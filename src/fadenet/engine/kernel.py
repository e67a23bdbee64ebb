"""From a program to a kernel, which is traced and compiled only if its like is new."""

import contextlib
import functools
import gc
import weakref
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from fadenet.engine import cuda, flow
from fadenet.engine.array import wrap
from fadenet.engine.assembly import TracedModule, assemble, function, stored_trace
from fadenet.engine.buffer import BUFFERED, HEADER_BYTES, refiller
from fadenet.engine.cache import one_digest
from fadenet.engine.region import Region
from fadenet.engine.reuse import Outline
from fadenet.engine.scalar import Value, cast
from fadenet.engine.state import loop, when
from fadenet.engine.table import Accumulator, Table
from fadenet.engine.trace import BYTE, I64, Target
from fadenet.engine.tree import TreeNode, leaves


class Process:
    """What happens in one run: `begin`, then `step` for each i, then `end`.

    Each method is traced once. A kernel may stop between any two steps, so only a `State`, a
    `RandomStream` or a kept `Variable` carries a value from one call to the next.
    """

    def begin(self) -> None: ...

    def step(self, i: Any) -> None: ...

    def end(self) -> None: ...

    def lasting(self) -> dict[str, Any]:
        """The states, variables and streams that later steps need, by their names in a file."""
        return {}


class Program(TreeNode):
    """A tree of settings, with the tables that its process reads and the accumulators it fills."""

    def process(self) -> Process:
        raise NotImplementedError


@dataclass(frozen=True)
class Kernel:
    code: Any  # a C function, or PTX text
    heap_bytes: int  # for a block of runs
    target: Target
    refillers: tuple[Any, ...] = ()  # the C function for each `BUFFERED` distribution that it uses


def buffers(program: Program) -> list[Table | Accumulator]:
    """The tables and totals, in the order in which the kernel expects their offsets."""
    return [leaf for leaf in leaves(program) if isinstance(leaf, Table | Accumulator)]


def trace_module(program: Program, target: Target) -> TracedModule:
    with function(target) as (trace, pointers, numbers):
        builder, (_, totals, tables) = trace.builder, pointers
        first, blocks, runs, start, stop, steps, *key = numbers
        trace.key = tuple(Value(word.ir, np.uint64) for word in key)
        if target.draws_ahead:
            trace.heap_bytes = HEADER_BYTES
        with builder.goto_entry_block():
            if target.gpu:
                lane, totals, tables = cuda.enter(builder.function)
            else:
                vector = ir.Constant(ir.VectorType(I64, target.lanes), list(range(target.lanes)))
                lane = Value(vector if target.lanes > 1 else I64(0), np.int64)
            offsets = Region(tables, np.dtype(np.int64), shared=True)
            for k, buffer in enumerate(buffers(program)):
                base = tables if isinstance(buffer, Table) else totals
                address = builder.gep(base, [offsets.load(k).ir], source_etype=BYTE)
                trace.addresses[id(buffer)] = address
        for block in flow.count(0, blocks):
            run = first + block * target.lanes + lane
            trace.run, trace.active = cast(run, np.uint64), not target.padded or run < runs
            perform(program, wrap(start, "i"), wrap(stop, "i"), wrap(steps, "i"))
        with builder.goto_block(builder.block):
            for fill in trace.postponed:
                fill()
        for registers, resting in trace.kept:
            registers.rest_in(resting)
    return TracedModule.of(trace)


def perform(program: Program, start: Any, stop: Any, steps: Any) -> None:
    process = program.process()
    for _ in when(start == 0):
        process.begin()
    for i in loop(start, stop):
        process.step(i)
    for _ in when(stop == steps):
        process.end()


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A trace makes so many objects that it would set off a search of the whole heap."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
            for generation in (0, 1):  # what NumPy's object arrays hold takes a second pass
                gc.collect(generation)


@functools.lru_cache(maxsize=64)
def _traces(key: Hashable, target: Target) -> dict[Any, Any]:
    """For one outline: the last trace, and by its id that of each program which is still alive."""
    return {}


def traced(program: Program, target: Target) -> TracedModule:
    """The last trace of a program with this outline if all its premises hold, or else a new one.

    They are tried once for each program, and each call of a verb makes its programs anew.
    """
    outline = Outline(program)
    known = _traces(outline.key, target)
    if id(program) not in known:
        old, source = known.get("last", (None, None))
        if not old or not outline.keeps(source.premises, old):
            with _without_garbage_collection():
                trace = functools.partial(trace_module, program, target)
                source = stored_trace(outline.key, target, trace) if outline.built_in else trace()
            known["last"] = outline, source
        known[id(program)] = source
        weakref.finalize(program, known.pop, id(program), None)
    return known[id(program)]


def compile_programs(programs: Sequence[Program], targets: Sequence[Target]) -> list[Kernel]:
    """LLVM works on one while the next is traced."""
    sources, kernels = [], []
    with ThreadPoolExecutor(1) as pool, one_digest():
        for program, target in zip(programs, targets, strict=True):
            # Equal text needs no second assembly.
            sources.append(traced(program, target)._replace(premises=()))
            if len(programs) > 1:
                pool.submit(assemble, sources[-1])
        for source in sources:
            refillers = tuple(
                refiller(x, source.target.lanes) if x.name in source.buffered else None
                for x in BUFFERED
            )
            kernels.append((source, refillers))
    return [Kernel(assemble(x), x.heap_bytes, x.target, refillers) for x, refillers in kernels]


def compile_program(program: Program, target: Target) -> Kernel:
    return compile_programs([program], [target])[0]
