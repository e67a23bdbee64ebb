"""The trace of one run's steps, as LLVM's instructions once it has tidied them."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from llvmlite import binding

from fadenet.engine import Launch, Program, Target
from fadenet.engine.assembly import ARGUMENTS
from fadenet.engine.kernel import trace_module

# These fold the constants and take variables out of memory, but bring no new kind of instruction.
_PASSES = "always_inliner sroa sccp simplify_cfg aggressive_dce lower_switch instruction_namer"
_ENTRY = """
define void @step(ptr %heap, ptr %totals, ptr %tables, i64 %stage) {{
  switch i64 %stage, label %end [{cases}]
{calls}
end:
  ret void
}}"""
_CALL = """case{k}:
  call void @kernel(ptr %heap, ptr %totals, ptr %tables, {arguments}) alwaysinline
  br label %end
"""
_HEAP_ARRAY = re.compile(r'getelementptr inbounds i8, ptr %"\.1", i64 (\d+)')  # before tidying
# Promises to the optimiser, which change no result.
_HINTS = re.compile(
    r"\b(?:contract|reassoc|nuw|nusw|nsw|nneg|inbounds|exact|disjoint|samesign) "
    r"|, align \d+|, !.*| *;.*"
)


class Instruction(NamedTuple):
    """The line `result = opcode operands`, in LLVM's own words."""

    block: str
    result: str  # with its %, or empty
    opcode: str
    operands: str


class Step(NamedTuple):
    """A function of the pointers `%heap`, `%totals` and `%tables`, and of the number `%stage`."""

    instructions: list[Instruction]
    constants: dict[str, bytes]  # the arrays that the trace holds, by their names with the @
    arrays: dict[int, int]  # of the heap: the first byte of each, and how many it has room for


def _instructions(function: str) -> Iterator[Instruction]:
    block = ""
    for line in filter(None, _HINTS.sub("", function.partition("{\n")[2]).splitlines()):
        if line.endswith(":"):
            block = f"%{line[:-1]}"
        elif line != "}":
            result, _, operation = line.strip().rpartition(" = ")
            opcode, _, operands = operation.partition(" ")
            yield Instruction(block, result, opcode, operands)


def _bytes_of(variable: str) -> bytes:
    size, text = re.findall(r'\[(\d+) x i8\] (?:c"(.*)"|zeroinitializer)', variable)[0]
    escaped = text.replace("\\\\", "\\5C").encode()
    plain = re.sub(rb"\\(..)", lambda x: bytes.fromhex(x[1].decode()), escaped)
    return plain.ljust(int(size), b"\0")


def traced_step(program: Program, stages: Iterable[int], precision: str, seed: int) -> Step:
    """Performs the program's `step` with any of these numbers. Each gets code of its own."""
    source = trace_module(program, Target(precision=precision))
    known, cases, calls = {"first": 0, "blocks": 1, "runs": 1, "steps": 0}, "", ""
    known["key0"], known["key1"] = Launch(1, 0, seed).key()
    for k, stage in enumerate(stages):
        known["start"], known["stop"] = stage, stage + 1
        cases += f" i64 {stage}, label %case{k}"
        calls += _CALL.format(k=k, arguments=", ".join(f"i64 {known[x]}" for x in ARGUMENTS))
    text = source.text.replace("ptr noalias", "ptr")  # or inlining would declare it in a call
    module = binding.parse_assembly(text + _ENTRY.format(cases=cases, calls=calls))
    binding.initialize_native_target()
    machine = binding.Target.from_default_triple().create_target_machine()
    passes = binding.create_new_module_pass_manager()
    for name in _PASSES.split():
        getattr(passes, f"add_{name}_pass")()
    options = binding.create_pipeline_tuning_options()
    passes.run(module, binding.create_pass_builder(machine, options))
    constants = {f"@{x.name}": _bytes_of(str(x)) for x in module.global_variables}
    instructions = list(_instructions(str(module.get_function("step"))))
    starts = sorted({int(x) for x in _HEAP_ARRAY.findall(source.text)})
    arrays = {a: b - a for a, b in itertools.pairwise([*starts, source.heap_bytes])}
    return Step(instructions, constants, arrays)
