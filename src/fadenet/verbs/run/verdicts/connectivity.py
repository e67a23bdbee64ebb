"""Verdicts on who can hear whom."""

from collections.abc import Iterator

import numpy as np

from fadenet.network import Graph
from fadenet.report.text import counted, listed
from fadenet.verbs.run.verdicts.case import Case, Verdict, nodes_where


def disconnection(graph: Graph) -> Iterator[Verdict]:
    if len(graph.nodes) == 1:
        return
    labels = graph.components()
    sizes = np.bincount(labels)
    if len(sizes) > 1:
        apart = nodes_where(graph, labels != labels[np.argmax(sizes[labels])])
        reach = "is cut off from" if graph.two_way else "cannot both hear and reach"
        yield Verdict(
            "not-connected",
            f"The network is not connected: it has {len(sizes):,} parts, "
            f"and the largest {reach} {apart}.",
        )


def missing_hops(case: Case) -> Iterator[Verdict]:
    if not case.scenario.estimators[case.name].has_pattern("next"):
        return
    ring = case.graph.ring()
    missing = np.flatnonzero(case.graph.find(ring.senders, ring.receivers) < 0)
    if len(missing):
        names = ring.nodes.names
        hops = [f"{names[ring.senders[k]]} -> {names[k]}" for k in missing.tolist()]
        yield Verdict(
            "missing-hops",
            f"The ring runs in the order of the nodes, and uses {counted(len(hops), 'hop')} that "
            f"the network lacks: {listed(hops, 5)}. The results take such hops to exist.",
        )
