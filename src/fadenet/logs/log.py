"""A recording as arrays over its steps and the network's nodes."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.read_report import Entry, ReadReport
from fadenet.models.state_space.inputs import Inputs

MOST_NUMBERS = 1 << 29  # in one array over steps and nodes: 4 GiB
NANOSECOND = Fraction(1, 10**9)
UNITS = {
    "s": Fraction(1),
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "ns": NANOSECOND,
    "min": Fraction(60),
    "h": Fraction(3600),
    "d": Fraction(86400),
}
_CENTURY = 946_684_800, 4_102_444_800  # the years 2000 and 2100, in seconds since 1970


def counted(stamps: np.ndarray, unit: str | None = None) -> "Times":
    """Dates, or numbers. Those that fall in this century when counted from 1970 are taken so."""
    if stamps.dtype.kind == "M":
        return Times(stamps.astype("M8[ns]"), NANOSECOND, epoch=True)
    usual = Fraction(np.median(stamps[:: 1 + len(stamps) // 1000]).item())
    for name in [unit] if unit else ["s", "ms", "us", "ns"]:
        if _CENTURY[0] <= usual * UNITS[name] <= _CENTURY[1]:
            return Times(stamps, UNITS[name], epoch=True)
    return Times(stamps, UNITS[unit or "s"])


def require_room(steps: int, nodes: int, width: int) -> None:
    if steps * nodes * width > MOST_NUMBERS:
        raise InputError(
            f"{steps:,} steps at {nodes:,} nodes make {steps * nodes * width:,} numbers; the limit "
            f"is {MOST_NUMBERS:,}. Gather the readings into fewer steps with data.bin"
        )


@dataclass(frozen=True)
class Times:
    """Times as a log writes them: whole numbers, floats or `datetime64[ns]`."""

    stamps: np.ndarray
    unit: Fraction = Fraction(1)  # in seconds
    epoch: bool = False  # whether they count from 1970

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, rows: np.ndarray | slice) -> "Times":
        return replace(self, stamps=self.stamps[rows])

    def union(self, other: "Times") -> "Times":
        """Sorted, and each once."""
        return replace(self, stamps=np.union1d(self.stamps, other.stamps))

    @property
    def numbers(self) -> np.ndarray:
        return self.stamps.view(np.int64) if self.stamps.dtype.kind == "M" else self.stamps

    @property
    def first(self) -> Fraction:
        """In seconds, exactly."""
        return Fraction(self.numbers[0].item()) * self.unit

    @property
    def rounding(self) -> float:
        """The seconds by which storing these times as floats may have moved them."""
        if self.stamps.dtype.kind != "f":
            return 0.0
        return float(np.spacing(abs(self.stamps).max(initial=0)) * float(self.unit))

    @property
    def origin(self) -> Fraction:
        """Where the model's clock is at 0. Seconds since 1970 would cost it its resolution."""
        return self.first if self.epoch else Fraction(0)

    def since(self, origin: Fraction) -> np.ndarray:
        """Seconds, with the large part of the origin subtracted before any rounding."""
        if not origin and self.unit == 1:
            return np.asarray(self.numbers, float)
        whole = int(origin / self.unit)
        if self.numbers.dtype.kind == "f":
            counts = self.numbers - whole
        else:  # in halves, since three centuries of nanoseconds would overflow
            counts = 2.0 * ((self.numbers >> 1) - (whole >> 1)) + ((self.numbers & 1) - (whole & 1))
        counts = counts - float(origin / self.unit - whole)
        return np.asarray(counts * self.unit.numerator / self.unit.denominator)


@dataclass
class Log:
    """Steps in the order of time. A node's repeated readings make further steps at one time.

    NaN marks what is missing. A regression has one value, the response.
    """

    times: Times
    values: np.ndarray  # by step, node and column
    regressors: np.ndarray | None = None  # likewise
    period: float | None = None  # of a discrete-time model, in seconds
    truth: np.ndarray | None = None  # by step, by node if they differ, and by true component
    components: tuple[int, ...] = ()  # of the estimate, that the truth is of
    persistence: np.ndarray | None = None  # by step and node: the error of repeating the last value
    read_report: ReadReport = field(default_factory=ReadReport)
    inputs: Inputs | None = None  # to the motion
    settings: dict[str, np.ndarray] = field(default_factory=dict)  # of the sensor, like `values`

    @property
    def rows(self) -> np.ndarray:
        """The values, with the settings behind them."""
        if not self.settings:
            return self.values
        return np.concatenate([self.values, *self.settings.values()], axis=2)

    def picked(self, steps: np.ndarray) -> "Log":
        """The readings of these steps alone."""
        regressors = None if self.regressors is None else self.regressors[steps]
        settings = {name: x[steps] for name, x in self.settings.items()}
        return Log(
            self.times[steps], self.values[steps], regressors, self.period, settings=settings
        )

    @functools.cached_property
    def seconds(self) -> np.ndarray:
        """The times that the model sees."""
        return self.times.since(self.times.origin)

    @property
    def complex(self) -> bool:
        return any(x is not None and x.dtype.kind == "c" for x in (self.values, self.regressors))

    @property
    def width(self) -> int:
        return int((self.values if self.regressors is None else self.regressors).shape[2])

    @property
    def partial(self) -> bool:
        """Whether some reading lacks a part of its values."""
        if self.values.shape[2] == 1:
            return False
        known = np.isfinite(self.values)
        return not known.all() and bool((known != known[..., :1]).any())

    @classmethod
    def of(
        cls,
        values: Any,
        regressors: Any = None,
        times: Any = None,
        truth: Any = None,
        *,
        inputs: Any = None,
        sensor: Mapping[str, Any] | None = None,
    ) -> "Log":
        """From arrays, whose first two axes are the step and the node.

        `times` must not decrease, and are 0, 1, 2, … by default. `truth` has a row for each step,
        or for each step and node. `inputs` have one for each step, and hold from it until the next.
        `sensor` has settings by name, each shaped like `values`.
        """
        values = _numbers(values, "values", "steps, nodes and optionally values", (2, 3))
        values = values.reshape(*values.shape[:2], -1)
        if regressors is not None:
            regressors = _numbers(regressors, "regressors", "steps, nodes and taps", (3,))
            if values.shape != (*regressors.shape[:2], 1):
                raise InputError(
                    f"found shape {values.shape}; expected {regressors.shape[:2]}, "
                    "a response for each row of regressors",
                    "values",
                )
        steps, read_report = len(values), ReadReport(values.shape[0] * values.shape[1])
        if count := _absent(values, regressors):
            read_report.entries.append(Entry("dropped", "it is missing or not finite", count, []))
        log = cls(_times(times, steps), values, regressors, read_report=read_report)
        if truth is not None:
            log.truth = _truth(truth, *values.shape[:2])
            log.components = tuple(range(log.truth.shape[-1]))
        if inputs is not None:
            rows = _numbers(inputs, "inputs", "steps and optionally inputs", (1, 2))
            if len(rows) != steps or np.iscomplexobj(rows):
                raise InputError(f"found {len(rows)} rows; expected {steps} real ones", "inputs")
            log.inputs = Inputs(log.seconds, held(rows.reshape(steps, -1)))
        for name, given in (sensor or {}).items():
            array = _numbers(
                given, key := f"sensor[{name!r}]", "steps, nodes and optionally entries", (2, 3)
            )
            if array.shape[:2] != values.shape[:2] or np.iscomplexobj(array):
                raise InputError(
                    f"found shape {array.shape}; expected {values.shape[:2]}, and real", key
                )
            log.settings[name] = array.reshape(*array.shape[:2], -1)
        return log


def held(rows: np.ndarray, before: np.ndarray | float = 0.0) -> np.ndarray:
    """With each value that is missing replaced by the last in its column, or the one `before`."""
    padded = np.vstack([np.broadcast_to(before, rows.shape[1]), rows])
    known = np.where(np.isfinite(padded), np.arange(len(padded))[:, None], 0)
    return np.take_along_axis(padded, np.maximum.accumulate(known), axis=0)[1:]


def _absent(values: np.ndarray, regressors: np.ndarray | None) -> int:
    absent = ~np.isfinite(values).any(axis=2)
    if regressors is not None and not (known := np.isfinite(regressors)).all():
        absent |= ~known.all(axis=2)
    return int(np.count_nonzero(absent))


def _numbers(given: Any, key: str, axes: str, ranks: tuple[int, ...]) -> np.ndarray:
    try:
        array: Any = np.ma.asarray(given, complex if np.iscomplexobj(given) else float).filled(
            np.nan
        )
    except (TypeError, ValueError):
        raise InputError(f"expected an array of numbers over {axes}", key) from None
    if array.ndim not in ranks or not array.size:
        raise InputError(f"found shape {array.shape}; expected axes for {axes}", key)
    return np.ascontiguousarray(array)


def _truth(given: Any, steps: int, nodes: int) -> np.ndarray:
    truth = _numbers(given, "truth", "steps, optionally nodes, and components", (2, 3))
    if len(truth) != steps:
        raise InputError(f"found {len(truth)} rows; expected {steps}", "truth")
    if truth.ndim == 2:
        return truth
    if truth.shape[1] not in (1, nodes):
        raise InputError(f"found {truth.shape[1]} nodes; expected {nodes}", "truth")
    shared = np.array_equal(truth[:, 1:], truth[:, :-1], equal_nan=True)
    return truth[:, 0] if shared else truth


def _times(given: Any, steps: int) -> Times:
    if given is None:
        return Times(np.arange(steps))
    stamps = np.asarray(given)
    if stamps.shape != (steps,) or stamps.dtype.kind not in "iufM":
        raise InputError(f"found {stamps.shape} of {stamps.dtype}; expected {steps} times", "times")
    if not np.isfinite(stamps).all() or (stamps[1:] < stamps[:-1]).any():
        raise InputError("expected finite times that never decrease", "times")
    return counted(stamps.astype({"f": "f8", "M": "M8[ns]"}.get(stamps.dtype.kind, "i8")))
