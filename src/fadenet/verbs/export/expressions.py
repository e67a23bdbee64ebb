"""LLVM's arithmetic as C expressions.

Its integers have no sign and wrap around, as C's unsigned ones do. So all are held as those, and
converted only for the operations that read a sign.
"""

import re
import struct
from typing import NoReturn

import numpy as np

from fadenet.errors import InputError
from fadenet.verbs.export.literals import number, type_name

TYPES: dict[str, np.dtype] = {
    "i1": np.dtype(bool),
    **{f"i{8 * size}": np.dtype(f"u{size}") for size in (1, 4, 8)},
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}
_OPERATORS = {
    "fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/", "add": "+", "sub": "-", "mul": "*",
    "and": "&", "or": "|", "xor": "^", "sdiv": "/", "srem": "%", "udiv": "/", "urem": "%",
    "shl": "<<", "lshr": ">>", "ashr": ">>",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
_PLAIN_COMPARISONS = {"oeq", "une", "olt", "ole", "ogt", "oge"}
_INVERSES = {"ult": ">=", "ule": ">", "ugt": "<=", "uge": "<"}
_CONVERSIONS = {"zext", "sext", "trunc", "fpext", "fptrunc", "sitofp", "uitofp"}
_LIBM = {"sqrt", "fabs", "floor", "ceil", "trunc", "rint", "copysign", "fma"}
_EXTREMES = {"smax": "sgt", "smin": "slt", "umax": "ugt", "umin": "ult"}
_INTRINSICS = {
    "fmuladd": "{0} * {1} + {2}",
    "maximum": "{0} > {1} || isnan({0}) ? {0} : {1}",
    "minimum": "{0} < {1} || isnan({0}) ? {0} : {1}",
    "ctpop": "count_bits({0})",
}
_BIT_CASTS = ("float", "i32"), ("i32", "float"), ("double", "i64"), ("i64", "double")
HELPERS = {  # the functions that an expression may call, by name
    f"{a}_as_{b}": f"REINTERPRET({a}_as_{b}, {type_name(TYPES[a])}, {type_name(TYPES[b])})"
    for a, b in _BIT_CASTS
}
HELPERS["count_bits"] = """static uint64_t count_bits(uint64_t x)
{
    uint64_t count = 0;
    for (; x; x &= x - 1) count++;
    return count;
}"""


def refuse(what: str) -> NoReturn:
    raise InputError(f"it cannot be exported, since fadenet has no C for LLVM's `{what}`")


def dtype_of(kind: str) -> np.dtype:
    return TYPES[kind] if kind in TYPES else refuse(kind)


def identifier(name: str) -> str:
    """Of a value, a block or a constant. The engine numbers these, so no user's text is in them."""
    return "v" + name[1:].replace("_", "_u").replace(".", "_")


def operand(kind: str, text: str) -> str:
    if text.startswith("%"):
        return identifier(text)
    dtype = dtype_of(kind)
    text = {"true": "1", "false": "0", "undef": "0", "poison": "0"}.get(text, text)
    if not re.fullmatch(r"0x[0-9A-F]+|-?\d[\d.e+-]*", text):
        refuse(f"{kind} {text}")
    if dtype.kind == "b":
        return text
    if dtype.kind == "u":
        return f"UINT{kind[1:]}_C({int(text) % 2 ** int(kind[1:])})"
    value = struct.unpack(">d", int(text, 16).to_bytes(8))[0] if "x" in text else float(text)
    literal = number(dtype.type(value))
    return f"({literal})" if "-" in literal else literal


def _signed(kind: str, value: str) -> str:
    return f"-(int){value}" if kind == "i1" else f"(int{kind[1:]}_t){value}"


def _binary(opcode: str, kind: str, a: str, b: str) -> str:
    if opcode in ("shl", "lshr", "ashr"):  # LLVM may shift too far, and then not use the result
        b = f"({b} & {int(kind[1:]) - 1})"
    if opcode in ("sdiv", "srem", "ashr"):
        a, b = _signed(kind, a), _signed(kind, b)
    return f"{a} {_OPERATORS[opcode]} {b}"


def _comparison(opcode: str, predicate: str, kind: str, a: str, b: str) -> str:
    """For a NaN, a predicate that begins with o is false, and one with u is true."""
    if opcode == "fcmp" and predicate not in _PLAIN_COMPARISONS:
        inverse = _INVERSES[predicate] if predicate in _INVERSES else refuse(f"fcmp {predicate}")
        return f"!({a} {inverse} {b})"
    if predicate[0] == "s":
        a, b = _signed(kind, a), _signed(kind, b)
    return f"{a} {_OPERATORS[predicate[-2:]]} {b}"


def _conversion(opcode: str, source: str, value: str, kind: str) -> str:
    if opcode == "bitcast" and (source, kind) in _BIT_CASTS:
        return f"{source}_as_{kind}({value})"
    if opcode == "fptosi":  # out of range, LLVM's result is unused, but C's behaviour is undefined
        edge = number(dtype_of(source).type(2.0 ** (int(kind[1:]) - 1)))
        return f"-{edge} < {value} && {value} < {edge} ? {_signed(kind, value)} : 0"
    if opcode not in _CONVERSIONS:
        refuse(opcode)
    value = _signed(source, value) if opcode in ("sext", "sitofp") else value
    return f"{value} & 1" if kind == "i1" else f"({type_name(dtype_of(kind))}){value}"


def _call(name: str, kind: str, arguments: list[str], real: np.dtype) -> str:
    if name == "fmuladd" and dtype_of(kind) != real:
        name = "fma"  # only random draws are narrower, and so they stay the same to the last bit
    if name in _EXTREMES:
        return "{} ? {} : {}".format(
            _comparison("icmp", _EXTREMES[name], kind, *arguments), *arguments
        )
    if name in _LIBM:
        return f"{name}{'f' if kind == 'float' else ''}({', '.join(arguments)})"
    return _INTRINSICS[name].format(*arguments) if name in _INTRINSICS else refuse(f"llvm.{name}")


def expression(opcode: str, operands: str, real: np.dtype) -> tuple[str, str]:
    """The LLVM type of an instruction's result, and its value in C. `real` is the precision."""
    typed = re.findall(r"(\w+) ([^ ,()]+)(?:,|\)|$)", operands)
    match opcode, operands.replace(",", "").split():
        case "freeze", [kind, a]:
            return kind, operand(kind, a)
        case "fneg", [kind, a]:
            return kind, f"-{operand(kind, a)}"
        case _, [kind, a, b] if opcode in _OPERATORS:
            return kind, _binary(opcode, kind, operand(kind, a), operand(kind, b))
        case "icmp" | "fcmp", [predicate, kind, a, b]:
            return "i1", _comparison(opcode, predicate, kind, operand(kind, a), operand(kind, b))
        case _, [source, a, "to", kind]:
            return kind, _conversion(opcode, source, operand(source, a), kind)
        case "select", [_, _, kind, _, _, _]:
            return kind, "{} ? {} : {}".format(*(operand(*x) for x in typed))
        case "call", [kind, function, *_] if function.startswith("@llvm."):
            return kind, _call(function.split(".")[1], kind, [operand(*x) for x in typed], real)
    refuse(f"{opcode} {operands}")
