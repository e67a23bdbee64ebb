"""What an approximate theory may assume, in the words of `assumes`, and how near it then comes."""

from fadenet.errors import NoTheory

GAUSSIAN = "the state that reaches the rule is Gaussian"
HELD = "each matrix that the rule keeps is at its mean"
DELAY_LINE = "the regressors of a delay line are independent from step to step"
QUANTISER = "the quantiser adds white noise"
PILOTS = "a gain over its estimate from pilots has the moments that a quadrature gives"
ARRIVALS = "a sample of the patterns in which messages arrive stands for all"
TANGENTS = "the sensors are linear over the error, along a sample of tracks about the mean track"

# In dB, of the network's steady MSD. They come from comparisons with simulation.
_TOLERANCES = {GAUSSIAN: 0.3, HELD: 0.5, DELAY_LINE: 0.5, QUANTISER: 0.3, PILOTS: 0.05}
_TOLERANCES |= {ARRIVALS: 0.3, TANGENTS: 0.5}


class Untrusted(NoTheory):
    """An approximation is outside the limits in which it is known to be good."""

    OPENING = "an approximation would assume that"

    def __init__(self, assumption: str, obstacle: str) -> None:
        super().__init__(f"{self.OPENING} {assumption}, but {obstacle}")


def tolerance_db(assumes: str) -> float:
    """How far a theory that assumes all this may be from the truth. For an exact one, 0."""
    return max((db for text, db in _TOLERANCES.items() if text in assumes), default=0.0)
