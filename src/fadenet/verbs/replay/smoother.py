"""The Rauch–Tung–Striebel smoother: a pass back over the beliefs that a filter has left.

Given the next state, later readings tell nothing more of this one. So with a node's filtered
belief (x, P), the motion f with Jacobian F and noise Q, and its next smoothed belief (x', P'):

    C = P·Fᵀ·(F·P·Fᵀ + Q)⁻¹
    x ← x + C·(x' − f(x))
    P ← (I − C·F)·P·(I − C·F)ᵀ + C·(Q + P')·Cᵀ

This needs no reading and no message, so it serves every rule and strategy: whatever a node heard
from its neighbours is in its beliefs. The last line is a sum of squares, which stays positive even
where a node's next belief came from elsewhere, as in a swap.
"""

from dataclasses import dataclass, replace

import numpy as np

from fadenet.engine import (
    Launch,
    Process,
    Program,
    State,
    Table,
    Variable,
    execute,
    invert,
    loop,
    when,
)
from fadenet.logs import Log
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.sensors import wrap
from fadenet.rules.gaussian import pack, unpack
from fadenet.runtime import Plan
from fadenet.verbs.replay.program import ReplayProgram
from fadenet.verbs.replay.track import Recorder, Totals, Track, Wanted

Belief = tuple[np.ndarray, np.ndarray]  # a mean, and its covariance's upper triangle


@dataclass
class _Backward(Program):
    model: BoundStateSpace
    means: Table  # filtered, with a row for each step and node
    triangles: Table
    stride: int  # those rows in a step, of which a centre uses the first
    last: Table  # step
    track: Track

    def process(self) -> Process:
        return _Run(self)


class _Run(Process):
    def __init__(self, program: _Backward) -> None:
        self._program, self._recorder = program, Recorder(program.track)
        self._later = State(program.track.nodes)

    def _filtered(self, step: int, node: int) -> Belief:
        row = step * self._program.stride + node
        return self._program.means[row], self._program.triangles[row]

    def begin(self) -> None:
        self._recorder.begin()
        for node in loop(0, self._program.track.nodes):
            self._later[node] = self._filtered(self._program.last[0], node)

    def _moves(self, x: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """f(x), F and Q of all the moves that lead to a step, taken as one."""
        size = len(x)
        total = Variable((x, np.eye(size), pack(np.zeros((size, size)))))
        for motion in self._program.model.motions(step):
            x, jacobian, noise = total.value
            x, f = motion.linearised(x)
            total.value = x, f @ jacobian, pack(f @ unpack(noise) @ f.T + motion.covariance())
        x, jacobian, noise = total.value
        return x, jacobian, unpack(noise)

    def _smoothed(self, own: Belief, later: Belief, step: int, point: np.ndarray) -> Belief:
        """With the motion linearised at `point`. `step` is the later one."""
        angles, x, p = self._program.model.angles, own[0], unpack(own[1])
        moved, f, q = self._moves(point, step)
        if point is not x:
            moved = moved + f @ wrap(x - point, angles)
        cross = p @ f.T
        gain = cross @ invert(f @ cross + q)[0]
        rest = np.eye(len(x)) - gain @ f
        covariance = rest @ p @ rest.T + gain @ (q + unpack(later[1])) @ gain.T
        return x + gain @ wrap(later[0] - moved, angles), pack(covariance)

    def step(self, i: int) -> None:
        program, model = self._program, self._program.model
        step = program.last[0] - i
        for node in loop(0, program.track.nodes):
            for _ in when(i > 0):
                for _ in when(model.clock.moves[step + 1] > 0):  # else both steps have one state
                    own, later = self._filtered(step, node), self._later[node]
                    belief = self._smoothed(own, later, step + 1, own[0])
                    if model.searched and not model.motion.part.linear:
                        # During a search the filter's heading may be anything, so go by this one.
                        belief = self._smoothed(own, later, step + 1, belief[0])
                    self._later[node] = belief
            mean, triangle = self._later[node]
            self._recorder.add(step, node, mean, unpack(triangle))

    def end(self) -> None:
        self._recorder.end()


def smooth(
    plan: Plan, log: Log, first: int, wanted: Wanted, launch: Launch
) -> tuple[ReplayProgram, Track, Totals]:
    """The filter's program, the smoothed track, and the totals of both. Runs go one at a time."""
    assert isinstance(plan.model, BoundStateSpace)
    forward = ReplayProgram.of(plan, log, first, Wanted(None, 1, covariances=True))
    track, totals = Track.of(plan, log, 1 if plan.central else plan.nodes, wanted), Totals()
    assert forward.track.variances

    def advance(fraction: float) -> None:
        launch.progress(fraction / (2 * launch.runs))

    for run in range(launch.runs):
        one = replace(launch, runs=1, first=run, progress=advance)
        found = execute(forward, one)
        filtered = (Table(found.pop(x)) for x in (forward.track.estimates, forward.track.variances))
        last = Table([len(log.times) - 1])
        backward = _Backward(plan.model, next(filtered), next(filtered), plan.nodes, last, track)
        found |= execute(backward, replace(one, lanes=1))
        totals = {key: totals[key] + sums if run else sums for key, sums in found.items()}
    return forward, track, totals
