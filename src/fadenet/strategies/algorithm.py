"""The contract for an algorithm: what a node remembers, and the stages of its step."""

import itertools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from fadenet.engine import leaves, tree_map
from fadenet.errors import InputError, within
from fadenet.network import Reach
from fadenet.parts import Part
from fadenet.rules.gaussian import linearised_innovation, square_length
from fadenet.strategies.stages import Stage, checked


class Algorithm(Part):
    """What each node does in a step, as pure functions of its state.

    The state is a tree of arrays, such as a named tuple. Every stage returns one of the same
    shape. A method sees this node's own value of each setting, and gets any of these that it names
    after the state: `rng`, `step` and `node`, and what its kind of stage offers.
    """

    lanes: ClassVar[int | None] = None  # runs side by side, if not as many as the processor has

    @classmethod
    def default_profile_name(cls) -> str:
        """Drawn settings are those that the rule "lms" would get, whatever the class is called."""
        return "LMS"

    def start(self, prior: Any) -> Any:
        """The state before the first step, from the model's prior. It may name `rng` and `node`."""
        raise self.lacking("start")

    def stages(self) -> list[Stage]:
        """The `Local`, `Exchange` and `Repeat` stages of a step, in order."""
        raise self.lacking("stages")

    def estimate(self, state: Any) -> np.ndarray:
        """The vector that is scored: by default the state's field `estimate`, or the state."""
        if isinstance(state, tuple | dict) and not hasattr(state, "estimate"):
            raise InputError(f"{self.kind} needs a method `estimate`, or a state with that field")
        return getattr(state, "estimate", state)

    def covariance(self, state: Any) -> np.ndarray:
        """The covariance that the node believes its error to have. State-space models need it."""
        raise self.lacking("covariance")

    # The rest is what the drivers ask. The defaults follow from the methods above.

    @property
    def has_covariance(self) -> bool:
        return self.overrides("covariance")

    def prediction(self, state: Any) -> np.ndarray:
        """The estimate in the middle of a step, before the readings."""
        return self.estimate(state)

    def innovation(self, state: Any, reading: Any) -> tuple[float, float]:
        """A reading's normalised squared innovation and its log-likelihood, before it is used."""
        return linearised_innovation(self.estimate(state), self.covariance(state), reading)

    def nees(self, state: Any, error: np.ndarray) -> float:
        """The squared error, normalised by the covariance."""
        return square_length(error, self.covariance(state))

    def discounted(self, state: Any) -> float:
        """How many readings the last step took for outliers."""
        return 0.0

    def recorded_state(self, state: Any) -> Any:
        """What a function in an estimator's `record` is given."""
        return state

    def false_message(
        self, send: Callable[[Any], Any], state: Any, lie: Callable[[np.ndarray], np.ndarray]
    ) -> Any:
        """What an attacker sends in place of `send(state)`. `lie` falsifies an estimate.

        By default that is done to the message's first array of the estimate's shape, if it has one.
        """
        message, shape = send(state), np.shape(self.estimate(state))
        first = next((k for k, x in enumerate(leaves(message)) if np.shape(x) == shape), None)
        places = itertools.count()
        return tree_map(lambda x: lie(x) if next(places) == first else x, message)

    @property
    def counts_neighbours(self) -> bool:
        """Whether it may take an inbox's `stack` or `total`. If not, more graphs share a kernel."""
        return True

    def state_numbers(self, size: int) -> int:
        """At least how many numbers the state holds, for an estimate of this size."""
        return size * (1 + size * self.has_covariance)

    def for_live_nodes(self) -> Self:
        """The algorithm for real links, on which any message may be lost and none may be long."""
        return self

    def on_network(self, reach: Reach) -> Self:
        """The algorithm for these links and weights. Raises `InputError` if they cannot serve."""
        return self

    def checked_stages(self) -> tuple[Stage, ...]:
        with within("stages"):
            return checked(self.stages(), self)
