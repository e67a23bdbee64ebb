"""Phases in which a node works alone."""

from dataclasses import dataclass
from typing import Any

from fadenet.engine import Variable, choose
from fadenet.strategies.walk import Node, Phase


def is_present(sample: Any) -> Any:
    return True if sample.present is None else sample.present


def absorb(
    node: Node, belief: Any, origin: Any, sample: Any, weight: Any, anchor: Any, rule: Any = None
) -> Any:
    """The belief after a sample from some node, or as it was if the sample is not present."""
    sensing, rule = node.walk.plan.sensing, rule or node.rule
    result = Variable() if sensing.branching else None
    for reading in sensing.readings(origin, sample, node.walk.now):
        adapted = choose(is_present(sample), rule.adapt(belief, reading, weight, anchor), belief)
        if result:
            result.value = adapted
    return result.value if result else adapted


class Predict(Phase):
    def perform(self, node: Node) -> None:
        walk = node.walk
        with node.revising() as belief:
            for motion in walk.plan.sensing.motions(walk.now):
                belief.value = node.rule.predict(belief.value, motion, walk.rng)


@dataclass
class Sense(Phase):
    """Take a sample."""

    post: bool = False  # keep it for later sweeps

    def __post_init__(self) -> None:
        self.posts = "sample" if self.post else None

    def perform(self, node: Node) -> None:
        walk = node.walk
        node.sample = walk.driver.sample(node.index, walk.now)
        if walk.health:
            node.sample = node.sample._replace(
                present=is_present(node.sample) & walk.is_up(node.index)
            )
        if self.post:
            walk.each_node("sample")[node.index] = node.sample


@dataclass
class Forecast(Phase):
    """Have the driver judge how well the sample was foreseen."""

    on_ring: bool = False  # the forecast is what the node before sent

    def perform(self, node: Node) -> None:
        walk, belief = node.walk, node.belief
        if self.on_ring:
            belief = node.rule.pool(belief, walk.single("token").value, walk.rng)
        walk.driver.before(node.turn(belief), node.sample)


class Keep(Phase):
    """Remember the belief, to adapt from."""

    def perform(self, node: Node) -> None:
        node.kept = node.belief


class Adapting(Phase):
    """Take in readings, linearised at the belief that was kept or else the present one."""

    def gather(self, node: Node, anchor: Any) -> Any:
        raise NotImplementedError

    def perform(self, node: Node) -> None:
        anchor = node.belief if node.kept is None else node.kept
        if node.walk.plan.combiner:
            node.walk.each_node("before")[node.index] = node.rule.estimate(anchor)
        node.belief = self.gather(node, anchor)


@dataclass
class Adapt(Adapting):
    """On the node's own reading, counted so many times."""

    times: int = 1

    def gather(self, node: Node, anchor: Any) -> Any:
        sample = node.sample or node.walk.each_node("sample")[node.index]
        return absorb(node, node.belief, node.index, sample, float(self.times), anchor)


class Finish(Phase):
    def perform(self, node: Node) -> None:
        node.belief = node.rule.finish(node.belief, node.walk.rng)
        if node.rule.renews:
            with node.revising() as belief:
                for renewed in node.rule.renewals(belief.value, node.walk.rng):
                    belief.value = renewed


class Report(Phase):
    def perform(self, node: Node) -> None:
        node.save()
        node.walk.driver.after(node.turn(node.belief))
