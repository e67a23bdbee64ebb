"""Nodes that fail and come back. A node that is down senses, sends and hears nothing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from fadenet.engine import RandomStream, State, Table, TreeNode, loop, when
from fadenet.errors import InputError
from fadenet.parts import Bound, Count, Part, Probability, Seed


class Failures(Part):
    """The chances, at each step, that a working node fails and that a failed one recovers."""

    profile_name = "Failures"
    probability: Probability
    recovery: Probability


class Outage(Part):
    """A node is down from step `start` until just before `stop`, counting from 0."""

    node: int | str
    start: Seed = 0
    stop: Count | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop is not None and self.stop <= self.start:
            raise InputError(f"found {self.stop}; expected more than start, {self.start}", "stop")
        return self


@dataclass
class Reliability(TreeNode):
    nodes: int
    failures: Bound[Failures] | None
    outages: Table | None  # rows of node, start and stop
    outage_count: int


class Health:
    """Which nodes are up, during one run. All start that way."""

    def __init__(self, reliability: Reliability) -> None:
        self._plan, self._stream = reliability, RandomStream("failures")
        self._working, self.up = State(reliability.nodes), State(reliability.nodes)

    def begin(self) -> None:
        self._stream.start()
        for node in loop(0, self._plan.nodes):
            self._working[node] = True

    def lasting(self) -> dict[str, State | RandomStream]:
        return {"failures.random": self._stream, "failures.working": self._working}

    def advance(self, step: int) -> None:
        plan = self._plan
        for node in loop(0, plan.nodes):
            self.up[node] = working = self._working[node]
            if plan.failures:
                chances = plan.failures.at(node)
                stays_up = np.where(working, 1 - chances.probability, chances.recovery)
                self._working[node] = self._stream.random() < stays_up
        if plan.outages is None:
            return
        for outage in loop(0, plan.outage_count):
            node, start, stop = plan.outages[outage]
            for _ in when((start <= step) & (step < stop)):
                self.up[node] = False
