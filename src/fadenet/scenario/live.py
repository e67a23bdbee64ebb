"""The `[live]` table: when and where stand-alone nodes run."""

import datetime
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fadenet.errors import InputError
from fadenet.parts import Part

DEADLINE_SHARE = 0.8  # of a period, unless the deadline is given


def host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address and "@" not in address:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(f'found {address!r:.60}; expected a host and a port, as in "pi-1.local:47000"')


def _address(address: str) -> str:
    host_and_port(address)
    return address


def _seconds(value: object) -> float:
    try:
        date = datetime.datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        date = None
    if isinstance(date, datetime.datetime) and date.tzinfo:
        return date.timestamp()
    if isinstance(date, int | float) and not isinstance(date, bool):
        return date
    raise InputError(
        f"found {value!s:.60}; expected a time with its zone, as in 2030-05-01T12:00:00Z, "
        "or seconds since 1970"
    )


_Moment = Annotated[float, BeforeValidator(_seconds, json_schema_input_type=float | str)]
_Duration = Annotated[float, Field(gt=0)]


class Live(Part):
    """Step k begins at start + k·period, on every node's own clock."""

    start: _Moment | None = None
    """When step 0 begins: a time with its zone, or seconds since 1970."""
    period: _Duration | None = None
    """Seconds from step to step. By default `data.period`."""
    deadline: _Duration | None = None
    """Seconds that a step may wait for messages. By default 80% of the period."""
    port: Annotated[int, Field(ge=1, le=65_535)] = 27_400
    """Without `addresses`, node k is on this computer at this port plus k."""
    addresses: dict[str, Annotated[str, AfterValidator(_address)]] = Field(default_factory=dict)
    """Each node's "host:port", by its name."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.deadline and self.period and self.deadline > self.period:
            raise InputError(
                f"found {self.deadline:g}; expected at most period, {self.period:g}", "deadline"
            )
        return self
