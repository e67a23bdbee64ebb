"""The scores that a model defines itself, taken on a log."""

from dataclasses import dataclass

import numpy as np

from fadenet.engine import Accumulator, Table, TreeNode
from fadenet.logs import Log
from fadenet.models import NodeSnapshot
from fadenet.models.own import BoundOwnModel, Drawn, scores_needing_truth
from fadenet.runtime import Plan


@dataclass
class OwnScores(TreeNode):
    """Those that read the truth count only where the log has the whole of it."""

    names: tuple[str, ...]
    needs_truth: tuple[bool, ...]
    truth: Table | None  # a row for each step and node
    sums: Accumulator  # by node: each score, and then how many readings each has counted

    @classmethod
    def of(cls, plan: Plan, log: Log) -> "OwnScores | None":
        if not isinstance(model := plan.model, BoundOwnModel):
            return None
        needs, truth = scores_needing_truth(model), None
        if log.truth is None or len(log.components) < model.size:
            needs = {name: False for name, needed in needs.items() if not needed}
        elif any(needs.values()):
            by_node = log.truth.reshape(len(log.times), -1, model.size)
            shape = len(log.times), plan.nodes, model.size
            rows = np.broadcast_to(by_node[..., np.argsort(log.components)], shape)
            truth = Table(rows.reshape(-1, model.size))
        if not needs:
            return None
        sums = Accumulator(plan.nodes, 2 * len(needs))
        return cls(tuple(needs), tuple(needs.values()), truth, sums)

    def add(self, plan: Plan, snapshot: NodeSnapshot, sample: Drawn, counts: np.ndarray) -> None:
        assert isinstance(plan.model, BoundOwnModel)
        node, estimate = snapshot.node, snapshot.algorithm.estimate(snapshot.state)
        truth = self.truth[snapshot.step * plan.nodes + node] if self.truth else estimate
        scores = plan.model.settings.at(node).scores(estimate, truth, sample.sample)
        known = counts & np.isfinite(truth).all()
        flags = [known if needed else counts for needed in self.needs_truth]
        terms = (np.where(x, scores[name], 0.0) for name, x in zip(self.names, flags, strict=True))
        self.sums.add(node, *terms, *(np.where(x, 1.0, 0.0) for x in flags))
