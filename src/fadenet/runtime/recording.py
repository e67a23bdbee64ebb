"""What a simulation records of an estimator, beside the scores of its model."""

from typing import Any

import numpy as np

from fadenet.errors import InputError
from fadenet.parts import Part
from fadenet.parts.functions import UserFunction


class Score(Part):
    """A number for each node and step. It becomes a curve, under the name of its class."""

    def of(self, state: Any, truth: np.ndarray) -> float:
        """From the state that a node ends the step with. Under a strategy, that is the belief."""
        raise self.lacking("of")

    @property
    def name(self) -> str:
        return self.kind


class FunctionScore(Score):
    """`function(state, truth)`, under the function's name."""

    kind = "function"
    function: UserFunction

    def of(self, state: Any, truth: np.ndarray) -> float:
        return self.function(state, truth)

    @property
    def name(self) -> str:
        name = getattr(getattr(self.function, "func", self.function), "__name__", "<lambda>")
        if name == "<lambda>":
            raise InputError("its name names the curve, so write this function with def")
        return str(name)


class TrafficCurves(Score):
    """The messages, numbers and bits that the network sends in each step."""

    kind = "traffic"
