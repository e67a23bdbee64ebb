"""Why a neighbour is not heard, and what to do about it."""

import time
from dataclasses import dataclass

_FEW, _MANY = 3, 20  # datagrams or waits, of which the first rules out an accident
_SECONDS = 30.0  # that a neighbour may take to start or to restart

_MISMATCHES = {
    "forged": "has another key; give all nodes the same one",
    "scenario": "has another scenario, estimator, start or period; give all nodes the same ones",
    "version": "has another wire format; run the same version of fadenet at all nodes",
}
_CAUSES = _MISMATCHES | {
    "early": "is many steps ahead of this one; keep the clocks together, or lengthen live.period",
    "late": "is heard only after the deadline; keep the clocks together, or lengthen live.period",
    "replayed": "repeats its steps; see that it runs only once, and keep the clocks together",
    "malformed": "sends what this one cannot use; give all the same version and live.addresses",
    "non-finite": "sends numbers that are not finite; restart it",
}
_ABSENT = "is not heard; see that it runs, and that it and this node have the stated addresses"


@dataclass
class Silence:
    """What has happened since a sender's last usable message."""

    stranger: bool  # it has never passed authentication
    since: float  # by `time.monotonic`
    misses: int = 0  # waits for it that timed out
    refusals: int = 0
    reason: str = ""  # of the last refusal

    def cause(self) -> str | None:
        """The end of a sentence about the sender, once there is enough to go by."""
        if self.stranger and self.reason in _MISMATCHES:
            return _CAUSES[self.reason]
        enough = _FEW if self.reason in (*_MISMATCHES, "early") else _MANY
        if min(self.refusals, self.misses) >= enough:
            return _CAUSES[self.reason]
        if self.misses >= _MANY and time.monotonic() > self.since + _SECONDS:
            return _ABSENT
        return None
