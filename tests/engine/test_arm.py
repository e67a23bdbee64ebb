"""The NEON code gives this machine's results, under emulation."""

import shutil
import subprocess

import numpy as np
import pytest
import table
from llvmlite import binding
from table import estimator, scenario

from fadenet.engine import Launch, Target, execute
from fadenet.engine.assembly import optimise
from fadenet.engine.kernel import trace_module
from fadenet.engine.layout import Layout
from fadenet.simulation.experiment import Experiment

TOOLS = ("aarch64-linux-gnu-gcc", "qemu-aarch64")
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, TOOLS)), reason="needs Debian's gcc-aarch64-linux-gnu and qemu-user"
)
CALLER = """#include <stdio.h>
_Alignas(64) char heap[{heap}], totals[{totals}], tables[{tables}];
void kernel(void*, void*, void*, long, long, long, long, long, long, long, long);
int main() {{
    fread(tables, 1, sizeof tables, stdin);
    kernel(heap, totals, tables, 0, {blocks}, 11, 0, 12, 12, {key[0]}L, {key[1]}L);
    fwrite(totals, 1, sizeof totals, stdout);
}}"""


@pytest.mark.parametrize(("rule", "strategy", "links"), table.TRIPLES[::7])
def test_neon(rule, strategy, links, tmp_path):
    case = scenario(estimator(rule, strategy), links=table.LINKS[links])
    (program,) = Experiment(case, curves=True).programs.values()
    launch = Launch(11, 12, lanes=program.plan.algorithm.part.lanes or 8)
    expected, layout = execute(program, launch), Layout(program, "float64")
    source = trace_module(program, Target(launch.lanes))
    arm = binding.Target.from_triple("aarch64-linux-gnu")
    machine = arm.create_target_machine("neoverse-n1", reloc="pic", codemodel="small")
    (tmp_path / "kernel.o").write_bytes(machine.emit_object(optimise(source, machine)))
    sizes = {"heap": source.heap_bytes, "totals": layout.totals_bytes, "tables": len(layout.tables)}
    (tmp_path / "main.c").write_text(
        CALLER.format(blocks=-(-11 // launch.lanes), key=launch.key(), **sizes)
    )
    subprocess.run([TOOLS[0], "-static", "main.c", "kernel.o"], cwd=tmp_path, check=True)
    done = subprocess.run(
        [TOOLS[1], tmp_path / "a.out"],
        input=layout.tables.tobytes(),
        capture_output=True,
        check=True,
    )
    for totals, sums in layout.unpack(np.frombuffer(done.stdout, np.uint8)).items():
        np.testing.assert_allclose(sums, expected[totals], rtol=1e-9, atol=1e-12)
