"""The design of an LMS estimator, from its exact theory."""

import functools
from dataclasses import replace

import numpy as np

from fadenet.errors import NoTheory
from fadenet.results import Quantity, by_node, single
from fadenet.scenario.scenario import MOST_ITERATIONS
from fadenet.theory.lms import steady_state
from fadenet.verbs.design import margins
from fadenet.verbs.design.descent import descend
from fadenet.verbs.design.gradient import Unsettled
from fadenet.verbs.design.line_search import least
from fadenet.verbs.design.request import CHEAP, Request, Skipped
from fadenet.verbs.design.sampling import Horizon
from fadenet.verbs.design.sensitivity import seconds_to_differentiate, sensitivity_of
from fadenet.verbs.design.stability import SETTLED, seconds_to_solve, settling_time
from fadenet.verbs.design.steps import CommonStep, rough_best
from fadenet.verbs.design.tail import NEGLIGIBLE, leftover, tail_msd, transient_of
from fadenet.verbs.design.trial import Trial
from fadenet.verbs.design.tuner import Tuner

_SETTLINGS = 3  # before a simulation's tail, so that 120 dB of the start have gone
_SHORTEST_TAIL = 200
_NOTABLE = 0.1  # of the MSD, for what is left of a transient
_ROOM = 0.01  # the least share of the MSD that a design is expected to leave
_EVALUATIONS = (100, 600)  # of a descent: as a rule, and at most if it was asked for by name


def _with_common_step(trial: Trial) -> Trial:
    """Some rules for the weights depend on how the steps differ."""
    return trial.replace({"rule.step": 1.0})


def _readable(steps: np.ndarray) -> list[float]:
    return [float(f"{step:.5g}") for step in steps]


def _settling(trial: Trial) -> float:
    try:
        return settling_time(trial.steady)
    except NoTheory:
        return np.inf


class ExactTuner(Tuner):
    """Raises `NoTheory` unless the theory applies, as it is or with a threshold.

    A trial's MSD is that of its steady state, which a tiny step could lower for ever. So a trial
    that takes over `_limit` iterations to settle ranks after all that do not.
    """

    def __init__(self, given: Trial, request: Request) -> None:
        super().__init__(given, request)
        self._obstacle, self._tails = "", functools.cache(tail_msd)
        self._common = functools.cache(lambda trial: CommonStep(_with_common_step(trial).recursion))
        try:
            _ = given.steady
        except NoTheory as error:
            if not (given.equalises and "threshold" in request.wanted):
                raise
            self._obstacle = str(error)
            start = given.replace({"links.threshold": float(given.thresholds()[2])})
            _ = start.steady
            self.keep("threshold", start)
        settings, own = given.scenario.simulation, _settling(given)
        # Unless told otherwise, it must still settle in the user's own simulation.
        self._run_in = settings.iterations - settings.tail_length
        slowest = transient_of(given).slowest(self._run_in, NEGLIGIBLE * _ROOM * self._scale())
        usual = max(min(self._run_in / _SETTLINGS, SETTLED / slowest if slowest else np.inf), 1)
        self._limit = request.settle or (max(usual, own) if own < np.inf else usual)

    def _scale(self) -> float:
        """The MSD to improve on. An unstable start has none, so it is that of a fair step."""
        if (msd := self.msd(self.best)) == np.inf and "step" in self.request.wanted:
            common = self._common(self.best)
            msd = common.msd(common.fastest)
        return msd or np.inf

    def tail_msd(self, trial: Trial) -> float:
        return np.inf if self.msd(trial) == np.inf else self._tails(trial)

    def msd(self, trial: Trial) -> float:
        return np.inf if _settling(trial) == np.inf else float(trial.steady.msd.mean())

    def rank(self, trial: Trial) -> tuple[bool, float]:
        return _settling(trial) > self._limit * (1 + 1e-9), self.msd(trial)

    def slowdown(self, trial: Trial) -> float:
        return _settling(trial) / max(_settling(self.best), 1)

    def seconds(self) -> float:
        return 2 * seconds_to_solve(self.best.recursion)

    def horizon(self) -> Horizon:
        """The scenario's own if the gain is that of its tail, and else one in which both settle."""
        if self.lesser_tails():
            settings = self.given.scenario.simulation
            return Horizon(settings.iterations, settings.tail_length)
        stable = [trial for trial in (self.given, self.best) if self.msd(trial) < np.inf]
        slowest, transient = max([1.0, *map(_settling, stable)]), transient_of(self.given)
        ends = [transient.since.max(initial=0) + _SETTLINGS * slowest]
        ends += [
            transient.end(trial.steady.log_radius, NEGLIGIBLE * self.msd(trial))
            for trial in stable
            if self.msd(trial)
        ]
        tail = max(_SHORTEST_TAIL, round(slowest))
        if (iterations := round(max(ends)) + tail) > MOST_ITERATIONS:
            raise Skipped(f"it would take {iterations:,} iterations to settle")
        return Horizon(iterations, tail)

    def run(self, candidates: list[np.ndarray]) -> None:
        given, wanted = self.given, self.request.wanted
        if self._obstacle:
            self.found["reason"] = single(f"there is no theory: {self._obstacle}")
        else:
            self.attempt("step", self._survey)
            self.attempt("margins", self._margins, len(given.hops) > 0)
            self.attempt("shares", self._shares)
        if "step" in wanted:
            self.attempt("threshold", self._threshold_and_step, given.equalises)
        self.attempt("step", self._step)
        self.attempt("threshold", self.threshold, given.equalises)
        several = given.plan.nodes > 1 and not given.plan.central
        found_with_weights = given.mixes_by_weights and "weights" in wanted
        if not found_with_weights:
            self.attempt("node-steps", self._node_steps, several)
        self.attempt("weights", self._weights, given.mixes_by_weights)
        self.attempt("check", self.check, bool(self.gains))
        if len(given.hops):
            self.weigh_cooperation()
        for name, trial in (("given", given), ("improved", self.best)):
            self.found[f"{name}_settling"] = single(_settling(trial))
        if _settling(self.best) > 1.1 * _settling(given) + 1 and not self.request.settle:
            self.notes.append(
                "it settles more slowly than before: to prevent that, give "
                f"--settle {np.ceil(_settling(given)):.0f}"
            )
        if self.gains and 0 < _NOTABLE * self.msd(self.best) < self._unsettled():
            self.notes.append(
                f"the simulation's tail starts at iteration {self._run_in:,}, before the error "
                "has settled: to see this MSD in a simulation, raise simulation.iterations"
            )
        if self.request.settle and self.rank(self.best)[0]:
            self.notes.append(
                f"no setting was found that settles within {self._limit:,} iterations"
            )

    def _unsettled(self) -> float:
        """How far the MSD of `best` is from its steady state in the tail."""
        if (msd := self.msd(self.best)) == np.inf:
            return 0.0
        return leftover(self.best) if self.request.settle else abs(self.tail_msd(self.best) - msd)

    def _threshold_and_step(self) -> None:
        """Together, since both can trade speed for a lower MSD, and the step does it better.

        On its own, the threshold would spend all the time that there is on silencing the links.
        """
        self.request.afford(60 * self.seconds())
        start, common = self.best, _with_common_step(self.best)
        steps = start.recursion.steps

        @functools.cache
        def tuned(level: float) -> tuple[float, float]:
            try:
                trial = common.replace({"links.threshold": level})
                return rough_best(replace(trial.recursion, steps=steps), self._limit)
            except NoTheory:
                return np.nan, np.inf

        level = least(lambda level: tuned(level)[1], start.thresholds(), precision=0.1)
        if tuned(level)[1] < np.inf:
            alone = start.replace({"links.threshold": level})
            if self.prefers(both := alone.replace({"rule.step": tuned(level)[0]})):
                self.keep("threshold", alone)
                self.keep("step", both)

    def _survey(self) -> None:
        common = self._common(self.given)
        (lowest, most), best = common.limits(), common.best(self.request.settle)
        numbers = {"min_step": lowest, "max_step": most.step, "best_step": best.step}
        numbers["best_step_msd"] = np.nan if np.isnan(best.step) else common.msd(best.step)
        self.found |= {name: single(value) for name, value in numbers.items()}
        reasons = dict.fromkeys(filter(None, (most.reason, best.reason)))
        self.found["reason"] = single("; ".join(reasons))
        if self.request.curves and common.stable:
            steps, msd = common.curve(best.step, self.given.recursion.node_steps.min())
            self.found["step_curve"] = Quantity(("point",), steps)
            self.found["step_msd_curve"] = Quantity(("point",), msd)

    def _margins(self) -> None:
        recursion = self.given.recursion
        if recursion.drift is not None:
            raise Skipped("a drifting parameter has no steady state under any fading")
        if not self.given.equalises:  # an equaliser turns fading into noise and loss
            self.request.afford(15 * self.seconds())
            self.found["fading"] = single(margins.amount_of_fading(recursion.links))
            self.found["max_fading"] = single(margins.most_fading(recursion))
        self.request.afford(15 * seconds_to_solve(margins.with_loss(self.given)(0.5)))
        self.found["max_loss"] = single(margins.most_loss(self.given))

    def _shares(self) -> None:
        given = self.given
        if not 0 < self.msd(given) < np.inf:
            raise Skipped("there is no steady error to share out")
        self.request.afford(seconds_to_differentiate(given.recursion))
        try:
            with np.errstate(all="ignore"):
                total, causes, drift = sensitivity_of(given.recursion).msd()
        except Unsettled:
            raise Skipped("it is too near its stability limit") from None
        self.found["node_share"] = by_node(causes.node_noise / total)
        self.found["link_noise_share"] = Quantity(("link",), causes.link_noise / total)
        self.found["link_gain_share"] = Quantity(("link",), causes.link_gain / total)
        self.found["drift_share"] = single(drift / total)

    def _step(self) -> None:
        start, common = self.best, self._common(self.best)

        def trials(*steps: float) -> list[Trial]:
            return [start.replace({"rule.step": step}) for step in steps if step > 0]

        found = trials(common.best().step)
        late = [trial for trial in found if self.rank(trial)[0]]
        if late or (not found and (self.request.settle or self.msd(start) == np.inf)):
            found += trials(common.best(self._limit).step)
        if common.stable and not found and self.msd(start) == np.inf:
            found = trials(common.fastest)
        if late and len(found) > 1 and not self.request.settle:
            others = [search for search in self.gains if search != "step"]
            changed = f"with the new {' and '.join(others)}, " if others else ""
            self.notes.append(
                f"{changed}the common step with the least MSD is {common.best().step:.4g}, but it "
                f"takes {_settling(late[0]):,.0f} iterations to settle, too many for this "
                "scenario's simulation"
            )
        self.offer("step", *found)

    def _descended(self, start: Trial, steps: bool, weights: bool) -> Trial:
        recursion, hops = start.recursion, start.recursion.hops()
        noisy = hops.noise.any() or hops.scaling
        # Where ever smaller steps would do ever better, what is gained must not cost time.
        unbounded = steps and recursion.drift is None and (weights or not noisy)
        limit = self._limit
        if unbounded and not self.request.settle:
            times = [time for time in map(_settling, (self.given, self.best)) if time < np.inf]
            limit = max(times, default=limit)
        cheap = CHEAP / seconds_to_differentiate(recursion) * self.request.named
        evaluations = int(np.clip(cheap, *_EVALUATIONS))
        found = descend(recursion, steps, weights, limit if unbounded else None, evaluations)
        if not unbounded and settling_time(steady_state(found, mean_radius=False)) > limit:
            found = descend(recursion, steps, weights, limit, evaluations)
        trial = start.replace({"rule.step": _readable(found.node_steps)}) if steps else start
        same = np.array_equal(trial.weights, found.weights)
        return trial if same else trial.with_weights(np.floor(found.weights * 1e6) / 1e6)

    def _afford_descent(self) -> None:
        self.request.afford(_EVALUATIONS[0] * seconds_to_differentiate(self.best.recursion))

    def _require_start(self) -> None:
        if not 0 < self.msd(self.best) < np.inf:
            raise Skipped("it needs a stable start, with some error")

    def _node_steps(self) -> None:
        self._require_start()
        self._afford_descent()
        self.offer("node-steps", self._descended(self.best, steps=True, weights=False))

    def _weights(self) -> None:
        steps = "node-steps" in self.request.wanted
        try:
            self._afford_descent()
        except Skipped as reason:
            self.request.afford(5 * self.seconds())
            self._try_rules()
            self.skipped |= {"node-steps": str(reason)} if steps else {}
            raise Skipped(f"only the built-in rules were compared: {reason}") from None
        self._try_rules()
        self._require_start()
        found = self._descended(self.best, steps, weights=True)
        if steps and self._invites_slow_rule(found):
            halfway = (found.recursion.node_steps + self.best.recursion.node_steps) / 2
            found = found.replace({"rule.step": _readable(halfway)})
            found = self._descended(found, steps=False, weights=True)
            if self._invites_slow_rule(found) or not self.prefers(found):
                found, steps = self._descended(self.best, steps=False, weights=True), False
        self.offer("weights", found)
        if steps and self.best is found:
            self.gains["node-steps"] = np.nan  # its gain is part of the weights'
            if self._try_rules():  # at the new steps
                self.offer("weights", self._descended(self.best, steps=False, weights=True))

    def _invites_slow_rule(self, trial: Trial) -> bool:
        """A rule that favours a node with a tiny step would win, but outlast the simulation."""
        if self.request.settle:
            return False
        rule = min(trial.with_each_rule(online=False), key=self.msd)
        slow = _settling(rule) > max(self._limit, self._run_in / 2)
        return slow and self.msd(rule) < self.msd(trial)

    def _try_rules(self) -> bool:
        """A rule with less error in the tail too may be slower, unless a time was asked for."""
        before, trials = self.best, self.best.with_each_rule(online=False)
        rule = min(trials, key=self.msd)
        wins = self.msd(rule) < self.msd(before)
        if wins and not self.request.settle and self.tail_msd(rule) <= self.tail_msd(before):
            self._limit = max(self._limit, _settling(rule))
        self.offer("weights", *trials)
        return self.best is not before
