"""What the numbers mean, in plain words."""

from typing import NamedTuple

import numpy as np

from fadenet.results import Results, sides_of
from fadenet.verbs.run.verdicts import agreement, bias, connectivity, stability, tracking
from fadenet.verbs.run.verdicts.case import Case, Verdict

_JUDGES = (
    connectivity.missing_hops,
    stability.coverage,
    tracking.observability,
    tracking.critical_rate,
    tracking.leaving,
    stability.instability,
    stability.divergence,
    agreement.agreement,
    agreement.settling,
    agreement.heavy_tails,
    bias.bias,
    bias.cause,
    bias.sampling_noise,
    tracking.consistency,
    tracking.mishaps,
    stability.notes,
)


class Verdicts(NamedTuple):
    network: list[Verdict]
    estimators: list[tuple[str, Verdict]]  # by topic, the gravest first

    def on(self, estimator: str) -> list[Verdict]:
        return [verdict for name, verdict in self.estimators if name == estimator]


def judge(results: Results) -> Verdicts:
    scenario, graph = results.scenario, results.scenario.network.graph()
    cases = [Case(scenario, graph, name, *sides) for name, sides in sides_of(results).items()]
    with np.errstate(all="ignore"):  # an error may be 0, or have overflowed
        return Verdicts(
            list(connectivity.disconnection(graph)),
            [(case.name, found) for look in _JUDGES for case in cases for found in look(case)],
        )
