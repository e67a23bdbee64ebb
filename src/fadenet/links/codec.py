"""The contract for coding a message, with memory at both ends of its link."""

from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.parts import Part

BITS_A_NUMBER = 64


class Sparse(NamedTuple):
    """A vector of which only the `chosen` entries travel. Links act on those alone."""

    values: np.ndarray  # 0 at the others
    chosen: np.ndarray


Code = np.ndarray | Sparse


class Codec(Part):
    """Turns a message into what is sent, and back. Links act on what is sent.

    It sees the message as one vector x, and its code is a vector too, or a `Sparse` one. A sender
    has one memory for all who hear it, and each receiver has one for each link. Both use the
    sender's settings.
    """

    def start(self, x: np.ndarray) -> Any:
        """The memory at either end, given a first message that all nodes know."""
        return np.zeros_like(x)

    def encode(self, x: np.ndarray, memory: Any, rng: Generator) -> tuple[Any, Any]:
        """The code, and the sender's new memory."""
        raise self.lacking("encode")

    def decode(self, code: Code, memory: Any) -> tuple[Any, Any]:
        """The vector that a code which has arrived stands for, and the receiver's new memory.

        If that is `Sparse`, the receiver takes the other entries from its own message.
        """
        return code, memory

    def own(self, x: np.ndarray, memory: Any) -> np.ndarray:
        """What a sender takes for its own message, given its new memory."""
        return x

    def silent(self, code: Code) -> bool:
        """Whether to send nothing this time."""
        return False

    def missed(self, memory: Any) -> np.ndarray | None:
        """What a receiver uses when nothing comes. With None, the message counts as lost."""
        return None

    def numbers(self, code: Code) -> float:
        """How many real numbers the code takes."""
        if isinstance(code, Sparse):
            return np.where(code.chosen, 2.0 if np.iscomplexobj(code.values) else 1.0, 0.0).sum()
        return code.size * (2 if np.iscomplexobj(code) else 1)

    def bits(self, code: Code) -> float:
        """How many bits it takes in all."""
        return BITS_A_NUMBER * self.numbers(code)
