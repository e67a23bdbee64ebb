"""From LLVM IR to machine code."""

import ctypes
import functools
from typing import Any, NamedTuple

from llvmlite import binding

from fadenet.engine import cuda
from fadenet.engine.trace import Target

# A call of a kernel works on `blocks` blocks of runs from run `first`, from step `start` to `stop`.
ARGUMENTS = ("first", "blocks", "runs", "start", "stop", "steps", "key0", "key1")
# Code that is traced straight into vectors needs only tidying. LLVM's standard pipeline takes
# five times as long over it, and the result runs no faster.
_TIDYING = ("sroa", "sccp", "simplify_cfg", "aggressive_dce")


class TracedModule(NamedTuple):
    """A traced program."""

    text: str
    target: Target
    heap_bytes: int  # for a block of runs
    has_large_arrays: bool
    premises: tuple[Any, ...] = ()  # as in `Trace`


@functools.cache
def host() -> tuple[str, str]:
    """This processor's name and features."""
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def instruction_set() -> str:
    features = host()[1].split(",")
    names = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+neon": "NEON"}
    return next((name for feature, name in names.items() if feature in features), "128-bit")


def full_lanes() -> int:
    """How many 32-bit words fill one of this processor's vectors, or two of the narrowest."""
    return 16 if instruction_set() == "AVX-512" else 8


def optimise(source: TracedModule, machine: Any) -> Any:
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


@functools.lru_cache(maxsize=64)
def assemble(source: TracedModule) -> Any:
    """A C function or, for a GPU, PTX text."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    if source.target.gpu:
        machine = cuda.machine()
        return machine.emit_assembly(optimise(source, machine))
    machine = binding.Target.from_default_triple().create_target_machine(*host(), opt=2, jit=True)
    engine = binding.create_mcjit_compiler(optimise(source, machine), machine)
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * len(ARGUMENTS))
    function: Any = prototype(engine.get_function_address("kernel"))
    function.engine = engine  # it owns the machine code
    return function
