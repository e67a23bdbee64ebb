"""What is asked of a design, and whether a search is worth its cost."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fadenet.errors import InputError, require_choice

SEARCHES = (
    "order",
    "threshold",
    "step",
    "node-steps",
    "weights",
    "mixing",
    "margins",
    "shares",
    "check",
)
MATCHES = "rate", "steady-state"
# In nominal seconds, which come from the scenario's size, so that all machines choose alike.
CHEAP, MOST = 10, 3600
MOST_SETTLE = 10_000_000


class Skipped(Exception):
    """A search was not made, for this reason."""


def _names(given: str | Iterable[str], key: str) -> frozenset[str]:
    words = [given] if isinstance(given, str) else given
    names = [name.strip() for word in words for name in str(word).split(",")]
    for name in names:
        require_choice(name, (*SEARCHES, "all"), key)
    return frozenset(SEARCHES if "all" in names else names)


@dataclass(frozen=True)
class Request:
    wanted: frozenset[str] = frozenset(SEARCHES)
    named: bool = False  # the user chose them, so they run even if they are slow
    settle: int | None = None
    curves: bool = False
    device: str = "cpu"
    threads: int | None = None
    match: str | None = None  # then the steps are matched, and nothing is improved

    @classmethod
    def of(cls, only: Any = None, skip: Any = None, settle: Any = None, **rest: Any) -> "Request":
        whole = isinstance(settle, int | np.integer) and not isinstance(settle, bool)
        if settle is not None and not (whole and 1 <= settle <= MOST_SETTLE):
            raise InputError(
                f"found {settle!r}; expected a number of iterations from 1 to {MOST_SETTLE:,}",
                "settle",
            )
        if (match := rest.get("match")) is not None:
            require_choice(match, MATCHES, "match")
            if only or settle:
                raise InputError(
                    f"give match or {'only' if only else 'settle'}, not both: "
                    "a match keeps the first estimator, and changes only the others' steps",
                    "match",
                )
        wanted = _names(only or "all", "only") - _names(skip or (), "skip")
        return cls(wanted, bool(only), settle and int(settle), **rest)

    def without(self, *searches: str) -> "Request":
        return replace(self, wanted=self.wanted - set(searches))

    def afford(self, seconds: float) -> None:
        if seconds > MOST:
            raise Skipped(f"it would take some {seconds / 3600:,.0f} h; the limit is an hour")
        if seconds > CHEAP and not self.named:
            raise Skipped(f"it would take some {seconds:,.0f} s; ask for it by name")
