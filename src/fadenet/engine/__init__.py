"""Runs NumPy code once on symbolic arrays, and has LLVM compile it. Knows nothing of estimation."""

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
