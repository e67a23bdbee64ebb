"""The state-space model, as a scenario describes it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from fadenet.engine import Table, structure, tree_map
from fadenet.errors import InputError, within
from fadenet.models.bound import DataOutline
from fadenet.models.model import Model
from fadenet.models.state_space.augmented import Augmented, block_diagonal
from fadenet.models.state_space.bound import BoundStateSpace
from fadenet.models.state_space.clock import Clock
from fadenet.models.state_space.inputs import Inputs
from fadenet.models.state_space.locating import ArrivalTimeSensor
from fadenet.models.state_space.motions import MotionLaw
from fadenet.models.state_space.prior import Prior
from fadenet.models.state_space.sampler import GenerativeStateSpace
from fadenet.models.state_space.sensors import Components, Sensor, SensorGroup
from fadenet.models.state_space.unknowns import (
    NEUTRAL,
    Component,
    SensorSettings,
    Unknown,
    Unknowns,
    lay_out_all,
)
from fadenet.network import Nodes
from fadenet.parts import Bound, Numbers, OneOf
from fadenet.parts.covariance import square_root


class StateSpace(Model):
    """A state that moves, and a sensor at each node."""

    kind = "state-space"
    figures = "tracks", "tracks_close", "consistency"
    timed = needs_covariance = True
    motion: Annotated[MotionLaw, OneOf(MotionLaw)]
    """How the state moves."""
    sensor: Annotated[Any, OneOf(Sensor, several=True)]
    """One for all nodes, or a list with one a node."""
    prior: Prior
    unknown: Unknowns | None = None
    """Settings of the motion or the sensor that are estimated along with the state."""
    inputs: Annotated[Any, Numbers(1, 2)] = None
    """That drive the motion in a simulation: one list for all steps, or rows that repeat."""
    heading: Annotated[int, Field(ge=0)] | None = None
    """The component that says which way the target faces. By default, that of `odometry`."""
    angles: Components = ()
    """The components of the state that are angles, in radians."""
    lost_distance: Annotated[float, Field(gt=0)] | None = None
    """The RMS position error of a lost track. By default, 5 of its own standard deviations."""

    @field_validator("prior", mode="before", json_schema_input_type=Prior | Literal["unknown"])
    @classmethod
    def _accept_unknown(cls, value: object) -> object:
        if isinstance(value, str) and value != "unknown":
            raise InputError(f'found {value!r:.60}; expected a table, or "unknown"')
        return {"search": True} if isinstance(value, str) else value

    @field_validator("sensor", mode="before")
    @classmethod
    def _split_uneven(cls, value: Any) -> Any:
        """Matrices of different sizes at the nodes make a list of sensors."""
        try:
            uneven = (
                isinstance(value, Mapping)
                and len({len(m) for m in value["matrix"] if np.ndim(m) == 2}) > 1
            )
        except (KeyError, TypeError, ValueError):
            return value  # the field's own validation says what is wrong
        if not uneven:
            return value
        count, shared = len(value["matrix"]), ("angles", "kind", "noise")
        own = [
            key
            for key, x in value.items()
            if key not in shared and isinstance(x, list) and len(x) == count
        ]
        return [{**value, **{key: value[key][k] for key in own}} for k in range(count)]

    def has_regressors(self, nodes: Nodes) -> bool:
        return False

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        """The one that all nodes have, or each node's."""
        return self.sensor if isinstance(self.sensor, tuple) else (self.sensor,)

    @property
    def heading_component(self) -> int | None:
        return self.motion.heading if self.heading is None else self.heading

    @property
    def all_angles(self) -> Components:
        heading = self.heading_component
        return self.angles if heading in (None, *self.angles) else (*self.angles, heading or 0)

    @property
    def lacks_inputs(self) -> bool:
        """For a simulation. A linear motion needs none, as its errors are the same for any."""
        return self.inputs is None and bool(self.motion.count_inputs()) and not self.motion.linear

    def relative_nodes(self, count: int) -> np.ndarray:
        """Those whose readings share an offset that is new at each time, as arrival times do."""
        sent = self.unknown.sensor.get("sent") if self.unknown else None
        fresh = sent is None or sent.correlation_time == 0
        flags = [fresh and isinstance(sensor, ArrivalTimeSensor) for sensor in self.sensors]
        return np.flatnonzero(np.broadcast_to(flags, count))

    def _axes(self, nodes: Nodes) -> int:
        """How many coordinates of the position lead the state."""
        if nodes.positions is None:
            return 0
        return int(nodes.positions.shape[1]) - any(x.height is not None for x in self.sensors)

    def _groups(
        self, nodes: Nodes, size: int, needed: Iterable[str]
    ) -> tuple[tuple[SensorGroup, ...], np.ndarray]:
        """The sensors that share their code, and each node's group and row in it.

        The `needed` settings get their neutral values, where they have none.
        """
        neutral = {name: NEUTRAL[name] for name in needed if name in NEUTRAL}

        def group_of(sensor: Sensor, own: Nodes) -> SensorGroup:
            unset = {name: neutral[name] for name, x in sensor if x is None and name in neutral}
            sensor = sensor.model_copy(update=unset) if unset else sensor
            return SensorGroup.of(sensor, own, size, nodes, self.heading_component)

        if isinstance(self.sensor, Sensor):
            with within("sensor"):
                group = group_of(self.sensor, nodes)
            return (group,), np.column_stack([np.zeros(len(nodes), int), np.arange(len(nodes))])
        if len(self.sensor) != len(nodes):
            raise InputError(
                f"found {len(self.sensor)} sensors; expected one, or {len(nodes)}", "sensor"
            )
        alike: dict[Any, list[SensorGroup]] = {}
        places = []
        for k, sensor in enumerate(self.sensor):
            positions = None if nodes.positions is None else nodes.positions[k : k + 1]
            with within(f"sensor[{k}]"):
                group = group_of(sensor, Nodes(nodes.names[k : k + 1], positions))
            key = structure(group, lambda x: x.values.shape if isinstance(x, Table) else x)
            alike.setdefault(key, []).append(group)
            places.append((list(alike).index(key), len(alike[key]) - 1))

        def join(*rows: Any) -> Any:
            if not isinstance(rows[0], Table):
                return rows[0]
            return Table(np.concatenate([row.values for row in rows]), rows[0].pattern is not None)

        return tuple(tree_map(join, *members) for members in alike.values()), np.array(places)

    def _inputs(self, given: Inputs | None) -> Inputs | None:
        """Those of the log. Where there is none yet, they are 0."""
        count = self.motion.count_inputs()
        if given and given.values.shape[1] != count:
            ways = 'input_matrix, input_gain, "odometry", or input_count in a class of your own'
            hint = "" if count else f"; a motion takes them by {ways}"
            raise InputError(
                f"found {given.values.shape[1]} inputs, but it takes {count}{hint}", "motion"
            )
        return given or (Inputs.none(count) if count else None)

    def _unknown_settings(self, nodes: Nodes) -> Unknowns:
        """Those that the scenario names, after those that a sensor never knows."""
        given, sensor = self.unknown or Unknowns.model_construct(), dict[str, Unknown]()
        for k, own in enumerate(self.sensors):
            if own.overrides("fresh_settings"):
                with within("sensor" if len(self.sensors) == 1 else f"sensor[{k}]"):
                    fresh = own.fresh_settings(nodes).items()
                sensor |= {name: Unknown(variance=x, correlation_time=0) for name, x in fresh}
        return given.model_copy(update={"sensor": sensor | given.sensor})

    def _bound(self, nodes: Nodes, outline: DataOutline) -> tuple[BoundStateSpace, list[Component]]:
        """The model, and the components that its unknown settings add."""
        with within("prior"):
            mean, covariance = self.prior.moments(self.motion, nodes, self._axes(nodes))
        size, unknown, heading = len(mean), self._unknown_settings(nodes), self.heading_component
        with within("motion"):
            motion = self.motion.bind(Nodes(range(1)), size)
        for key, last in {"angles": max(self.angles, default=0), "heading": heading or 0}.items():
            if last >= size:
                raise InputError(f"found {last}; expected 0 to {size - 1}", key)
        groups, places = self._groups(nodes, size, [*unknown.sensor, *dict(outline.settings)])
        width = max(group.width for group in groups)
        if outline.complex or outline.width not in (None, width):
            found = "complex values" if outline.complex else f"{outline.width} columns of values"
            raise InputError(f"the log has {found}, but a reading has {width} real ones", "sensor")
        settings = SensorSettings(groups, places, nodes)
        settings.require_columns(outline.settings, unknown.sensor)
        with within("unknown"):
            of_motion, of_sensor, added = lay_out_all(unknown, motion, settings, size)
        if added:
            motion = Bound(Augmented.of(motion.part, size, of_motion, added))
            mean = np.append(mean, [x.mean for x in added])
            covariance = block_diagonal(covariance, np.diag([x.variance for x in added]))
        searched = [*range(min(self._axes(nodes), size) or size), *filter(None, [heading])]
        outline = replace(outline, inputs=self._inputs(outline.inputs))
        bound = BoundStateSpace(
            len(mean),
            False,
            Table.constant(mean),
            Table.constant(covariance),
            Table.constant(square_root(covariance)),
            self.all_angles,
            motion,
            Clock.of(outline, self.prior.time, self.motion.continuous),
            groups,
            Table(places),
            None if nodes.positions is None else Table(nodes.positions),
            outline.partial,
            size,
            of_sensor,
            outline.settings,
            self.motion.count_inputs(),
            tuple(dict.fromkeys(searched)) if self.prior.search else (),
        )
        return bound, added

    def bound_model(self, nodes: Nodes, outline: DataOutline) -> BoundStateSpace:
        return self._bound(nodes, outline)[0]

    def components(self, nodes: Nodes) -> list[tuple[str, str]]:
        """The name and the unit of each, where {} stands for the unit of length."""
        size = len(self.prior.moments(self.motion, nodes, self._axes(nodes))[0])
        added: list[Component] = []
        if self.unknown or self._unknown_settings(nodes).sensor:
            _, added = self._bound(nodes, DataOutline(np.array([self.prior.time or 0.0])))
        own = self.motion.components(size)
        if not any(sensor.needs_positions for sensor in self.sensors):  # it may be no position
            own = MotionLaw.components(self.motion, size)
        return own + [(x.label, "") for x in added]

    def world(self, nodes: Nodes, outline: DataOutline) -> GenerativeStateSpace:
        steps = len(outline.times)
        if self.inputs is not None:
            rows = np.atleast_2d(self.inputs)
            inputs = Inputs(outline.times, rows[np.arange(steps) % len(rows)])
            outline = replace(outline, inputs=inputs)
        elif self.lacks_inputs and steps > 1:  # a single step has no move
            raise InputError("a simulation needs them, to drive the motion", "inputs")
        distance = None if self.lost_distance is None else Table.constant(self.lost_distance)
        return GenerativeStateSpace(self.bound_model(nodes, outline), distance)
