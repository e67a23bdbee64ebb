"""When each step happens, and which moves lead to it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fadenet.engine import Table, TreeNode, loop
from fadenet.errors import InputError
from fadenet.models.bound import DataOutline
from fadenet.models.state_space.inputs import Inputs, Spans
from fadenet.models.state_space.motions import Tick

MOST_MOVES = 1_000_000_000
MOST_SPANS = 1024  # between two steps of a stream
OFF_GRID = 0.01  # of a period
_SPARSEST = 1000  # periods in the usual gap, beyond which a few short gaps are a coincidence
_MOST_SKIPPED = 4  # the shortest gap between whole times that are still taken to count steps


def _spacings(times: np.ndarray, start: float) -> np.ndarray:
    """Between the times. The start counts only if they are all one."""
    gaps = np.diff(times) if times[-1] > times[0] else times[:1] - start
    return gaps[gaps > 0]


def _count_steps(spacings: np.ndarray) -> bool:
    """Whether these are the gaps of a counter, such as 0, 2, 5, of which none happens to be 1."""
    if not (len(spacings) and 1 < spacings.min() <= _MOST_SKIPPED and spacings.max() <= MOST_MOVES):
        return False
    return not (spacings % 1).any() and np.gcd.reduce(spacings.astype(int)) == 1


def _grid(times: np.ndarray, start: float, why: str) -> tuple[float, np.ndarray]:
    """The times' spacing, and how many of it lead to each."""

    def doubt(problem: str) -> InputError:
        return InputError(f"{why}, but {problem}; give the length of a step as data.period")

    gaps, spacings = np.diff(times, prepend=start), _spacings(times, start)
    single = spacings[spacings < 1.5 * spacings.min()] if len(spacings) else [1.0]
    # A spacing that occurs, unlike a mean of two.
    period = 1.0 if _count_steps(spacings) else np.quantile(single, 0.5, method="lower")
    moves = np.rint(gaps / period)
    if (stray := abs(gaps / period - moves) > OFF_GRID)[1:].any():
        time = times[1 + np.argmax(stray[1:])]
        raise doubt(f"time {time:.15g} lies on no grid of spacing {period:g}")
    if stray[0]:
        raise doubt(f"prior.time is {gaps[0] / period:g} spacings of {period:g} before the log")
    rare = len(spacings) > 2 and len(single) < max(2, len(spacings) / 10)
    if rare and (usual := np.median(spacings)) > _SPARSEST * period:
        raise doubt(f"the times are mostly about {usual:g} apart, and seldom {period:g}")
    return period, moves


def grid_remark(times: np.ndarray, start: float, period: float | None) -> str:
    """What `periods` assumes of these times, if that is not plain from them."""
    if not period:
        counter = _count_steps(_spacings(times, start))
        return "no two times are 1 apart, but that was taken for data.period" * bool(counter)
    counts = (times - start) / period
    if not len(stray := np.unique(times[abs(counts - np.rint(counts)) > OFF_GRID])):
        return ""
    return (
        f"times between two steps of {period:g} were taken at the nearer one: {len(stray):,}, "
        f"the first {stray[0] - times[0]:g} s into the log"
    )


def periods(
    times: np.ndarray, start: float, period: float | None, why: str
) -> tuple[float, np.ndarray]:
    """The period, by default the times' spacing, and how many lie between the start and each."""
    if period:
        reached = np.floor((times - start) / period + 0.5)
    else:
        period, moves = _grid(times, start, why)
        reached = np.cumsum(moves)
    if reached[-1] > MOST_MOVES:
        raise InputError(
            f"this spans {reached[-1]:.3g} periods of {period:g}; the limit is {MOST_MOVES:,}"
        )
    return float(period), reached.astype(int)


def in_moves(inputs: Inputs, times: np.ndarray, reached: np.ndarray, period: float) -> Inputs:
    """The inputs, each with the first move that it holds for in place of its time.

    A move takes the inputs that hold as it begins. The steps, at `times` and after so many moves as
    `reached` says, may lie a little off the grid. So each input is placed from the step before it.
    """
    before = np.maximum(np.searchsorted(times, inputs.times, "right") - 1, 0)
    later = np.ceil((inputs.times - times[before]) / period - OFF_GRID)
    moves = np.clip(reached[before] + later, reached[0], np.append(reached[1:], 2**62)[before])
    return Inputs(moves.astype(int), inputs.values)


@dataclass
class Clock(TreeNode):
    """The times of the steps, and the moves of the state between them.

    A motion in continuous time makes one move over each gap, however long. One in discrete time
    makes a move for each period in the gap. Steps that share a time have no move between them.
    """

    times: Table
    reached: Table  # how many moves lie before the prior, the first step, the second, …
    moves: Table  # that lead to a step
    elapsed: Table  # in each of them
    spans: Spans | None = None  # for a motion that has inputs

    @classmethod
    def of(cls, outline: DataOutline, prior_time: float | None, continuous: bool) -> "Clock":
        times, inputs = outline.times, outline.inputs
        start = times[0] if prior_time is None else prior_time
        if start > times[0]:
            raise InputError(
                f"found {start:g}; expected at most the first time, {times[0]:g}", "prior.time"
            )
        if continuous:
            gaps = np.diff(times, prepend=start)
            reached, elapsed = np.append(0, np.cumsum(gaps > 0)), Table(gaps)
            spans = inputs and Spans.of(np.append(start, times), inputs)
        else:
            period, counts = periods(times, start, outline.period, "the motion is in discrete time")
            reached, elapsed = np.append(0, counts), Table.constant(period)
            spans = inputs and Spans.of(
                reached, in_moves(inputs, np.append(start, times), reached, period)
            )
        return cls(Table(times), Table(reached), Table(np.diff(reached)), elapsed, spans)

    def of_one_step(self, spans: int = MOST_SPANS) -> "Clock":
        """A clock whose tables describe one step, and are set anew before each."""
        times, reached, moves, elapsed = map(Table.constant, (0.0, 0, 0, 0.0))
        return Clock(times, reached, moves, elapsed, self.spans and self.spans.blank(spans))

    def ticks(self, step: int) -> Iterator[Tick]:
        """A loop over the moves that lead to a step."""
        last, elapsed, spans = self.reached[step + 1], self.elapsed[step], self.spans

        def periods_between(first: int, stop: int, inputs: np.ndarray | None) -> Iterator[Tick]:
            for move in loop(first, stop):
                yield Tick(move, self.times[step] - (last - move) * elapsed, elapsed, inputs)

        if spans is None:
            yield from periods_between(last - self.moves[step], last, None)
            return
        for span in loop(spans.first[step], spans.stop[step]):
            start, length, inputs = spans.starts[span], spans.lengths[span], spans.values[span]
            if spans.count_moves:
                yield from periods_between(start, start + length, inputs)
            else:
                yield Tick(last - 1, start, length, inputs)
