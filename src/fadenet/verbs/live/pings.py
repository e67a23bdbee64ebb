"""How stand-alone nodes agree on the moment from which they count a step's times of arrival.

A filter expects the time of sending near 0, so `replay` subtracts the median of the arrivals. A
node has only its own. So each step begins with rounds in which it tells its peers all that it knows
of, until every node has them all. A lost datagram can still leave two nodes with different medians,
and each would then misread the other's messages. A last round shows that, and those count as lost.
"""

import numpy as np

from fadenet.network import Graph, Nodes
from fadenet.verbs.live.kernel import NodeKernel
from fadenet.verbs.live.mailbox import Mailbox
from fadenet.verbs.live.wire import KINDS
from fadenet.verbs.replay.samples import arrival_reference

_PING = KINDS["ping"]


def _diameter(kernel: NodeKernel) -> int:
    """Of the links, taken both ways. On a ring, all nodes are each other's peers."""
    if "token" in kernel.widths:
        return 1
    wiring, count = kernel.plan.wiring, kernel.plan.nodes
    receivers = np.repeat(np.arange(count), np.diff(wiring.starts.values))
    pairs = np.column_stack([wiring.senders.values[: len(receivers)], receivers])
    return Graph.of(Nodes(range(count)), pairs, directed=False).diameter()


def _median(arrivals: np.ndarray) -> float:
    return float(np.nan_to_num(arrival_reference(arrivals)))


class Pings:
    """One node's part in those rounds. It only passes arrivals on, unless it `reads` them."""

    def __init__(self, kernel: NodeKernel, peers: set[int], reads: bool) -> None:
        self._kernel, self._reads, self._peers = kernel, reads, sorted(peers - {kernel.index})
        self.width = 2 * kernel.plan.nodes  # each one's arrival or else 0, and then a flag for each
        self.rounds = _diameter(kernel) + 1

    def _exchange(
        self, mailbox: Mailbox, step: int, slot: int, known: np.ndarray, deadline: float
    ) -> dict[int, np.ndarray]:
        """The arrivals that each peer knows of, if it is heard. NaN marks the others."""
        payload = np.append(np.where(np.isfinite(known), known, 0), np.isfinite(known)).tobytes()
        labels, heard = [(step, _PING, slot, peer) for peer in self._peers], {}
        for peer in self._peers:
            mailbox.send(peer, step, _PING, slot, payload)
        mailbox.wait(labels, deadline)
        for peer, label in zip(self._peers, labels, strict=True):
            if theirs := mailbox.waiting.pop(label, None):
                arrivals, flags = np.frombuffer(theirs, "<f8").reshape(2, -1)
                heard[peer] = np.where(flags, arrivals, np.nan)
        return heard

    def centre(self, mailbox: Mailbox, step: int, opens: float, budget: float) -> None:
        """Count the kernel's reading from the median. The rounds share the `budget` equally."""
        kernel, known = self._kernel, np.full(self._kernel.plan.nodes, np.nan)
        if self._reads:
            known[kernel.index] = kernel.values[0]
        *spreading, last = opens + budget * np.arange(1, self.rounds + 1) / self.rounds
        for slot, deadline in enumerate(spreading):
            for theirs in self._exchange(mailbox, step, slot, known, deadline).values():
                known = np.where(np.isfinite(known), known, theirs)
        median, heard = _median(known), self._exchange(mailbox, step, len(spreading), known, last)
        agreeing = {peer for peer, theirs in heard.items() if _median(theirs) == median}
        mailbox.void = {(step, peer) for peer in self._peers if peer not in agreeing}
        if self._reads:
            kernel.values[0] -= median
