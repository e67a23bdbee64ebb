"""What the stand-alone nodes of a scenario run, and what they must all agree on."""

import warnings
from dataclasses import replace

from fadenet.errors import InputError, within
from fadenet.logs import Data, InputWarning
from fadenet.runtime import Plan
from fadenet.scenario import Scenario
from fadenet.scenario.identity import digest
from fadenet.scenario.live import DEADLINE_SHARE, Live
from fadenet.verbs.live.addresses import on_one_computer
from fadenet.verbs.live.kernel import message_widths
from fadenet.verbs.replay import checkpoint, format_1
from fadenet.verbs.replay.preparing import chosen_estimator
from fadenet.verbs.replay.stream import open_ended_plan

_CODING = ("trigger", "quantiser", "hold")  # the stages of a link that are no faults


def without_faults(plan: Plan) -> Plan:
    """For real links, which have faults of their own. The scenario's only describe those."""
    stages = {name: x for name, x in plan.channel.stages.items() if name in _CODING}
    channel = replace(plan.channel, stages=stages)
    return replace(plan, channel=channel, reliability=None, attackers=None)


def _with_faults(plan: Plan, wanted: bool | None, live: Live) -> Plan:
    if wanted or (wanted is None and on_one_computer(live)):
        return plan
    faulty = plan.reliability or plan.attackers or plan.channel.stages.keys() - _CODING
    if wanted is None and faulty:
        message = "between hosts, the scenario's faults are not simulated; --faults adds them"
        warnings.warn(message, InputWarning, stacklevel=4)
    return without_faults(plan)


def _distributed(scenario: Scenario, estimator: str | None) -> str:
    names = [name for name, x in scenario.estimators.items() if not x.has_pattern("centre")]
    if not names or (estimator in scenario.estimators and estimator not in names):
        raise InputError("found a centralized one; live nodes have no centre", "estimator")
    return chosen_estimator(estimator, names)


def _on_step_clock(scenario: Scenario, move: float) -> Scenario:
    """With the model's time in seconds from its prior's, and a discrete move of so many."""
    data, model = scenario.data, scenario.model
    if prior := getattr(model, "prior", None):
        prior = prior.model_copy(update={"time": prior.time or 0.0})
        model = model.model_copy(update={"prior": prior})
        # The rest of the table would bring the log's unit of time.
        data = data and Data.model_construct(inputs=data.inputs, sensor=data.sensor)
    simulation = scenario.simulation.model_copy(update={"period": move})
    return scenario.model_copy(update={"model": model, "data": data, "simulation": simulation})


class Deployment:
    """The arguments are those of a `Node`. `timed` is the scenario as its clock sees it."""

    def __init__(
        self,
        scenario: Scenario,
        estimator: str | None,
        start: object,
        period: float | None,
        faults: bool | None,
        taps: int | None,
    ) -> None:
        self._scenario, self.estimator = scenario, _distributed(scenario, estimator)
        data = scenario.data
        move = (data and (data.period or data.bin)) or scenario.simulation.period
        given = [("period", move), *(scenario.live or Live()), ("start", start), ("period", period)]
        with within("live"):
            self.live = live = Live.parse({key: x for key, x in given if x is not None})
        if live.start is None or live.period is None:
            key = "live.start" if live.start is None else "live.period"
            raise InputError("this is required, since all nodes must share it", key)
        self.start, self.period = float(live.start), live.period
        self.deadline = live.deadline or DEADLINE_SHARE * live.period
        self.timed = _on_step_clock(scenario, move or live.period)
        plan = open_ended_plan(self.timed, scenario.network.graph(), self.estimator, taps)
        self.plan = _with_faults(plan, faults, live)
        with within(f"estimators.{self.estimator}"):
            self.widths = message_widths(self.plan)

    def seconds(self, step: int) -> float:
        """The time of a step, for a model that has a clock."""
        return float(max(self.timed.model.prior.time, 0) + step * self.period)  # type: ignore[attr-defined]

    def identity(self, version: int = checkpoint.FORMAT_VERSION) -> str:
        """The digest of it all, as a saved node of this format holds it."""
        widths = format_1.widths(self.widths, self.plan) if version == 1 else self.widths
        fingerprint = checkpoint.fingerprint(self._scenario, self.estimator, version)
        return digest([fingerprint, self.start, self.period, widths])
