"""The contract for coding a message, with memory at both ends of its link."""

from typing import Any

import numpy as np

from fadenet.engine import Generator
from fadenet.parts import Part

BITS_A_NUMBER = 64


class Codec(Part):
    """Turns a message into what is sent, and back. Links act on what is sent.

    It sees the message as one vector x, and its code is a vector too. A sender has one memory for
    all who hear it, and each receiver has one for each link. Both use the sender's settings.
    """

    def start(self, x: np.ndarray) -> Any:
        """The memory at either end, given a first message that all nodes know."""
        return np.zeros_like(x)

    def encode(self, x: np.ndarray, memory: Any, rng: Generator) -> tuple[Any, Any]:
        """The code, and the sender's new memory."""
        raise self.lacking("encode")

    def decode(self, code: np.ndarray, memory: Any) -> tuple[Any, Any]:
        """The vector that a code which has arrived stands for, and the receiver's new memory."""
        return code, memory

    def silent(self, code: np.ndarray) -> bool:
        """Whether to send nothing this time."""
        return False

    def missed(self, memory: Any) -> np.ndarray | None:
        """What a receiver uses when nothing comes. With None, the message counts as lost."""
        return None

    def numbers(self, code: np.ndarray) -> float:
        """How many real numbers the code takes."""
        return code.size * (2 if np.iscomplexobj(code) else 1)

    def bits(self, code: np.ndarray) -> float:
        """How many bits it takes in all."""
        return BITS_A_NUMBER * self.numbers(code)
