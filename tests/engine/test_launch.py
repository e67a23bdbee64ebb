import _thread
import re
import signal
import threading
import time

import numpy as np
import pytest
from harness import Drawing, draws
from llvmlite import binding

from fadenet.engine import (
    Launch,
    Process,
    Program,
    State,
    Target,
    assembly,
    compile_program,
    execute,
    kernel,
)
from fadenet.engine.kernel import trace_module
from fadenet.errors import InputError


@pytest.mark.parametrize("lanes", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("width", [1, 2, 3, 5, 8, 11, 30])
def test_totals_sum_each_column_over_the_runs(width, lanes):
    def draw(rng):
        return rng.random() * np.arange(1, width + 1)

    expected = draws(draw, 2, width, runs=21, device="numpy")
    np.testing.assert_allclose(draws(draw, 2, width, runs=21, lanes=lanes), expected)


def test_progress_adds_up_to_one():
    reports = []
    draws(lambda rng: rng.random(), 10_000, runs=100, progress=reports.append)
    assert len(reports) > 1
    assert sum(reports) == pytest.approx(1)


def test_an_interrupt_stops_endless_work(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer = threading.Timer(0.2, _thread.interrupt_main)
    first = threading.Lock()

    def interrupt_soon(_):
        if first.acquire(blocking=False):
            timer.start()

    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        draws(
            lambda rng: rng.random(),
            10**13,
            runs=64,
            summed=True,
            progress=interrupt_soon,
            threads=2,
        )
    assert time.monotonic() - began < 60  # the work itself would take days


def test_too_much_state_is_refused():
    class Greedy(Program, Process):
        def process(self):
            return self

        def begin(self):
            State(10**9)[0] = np.zeros(8)

    with pytest.raises(InputError, match="GiB"):
        execute(Greedy(), Launch(16, 1))


PROGRAM = Drawing(lambda rng: np.exp(rng.standard_normal(3)) * rng.standard_gamma(2.0), "a", 9, 3)


def test_compiles_to_ptx():
    assert ".entry kernel" in compile_program(PROGRAM, Target(gpu=True)).code


@pytest.mark.parametrize(
    ("triple", "processor", "fused"),
    [
        ("x86_64-linux-gnu", "haswell", r"vfmadd\d+pd.*ymm"),
        ("x86_64-linux-gnu", "skylake-avx512", r"vfmadd\d+pd.*[yz]mm"),
        ("aarch64-linux-gnu", "neoverse-n1", r"fmla\s+v\d+\.2d"),
    ],
)
def test_other_processors_get_vector_code(triple, processor, fused):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(triple).create_target_machine(processor)
    code = machine.emit_assembly(assembly.optimise(trace_module(PROGRAM, Target(8)), machine))
    assert re.search(fused, code)
    assert triple.startswith("aarch64") or re.search(r"andq\s+\$-64, %rsp", code)
    assert not re.search(r"^\s+(callq?|bl)\s", code, re.MULTILINE)


@pytest.mark.skipif(
    assembly.instruction_set() not in ("AVX-512", "AVX2"), reason="needs x86 with AVX2"
)
@pytest.mark.parametrize(("processor", "tolerance"), [("haswell", 1e-12), ("nehalem", 1e-5)])
def test_older_processors_give_the_same_results(processor, tolerance, monkeypatch):
    def draw(rng):
        return np.sin(np.exp(rng.standard_normal(3))) * np.log(rng.standard_gamma(2.0))

    expected = draws(draw, 20, 3, runs=11, device="numpy")
    monkeypatch.setattr(assembly, "host", lambda: (processor, ""))
    monkeypatch.setattr(kernel, "assemble", kernel.assemble.__wrapped__)
    np.testing.assert_allclose(draws(draw, 20, 3, runs=11, lanes=8), expected, atol=10 * tolerance)


def test_many_shares_give_every_run_once_and_the_same_digits_each_time():
    def total(threads):
        return draws(lambda rng: rng.random(), 3, runs=5001, lanes=8, threads=threads)

    np.testing.assert_allclose(total(3), total(1), rtol=1e-13)
    np.testing.assert_array_equal(total(3), total(3))


@pytest.mark.parametrize("mended", [False, True])
@pytest.mark.parametrize("target", [Target(8), Target(gpu=True)], ids=["tidied", "optimised"])
def test_llvm_s_passes_are_freed_once(target, mended, monkeypatch):
    freed, free = [], binding.NewPassManager._dispose

    def counted(passes):
        freed.append(free(passes))

    monkeypatch.setattr(binding.NewPassManager, "_dispose", counted)
    if mended:  # as llvmlite would be, with its base classes in the other order
        monkeypatch.setattr(binding.ModulePassManager, "_dispose", counted)
    assembly._translated(trace_module(PROGRAM, target))
    assert len(freed) == 1
