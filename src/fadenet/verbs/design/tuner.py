"""The course of one estimator's design: searches in turn, each kept only if it gains."""

import functools
from collections.abc import Callable

import numpy as np

from fadenet.errors import InputError, NoTheory
from fadenet.results import Quantities, single
from fadenet.verbs.design.line_search import least
from fadenet.verbs.design.request import Request, Skipped
from fadenet.verbs.design.sampling import (
    BATCHES,
    Comparison,
    Horizon,
    batch_runs,
    compare,
    gain_db,
    seconds_to_simulate,
)
from fadenet.verbs.design.trial import Trial

_NOTHING = 1e-9  # a relative gain that is only rounding
_ALIKE, _WORTH_A_RECEIVER = 0.1, 1.0  # in dB
_WORSE_IN_THE_TAIL = (
    "some settings with less error in the steady state were left out, since they have more in the "
    "simulation's tail: to design for the steady state alone, give --settle"
)


class Tuner:
    """`given` is the user's estimator, and `best` the best so far."""

    method = "theory"
    steady = True  # whether `msd` is that of the steady state, and not of a tail
    precision = 0.01  # of a setting that is searched for

    def __init__(self, given: Trial, request: Request) -> None:
        self.given = self.best = given
        self.request = request
        self.found: Quantities = {}
        self.gains: dict[str, float] = {}  # in dB, of the searches that were kept
        self.skipped: dict[str, str] = {}
        self.notes: list[str] = []
        self.assumes: dict[str, None] = {}  # all that an approximate theory has
        self.comparison: Comparison | None = None

    def msd(self, trial: Trial) -> float:
        """Of the network. Infinite where it has none."""
        raise NotImplementedError

    def tail_msd(self, trial: Trial) -> float:
        """The same over the tail of the scenario's own simulation, which may be unsettled."""
        raise NotImplementedError

    def seconds(self) -> float:
        """Nominal, for one `msd`."""
        raise NotImplementedError

    def horizon(self) -> Horizon:
        """Of a simulation that compares `given` with `best`."""
        raise NotImplementedError

    def run(self, candidates: list[np.ndarray]) -> None:
        """Make the searches. `candidates` are weights on the links that are worth a try."""
        raise NotImplementedError

    def rank(self, trial: Trial) -> tuple[bool, float]:
        """Whether it misses a requirement, and its MSD. Less is better."""
        return False, self.msd(trial)

    def screened(self, trial: Trial) -> tuple[bool, float]:
        """Its `rank`, as nearly as a search needs it."""
        return self.rank(trial)

    def afford_search(self, trials: int) -> None:
        self.request.afford(trials * self.seconds())

    def prefers(self, trial: Trial) -> bool:
        (late, msd), best = self.rank(trial), self.rank(self.best)
        return (late, msd * (1 + _NOTHING)) < best and self._spares_the_tail(trial)

    def accepts(self, trial: Trial) -> bool:
        """Whether it is sure to be no worse than `best`."""
        late, msd = self.rank(trial)
        return (late, msd * (1 - _NOTHING)) <= self.rank(self.best) and self._spares_the_tail(trial)

    def _spares_the_tail(self, trial: Trial) -> bool:
        """A settling time that was asked for takes the place of the scenario's own horizon."""
        if self.request.settle or self.tail_msd(trial) <= self.tail_msd(self.best) * (1 + _NOTHING):
            return True
        if _WORSE_IN_THE_TAIL not in self.notes:
            self.notes.append(_WORSE_IN_THE_TAIL)
        return False

    def lesser_tails(self) -> tuple[float, float] | None:
        """The MSDs over the tail before and after, if that gains less than the steady state."""
        if self.request.settle or not self.gains:
            return None
        before, after = map(self.tail_msd, (self.given, self.best))
        steady = gain_db(self.msd(self.given), self.msd(self.best))
        return (before, after) if gain_db(before, after) < steady - _ALIKE else None

    def keep(self, search: str, trial: Trial) -> None:
        gain = gain_db(self.msd(self.best), self.msd(trial))
        self.gains[search], self.best = self.gains.get(search, 0.0) + gain, trial

    def offer(self, search: str, *trials: Trial) -> None:
        """Keep the best of these trials, if it is better than `best`."""
        if trial := next(filter(self.prefers, sorted(trials, key=self.rank)), None):
            self.keep(search, trial)

    def attempt(self, search: str, work: Callable[[], object], applies: bool = True) -> None:
        """Do the work of a search if it was asked for. If it cannot be done, note the reason."""
        if search not in self.request.wanted:
            return
        if not applies:
            if self.request.named and len(self.request.wanted) == 1:
                self.skipped[search] = "it does not apply to this estimator"
            return
        try:
            work()
        except (Skipped, NoTheory) as reason:
            self.skipped[search] = str(reason)

    def cost(self, build: Callable[[float], Trial], value: float) -> float:
        """The MSD. It is infinite for a value that is refused, or gives up a requirement."""
        try:
            trial = build(value)
        except InputError:
            return np.inf
        late, msd = self.screened(trial)
        return np.inf if late > self.rank(self.best)[0] else msd

    def along(
        self,
        build: Callable[[float], Trial],
        grid: list[float] | np.ndarray,
        precision: float | None = None,
    ) -> float:
        """The best value of one setting."""
        return least(functools.partial(self.cost, build), grid, precision or self.precision)

    def threshold(self) -> None:
        self.afford_search(25)
        start = self.best

        @functools.cache
        def build(level: float) -> Trial:
            return start.replace({"links.threshold": level})

        self.offer("threshold", build(self.along(build, start.thresholds())))

    def suggest_equaliser(self) -> None:
        """It is other hardware, so it is proposed, and stays out of the improved scenario."""
        self.request.afford(4 * self.seconds())
        level = float(f"{self.given.powers()[0] / 10:.2g}")  # drops a tenth under Rayleigh fading
        changes = {"links.receiver": "equalise", "links.threshold": level}
        for start in dict.fromkeys((self.best, self.given)):  # new weights may shun the links
            msd = self.msd(start.replace(changes))
            if gain_db(self.msd(start), msd) > _WORTH_A_RECEIVER:
                self.found |= {"equalised_threshold": single(level), "equalised_msd": single(msd)}
                whose = "the new" if self.gains and start is self.best else "your"
                self.notes.append(
                    'if the receivers can know each gain, set receiver = "equalise" and '
                    f"threshold = {level:g} on the links, and design again: with {whose} "
                    f"settings, that alone gives {gain_db(msd, 1):z.2f} dB"
                )
                return

    def slowdown(self, trial: Trial) -> float:
        """How many times as long as `best` it takes to settle, where that is known."""
        return 1.0

    def weigh_cooperation(self) -> None:
        """Links can pay in speed too: an ideal ring has a lone node's MSD, many times sooner."""
        alone = self.best.isolated()
        self.found["isolated_msd"] = single(msd := self.msd(alone))
        if not 0 < msd < np.inf:
            return
        benefit, slowdown = gain_db(msd, self.msd(self.best)), self.slowdown(alone)
        # A step that is k times as large settles k times sooner, with k times the MSD.
        as_quick = msd * slowdown / min(2, alone.plan.nodes**0.5)
        if benefit < _ALIKE and as_quick < self.msd(self.best):
            slower = f", though it takes {slowdown:.1f} times as long to settle"
            self.notes.append(
                'cooperation does not pay on these links: with the same steps, "isolated" sends '
                f"nothing and gives {gain_db(msd, 1):z.2f} dB" + slower * (slowdown > 1.05)
            )

    def seconds_to_compare(self) -> float:
        return seconds_to_simulate(self.given, self.horizon(), 2 * BATCHES * batch_runs(self.given))

    def check(self) -> None:
        self.request.afford(self.seconds_to_compare())
        self.comparison = compare(self.given, self.best, self.horizon(), self.request)
