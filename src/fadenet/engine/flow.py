"""Loops and branches on scalars. Each is a generator whose body is traced once."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fadenet.engine.scalar import Value, lower
from fadenet.engine.trace import I32, I64, current, tracing

INDEX, BOOL = np.dtype(np.int64), np.dtype(bool)
_LONG, _INTERLEAVED = 256, 4


def count(start: Any, stop: Any) -> Iterator[Value]:
    """A loop in the compiled code."""
    trace = current()
    builder, before = trace.builder, trace.builder.block
    first, last = lower(start, INDEX), lower(stop, INDEX)
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", first, last), body, after)
    builder.position_at_end(body)
    counter = builder.phi(I64)
    counter.add_incoming(first, before)
    with (
        trace.setting("scope", (*trace.scope, body)),
        trace.setting("loops", {**trace.loops, body: set()}),
    ):
        yield Value(counter, INDEX)
    following = builder.add(counter, I64(1), flags=["nsw"])
    counter.add_incoming(following, builder.block)
    again = builder.cbranch(builder.icmp_signed("<", following, last), body, after)
    if isinstance(stop, int) and stop >= _LONG and trace.target.lanes == 1 and not trace.target.gpu:
        # With one run, the elements fill the vectors. Several at once hide a formula's latency.
        module, hint = builder.module, ["llvm.loop.interleave.count", I32(_INTERLEAVED)]
        loop = module.add_metadata([body.name, module.add_metadata(hint)])
        loop.operands = (loop, *loop.operands[1:])  # LLVM wants a loop's node to begin with itself
        again.set_metadata("llvm.loop", loop)
    builder.position_at_end(after)


def _in_any_lane(condition: Any) -> Any:
    if not isinstance(condition, Value) or not condition.wide:
        return lower(condition, BOOL)
    name = f"llvm.vector.reduce.or.v{condition.ir.type.count}i1"
    return current().call(name, condition.ir.type.element, condition.ir)


def branch(condition: Any, rarely: bool = False) -> Iterator[None]:
    """Code that runs, in all lanes, if the condition holds in any."""
    if not isinstance(condition, Value):
        yield from [None] if condition else []
        return
    trace = current()
    builder = trace.builder
    body, after = builder.append_basic_block(), builder.append_basic_block()
    jump = builder.cbranch(_in_any_lane(condition), body, after)
    if rarely:
        jump.set_weights([1, 1000])
    builder.position_at_end(body)
    with trace.setting("scope", (*trace.scope, body)):
        yield
    builder.branch(after)
    builder.position_at_end(after)


def repeat(pending: Any) -> Iterator[None]:
    """Code that runs once, and again while `pending()` holds in any lane."""
    if not tracing():
        yield
        while pending():
            yield
        return
    trace = current()
    builder = trace.builder
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    with trace.setting("scope", (*trace.scope, body)):
        yield
    builder.cbranch(_in_any_lane(pending()), body, after)
    builder.position_at_end(after)


def later(write: Callable[[], None]) -> None:
    """Leave room here for code that `write` emits once all else is traced. It must use no array."""
    trace = current()
    builder = trace.builder
    room, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(room)
    builder.position_at_end(after)

    def fill() -> None:
        builder.position_at_end(room)
        write()
        builder.branch(after)

    trace.postponed.append(fill)
