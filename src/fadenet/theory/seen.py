"""What the theory reads from a network's moments in an iteration."""

from typing import NamedTuple

import numpy as np


class Seen(NamedTuple):
    """Both are affine in the moments, which the bias is not. They may have leading axes alike."""

    squares: np.ndarray  # the MSD and the EMSE, each by node
    means: np.ndarray  # of the errors, by node and tap

    def errors(self) -> np.ndarray:
        """The MSD, the EMSE and the squared bias, each by node."""
        bias = np.einsum("...k,...k->...", self.means, self.means.conj()).real
        return np.concatenate([self.squares, bias[..., None, :]], axis=-2)
