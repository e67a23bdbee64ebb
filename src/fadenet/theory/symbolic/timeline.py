"""Which step each iteration takes. Most algorithms have one; a schedule or a counter makes more."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.runtime import Plan
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.layers import Layers, StateLayout, needed
from fadenet.theory.symbolic.moments import Moments, StepMap
from fadenet.theory.symbolic.polynomial import CONSTANT, Known, Number, terms_of, value_of
from fadenet.theory.symbolic.tracing import Field, Retrace, Step, Tracer

MOST_STEPS = 64  # that differ in what the code does
MOST_PERIOD = 1000
MOST_UNREPEATED = 20_000  # iterations that are followed one by one
_PATIENCE = 3000  # iterations for the known numbers to settle, if the scenario has fewer
_SAME = 1e-14


class Stretch(NamedTuple):
    """Iterations in which a cycle of steps repeats. The first may follow a jump of the truth."""

    cycle: list[StepMap]
    cycles: int
    jumps: int  # that the truth has made
    follows_jump: bool


@dataclass
class Timeline:
    """All of an estimator's iterations as maps of its moments. `start` makes the first state."""

    start: StepMap
    stretches: list[Stretch]  # up to the last jump, and on until the steps repeat
    repeats: bool  # whether the last stretch goes on for ever
    layout: StateLayout
    assumes: list[str]

    def first_moments(self) -> Moments:
        return self.start.passed(Moments(np.zeros(0), np.zeros((0, 0)))).moments

    def after_jump(self, moments: Moments) -> Moments:
        """A jump sets the truth anew, which undoes its drift."""
        covariance, drift = moments.covariance.copy(), self.layout.drift
        covariance[drift] = covariance[:, drift] = 0
        return Moments(moments.mean, covariance)


def _period(x: Number, number: Known) -> tuple[int, bool]:
    """After how many steps x repeats, and whether it has then grown by a whole number.

    The period is 0 if it may never do either. Of a step's number, only the remainders repeat.
    """
    period, grows = 1, False
    for (_, atoms), coefficient in terms_of(x).items():
        for atom in filter(lambda atom: isinstance(atom, Known), atoms):
            own, growing = _period_of_atom(atom, number)  # type: ignore[arg-type]
            whole = len(atoms) == 1 and coefficient == round(coefficient.real)
            period, grows = math.lcm(period, own if whole or not growing else 0), grows or growing
    return period, grows


def _period_of_atom(atom: Known, number: Known) -> tuple[int, bool]:
    if not atom.inputs:
        return 1, atom is number
    periods, growing = zip(*(_period(x, number) for x in atom.inputs), strict=True)
    if not any(growing) or atom.function is np.positive:
        return math.lcm(*periods), any(growing)
    divisor = terms_of(atom.inputs[-1])
    whole = divisor.keys() == {CONSTANT} and divisor[CONSTANT] == round(divisor[CONSTANT].real)
    if whole and atom.function in (np.remainder, np.floor_divide):
        return periods[0] * round(divisor[CONSTANT].real), atom.function is np.floor_divide
    return 0, True


class _Visit(NamedTuple):
    step: Step
    values: dict[int, float]  # of the known numbers


class _Walk:
    """Follows the known numbers, and traces a step wherever no earlier one's guards hold."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self.steps = tracer, list[Step]()
        self._values: dict[int, float] = {
            k: value_of(x, {}) for k, x in tracer.start.knowns.items()
        }

    def _step(self, candidates: list[Step], jumps: int, values: dict[int, float]) -> Step:
        for step in candidates:
            if all(value_of(x, values) == value for x, value in step.guards):
                return step
        if len(self.steps) == MOST_STEPS:
            raise NoTheory(f"the step changes with time, in over {MOST_STEPS} ways")
        self.steps.append(step := self._tracer.traced(jumps, values))
        candidates.append(step)
        return step

    def _own_period(self, step: Step) -> int:
        """Of all that it takes from the step's number. It is 0 if that may never repeat."""
        _, formulas = needed([step], step.variables.values())
        numbers = [*(x for x, _ in step.guards), *step.knowns.values(), *formulas]
        periods = (_period(x, self._tracer.number) for x in numbers)
        return math.lcm(*(0 if grows else period for period, grows in periods))

    def between(self, start: int, stop: int, jumps: int) -> tuple[list[_Visit], int]:
        """The visits from `start` until they repeat or reach `stop`, and their period or 0."""
        visits, states, candidates, period = list[_Visit](), [], list[Step](), 1
        for i in range(start, stop):
            if i - start >= MOST_UNREPEATED:
                raise NoTheory(
                    f"the step changes with time for over {MOST_UNREPEATED:,} iterations"
                )
            values, count = self._values | {self._tracer.number: i}, len(candidates)
            visits.append(_Visit(step := self._step(candidates, jumps, values), values))
            if len(candidates) > count:
                period = math.lcm(period, self._own_period(step))
            states.append(np.array([*self._values.values()]))
            self._values = {k: value_of(x, values) for k, x in step.knowns.items()}
            if 0 < period <= min(len(visits), MOST_PERIOD):
                now = np.array([*self._values.values()])
                if (abs(now - states[-period]) <= _SAME * abs(now)).all():
                    place = len(visits) - period + (stop - i - 1) % period
                    self._values = dict(zip(self._values, states[place], strict=True))
                    return visits, period
        return visits, 0


def _timeline(tracer: Tracer, data: SymbolicData, iterations: int) -> Timeline:
    since = data.world.since.values.tolist() if data.world.since else [0]
    stops, walk, spans = [*since[1:], max(iterations, since[-1] + _PATIENCE)], _Walk(tracer), []
    for jumps, (start, stop) in enumerate(zip(since, stops, strict=True)):
        spans.append((stop - start, *walk.between(start, stop, jumps)))
    layout = StateLayout.of(walk.steps, data.drift)
    layers = {step: Layers(step, layout) for step in walk.steps}
    stretches, period = [], 0
    for jumps, (length, visits, period) in enumerate(spans):
        lead = len(visits) - period
        maps = [StepMap(layers[x.step], x.values, k >= lead) for k, x in enumerate(visits)]
        parts = [([x], 1) for x in maps[:lead]]
        if period:
            count, rest = divmod(length - lead, period)
            last = jumps == len(spans) - 1
            parts.append((maps[lead:], count + last))
            parts += [([x], 1) for x in maps[lead : lead + rest * (not last)]]
        stretches += [Stretch(*x, jumps, jumps > 0 and not k) for k, x in enumerate(parts)]
    start_map = StepMap(Layers(tracer.start, layout, first=True), {}, False)
    return Timeline(start_map, stretches, period > 0, layout, list(tracer.assumes))


def timeline_of(plan: Plan, data: SymbolicData, iterations: int, sampled: bool = False) -> Timeline:
    """Raises `NoTheory` if some exchange is not linear, or a link has no moments.

    If `sampled`, a rule's adaptation becomes a `Call` even if it is affine.
    """
    if plan.wiring.cycle and (epochs := plan.wiring.cycle.values[0, 1]) > MOST_STEPS:
        raise NoTheory(f"the network has {epochs:,} forms in turn; the limit is {MOST_STEPS}")
    random: set[Field] = set()
    while True:
        try:
            return _timeline(Tracer(plan, data, random, sampled), data, iterations)
        except Retrace as wrong:
            random |= wrong.fields
