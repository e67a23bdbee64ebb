"""A traced step as the body of a C function: a statement for each instruction.

The engine addresses bytes of one heap and one block of tables. Here each array in them becomes a C
array of its own type, so that no pointer is cast and no padding or unused array takes up room.
"""

import collections
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fadenet.verbs.export.expressions import dtype_of, expression, identifier, operand, refuse
from fadenet.verbs.export.literals import Field, compact, type_name
from fadenet.verbs.export.llvm import Instruction, Step

_NAME = re.compile(r"%[\w.]+")


class Pointer(NamedTuple):
    """Into an array, by `offset` bytes and by each of some values times its stride in bytes."""

    space: str  # "heap", "buffer" or "constant", or the name of one of the function's arguments
    array: int | str = 0  # its first byte in the heap, its number among the buffers, or its name
    offset: int = 0
    strides: tuple[tuple[str, int], ...] = ()


class Printer:
    """`element(k, index)` is the C for an element of the program's k-th table or output."""

    def __init__(self, step: Step, real: np.dtype, element: Callable[[int, str], str]) -> None:
        self._step, self._real, self._element = step, real, element
        self._pointers = {f"%{name}": Pointer(name) for name in ("heap", "totals", "tables")}
        self._pointers |= {name: Pointer("constant", name) for name in step.constants}
        rest = [x for x in step.instructions if not self._is_address(x)]
        self._instructions = self._needed(rest)
        self.fields: dict[int | str, Field] = {}  # for the heap's arrays
        self.constants: dict[str, np.ndarray] = {}
        self.narrowest = real  # of the floats that it computes with
        self.body = "\n".join(self._lines())

    def _pointer(self, name: str) -> Pointer:
        return self._pointers[name] if name in self._pointers else refuse(f"ptr {name}")

    def _is_address(self, x: Instruction) -> bool:
        """Whether the instruction only finds an address, which is then noted."""
        if x.opcode == "load" and (source := self._target(x)).space == "tables":
            self._pointers[x.result] = Pointer("buffer", source.offset // 8)  # from their list
            return True
        if x.opcode != "getelementptr":
            return False
        shape = re.fullmatch(r"(?:\[(\d+) x )?(\w+)\]?, ptr (\S+), i64 (\S+)", x.operands)
        count, kind, name, index = shape.groups() if shape else refuse(x.operands)
        base, stride = self._pointer(name), int(count or 1) * dtype_of(kind).itemsize
        if index in self._pointers:
            found = self._pointers[index]
        elif index.startswith("%"):
            found = base._replace(strides=(*base.strides, (index, stride)))
        elif name == "%heap" and int(index) * stride in self._step.arrays:
            found = Pointer("heap", int(index) * stride)
        else:
            found = base._replace(offset=base.offset + int(index) * stride)
        self._pointers[x.result] = found
        return True

    def _target(self, x: Instruction) -> Pointer:
        """Of a load or a store."""
        return self._pointer(x.operands.partition(", ptr ")[2])

    def _inputs(self, x: Instruction) -> Iterator[str]:
        for name in _NAME.findall(x.operands):
            pointer = self._pointers.get(name)
            yield from [index for index, _ in pointer.strides] if pointer else [name]

    def _needed(self, instructions: list[Instruction]) -> list[Instruction]:
        """Less what can reach no output, such as a random stream that nothing draws from."""
        sources = collections.defaultdict[object, list[int]](list)  # of a value, or of an array
        for k, x in enumerate(instructions):
            stored = self._target(x)[:2] if x.opcode == "store" else ("", 0)
            sources[stored if stored[0] == "heap" else x.result].append(k)
        pending, needed = sources.pop(""), set()
        while pending:
            needed.add(k := pending.pop())
            x = instructions[k]
            for key in [*self._inputs(x), *([self._target(x)[:2]] if x.opcode == "load" else [])]:
                pending += sources.pop(key, [])
        return [instructions[k] for k in sorted(needed)]

    def _place(self, x: Instruction, kind: str) -> str:
        """The array's element that a load or a store is of."""
        (space, array, offset, strides), dtype = self._target(x), dtype_of(kind)
        terms = [f"{identifier(name)} * {size // dtype.itemsize}" for name, size in strides]
        index = " + ".join([*terms, str(offset // dtype.itemsize)])
        if space == "buffer":
            return self._element(int(array), index)
        if space == "constant":
            values = np.frombuffer(self._step.constants[name := str(array)], dtype)
            if identifier(name) not in self.constants:
                self.constants[identifier(name)] = compact(values, dtype)
            return f"{identifier(name)}[{index}]"
        field = self.fields.get(array, Field(f"memory_{len(self.fields)}", dtype, 0))
        room = self._step.arrays.get(int(array), 0)
        if space != "heap" or field.dtype != dtype or not (strides or 0 <= offset < room):
            refuse(f"{x.opcode} {x.operands}")
        # An index that is found at run time can reach as far as the next array.
        length = (room if strides else offset + dtype.itemsize) // dtype.itemsize
        self.fields[array] = field._replace(length=max(length, field.length or 0))
        return f"node->{field.name}[{index}]"

    def _value(self, x: Instruction) -> tuple[np.dtype, str]:
        if x.opcode == "phi":  # the block that jumps here has left it
            kind, value = x.operands.split()[0], f"next_{identifier(x.result)}"
        elif x.opcode == "load":
            value = self._place(x, kind := x.operands.split(",")[0])
        else:
            kind, value = expression(x.opcode, x.operands, self._real)
        if kind == "float":
            self.narrowest = dtype_of(kind)
        return dtype_of(kind), value

    def _effect(self, x: Instruction) -> str:
        match x.opcode, x.operands.replace(",", "").split():
            case "store", [kind, value, "ptr", _]:
                return f"{self._place(x, kind)} = {operand(kind, value)};"
            case "br", ["label", target]:
                return f"goto {identifier(target)};"
            case "br", ["i1", condition, "label", yes, "label", no]:
                jumps = f"goto {identifier(yes)}; else goto {identifier(no)};"
                return f"if ({operand('i1', condition)}) {jumps}"
            case "ret", ["void"]:
                return "return;"
        return refuse(f"{x.opcode} {x.operands}")

    def _lines(self) -> Iterator[str]:
        """C++ lets no jump pass a declaration, so values that leave their block come first."""
        users = collections.defaultdict[str, set[str]](set)  # the blocks that use a name
        handed = collections.defaultdict[str, list[str]](list)  # to the phis of later blocks
        for x in self._instructions:
            if x.opcode != "phi":
                for name in self._inputs(x):
                    users[name].add(x.block)
                continue
            kind, name = x.operands.split()[0], f"next_{identifier(x.result)}"
            yield f"    {type_name(dtype_of(kind))} {name} = 0;"
            for value, block in re.findall(r"\[ (\S+), (\S+) \]", x.operands):
                users[value].add(block)
                handed[block].append(f"{name} = {operand(kind, value)};")
        blocks = []
        for block, instructions in itertools.groupby(self._instructions, lambda x: x.block):
            lines = []
            for x in instructions:
                if not x.result:
                    lines += [*(handed[block] if x.opcode == "br" else []), self._effect(x)]
                    continue
                (dtype, value), name = self._value(x), identifier(x.result)
                if users[x.result] <= {block}:
                    lines.append(f"const {type_name(dtype)} {name} = {value};")
                else:
                    yield f"    {type_name(dtype)} {name} = 0;"
                    lines.append(f"{name} = {value};")
            label = f"{identifier(block)}:\n" if users[block] else ""
            blocks.append(f"{label}    {{\n        " + "\n        ".join(lines) + "\n    }")
        yield from blocks
