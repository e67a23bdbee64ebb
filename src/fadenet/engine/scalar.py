"""One real number, integer or truth value in each lane, and NumPy's ufuncs as LLVM instructions.

Constants stay NumPy scalars, so code that uses only ufuncs and the helpers here also runs untraced.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from fadenet.engine.trace import I32, TraceError, current, dtype_of

# Ufuncs written in terms of others. `elementary` fills this in.
COMPOSED: dict[str, Callable[..., Any]] = {}

_INSTRUCTIONS = {  # by kind: float, signed, unsigned, bool
    "add": {"f": "fadd", "i": "add", "u": "add", "b": "or_"},
    "subtract": {"f": "fsub", "i": "sub", "u": "sub"},
    "multiply": {"f": "fmul", "i": "mul", "u": "mul", "b": "and_"},
    "divide": {"f": "fdiv"},
    "negative": {"f": "fneg", "i": "neg"},
    "bitwise_and": dict.fromkeys("iub", "and_"),
    "bitwise_or": dict.fromkeys("iub", "or_"),
    "bitwise_xor": dict.fromkeys("iub", "xor"),
    "invert": dict.fromkeys("iub", "not_"),
    "left_shift": {"u": "shl"},
    "right_shift": {"u": "lshr"},
}
_INTRINSICS = {
    **{name: {"f": name} for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")},
    "absolute": {"f": "fabs"},
    "maximum": {"f": "maximum", "i": "smax", "b": "umax"},
    "minimum": {"f": "minimum", "i": "smin", "b": "umin"},
}
COMPARISONS = {
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
    "equal": "==", "not_equal": "!=",
}  # fmt: skip


class Zero(float):
    """An entry that is zero by structure, as above a triangle. Products with it are skipped."""


ZERO = Zero()


class Literal(ir.FormattedConstant):
    """A constant in LLVM's own spelling. llvmlite would write a vector out lane by lane."""

    def __init__(self, kind: ir.Type, text: str) -> None:
        self.type, self.constant = kind, text


class Scalar(NDArrayOperatorsMixin):
    """An element of a traced array. In a mixed operation, the class of highest rank decides."""

    rank = 0

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        return _leader(inputs).apply(ufunc.__name__, *inputs)

    def __bool__(self) -> bool:
        raise TraceError("a traced value has no truth value; use np.where")

    def cast(self, dtype: np.dtype) -> Any:
        return self

    @classmethod
    def apply(cls, name: str, *inputs: Any) -> Any:
        if name not in COMPOSED:
            raise TraceError(f"{name} is not available here; build it from simpler functions")
        return COMPOSED[name](*inputs)

    @classmethod
    def select(cls, condition: Any, a: Any, b: Any) -> Any:
        dtype = np.result_type(*(x if type(x) in (int, float) else _dtype(x) for x in (a, b)))
        if dtype.kind == "f":
            floats = [x.dtype for x in (a, b) if isinstance(x, Value) and x.dtype.kind == "f"]
            dtype = floats[0] if floats else dtype_of("f")
        wide = _any_wide(condition, a, b)
        chosen = current().builder.select(
            condition.ir, lower(a, dtype, wide), lower(b, dtype, wide)
        )
        return Value(chosen, dtype)


class Value(Scalar):
    """An LLVM value: a vector if it differs between the lanes, else a scalar."""

    rank = 1

    def __init__(self, instruction: ir.Value, dtype: DTypeLike) -> None:
        self.ir, self.dtype = instruction, np.dtype(dtype)
        self.wide = isinstance(instruction.type, ir.VectorType)

    @classmethod
    def apply(cls, name: str, *inputs: Any) -> Any:
        dtype = np.result_type(*(x.dtype for x in inputs if isinstance(x, Value)))
        builder, kind, wide = current().builder, dtype.kind, _any_wide(*inputs)
        if name in COMPARISONS:
            if kind == "f":
                compare = builder.fcmp_unordered if name == "not_equal" else builder.fcmp_ordered
            else:
                compare = builder.icmp_signed if kind == "i" else builder.icmp_unsigned
            return Value(compare(COMPARISONS[name], *(lower(x, dtype, wide) for x in inputs)), bool)
        if name in ("left_shift", "right_shift") and kind == "i":
            return _shift(name == "left_shift", dtype, *inputs)
        if instruction := _INSTRUCTIONS.get(name, {}).get(kind):
            return emit(instruction, dtype, *inputs)
        if function := _INTRINSICS.get(name, {}).get(kind):
            return intrinsic(function, dtype, *inputs)
        return super().apply(name, *inputs)


def emit(instruction: str, dtype: np.dtype, *inputs: Any) -> Value:
    operands = [lower(x, dtype, _any_wide(*inputs)) for x in inputs]
    flags = {"flags": current().flags} if dtype.kind == "f" else {}
    return Value(getattr(current().builder, instruction)(*operands, **flags), dtype)


def _shift(left: bool, dtype: np.dtype, x: Any, count: Any) -> Any:
    """Past the last bit, LLVM's result is undefined, and NumPy shifts all bits out."""
    last = 8 * dtype.itemsize - 1
    inside = (count >= 0) & (count <= last)
    shifted = emit("shl" if left else "ashr", dtype, x, select(inside, count, last))
    return select(inside, shifted, dtype.type(0)) if left else shifted


def _leader(inputs: tuple[object, ...]) -> type[Scalar]:
    """The class that knows how to combine these: a derivative or a complex number beats a real."""
    return max(
        (type(x) for x in inputs if isinstance(x, Scalar)), key=lambda c: c.rank, default=Scalar
    )


def _any_wide(*inputs: object) -> bool:
    return any(isinstance(x, Value) and x.wide for x in inputs)


def _dtype(x: Any) -> np.dtype:
    return x.dtype if isinstance(x, Value) else np.asarray(x).dtype


def llvm_type(dtype: np.dtype, wide: bool = False) -> ir.Type:
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    lanes = current().target.lanes
    return ir.VectorType(element, lanes) if wide and lanes > 1 else element


def _mangled(kind: ir.Type) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def lower(x: Any, dtype: np.dtype, wide: bool = False) -> ir.Value:
    """The LLVM operand for a value or a constant, repeated across the lanes if `wide`."""
    kind = llvm_type(dtype, wide)
    vector = isinstance(kind, ir.VectorType)
    if not isinstance(x, Value):
        number = np.asarray(x).astype(dtype).item()
        constant = ir.Constant(llvm_type(dtype), number)
        return Literal(kind, f"splat ({constant})") if vector else constant
    operand = cast(x, dtype).ir
    if x.wide or not vector:
        return operand
    builder, undefined = current().builder, Literal(kind, "poison")
    first = builder.insert_element(undefined, operand, I32(0))
    return builder.shuffle_vector(
        first, undefined, ir.Constant(ir.VectorType(I32, kind.count), None)
    )


def intrinsic(name: str, dtype: np.dtype, *inputs: Any) -> Value:
    operands = [lower(x, dtype, _any_wide(*inputs)) for x in inputs]
    kind = operands[0].type
    return Value(current().call(f"llvm.{name}.{_mangled(kind)}", kind, *operands), dtype)


def cast(x: Any, to: Any) -> Any:
    """Convert as `astype` does. NaN, or a float beyond an integer's range, gives the least."""
    dtype = np.dtype(to)
    if not isinstance(x, Scalar):
        return x if x is ZERO and dtype.kind == "f" else np.asarray(x).astype(dtype)[()]
    if not isinstance(x, Value):
        return x.cast(dtype)
    if x.dtype == dtype:
        return x
    if dtype.kind == "b":
        return x != 0
    trace, kind = current(), llvm_type(dtype, x.wide)
    growing = dtype.itemsize > x.dtype.itemsize or x.dtype.kind == "b"
    if x.dtype.kind == "f" and dtype.kind != "f":
        whole, least = Value(trace.builder.fptosi(x.ir, kind), dtype), np.iinfo(dtype).min
        return select(abs(x) < -float(least), whole, dtype.type(least))
    if x.dtype.kind == "f":
        name = "fpext" if growing else "fptrunc"
    elif dtype.kind == "f":
        name = "sitofp" if x.dtype.kind == "i" else "uitofp"
    else:
        name = ("sext" if x.dtype.kind == "i" else "zext") if growing else "trunc"
    return Value(getattr(trace.builder, name)(x.ir, kind), dtype)


def reinterpret(x: Any, to: DTypeLike) -> Any:
    """The same bits as another type."""
    if not isinstance(x, Value):
        return x.view(to)
    return Value(current().builder.bitcast(x.ir, llvm_type(np.dtype(to), x.wide)), to)


def select(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition, Value):
        return a if condition else b
    return a if a is b else _leader((a, b)).select(condition, a, b)


def multiply_add(a: Any, b: Any, c: Any, exact: bool = False) -> Any:
    """a·b + c, rounded once if the processor can, or at any cost if `exact`."""
    values = [x for x in (a, b, c) if isinstance(x, Value)]
    if values:
        return intrinsic("fma" if exact else "fmuladd", values[0].dtype, a, b, c)
    dtype = np.result_type(a, b, c)  # only the samplers come here, in single precision
    return dtype.type(float(dtype.type(a)) * float(dtype.type(b)) + float(dtype.type(c)))


def operate(ufunc: np.ufunc, *inputs: Any) -> Any:
    """Apply a ufunc to scalars, skipping structural zeros."""
    if any(x is ZERO for x in inputs):
        if ufunc in (np.multiply, np.negative, np.conjugate):
            return ZERO
        if ufunc is np.divide and inputs[0] is ZERO:
            return ZERO
        if ufunc is np.add or (ufunc is np.subtract and inputs[1] is ZERO):
            return inputs[1] if inputs[0] is ZERO else inputs[0]
    return ufunc(*inputs)
