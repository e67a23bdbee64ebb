"""LLVM's instructions, numbers and names as C."""

import numpy as np
import pytest
from exported import C99, CPP, SANITIZERS, assert_equals_replay, build, needs_compiler, run, write
from hypothesis import given
from hypothesis import strategies as st
from table import MESH, estimator, scenario

import fadenet
from fadenet.verbs.export.literals import compact, number, quoted
from fadenet.verbs.export.llvm import Instruction, Step
from fadenet.verbs.export.printer import Printer


class Assorted(fadenet.GradientRule):
    """It has no use, but to need most kinds of instruction, with awkward operands too."""

    def increment(self, w, u, d):
        whole, wild = (10 * u).astype(int), (1e30 * u).astype(int)
        integers = whole // 3 + whole % -4 + (whole >> 1) + (whole << whole) % 5 + (wild == 0)
        integers = integers + np.maximum(whole, -2) * np.minimum(whole, 3) + (~whole & 6 ^ whole)
        reals = np.sin(9 * u) + np.exp(u) + np.log1p(abs(u)) + u % 0.3 + np.arctan2(u, d)
        reals = reals + np.ceil(u) + np.trunc(3 * u) + np.nan_to_num(np.minimum(np.sqrt(u), 1))
        looked_up = np.take(np.arange(50) ** 0.5 * d, np.argsort(u) * 20, mode="clip")
        return 0.01 * (integers + reals + looked_up + ((u > 0) | (d != u))) - 0.1 * w


@needs_compiler
def test_assorted_arithmetic(tmp_path):
    case = scenario({"strategy": "isolated", "rule": Assorted()})
    assert_equals_replay(case, tmp_path, *C99, *SANITIZERS)


@pytest.mark.parametrize(
    ("opcode", "operands", "named"),
    [
        ("frem", "double %a, %b", "frem"),
        ("fadd", "<4 x double> %a, %b", "fadd <4 x double>"),
        ("fcmp", "ord double %a, %b", "fcmp ord"),
        ("fptoui", "double %a to i64", "fptoui"),
        ("add", "i128 %a, 1", "i128"),
        ("fmul", "double %a, f0x12", "double f0x12"),
        ("call", "double @llvm.cos.f64(double %a)", "llvm.cos"),
        ("call", "double @refill(ptr %heap)", "@refill"),
        ("load", "double, ptr %unknown", "ptr %unknown"),
        ("getelementptr", "[2 x double], ptr %heap, i64 0, i64 1", "i64 0, i64 1"),
    ],
)
def test_an_instruction_that_it_does_not_know_is_refused_by_name(opcode, operands, named):
    instructions = [Instruction("%b", "%x", opcode, operands)]
    instructions.append(Instruction("%b", "", "br", "i1 %x, label %b, label %b"))
    with pytest.raises(fadenet.InputError, match="cannot be exported") as raised:
        Printer(Step(instructions, {}, {}), np.dtype(float), lambda k, index: "")
    assert named in str(raised.value)


@given(st.floats(width=32, allow_nan=False, allow_infinity=False), st.floats(0, 1e308))
def test_a_literal_has_all_its_digits(single, double):
    assert np.float32(number(np.float32(single)).removesuffix("f")) == single
    assert float(number(np.float64(double))) == double


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-130, 260), max_size=4))
def test_narrowed_integers_keep_their_values(values):
    assert compact(np.array(values, int), np.dtype(float)).tolist() == values


@given(st.text(st.characters(), max_size=30))
def test_a_quoted_name_has_only_harmless_characters(name):
    inside = quoted(name)[1:-1]
    assert inside.isascii() and inside.isprintable() and not {*inside} & {*'"*/?%'}
    assert inside.encode().decode("unicode_escape").encode("latin-1") == name.encode(
        errors="backslashreplace"
    )


@needs_compiler
def test_odd_names_stay_text(tmp_path):
    names = ['*/ "x', "a\\\n#error", "??/", "Müller 7", "n" * 5000]
    network = {"nodes": names, "positions": MESH["positions"], "topology": "line"}
    case = scenario(estimator("lms", "isolated"), network=network)
    write(case.replace({"estimators": {"*/ #error\n\\": case.estimators["0"]}}), tmp_path)
    (tmp_path / "names.c").write_text(
        """#include <stdio.h>
        #include "fadenet.c"
        int main(void) {
            const char *names[] = FADENET_NAMES;
            for (int k = 0; k < FADENET_NODES; k++) printf("%s|", names[k]);
        }"""
    )
    for compiler in (C99, CPP):
        printed = run(build(tmp_path, *compiler, files=["names.c"])).stdout
        assert printed.split("|")[:-1] == [name[:200] for name in names]
