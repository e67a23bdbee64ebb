"""Keeping a stream or a live node sound, whatever it is fed.

Readings beyond a limit count as missing. A step that still breaks the estimate is undone from a
snapshot, and taken again with less of its input. If the harm was done earlier and only shows now,
an older snapshot is used, and in the end the prior.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import leaves
from fadenet.engine.session import Session
from fadenet.scenario import Scenario
from fadenet.verbs.replay.clock import Mark, StreamClock

_LIMIT, _HIGHEST_LIMIT = 1e30, 1e150  # the first is under instruments' codes for an overload
_RUNAWAY = 1e6  # a growth of the estimate which, before a break, is taken for its beginning
_GENERATION = 64  # steps between the older snapshots
_PATIENCE = 4  # readings that a state may fail on, before an older one is tried on them

_REMEDY = "check the sensors, and that the rule is stable with its settings"
TROUBLES = {
    "huge": "a reading beyond ±{limit:g} counts as missing; check the sensor, or use larger units",
    "undone": f"the estimate overflowed, so the step was taken again with less input; {_REMEDY}",
    "older": f"the state had run away, so it goes on from an earlier one; {_REMEDY}",
    "prior": f"the state was broken, so it begins again from the prior; {_REMEDY}",
    "lost": "the estimate is not finite even from the prior; check the model and the rule",
}

# Takes the present step again from a state that had so many steps behind it.
Retake = Callable[[int], None]


def limit_of(scenario: Scenario) -> float:
    """The largest reading or estimate that is believed. A model in huge units raises it."""
    settings = [x for x in leaves(scenario.model) if isinstance(x, float | np.ndarray)]
    sizes = [abs(x).max(initial=0) for x in map(np.asarray, settings) if x.dtype.kind in "fc"]
    return min(max([_LIMIT, *(_RUNAWAY * float(size) for size in sizes)]), _HIGHEST_LIMIT)


def holds_nan(state: dict[str, np.ndarray]) -> bool:
    """An infinity can be a rule's honest "none so far", but a NaN never mends."""
    return any(np.isnan(array).any() for array in state.values())


class _Snapshot(NamedTuple):
    steps: int
    memory: bytes | None  # None before a session's first step, which sets the state up
    mark: Mark | None  # of the clock. Without one, the state is taken to be up to date


class Guard:
    """Watches a session that has not taken a reading yet. Call `keep` once a step is `due`.

    `reports` are views of the estimates and the variances that a step leaves.
    Until the first break, a snapshot is taken only `every` so many steps. What it has had to do
    comes back as keys of `TROUBLES`.
    """

    def __init__(
        self,
        session: Session,
        clock: StreamClock | None,
        limit: float,
        reports: tuple[np.ndarray, np.ndarray],
        every: int,
    ) -> None:
        self._session, self._clock, self.limit = session, clock, limit
        self._estimates, self._variances = reports
        self._memory, self._every = session.memory, every
        self._refusals, self._last_refusal = 0, 0
        self.begin(0)
        self._first = self._recent

    def begin(self, steps: int) -> None:
        """Forget all snapshots but the prior, as after resuming with so many steps behind."""
        memory = bytes(self._memory) if self._session.steps else None
        snapshot = _Snapshot(steps, memory, self._clock.mark() if self._clock else None)
        self._recent: Any = snapshot
        self._young = self._old = snapshot
        self.due, self._turn = steps + 1, steps + _GENERATION

    def keep(self, steps: int) -> None:
        """Take a snapshot of a sound state with so many steps behind it."""
        # A plain tuple, since a named one would double the time that this takes.
        self._recent = steps, self._memory.tobytes(), self._clock and self._clock.mark()
        self.due = steps + self._every
        if steps >= self._turn:
            self._old, self._young = self._young, _Snapshot(*self._recent)
            self._turn = steps + _GENERATION

    def reset(self, *prefixes: str) -> None:
        """Put the parts of the state whose names begin so back to how they started."""
        state = self._session.state()
        kept = {name: x.copy() for name, x in state.items() if not name.startswith(prefixes)}
        self._restore(self._first)
        for name, array in kept.items():
            state[name][:] = array

    def screen(self, *inboxes: np.ndarray | None) -> list[str]:
        """Mark the numbers beyond the limit as missing."""
        troubles = []
        for inbox in inboxes:
            if inbox is not None and (huge := np.isfinite(inbox) & (abs(inbox) > self.limit)).any():
                inbox[huge], troubles = np.nan, ["huge"]
        return troubles

    def broken(self) -> np.ndarray:
        """For each node, whether its last report is of no use."""
        sound = (abs(self._estimates) <= self.limit).all(-1) & np.isfinite(self._variances).all(-1)
        return np.asarray(~sound)

    def _restore(self, snapshot: _Snapshot) -> None:
        if snapshot.memory is None:
            self._session.steps = 0
        else:
            self._memory[:] = snapshot.memory

    def _try(self, snapshot: _Snapshot, retake: Retake) -> float:
        """The size of the estimate that the step gives from this snapshot; infinite if broken."""
        session, taken = self._session, self._session.steps
        session.steps -= 1
        self._restore(snapshot)
        if self._clock:
            self._clock.cover(snapshot.mark)
        retake(snapshot.steps)
        session.steps = taken
        if self.broken().any() or holds_nan(session.state()):
            return math.inf
        return float(abs(self._estimates).max())

    def _choices(self, retakes: Sequence[Retake]) -> Iterator[tuple[str, _Snapshot, Retake]]:
        """From the one that loses least. A prior that cannot be moved to the present holds now."""
        recent, priors = _Snapshot(*self._recent), [self._first, self._first._replace(mark=None)]
        ladder = [("undone", recent), ("older", self._old), *(("prior", x) for x in priors)]
        # The readings may be sound, and the state at fault. This is dear, so it gets rarer.
        if self._refusals >= _PATIENCE and self._refusals.bit_count() == 1:
            yield from ((*rung, retakes[0]) for rung in ladder)
        yield from ((*rung, retake) for rung in ladder for retake in retakes)

    def recover(self, step: int, retakes: Sequence[Retake]) -> str:
        """Mend a step that broke. Each of the `retakes` uses less input, and the last none."""
        if abs(step - self._last_refusal) > 2 * _GENERATION:
            self._refusals = 0
        self._refusals, self._last_refusal, self._every = self._refusals + 1, step, 1
        recent = _Snapshot(*self._recent)
        calm = min(self._try(snapshot, retakes[-1]) for snapshot in (recent, self._old))
        for trouble, snapshot, retake in self._choices(retakes):
            if self._try(snapshot, retake) < _RUNAWAY * max(calm, 1):
                (self.keep if trouble == "undone" else self.begin)(step + 1)
                return trouble
        self._try(recent, retakes[0])
        self.keep(step + 1)
        return "lost"
