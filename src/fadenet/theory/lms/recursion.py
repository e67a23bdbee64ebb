"""An LMS network as plain arrays: all that its first two moments depend on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.links.effect import LinkMoments
from fadenet.models import GenerativeRegression
from fadenet.parts.covariance import squared
from fadenet.rules import LMS, GradientDescent
from fadenet.runtime import Plan
from fadenet.theory.limits import MOST_COVARIANCE_ENTRIES, require
from fadenet.theory.lms.order import Order
from fadenet.theory.lms.system import ROUNDING
from fadenet.theory.options import require_covered

MOST_RELAYED = 5e9  # nodes times taps³, on a ring or at a centre
MOST_TAPS = 100_000_000  # of all nodes together


class Hops(NamedTuple):
    """Links, with a row each."""

    senders: np.ndarray
    receivers: np.ndarray
    weights: np.ndarray
    arrival: np.ndarray
    mean: np.ndarray  # of the gain
    variance: np.ndarray
    noise: np.ndarray

    def only(self, chosen: np.ndarray) -> "Hops":
        return Hops(*(rows_of(column, chosen) for column in self))

    @property
    def scaling(self) -> bool:
        """Whether some gain is other than 1, which ties the error to the truth."""
        return bool((self.mean != 1).any() or self.variance.any())


def distinct(array: np.ndarray) -> np.ndarray:
    """The one row of an array that only repeats it, or else all of them."""
    return array if array.strides[0] else array[:1]


def rows_of(array: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Indexing that does not copy a repeated row."""
    if array.strides[0] or not len(array):
        return array[chosen]
    return np.broadcast_to(array[0], (len(chosen), *array.shape[1:]))


@dataclass(frozen=True, eq=False)
class Recursion:
    """To try other settings, use `dataclasses.replace`: nothing here is derived from the rest."""

    order: Order
    steps: np.ndarray | float  # one, or one a node
    covariances: np.ndarray  # E uᴴu at each node
    noise_variances: np.ndarray
    senders: np.ndarray
    receivers: np.ndarray
    weights: np.ndarray  # that each link's receiver gives it; it keeps the rest for itself
    links: LinkMoments
    parameter: np.ndarray  # after the last jump; its type says whether the data are complex
    drift: np.ndarray | None = None  # the covariance of the truth's random walk

    @classmethod
    def of(cls, plan: Plan, world: GenerativeRegression) -> "Recursion":
        """Raises `NoTheory`, which names the assumption that fails."""
        if type(plan.method.part) not in (LMS, GradientDescent):  # on a regression, they are one
            raise NoTheory(f"{plan.method.part.kind} is not plain lms")
        require_covered(plan, world)
        order, taps = Order.of(plan), world.sensing.size
        if order.central and plan.channel.stages:
            raise NoTheory("the centre's links are not ideal")
        if world.correlation:
            raise NoTheory("the regressors come from a delay line, so they are not independent")
        if plan.reliability:
            raise NoTheory("nodes fail; the theory needs them all to work")
        roots = world.regressors.stored
        require(len(roots) * taps**2, MOST_COVARIANCE_ENTRIES, "distinct covariances × taps²")
        require(plan.nodes * taps, MOST_TAPS, "nodes × taps")
        if order.relays:
            require(plan.nodes * taps**3, MOST_RELAYED, "nodes × taps³")
        elif "noise" in plan.channel.stages:
            require(plan.channel.count * taps**2, MOST_COVARIANCE_ENTRIES, "noisy links × taps²")
        return cls(
            order,
            plan.method.everywhere().step,
            np.broadcast_to(squared(roots, taps), (plan.nodes, taps, taps)),
            np.broadcast_to(world.noise_variances(), plan.nodes),
            plan.wiring.senders.values,
            np.repeat(np.arange(plan.nodes), np.diff(plan.wiring.starts.values)),
            plan.wiring.weights.values,
            plan.channel.moments(),
            world.parameters.values[-1],
            squared(world.drift.stored, taps)[0] if world.drift else None,
        )

    @property
    def nodes(self) -> int:
        return len(self.covariances)

    @property
    def taps(self) -> int:
        return len(self.parameter)

    @property
    def node_steps(self) -> np.ndarray:
        return np.broadcast_to(np.asarray(self.steps, float), self.nodes)

    @property
    def gamma(self) -> int:
        """In E[uᴴu·S·uᴴu] = R·tr(R·S) + γ·R·S·R, for Gaussian u."""
        return 1 if np.iscomplexobj(self.parameter) else 2

    def scaled_covariances(self) -> np.ndarray:
        """μ·R at each node: an LMS step multiplies the mean error by I − μR."""
        return np.asarray(self.node_steps[:, None, None] * self.covariances)

    def step_noises(self) -> np.ndarray:
        """μ²·σ²·R at each node."""
        return np.asarray(
            (self.node_steps * self.noise_variances)[:, None, None] * self.scaled_covariances()
        )

    def every_hop(self) -> Hops:
        links, count = self.links, len(self.senders)
        weights, arrival, mean, square = (
            np.broadcast_to(np.asarray(value, float), count)
            for value in (self.weights, links.arrival, links.mean, links.square)
        )
        # A gain that was divided by itself is 1, and a constant one has no variance.
        variance = np.where(square - mean**2 > ROUNDING * square, square - mean**2, 0)
        mean = np.where(abs(mean - 1) > ROUNDING, mean, 1)
        noise = np.broadcast_to(links.noise, (count, self.taps, self.taps))
        return Hops(self.senders, self.receivers, weights, arrival, mean, variance, noise)

    def hops(self) -> Hops:
        """Those that carry something."""
        every = self.every_hop()
        return every.only(np.flatnonzero(every.weights * every.arrival))

    def among(self, nodes: np.ndarray, hops: Hops) -> "Recursion":
        """Some nodes, in ascending order, with the links that they hear.

        A sender from outside gets the number after the last node, which stands for the truth.
        """
        places = np.searchsorted(nodes, hops.senders)
        inside = nodes[np.minimum(places, len(nodes) - 1)] == hops.senders
        return replace(
            self,
            steps=self.node_steps[nodes],
            covariances=rows_of(self.covariances, nodes),
            noise_variances=self.noise_variances[nodes],
            senders=np.where(inside, places, len(nodes)),
            receivers=np.searchsorted(nodes, hops.receivers),
            weights=hops.weights,
            links=LinkMoments(hops.arrival, hops.mean, hops.variance + hops.mean**2, hops.noise),
        )
