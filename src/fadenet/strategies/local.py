"""Phases in which a node works alone."""

from dataclasses import dataclass
from typing import Any

from fadenet.strategies.readings import Arrival, NodeReadings, is_present
from fadenet.strategies.walk import Node, Phase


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

    def gather(self, node: Node) -> NodeReadings:
        raise NotImplementedError

    def perform(self, node: Node) -> None:
        anchor = node.belief if node.kept is None else node.kept
        if node.walk.plan.combiner:
            node.walk.each_node("before")[node.index] = node.rule.estimate(anchor)
        node.belief = node.rule.adapt_all(node.belief, self.gather(node), anchor, node.walk.rng)


class Adapt(Adapting):
    """On the node's own reading."""

    def weight(self, node: Node) -> Any:
        return 1.0

    def gather(self, node: Node) -> NodeReadings:
        sample = node.sample or node.walk.each_node("sample")[node.index]
        own = Arrival(node.index, sample, self.weight(node), node.rule)
        return NodeReadings(node, lambda: iter([own]), single=True)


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
