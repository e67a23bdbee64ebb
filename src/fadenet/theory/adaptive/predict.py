"""The theory of one adaptive estimator that is not plain LMS, as named quantities."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Process, Program, Target, traced
from fadenet.errors import InputError, NoTheory
from fadenet.models import GenerativeRegression, NodeSnapshot
from fadenet.parts.own import own_code_in
from fadenet.results import Quantities, single
from fadenet.results.assumptions import QUANTISER, Untrusted
from fadenet.runtime import Executor, Plan
from fadenet.scenario import Simulation
from fadenet.theory.adaptive.approximate import Approximation
from fadenet.theory.adaptive.closure import Closure
from fadenet.theory.adaptive.curves import Curves
from fadenet.theory.adaptive.exact import Exact, Settled
from fadenet.theory.adaptive.points import NoiseQuantiles
from fadenet.theory.adaptive.rounding import require_noise_like
from fadenet.theory.limits import COSTLY_CURVES, MOST_NODE_VALUES, TooCostly, TooLarge, require
from fadenet.theory.lms.quantities import curve_quantities, steady_quantities
from fadenet.theory.lms.steady import SteadyState
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.moments import Scorer
from fadenet.theory.symbolic.timeline import Timeline, timeline_of
from fadenet.theory.threads import threads_for

MOST_VARIABLES = 1024  # real numbers in the joint covariance
_ROUGH_POINTS, _MOST_ROUGH_STRETCHES = 1 << 12, 200


@dataclass
class _Trial(Program):
    """A step as it is simulated. Tracing it checks that a user's code is a pure function."""

    plan: Plan
    world: GenerativeRegression

    def process(self) -> Process:
        return _Unscored(self)


class _Unscored(Process):
    def __init__(self, program: _Trial) -> None:
        self._sampler, self._executor = program.world.sampler(), Executor(program.plan, self)
        self.sample = self._sampler.sample

    def begin(self) -> None:
        self._sampler.begin()
        self._executor.begin()

    def step(self, i: int) -> None:
        self._sampler.advance(i)
        self._executor.step(i)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None: ...

    def after(self, snapshot: NodeSnapshot) -> None:
        snapshot.algorithm.estimate(snapshot.state)


def _steady(settled: Settled, timeline: Timeline, data: SymbolicData) -> SteadyState:
    """The errors are their means over a cycle."""
    errors, (_, mean, square) = np.full((3, data.world.nodes), np.nan), settled.stability
    if not settled.reason:
        score, jumps = Scorer(data), timeline.stretches[-1].jumps
        errors = np.mean([score(x, jumps) for x in settled.passages], axis=0) * settled.share
        if not np.isfinite(errors).all():
            raise NoTheory("the steady state overflows double precision")
    msd, emse, bias = errors
    return SteadyState(not settled.reason, settled.reason, square, mean, msd, emse, np.sqrt(bias))


def _timeline(plan: Plan, data: SymbolicData, iterations: int) -> Timeline:
    """A linear rule with too many terms, as of many shared readings, is sampled instead."""
    try:
        timeline = timeline_of(plan, data, iterations)
    except TooLarge:
        timeline = timeline_of(plan, data, iterations, sampled=True)
    require(timeline.layout.size, MOST_VARIABLES, "the count of real numbers in the nodes' states")
    return timeline


def _quantities(
    plan: Plan, data: SymbolicData, iterations: int, curves: bool, delay_line: bool
) -> Quantities:
    timeline, notes = _timeline(plan, data, iterations), list[str]()
    noise = np.full(plan.nodes, np.nan)
    with contextlib.suppress(NoTheory):  # a robust rule has an error under noise of any law
        noise = data.noise_variances
    with threads_for(timeline.layout.size):
        solver = (
            Exact(timeline, data)
            if timeline.layout.exact
            else Approximation(timeline, data, delay_line)
        )
        settled = solver.steady_state()
        if QUANTISER in timeline.assumes:
            require_noise_like(timeline, data, settled)
        quantities = steady_quantities(_steady(settled, timeline, data), noise, plan.honest)
        if not timeline.repeats:
            del quantities["stable"], quantities["mean_stable"]
        try:
            if curves:
                errors = solver.curves(iterations, notes).swapaxes(0, 1)
                errors[2] **= 0.5
                nodes = errors if errors[0].size <= MOST_NODE_VALUES else None
                network = errors[:, :, plan.honest].mean(axis=2)
                quantities |= curve_quantities(network, nodes, noise, plan.honest)
        except TooCostly:
            notes.append(COSTLY_CURVES)
        except Untrusted as error:
            notes.append(f"the learning curves are left out: {error}")
    texts = {"note": notes, "assumes": timeline.assumes}
    return quantities | {name: single("; ".join(text)) for name, text in texts.items()}


@contextlib.contextmanager
def _covered(plan: Plan, world: GenerativeRegression) -> Iterator[None]:
    """Raises `NoTheory` for what is plainly beyond the theory, or fails to compile in the block."""
    if plan.reliability:
        raise NoTheory("nodes fail; the theory needs them all to work")
    numbers = plan.nodes * world.sensing.size * (1 + world.sensing.complex)
    require(numbers, MOST_VARIABLES, "the count of real numbers in the nodes' estimates")
    try:
        yield
    except InputError as error:  # which a simulation on NumPy may well get past
        raise NoTheory(f"it cannot be compiled: {error}") from None


@np.errstate(all="ignore")  # an unstable network overflows, and that is a result
def predict_adaptive(
    plan: Plan, world: GenerativeRegression, settings: Simulation, curves: bool, delay_line: bool
) -> Quantities:
    """Raises `NoTheory`, which names the assumption that fails.

    With `delay_line`, the world's independent regressors stand for those of one.
    """
    with _covered(plan, world):
        if any(True for _ in own_code_in((plan, world))):
            traced(_Trial(plan, world), Target())
        return _quantities(plan, SymbolicData(world), settings.iterations, curves, delay_line)


@np.errstate(all="ignore")
def rough_msd_curve(plan: Plan, world: GenerativeRegression, iterations: int) -> np.ndarray:
    """In strides and with few points, and with no steady state by which to judge its trust."""
    with _covered(plan, world):
        timeline = _timeline(plan, data := SymbolicData(world), iterations)
        if not timeline.repeats or len(timeline.stretches) > _MOST_ROUGH_STRETCHES:
            raise NoTheory("the step keeps changing with time, so strides save nothing")
        if timeline.layout.size < len(timeline.layout.variables):
            raise NoTheory("only a steady state tells when a matrix may be held at its mean")
        closure = Closure(timeline, data, NoiseQuantiles(data), _ROUGH_POINTS)
        try:
            with threads_for(timeline.layout.size):
                return Curves(closure, None, rough=True).errors(iterations)[:, 0]
        except TooCostly:
            raise NoTheory(COSTLY_CURVES) from None
