"""The trace in progress: where instructions go, and for which target."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np
from llvmlite import ir

from fadenet.errors import InputError

BYTE, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
POINTER = ir.PointerType()
WARP = 32
_LIBRARIES = {"fadenet", "numpy", "scipy", "llvmlite", "pydantic", *sys.stdlib_module_names}


def is_library(module: object) -> bool:
    """Whether a module of this name is one that nobody edits, rather than a user's."""
    return str(module).partition(".")[0] in _LIBRARIES


class TraceError(InputError):
    """Code that cannot be compiled. The message names its line and what to write instead."""

    def __init__(self, problem: str, key: str = "", file: str = "") -> None:
        super().__init__(problem, key, file or users_line(traceback.walk_stack(sys._getframe())))


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The innermost line of a user's code that the engine has called, if there is one."""
    for frame, line in frames:
        if (module := frame.f_globals.get("__name__")) == "fadenet.engine.kernel":
            break
        if not is_library(module):
            return f"{frame.f_code.co_filename}, line {line}"
    return ""


@dataclass(frozen=True)
class Target:
    """What to compile for: `lanes` runs side by side in a CPU's vectors, or a GPU thread a run."""

    lanes: int = 1
    precision: str = "float64"
    gpu: bool = False
    padded: bool = True  # the last block may have more lanes than runs, which costs about 5%
    draws_ahead: bool = False  # as in `buffer`. The state of such a stream cannot be saved

    @property
    def block(self) -> int:
        """How many runs have their state interleaved in memory."""
        return WARP if self.gpu else self.lanes


@dataclass
class Trace:
    """The kernel that is being written. `current()` gives it to any code that emits instructions.

    The kernel works on one block of runs at a time. All that those runs remember lies on one heap,
    whose size is known once the trace ends, so the kernel allocates nothing.
    """

    builder: ir.IRBuilder
    target: Target
    heap: ir.Value = None  # the address of this block's state
    lane: ir.Value = None  # on a GPU, this thread's place in its block
    run: Any = None  # each lane's run number
    active: Any = None  # false in the lanes that only pad the last block
    key: tuple[Any, ...] = ()  # the seed, as two words
    addresses: dict[int, ir.Value] = field(default_factory=dict)  # of tables and totals, by id
    kept: list[tuple[Any, Any]] = field(default_factory=list)  # registers, and where they rest
    computed: dict[Hashable, list[Any]] = field(default_factory=dict)  # as in `state.once`
    # What a user's code did: each has its `subject`, and tells whether it still `holds`.
    premises: dict[Hashable, Any] = field(default_factory=dict)
    exits: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # left as it ends
    postponed: list[Callable[[], None]] = field(default_factory=list)  # as in `flow.later`
    buffered: set[str] = field(default_factory=set)  # the distributions that are drawn ahead
    heap_bytes: int = 0
    has_large_arrays: bool = False
    scope: tuple[ir.Block, ...] = ()  # the open loops and branches
    # The open loops, each with the regions that it reads through views made before it began.
    loops: dict[ir.Block, set[object]] = field(default_factory=dict)
    unrolling: bool = False  # all arrays count as small, as they must while they carry derivatives
    flags: tuple[str, ...] = ("contract",)  # LLVM's liberties with floats: a·b + c may round once

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        """Call one of LLVM's intrinsics, which is declared at its first use."""
        module = self.builder.module
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(function, arguments)

    def offset(self, pointer: ir.Value, count: ir.Value, unit: ir.Type = BYTE) -> ir.Value:
        return self.builder.gep(pointer, [count], inbounds=True, source_etype=unit)

    @contextlib.contextmanager
    def setting(self, name: str, value: object) -> Iterator[None]:
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, before)


@dataclass
class Untraced:
    """One run on plain NumPy arrays."""

    run: np.uint64
    key: tuple[np.uint64, ...]
    totals: dict[int, np.ndarray]


CONTEXT: ContextVar[Any] = ContextVar("fadenet.engine", default=None)
OWN_CODE: ContextVar[bool] = ContextVar("fadenet.own", default=False)  # a user's is running


@contextlib.contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextlib.contextmanager
def entered(context: Trace | Untraced) -> Iterator[None]:
    with setting(CONTEXT, context), np.errstate(all="ignore"):  # an overflow is a result
        yield


def tracing() -> bool:
    return isinstance(CONTEXT.get(), Trace)


def current() -> Trace:
    if not tracing():
        raise TraceError("a traced value outlived its step; keep it in the rule's state instead")
    trace: Trace = CONTEXT.get()
    return trace


_DTYPES = {
    precision: {k: np.dtype(t) for k, t in zip("bifc", ("?", "i8", precision, pair), strict=True)}
    for precision, pair in (("float32", "complex64"), ("float64", "complex128"))
}


def dtype_of(kind: str, precision: str = "") -> np.dtype:
    """The one type that arrays of a kind (bool, integer, float, complex) have in this trace."""
    return _DTYPES[precision or (current().target.precision if tracing() else "float64")][kind]
