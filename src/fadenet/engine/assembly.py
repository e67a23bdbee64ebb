"""From LLVM IR to machine code."""

import contextlib
import ctypes
import functools
import json
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import llvmlite
import numpy as np
from llvmlite import binding, ir

from fadenet.engine import cuda
from fadenet.engine.cache import cached, code_digest
from fadenet.engine.region import ALIGNMENT
from fadenet.engine.scalar import Value
from fadenet.engine.trace import I64, POINTER, Target, Trace, current, dtype_of, entered

# A call of a kernel works on `blocks` blocks of runs from run `first`, from step `start` to `stop`.
ARGUMENTS = ("first", "blocks", "runs", "start", "stop", "steps", "key0", "key1")
# Code that is traced straight into vectors needs only tidying. LLVM's standard pipeline takes
# five times as long over it, and the result runs no faster.
_TIDYING = ("sroa", "sccp", "simplify_cfg", "aggressive_dce")
_PIPELINE = 1  # count up when `optimise` or a machine's options change, to retire cached code


class TracedModule(NamedTuple):
    """A traced program."""

    text: str
    target: Target
    heap_bytes: int  # for a block of runs
    has_large_arrays: bool
    buffered: tuple[str, ...] = ()  # the distributions that it draws ahead
    premises: tuple[Any, ...] = ()  # as in `Trace`

    @classmethod
    def of(cls, trace: Trace) -> "TracedModule":
        sizes = trace.heap_bytes, trace.has_large_arrays
        buffered, premises = tuple(sorted(trace.buffered)), tuple(trace.premises.values())
        return cls(str(trace.builder.module), trace.target, *sizes, buffered, premises)


def signature(gpu: bool = False) -> ir.FunctionType:
    """Of every kernel: its heap, its totals and its tables, and then the `ARGUMENTS`."""
    return ir.FunctionType(ir.VoidType(), [POINTER] * 3 + [I64] * (len(ARGUMENTS) + 3 * gpu))


@contextlib.contextmanager
def function(target: Target) -> Iterator[tuple[Trace, list[ir.Value], list[Value]]]:
    """The trace of a module's one function, with its three pointers and its `ARGUMENTS`."""
    made = ir.Function(ir.Module(), signature(target.gpu), "kernel")
    for argument in made.args[:3]:
        argument.add_attribute("noalias")
    if not target.gpu:
        made.attributes.add("nounwind")  # llvmlite writes no alignment without another
        made.attributes.alignstack = ALIGNMENT  # or spilled vectors straddle cache lines
    builder, body = ir.IRBuilder(made.append_basic_block()), made.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    trace = Trace(builder, target, made.args[0])
    with entered(trace), trace.exits:
        numbers = [Value(x, np.int64) for x in made.args[3 : 3 + len(ARGUMENTS)]]
        yield trace, list(made.args[:3]), numbers
    builder.ret_void()


@functools.cache
def host() -> tuple[str, str]:
    """This processor's name and features. FADENET_NO_AVX512 leaves out its widest vectors."""
    features = binding.get_host_cpu_features()
    if os.environ.get("FADENET_NO_AVX512"):
        features.update({x: False for x in features if x.startswith(("avx512", "avx10", "evex"))})
    return binding.get_host_cpu_name(), features.flatten()


def instruction_set() -> str:
    features = host()[1].split(",")
    names = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+neon": "NEON"}
    return next((name for feature, name in names.items() if feature in features), "128-bit")


def full_lanes() -> int:
    """How many 32-bit words fill one of this processor's vectors, or two of the narrowest."""
    return 16 if instruction_set() == "AVX-512" else 8


def native_lanes() -> int:
    """How many of the trace's lanes one of the processor's vectors holds real numbers for."""
    return min(full_lanes() * 4 // dtype_of("f").itemsize, current().target.lanes)


def register_count() -> int:
    return 32 if instruction_set() in ("AVX-512", "NEON") else 16


def vector_registers() -> int:
    """How many real numbers, in all of the trace's lanes, fit in the registers."""
    target = current().target
    return 32 if target.gpu else register_count() * native_lanes() // target.lanes


def optimise(source: TracedModule, machine: binding.TargetMachine) -> binding.ModuleRef:
    """LLVM's full pipeline where it must find the vectors or a GPU's registers, else a tidying."""
    module, target = binding.parse_assembly(source.text), source.target
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()  # LLVM would abort the interpreter on malformed code
    vectorise = source.has_large_arrays and target.lanes == 1 and not target.gpu
    options = binding.create_pipeline_tuning_options(speed_level=2 if vectorise else 1)
    options.loop_vectorization, options.loop_unrolling = vectorise, False
    builder = binding.create_pass_builder(machine, options)
    if vectorise or target.gpu:
        passes = builder.getModulePassManager()
    else:
        passes = binding.create_new_module_pass_manager()
        for name in _TIDYING:
            getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    # llvmlite's manager inherits an empty `_dispose` ahead of the one that frees it.
    if type(passes)._dispose is binding.ffi.ObjectRef._dispose:
        binding.NewPassManager._dispose(passes)
        passes.detach()
    return module


def _machine(target: Target) -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    if target.gpu:
        return cuda.machine()
    return binding.Target.from_default_triple().create_target_machine(*host(), opt=2, jit=True)


def _translated(source: TracedModule) -> bytes:
    """An object file or, for a GPU, PTX."""
    machine = _machine(source.target)
    emit = machine.emit_assembly if source.target.gpu else machine.emit_object
    code = emit(optimise(source, machine))
    return code.encode() if source.target.gpu else code


@functools.lru_cache(maxsize=256)
def assemble(source: TracedModule) -> Any:
    """A C function or, for a GPU, PTX text."""
    machine = _machine(source.target)
    compiler = llvmlite.__version__, binding.llvm_version_info, machine.triple, host(), _PIPELINE
    made = cached(
        f"{compiler} {source._replace(text='')} {source.text}", lambda: _translated(source)
    )
    if source.target.gpu:
        return made.decode()
    empty = binding.parse_assembly("")
    empty.triple = machine.triple
    engine = binding.create_mcjit_compiler(empty, machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(made))
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * len(ARGUMENTS))
    code: Any = prototype(engine.get_function_address("kernel"))
    code.engine = engine, made  # they own the machine code
    return code


def stored_trace(key: object, target: Target, trace: Callable[[], TracedModule]) -> TracedModule:
    """For code that is all the package's own, and reads nothing that the key's `repr` lacks."""
    if (code := code_digest()) is None:
        return trace()

    def make() -> bytes:
        made = trace()
        return json.dumps(
            [made.text, made.heap_bytes, made.has_large_arrays, made.buffered]
        ).encode()

    text, heap_bytes, large, buffered = json.loads(cached(f"{code} {host()} {target} {key}", make))
    return TracedModule(text, target, heap_bytes, large, tuple(buffered))
