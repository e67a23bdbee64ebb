"""From a program to a kernel, which is traced and compiled only if its like is new."""

import contextlib
import functools
import gc
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from fadenet.engine import cuda, flow
from fadenet.engine.array import wrap
from fadenet.engine.assembly import ARGUMENTS, Source, assemble
from fadenet.engine.fingerprint import fingerprint, is_library_code
from fadenet.engine.region import ALIGNMENT, Region
from fadenet.engine.scalar import Value, cast
from fadenet.engine.state import loop, when
from fadenet.engine.table import Table, Totals
from fadenet.engine.trace import BYTE, I64, Target, Trace, TraceError, entered
from fadenet.engine.tree import Branch, leaves, structure
from fadenet.errors import InputError


class Process:
    """What happens in one run. Only `State`, `Stream` and kept `Variable`s outlast a method."""

    def begin(self) -> None: ...

    def step(self, i: Any) -> None: ...

    def end(self) -> None: ...

    def lasting(self) -> dict[str, Any]:
        """The states, variables and streams that later steps need, by their names in a file."""
        return {}


class Program(Branch):
    """A tree of settings, with the `Table`s that its process reads and the `Totals` it adds to."""

    def process(self) -> Process:
        raise NotImplementedError


@dataclass(frozen=True)
class Kernel:
    code: Any  # a C function, or PTX text
    heap_bytes: int  # for a block of runs
    target: Target


def buffers(program: Program) -> list[Table | Totals]:
    """The tables and totals, in the order in which the kernel expects their offsets."""
    return [leaf for leaf in leaves(program) if isinstance(leaf, Table | Totals)]


def trace_module(program: Program, target: Target) -> Source:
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
    with entered(trace):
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
    return Source(str(module), target, trace.heap_bytes, trace.has_large_arrays)


def perform(program: Program, start: Any, stop: Any, steps: Any) -> None:
    process = program.process()
    for _ in when(start == 0):
        process.begin()
    for i in loop(start, stop):
        process.step(i)
    for _ in when(stop == steps):
        process.end()


class _Shape:
    """A program, compared by all that its compiled code depends on."""

    def __init__(self, program: Program) -> None:
        self.program: Any = program
        self.foreign = False  # whether it has a user's code in it
        sharing: dict[int, int] = {}

        def describe(leaf: Any) -> Hashable:
            if isinstance(leaf, Table | Totals):
                return leaf.signature(), sharing.setdefault(id(leaf), len(sharing))
            if callable(leaf) and not is_library_code(leaf):
                self.foreign = True
            elif isinstance(leaf, type):
                return leaf
            return fingerprint(leaf)

        self.key = structure(program, describe)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Shape) and self.key == other.key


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
@_without_garbage_collection()
def _compile(shape: _Shape, target: Target) -> Kernel:
    try:
        source = trace_module(shape.program, target)
    except ValueError as error:
        if isinstance(error.__cause__, TraceError):  # NumPy hides ours behind one of its own
            raise error.__cause__ from None
        raise
    if shape.foreign and trace_module(shape.program, target) != source:
        raise InputError(
            "a part of your own gave other numbers on a second call, and compiling would freeze "
            "them; draw from the rng that it is given, never from np.random"
        )
    shape.program = None  # the cache must not keep its tables alive
    return Kernel(assemble(source), source.heap_bytes, target)


def compile_program(program: Program, target: Target) -> Kernel:
    return _compile(_Shape(program), target)
