"""From a program to a kernel, which is traced and compiled only if its like is new."""

import contextlib
import functools
import gc
import weakref
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from fadenet.engine import cuda, flow
from fadenet.engine.array import wrap
from fadenet.engine.assembly import ARGUMENTS, TracedModule, assemble
from fadenet.engine.region import ALIGNMENT, Region
from fadenet.engine.reuse import Outline
from fadenet.engine.scalar import Value, cast
from fadenet.engine.state import loop, when
from fadenet.engine.table import Accumulator, Table
from fadenet.engine.trace import BYTE, I64, Target, Trace, entered
from fadenet.engine.tree import TreeNode, leaves


class Process:
    """What happens in one run. Only `State`, `Stream` and kept `Variable`s outlast a method."""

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


def buffers(program: Program) -> list[Table | Accumulator]:
    """The tables and totals, in the order in which the kernel expects their offsets."""
    return [leaf for leaf in leaves(program) if isinstance(leaf, Table | Accumulator)]


def trace_module(program: Program, target: Target) -> TracedModule:
    module, pointer = ir.Module(), ir.PointerType()
    signature = ir.FunctionType(
        ir.VoidType(), [pointer] * 3 + [I64] * (len(ARGUMENTS) + 3 * target.gpu)
    )
    function = ir.Function(module, signature, "kernel")
    for argument in function.args[:3]:
        argument.add_attribute("noalias")
    heap, totals, tables = function.args[:3]
    numbers = [Value(argument, np.int64) for argument in function.args[3:]]
    first, blocks, runs, start, stop, steps, *key = numbers[: len(ARGUMENTS)]
    entry, body = function.append_basic_block(), function.append_basic_block()
    builder = ir.IRBuilder(entry)
    trace = Trace(builder, target, heap, key=tuple(Value(word.ir, np.uint64) for word in key))
    with entered(trace), trace.exits:
        if target.gpu:
            lane, totals, tables = cuda.enter(function)
        else:
            function.attributes.add("nounwind")  # llvmlite writes no alignment without another
            function.attributes.alignstack = ALIGNMENT  # or spilled vectors straddle cache lines
            vector = ir.Constant(ir.VectorType(I64, target.lanes), list(range(target.lanes)))
            lane = Value(vector if target.lanes > 1 else I64(0), np.int64)
        offsets = Region(tables, np.dtype(np.int64), shared=True)
        for k, buffer in enumerate(buffers(program)):
            base = tables if isinstance(buffer, Table) else totals
            trace.addresses[id(buffer)] = builder.gep(base, [offsets.load(k).ir], source_etype=BYTE)
        builder.branch(body)
        builder.position_at_end(body)
        for block in flow.count(0, blocks):
            run = first + block * target.lanes + lane
            trace.run, trace.active = cast(run, np.uint64), run < runs
            perform(program, wrap(start, "i"), wrap(stop, "i"), wrap(steps, "i"))
        for registers, resting in trace.kept:
            registers.rest_in(resting)
    builder.ret_void()
    return TracedModule(
        str(module), target, trace.heap_bytes, trace.has_large_arrays, (*trace.premises.values(),)
    )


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
                source = trace_module(program, target)
            known["last"] = outline, source
        known[id(program)] = source
        weakref.finalize(program, known.pop, id(program), None)
    return known[id(program)]


def compile_program(program: Program, target: Target) -> Kernel:
    source = traced(program, target)._replace(premises=())  # equal text needs no second assembly
    return Kernel(assemble(source), source.heap_bytes, target)
