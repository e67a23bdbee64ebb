"""The steps that a stand-alone node misses, and when that is worth a warning."""

from fadenet.verbs.replay.notices import Notices

LONG_GAP = 10.0  # seconds without a step
_SPAN = 200  # steps, of which a node that has missed half is too slow


class Attendance:
    def __init__(self, period: float) -> None:
        self._period = period
        self._last: int | None = None
        self._span = self._missed = 0  # steps gone by lately, and those of them not taken
        self._share = 0.0  # that was missed of the last whole span

    def note(self, step: int, notices: Notices) -> None:
        """This step has been taken."""
        missed, self._last = 0 if self._last is None else step - self._last - 1, step
        if (seconds := missed * self._period) > LONG_GAP:
            notices.say(
                "gap",
                step,
                f"{missed:,} steps were missed, which is {seconds:,.0f} s; check the clock, and "
                "that the computer does not sleep or the sensor's loop stall",
            )
            return
        self._span, self._missed = self._span + missed + 1, self._missed + missed
        if self._span > max(_SPAN, LONG_GAP / self._period):
            self._share, self._span, self._missed = self._missed / self._span, 0, 0
        if self._share > 0.5:
            message = f"the node is too slow for {self._share:.0%} of its steps"
            notices.say("slow", step, f"{message}; lengthen live.period")
