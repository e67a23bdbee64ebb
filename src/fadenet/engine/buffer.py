"""Draws that are made ahead, a block at a time, and once for all programs that run together.

A kernel takes its draws from a `Buffer` on its heap, and calls a `refiller` when that runs out. The
refiller's short loops fill the vectors whatever the kernel's lanes are, and need few registers.

Estimators that see the same data refill their buffers from the same states of the generator. So the
refiller keeps its latest blocks in a `Memo`, under the state that each was made from, and a later
program copies a block in place of making it. Nothing but speed depends on what the memo holds.
"""

import contextlib
import ctypes
import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from fadenet.engine import flow
from fadenet.engine.assembly import TracedModule, assemble, full_lanes, function, stored_trace
from fadenet.engine.distributions import EXPONENTIAL, NORMAL, RAYLEIGH, Distribution, xoshiro
from fadenet.engine.region import ALIGNMENT, Cell, Region, aligned, padded
from fadenet.engine.scalar import Literal, Value, cast, lower
from fadenet.engine.trace import I32, I64, POINTER, Target, current

BUFFERED = (NORMAL, EXPONENTIAL, RAYLEIGH)  # the others cost little more than their bits
MOST_CALLS = 8  # at one place in the code. More go in a loop, which compiles faster
HEADER_BYTES = ALIGNMENT  # of a heap: the addresses of the memo and of the refillers
_INDEX_ENTRIES = 1 << 12
_MOST_MEMO_BYTES, _CACHED_MEMO_BYTES = 8 << 20, 256 << 10
_Place = tuple[ir.Value, int]  # an address, and bytes after it


def _at(base: ir.Value, offset: int | Value, dtype: DTypeLike, shared: bool = False) -> Region:
    """The memory so many bytes after an address."""
    region = Region(current().offset(base, lower(offset, flow.INDEX)), np.dtype(dtype), shared)
    region.read_only = False
    return region


class _Shape:
    """Where things lie in a buffer, and in a slot of the memo, in bytes.

    Both begin with a header, and then the generator's state after the block. Then comes a plane for
    each draw of a call, with a row for each call. The first `MOST_CALLS` rows of a buffer's plane
    hold what was left of the block before.
    """

    def __init__(self, lanes: int) -> None:
        self.calls = max(32, 256 // lanes)  # in a block
        self.row = 4 * lanes
        self.state, self.planes = ALIGNMENT, ALIGNMENT + padded(4 * self.row)
        self.spare = padded(MOST_CALLS * self.row)
        self.block = self.calls * self.row
        self.slot = self.planes + 2 * self.block

    def plane(self, k: int) -> int:
        """Where the block begins in a buffer's k-th plane."""
        return self.planes + (k + 1) * self.spare + k * self.block


class Buffer:
    """One stream's draws in a kernel. Its header is the row of the next call."""

    def __init__(self, law: Distribution) -> None:
        trace = current()
        self._law, self._shape = law, _Shape(trace.target.lanes)
        rows = -(-self._shape.plane(law.words) // self._shape.row)
        self._base = Region.allocate(rows, np.dtype(np.uint32)).base
        trace.buffered.add(law.name)

    def start(self, state: list[Any]) -> None:
        for k, word in enumerate(state):
            _at(self._base, self._shape.state, np.uint32).store(word, k)
        _at(self._base, 0, np.int64, shared=True).store(self._shape.calls, 0)

    def take(self, calls: int) -> list[Any]:
        trace, shape, header = current(), self._shape, _at(self._base, 0, np.int64, shared=True)
        row = Cell(np.int64, header.load(0), "shared")
        for _ in flow.branch(row.get() > shape.calls - calls, rarely=True):
            memo, refill = (
                trace.builder.load(trace.offset(trace.heap, I64(k), POINTER), typ=POINTER)
                for k in (0, 1 + BUFFERED.index(self._law))
            )
            call(refill, self._base, memo)
            row.set(row.get() - shape.calls)
        header.store(row.get() + calls, 0)
        planes = [_at(self._base, shape.plane(k), np.float32) for k in range(self._law.words)]
        return [plane.load(row.get(), k) for k in range(calls) for plane in planes]


def call(address: ir.Value, *arguments: ir.Value) -> None:
    """Call the C function at an address."""
    callee = Literal(POINTER, address.get_reference())  # llvmlite asks a callee for its signature
    callee.function_type = ir.FunctionType(ir.VoidType(), [x.type for x in arguments])
    current().builder.call(callee, arguments)


@contextlib.contextmanager
def _with_lanes(lanes: int) -> Iterator[None]:
    trace = current()
    with trace.setting("target", replace(trace.target, lanes=lanes)):
        yield


def _copy(
    target: ir.Value, target_offset: int, source: ir.Value, source_offset: int, size: int
) -> None:
    to, of = _at(target, target_offset, np.uint32), _at(source, source_offset, np.uint32)
    with _with_lanes(lanes := math.gcd(8 * full_lanes(), size // 4)):
        for k in flow.count(0, size // (4 * lanes)):
            to.store(of.load(k), k)


def _joined(words: list[Value]) -> Value:
    """One vector with the lanes of a power of 2 of them, end to end."""
    builder, vectors = current().builder, [word.ir for word in words]
    if not words[0].wide and len(words) > 1:
        one = Literal(ir.VectorType(I32, 1), "poison")
        vectors = [builder.insert_element(one, x, I32(0)) for x in vectors]
    while len(vectors) > 1:
        count = 2 * vectors[0].type.count
        both = ir.Constant(ir.VectorType(I32, count), list(range(count)))
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.shuffle_vector(a, b, both) for a, b in pairs]
    return Value(vectors[0], np.uint32)


def _make(law: Distribution, shape: _Shape, buffer: ir.Value) -> None:
    """In one loop, where the generator's chain of operations hides behind the transform's work."""
    state, lanes = _at(buffer, shape.state, np.uint32), current().target.lanes
    planes = [_at(buffer, shape.plane(k), np.float32) for k in range(law.words)]
    cells, rows = [Cell(np.uint32, state.load(k)) for k in range(4)], max(full_lanes() // lanes, 1)
    for turn in flow.count(0, shape.calls // rows):
        words, after = xoshiro([cell.get() for cell in cells], rows * law.words)
        for cell, word in zip(cells, after, strict=True):
            cell.set(word)
        with _with_lanes(rows * lanes):
            draws = law.transform(*(_joined(words[k :: law.words]) for k in range(law.words)))
            for plane, draw in zip(planes, draws, strict=True):
                plane.store(draw, turn)
    for k, cell in enumerate(cells):
        state.store(cell.get(), k)


@functools.cache
def refiller(law: Distribution, lanes: int) -> Any:
    """The C function of a buffer and a memo that puts the stream's next block in the buffer."""
    return assemble(stored_trace(law.name, Target(lanes), lambda: _traced_refiller(law, lanes)))


def _traced_refiller(law: Distribution, lanes: int) -> TracedModule:
    shape = _Shape(lanes)
    with function(Target(lanes)) as (trace, (buffer, memo, _), _):
        for k in range(law.words):
            start = shape.plane(k) - shape.spare
            _copy(buffer, start, buffer, start + shape.block, shape.spare)
        # The first lane's state tells the seed, the runs, the stream and the place in it.
        state = _at(buffer, shape.state, np.uint32, shared=True)
        tag = [*(state.load(k * lanes) for k in range(4)), np.uint32(1 + BUFFERED.index(law))]
        counts, index = (_at(memo, x, np.int64, shared=True) for x in (0, ALIGNMENT))
        made, slots, entry = (
            counts.load(0),
            counts.load(1),
            cast(tag[0], np.int64) & (_INDEX_ENTRIES - 1),
        )

        def slot_at(number: Any) -> Region:
            return _at(memo, Memo.SLOTS + number * shape.slot, np.uint32, shared=True)

        def copies(slot: Region) -> Iterator[tuple[_Place, _Place, int]]:
            yield (buffer, shape.state), (slot.base, shape.state), shape.planes - shape.state
            for k in range(law.words):
                there = shape.planes + k * shape.block
                yield (buffer, shape.plane(k)), (slot.base, there), shape.block

        slot = slot_at(index.load(entry))
        held = functools.reduce(np.bitwise_and, (slot.load(k) == x for k, x in enumerate(tag)))
        for _ in flow.branch(held):
            for ours, kept, size in copies(slot):
                _copy(*ours, *kept, size)
        for _ in flow.branch(~held):
            _make(law, shape, buffer)
            for _ in flow.branch(slots > 0):
                slot = slot_at(number := made & (slots - 1))
                counts.store(made + 1, 0)
                index.store(number, entry)
                for k, x in enumerate(tag):
                    slot.store(x, k)
                for ours, kept, size in copies(slot):
                    _copy(*kept, *ours, size)
    return TracedModule.of(trace)


class Memo:
    """One thread's latest blocks: two counts, an index by a hash of the state, and a ring of slots.

    The counts are of the blocks made so far, and of the slots in use, which is 0 or a power of 2.
    """

    SLOTS = ALIGNMENT + 8 * _INDEX_ENTRIES  # where they begin

    def __init__(self, lanes: int, used: bool) -> None:
        slot = _Shape(lanes).slot
        self._least, self._most = (
            1 << (size // slot - 1).bit_length() for size in (_CACHED_MEMO_BYTES, _MOST_MEMO_BYTES)
        )
        self.memory = aligned(self.SLOTS + slot * (self._most if used else 1))
        self._counts = self.memory[:16].view(np.int64)
        self._counts[1] = self._most if used else 0

    @property
    def blocks_made(self) -> int:
        return int(self._counts[0])

    def enter_in(self, heap: np.ndarray, refillers: tuple[Any, ...]) -> None:
        addresses = [self.memory.ctypes.data, *(address_of(x) if x else 0 for x in refillers)]
        heap[: 8 * len(addresses)].view(np.uintp)[:] = addresses

    def steps_that_fit(self, steps: int) -> int:
        """After so many steps in all: how many one program may take before the next must follow.

        The ring shrinks to what the processor's cache holds, unless one step needs more.
        """
        each = max(self.blocks_made, 1) / max(steps, 1)
        slots = min(max(self._least, 1 << int(2 * each).bit_length()), self._most)
        self._counts[1] = slots
        return max(int(slots / 2 / each), 1)


def address_of(code: Any) -> int:
    return ctypes.cast(code, ctypes.c_void_p).value or 0
