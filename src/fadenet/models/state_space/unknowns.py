"""Settings that the filter estimates, as further components of the state.

A range's scale or a gyro's drift is appended to the state, with the setting's own value for its
prior mean. Before a motion or a sensor is called, those components are put in the place of its
settings. Derivatives and particles then reach through them as through any other component, so no
rule, strategy or user's class needs to know.
"""

from collections.abc import Container, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from fadenet.engine import Table
from fadenet.errors import InputError, suggest, within
from fadenet.models.state_space.motions import MotionLaw
from fadenet.models.state_space.prior import LARGEST_STATE
from fadenet.models.state_space.sensors import SensorGroup
from fadenet.network import Nodes
from fadenet.parts import Bound, Part
from fadenet.parts.numbers import Numbers, require

POSITION = "position"  # the node's, which counts as a setting of its sensor
# What a built-in setting amounts to while it is not given.
NEUTRAL = {"scale": 1.0, **dict.fromkeys(("bias", "yaw", "pitch", "roll"), 0.0)}
# These shape the noise or a reading's chance, and not its mean, so a filter cannot see them.
_UNSEEN = (
    *("noise_variance", "noise_covariance", "noise_input", "noise_density", "turn_noise_density"),
    *("slip", "turn_slip", "radius", "missing"),
)
_AT_ONCE = 1e30  # the rate at which a setting with no memory is forgotten


class _Variances(Numbers):
    def check(self, array: np.ndarray) -> np.ndarray:
        require(array, array >= 0, "a variance of at least 0")
        return array


class Unknown(Part):
    """How little is known of a setting, whose given value is then the first guess."""

    variance: Annotated[Any, _Variances(0, 1, 2)]
    """Of that guess: a number, or one for each of the setting's entries. With 0, it is known."""
    each: bool = False
    """Each node has one of its own. Otherwise all share one."""
    noise_density: Annotated[float, Field(ge=0)] = 0.0
    """The variance that it gains in a second, as a random walk."""
    correlation_time: Annotated[float, Field(ge=0)] | None = None
    """Seconds in which it forgets its value, and returns to the guess and its `variance`."""


class Unknowns(Part):
    """Settings that are estimated as components of the state, after its own and in this order."""

    motion: dict[str, Unknown] = Field(default_factory=dict)
    """By the setting's name."""
    sensor: dict[str, Unknown] = Field(default_factory=dict)
    """By the setting's name, or `position` for the node's."""


class Place(NamedTuple):
    """A setting's place in the state: `copies` blocks from `start` on, each of its `entries`."""

    name: str
    start: int
    entries: tuple[int, ...]  # of the flattened setting
    copies: int
    blocks: Table | None  # each node's, if they have their own

    def read(self, x: np.ndarray, given: np.ndarray, node: int = 0) -> np.ndarray:
        """The setting as this state has it. `given` has its shape, and its known entries."""
        width, cells = len(self.entries), list(np.ravel(given))
        for k, entry in enumerate(self.entries):
            choices = x[self.start + k : self.start + width * self.copies : width]
            if self.blocks is None:
                cells[entry] = choices[0]
            else:  # a derivative cannot follow an index that is known only at run time
                cells[entry] = np.where(
                    np.arange(self.copies) == self.blocks[node], choices, 0.0
                ).sum()
        return np.stack(cells).reshape(np.shape(given)) if np.ndim(given) else cells[0]


class Component(NamedTuple):
    """One that was added to the state. It returns to its mean at the `rate`, per second."""

    label: str
    mean: float
    variance: float
    density: float
    rate: float


def _setting_names(parts: Sequence[Part]) -> list[str]:
    """Those that are numbers in any of these bound parts."""
    return list(dict.fromkeys(name for x in parts for name, value in x if isinstance(value, Table)))


def _lay_out(
    name: str, unknown: Unknown, guesses: dict[int, np.ndarray], names: Sequence[object], start: int
) -> tuple[Place, list[Component]]:
    """A setting's place from `start` on. `guesses` has its value at each node that has it."""
    first = next(iter(guesses.values()))
    if any(x.shape != first.shape for x in guesses.values()):
        raise InputError("it has another size at some nodes; expected one size")
    if not unknown.each and any((x != first).any() for x in guesses.values()):
        raise InputError("the nodes have different guesses; give one for all, or each = true")
    try:
        variances = np.broadcast_to(unknown.variance, first.shape).ravel()
    except ValueError:
        found = np.shape(unknown.variance)
        raise InputError(
            f"found shape {found}; expected a number, or the setting's", "variance"
        ) from None
    if not (entries := np.flatnonzero(variances).tolist()):
        raise InputError("found 0, which leaves nothing to estimate", "variance")
    time = unknown.correlation_time
    if time is not None and unknown.noise_density:
        raise InputError("expected noise_density or correlation_time, and not both")
    rate = 0.0 if time is None else 1 / max(time, 1 / _AT_ONCE)
    owners = list(guesses) if unknown.each else list(guesses)[:1]
    components = []
    for node in owners:
        for entry in entries:
            label = f"{name}[{entry}]" if first.size > 1 else name
            label = f"{label} of {names[node]}" if unknown.each else label
            guess = guesses[node].flat[entry]
            components.append(
                Component(label, guess, variances[entry], unknown.noise_density, rate)
            )
    blocks = Table(np.searchsorted(owners, range(len(names)))) if len(owners) > 1 else None
    return Place(name, start, tuple(entries), len(owners), blocks), components


def _require_estimable(name: str, choices: Sequence[str]) -> None:
    if name in _UNSEEN:
        raise InputError("a filter cannot estimate its noise as a state; fadenet fit can find it")
    if name not in choices:
        seen = [x for x in choices if x not in _UNSEEN]
        hint = suggest(name, seen) if seen else "it has none"
        raise InputError(f"no setting of this name has a number, to be the first guess; {hint}")


class SensorSettings(NamedTuple):
    """The numbers of all nodes' sensors, by their names. `places` has each node's group and row."""

    groups: tuple[SensorGroup, ...]
    places: np.ndarray
    nodes: Nodes

    def names(self) -> list[str]:
        own = _setting_names([group.sensor.part for group in self.groups])
        return own if self.nodes.positions is None else [*own, POSITION]

    def values(self, name: str) -> dict[int, np.ndarray]:
        """At each node that has the setting."""
        if name == POSITION and self.nodes.positions is not None:
            return dict(enumerate(self.nodes.positions))
        tables = [getattr(group.sensor.part, name, None) for group in self.groups]
        return {
            node: np.asarray(table[row])
            for node, (group, row) in enumerate(self.places)
            if isinstance(table := tables[group], Table)
        }

    def require_columns(self, columns: Sequence[tuple[str, int]], unknown: Container[str]) -> None:
        """That settings which come with each reading, in so many columns, fit the sensors."""
        for name, count in columns:
            if name == "noise_variance":
                sizes = {1, max(group.width for group in self.groups)}
            elif name in unknown:
                raise InputError(f"{name} comes with each reading, so it is known", "unknown")
            elif name in (names := [x for x in self.names() if x not in _UNSEEN]):
                sizes = {max(x.size for x in self.values(name).values())}
            else:
                hint = suggest(name, [*names, "noise_variance"])
                problem = f"the log gives {name!r}, but no such setting has a value here; {hint}"
                raise InputError(problem, "sensor")
            if count not in sizes:
                expected = " or ".join(map(str, sorted(sizes)))
                raise InputError(
                    f"the log has {count} columns for {name}; expected {expected}", "sensor"
                )


def lay_out_all(
    unknown: Unknowns, motion: Bound[MotionLaw], sensors: SensorSettings, size: int
) -> tuple[tuple[Place, ...], tuple[Place, ...], list[Component]]:
    """The places of the motion's and of the sensor's settings, behind `size` components."""
    places: dict[str, list[Place]] = {"motion": [], "sensor": []}
    added: list[Component] = []
    for part, found in places.items():
        for name, table in getattr(unknown, part).items():
            with within(f"{part}.{name}"):
                if part == "sensor":
                    _require_estimable(name, sensors.names())
                    guesses = sensors.values(name)
                else:
                    _require_estimable(name, _setting_names([motion.part]))
                    if table.each or not motion.table(name).uniform:
                        raise InputError("expected one value for all nodes and steps")
                    guesses = {0: np.asarray(motion.table(name)[0])}
                place, more = _lay_out(name, table, guesses, sensors.nodes.names, size + len(added))
            found.append(place)
            added += more
    if size + len(added) > LARGEST_STATE:
        raise InputError(
            f"these make {size + len(added):,} components; the limit is {LARGEST_STATE}"
        )
    return tuple(places["motion"]), tuple(places["sensor"]), added
