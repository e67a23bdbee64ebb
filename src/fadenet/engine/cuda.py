"""The GPU target: a thread a run, with each warp's state interleaved in memory."""

from typing import Any

import numpy as np
from llvmlite import binding, ir

from fadenet.engine.scalar import Value
from fadenet.engine.trace import I32, I64, WARP, current


def machine() -> Any:
    """PTX for Turing, which the driver compiles for that card or any later one."""
    return binding.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(
        "sm_75", "+ptx70", opt=3
    )


def enter(function: Any) -> tuple[Value, Any, Any]:
    """Make the function a kernel. Returns the thread's number, and its totals and tables.

    Each row of the grid works on a program of its own. The last three arguments are the bytes of
    heap for a warp, and of totals and tables for a row.
    """
    trace = current()
    builder = trace.builder
    function.calling_convention = "ptx_kernel"
    block, row, blocks, size, within = (
        builder.zext(trace.call(f"llvm.nvvm.read.ptx.sreg.{name}", I32), I64)
        for name in ("ctaid.x", "ctaid.y", "nctaid.x", "ntid.x", "tid.x")
    )
    thread = builder.add(builder.mul(block, size), within)
    warp = builder.udiv(builder.add(builder.mul(builder.mul(row, blocks), size), thread), I64(WARP))
    trace.lane = builder.urem(thread, I64(WARP))
    trace.heap, totals, tables = (
        trace.offset(base, builder.mul(count, stride))
        for base, count, stride in zip(
            function.args[:3], (warp, row, row), function.args[-3:], strict=True
        )
    )
    return Value(thread, np.int64), totals, tables


def _exchange(x: Any, distance: int) -> Any:
    """The value that the thread at this lane XOR distance holds."""
    trace = current()
    builder, pair = trace.builder, ir.VectorType(I32, 2)

    def word(bits: Any) -> Any:
        return trace.call(
            "llvm.nvvm.shfl.sync.bfly.i32", I32, I32(-1), bits, I32(distance), I32(WARP - 1)
        )

    if isinstance(x.type, ir.FloatType):
        return builder.bitcast(word(builder.bitcast(x, I32)), x.type)
    words = builder.bitcast(x, pair)
    for k in map(I32, range(2)):
        words = builder.insert_element(words, word(builder.extract_element(words, k)), k)
    return builder.bitcast(words, x.type)


def add_over_warp(pointer: Any, operands: list[Any]) -> None:
    """Add each operand's sum over the warp to consecutive doubles."""
    trace, count = current(), len(operands)
    builder, distance = trace.builder, 1
    while distance < WARP:  # while they last, each exchange halves the operands that a lane holds
        upper = builder.icmp_unsigned("!=", builder.and_(trace.lane, I64(distance)), I64(0))
        if len(operands) == 1:
            operands = [builder.fadd(operands[0], _exchange(operands[0], distance))]
        else:
            pairs = zip(operands[::2], [*operands[1::2], operands[-1]], strict=False)
            operands = [
                builder.fadd(
                    builder.select(upper, b, a), _exchange(builder.select(upper, a, b), distance)
                )
                for a, b in pairs
            ]
        distance *= 2
    with builder.if_then(builder.icmp_unsigned("<", trace.lane, I64(count))):
        cell = trace.offset(pointer, trace.lane, ir.DoubleType())
        builder.atomic_rmw("fadd", cell, builder.fpext(operands[0], ir.DoubleType()), "monotonic")
