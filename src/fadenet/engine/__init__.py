"""Runs NumPy code once on symbolic arrays, and has LLVM compile it. Knows nothing of estimation.

That one run is the trace. From the bottom up:

    trace, scalar, complex, elementary    an operation on one number emits an LLVM instruction
    flow, region, storage                 loops, branches and memory
    array, protocol                       the traced array, and how NumPy's calls reach it
    functions, reductions, linalg, …      what stands in for each of NumPy's functions
    state, table, random                  what a program remembers, reads, sums and draws
    kernel, assembly, cache               from a program to machine code, made only once
    launch, execution, threads, device    running it for many runs

Most functions here take a constant, a traced value or one of llvmlite's untyped objects alike, and
work outside a trace too. That is what `Any` stands for in this package.
"""

from fadenet.engine import ordering, signals, spectral  # which add their functions
from fadenet.engine.array import detached, vector
from fadenet.engine.assembly import instruction_set
from fadenet.engine.derivative import linearise
from fadenet.engine.execution import Totals, execute, execute_together
from fadenet.engine.functions import join
from fadenet.engine.indexing import tally
from fadenet.engine.kernel import Process, Program, compile_program, traced
from fadenet.engine.launch import (
    MOST_STATE_BYTES,
    Launch,
    best_lanes,
    cores,
)
from fadenet.engine.linalg import invert, mahalanobis, root
from fadenet.engine.protocol import Service
from fadenet.engine.random import Generator, RandomStream
from fadenet.engine.state import (
    State,
    Sum,
    Variable,
    choose,
    columnwise,
    loop,
    may_be_nonzero,
    once,
    refreshed,
    repeat,
    when,
)
from fadenet.engine.table import Accumulator, Cycle, Table, as_arrays, pick
from fadenet.engine.trace import Target, TraceError
from fadenet.engine.tree import TreeNode, leaves, structure, tree_map
