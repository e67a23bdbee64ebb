"""Memory that holds scalars of one type: one for each run, or shared by all."""

import typing
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from fadenet.engine.complex import Complex, parts
from fadenet.engine.flow import INDEX
from fadenet.engine.scalar import Literal, Value, cast, llvm_type, lower
from fadenet.engine.trace import BYTE, I32, I64, current, tracing

ALIGNMENT = 64
Home = typing.Literal["registers", "shared", "kept", "heap"]


def padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def aligned(size: int) -> np.ndarray:
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size]


class Region:
    """Scalars at an address. A block's runs lie side by side, so one load fills a vector.

    In a `shared` region there is one scalar for all runs, as in a table.
    """

    place: tuple[int, int] | None = None  # on the heap: the first byte, and how many

    def __init__(self, base: ir.Value, dtype: np.dtype, shared: bool = False) -> None:
        self.base, self.dtype, self.shared = base, dtype, shared
        self.read_only = shared and base is not None  # a table or a constant
        self.unit = np.dtype("u1") if dtype.kind == "b" else np.zeros(0, dtype).real.dtype
        self.version = 0  # counts the writes, so that a stale view is noticed

    @classmethod
    def allocate(cls, size: int, dtype: np.dtype) -> "Region":
        """Room on the heap for `size` scalars a run."""
        trace = current()
        region = cls(None, dtype)
        with trace.builder.goto_entry_block():
            region.base = trace.offset(trace.heap, I64(trace.heap_bytes))
            if trace.target.gpu:
                region.base = trace.offset(region.base, trace.lane, llvm_type(region.unit))
        region.place = trace.heap_bytes, size * dtype.itemsize * trace.target.block
        trace.heap_bytes += padded(region.place[1])
        return region

    @classmethod
    def constant(cls, values: np.ndarray) -> "Region":
        module = current().builder.module
        content = ir.Constant(ir.ArrayType(BYTE, values.nbytes), bytearray(values.tobytes()))
        variable = ir.GlobalVariable(module, content.type, module.get_unique_name("constant"))
        variable.initializer, variable.global_constant = content, True
        variable.linkage, variable.align = "private", ALIGNMENT
        base = Literal(ir.PointerType(), variable.get_reference())
        return cls(base, values.dtype, shared=True)

    def overwritten(self) -> None:
        self.version += 1
        if any(self in viewed for viewed in current().loops.values()):
            raise RuntimeError("a loop overwrites a large array that it reads as it was before")

    def load(self, position: Any, further: int = 0) -> Any:
        """The scalar at position + further. Kept apart, the constant needs no register."""
        if self.dtype.kind == "c":
            return Complex(*(self._load(position, 2 * further + k) for k in range(2)))
        return cast(self._load(position, further), self.dtype)

    def store(self, x: Any, position: Any, further: int = 0) -> None:
        units = parts(x) if self.dtype.kind == "c" else [x]
        for k, unit in enumerate(units):
            self._store(unit, position, len(units) * further + k)

    def _pointers(self, position: Any, units: int) -> list[ir.Value]:
        """One address for all lanes or, if the position differs between them, one for each."""
        trace, unit = current(), llvm_type(self.unit)
        block = 1 if self.shared else trace.target.block
        stride = ir.ArrayType(unit, block * (2 if self.dtype.kind == "c" else 1))
        rows = [lower(position, INDEX)]
        if isinstance(position, Value) and position.wide:
            rows = [trace.builder.extract_element(*rows, I32(k)) for k in range(trace.target.lanes)]
        starts = (trace.offset(self.base, row, stride) for row in rows)
        shifts = (units * block + lane % block for lane in range(len(rows)))
        return [
            trace.offset(start, I64(shift), unit) if shift else start
            for start, shift in zip(starts, shifts, strict=True)
        ]

    def _load(self, position: Any, units: int) -> Value:
        pointers = self._pointers(position, units)
        builder, align = current().builder, self.unit.itemsize
        kind = llvm_type(self.unit, wide=not self.shared and len(pointers) == 1)
        loaded = [builder.load(pointer, align=align, typ=kind) for pointer in pointers]
        for load in loaded if self.read_only else ():  # so that repeated reads count as one
            load.set_metadata("invariant.load", builder.module.add_metadata([]))
        if len(loaded) == 1:
            return Value(loaded[0], self.unit)
        vector = lower(0, self.unit, wide=True)
        for lane, element in enumerate(loaded):
            vector = builder.insert_element(vector, element, I32(lane))
        return Value(vector, self.unit)

    def _store(self, x: Any, position: Any, units: int) -> None:
        builder, pointers = current().builder, self._pointers(position, units)
        vector = lower(x, self.unit, wide=not self.shared)
        for lane, pointer in enumerate(pointers):
            stored = vector if len(pointers) == 1 else builder.extract_element(vector, I32(lane))
            builder.store(stored, pointer, align=self.unit.itemsize)


class Registers(Region):
    """A few scalars that LLVM keeps in registers. If `kept`, they last from call to call."""

    def __init__(self, size: int, dtype: np.dtype, kept: bool, shared: bool = False) -> None:
        super().__init__(None, dtype, shared)
        trace, count = current(), size * (2 if dtype.kind == "c" else 1)
        resting = Region.allocate(count, self.unit) if kept else None
        self.place = resting.place if resting else None
        with trace.builder.goto_entry_block():
            self.slots = [
                trace.builder.alloca(llvm_type(self.unit, not shared)) for _ in range(count)
            ]
            if resting:
                trace.kept.append((self, resting))
                for k in range(count):
                    self._store(resting.load(k), 0, k)

    def _pointers(self, position: Any, units: int) -> list[ir.Value]:
        assert position == 0
        return [self.slots[units]]

    def rest_in(self, resting: Region) -> None:
        for k in range(len(self.slots)):
            resting.store(self._load(0, k), k)


class Cell:
    """One scalar that a loop updates, traced or not.

    It lasts from call to call if it is `kept` or on the `heap`. A `shared` one is all runs' alike.
    """

    def __init__(self, dtype: DTypeLike, first: Any = None, home: Home = "registers") -> None:
        self.registers: Region | None = None
        if tracing() and home == "heap":
            self.registers = Region.allocate(1, np.dtype(dtype))
        elif tracing():
            self.registers = Registers(1, np.dtype(dtype), home == "kept", home == "shared")
        if first is not None:
            self.set(first)

    def get(self) -> Any:
        return self.registers.load(0) if self.registers else self.content

    def set(self, x: Any) -> None:
        if self.registers:
            self.registers.store(x, 0)
        else:
            self.content = x
