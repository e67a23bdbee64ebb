"""Runs a plain function through the engine."""

import numpy as np

from fadenet.engine import (
    Accumulator,
    Launch,
    Process,
    Program,
    RandomStream,
    Table,
    Variable,
    execute,
)
from fadenet.engine.array import asarray
from fadenet.parts.own import call_own


def as_own(function):
    return lambda *arguments: call_own("function", lambda f, *x: f(*x), function, *arguments)


class Mapped(Program, Process):
    def __init__(self, function, tables, rows, width):
        self.function, self.tables, self.totals = function, tables, Accumulator(rows, width)

    def process(self):
        return self

    def step(self, i):
        # Through a variable, the inputs become values of each lane.
        result = self.function(*Variable(tuple(table[i] for table in self.tables)).value)
        self.totals.add(i, np.real(result), np.imag(result))


def compiled_rows(function, *stacks, shape=(), **launch):
    """function(*row) for each row of the stacks."""
    rows, size = len(stacks[0]), int(np.prod(shape))
    program = Mapped(function, tuple(map(Table, stacks)), rows, 2 * size)
    (sums,) = execute(program, Launch(1, rows, **{"lanes": 4, **launch})).values()
    result = np.empty((rows, size), complex)
    result.real, result.imag = sums[:, :size], sums[:, size:]
    return result.reshape(rows, *shape)


def assert_compiles_to_numpy(function, *arguments, tolerance=1e-12, own=False, **launch):
    """If it is a user's `own`, it must also pass the checks on such code."""
    with np.errstate(all="ignore"):
        expected = np.asarray(function(*(np.array(x)[()] for x in arguments)))

    def checked(*traced):
        result = asarray(as_own(function)(*traced) if own else function(*traced))
        assert (result.shape, result.dtype.kind) == (expected.shape, expected.dtype.kind)
        return result

    stacks = [np.asarray(x)[None] for x in arguments]
    (actual,) = compiled_rows(checked, *stacks, shape=expected.shape, **launch)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


class Drawing(Program):
    def __init__(self, draw, purposes, rows, width):
        self.draw, self.purposes, self.rows, self.totals = (
            draw,
            purposes,
            rows,
            Accumulator(rows, width),
        )

    def process(self):
        program, streams = self, [RandomStream(purpose) for purpose in self.purposes]

        class Run(Process):
            def begin(self):
                for stream in streams:
                    stream.start()

            def step(self, i):
                program.totals.add(i if program.rows > 1 else 0, program.draw(*streams))

        return Run()


def draws(draw, steps, width=1, runs=1, purposes=("test",), summed=False, **launch):
    """draw(*streams) at each step, summed over the runs and, if asked, over the steps."""
    program = Drawing(draw, purposes, 1 if summed else steps, width)
    (sums,) = execute(program, Launch(runs, steps, **launch)).values()
    return sums
