"""The state-space model, as a scenario describes it."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from fadenet.engine import Table, structure, tree_map
from fadenet.errors import InputError, within
from fadenet.models.bound import DataOutline
from fadenet.models.model import Model
from fadenet.models.state_space.bound import BoundStateSpace
from fadenet.models.state_space.clock import Clock
from fadenet.models.state_space.motions import MotionLaw, as_matrices
from fadenet.models.state_space.sampler import GenerativeStateSpace
from fadenet.models.state_space.sensors import Components, Sensor, SensorGroup
from fadenet.network import Nodes
from fadenet.parts import OneOf, Part, Vector
from fadenet.parts.covariance import OneCovariance, square_root

LARGEST_STATE = 256


class Prior(Part):
    """The state's Gaussian law at the start."""

    mean: Vector
    covariance: Annotated[Any, OneCovariance(0, 1, 2)]
    """A variance for all components, a list of variances, or a matrix."""
    time: float | None = None
    """When it holds. By default at the first reading."""

    def matrix(self) -> np.ndarray:
        if len(self.mean) > LARGEST_STATE:
            raise InputError(
                f"found {len(self.mean)} components; the limit is {LARGEST_STATE}", "mean"
            )
        with within("covariance"):
            given = np.diag(self.covariance) if np.ndim(self.covariance) == 1 else self.covariance
            return np.asarray(as_matrices(given, len(self.mean))[0])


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
    angles: Components = ()
    """The components of the state that are angles, in radians."""
    lost_distance: Annotated[float, Field(gt=0)] | None = None
    """The RMS position error of a lost track. By default, 5 of its own standard deviations."""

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

    def _groups(self, nodes: Nodes, size: int) -> tuple[tuple[SensorGroup, ...], np.ndarray]:
        """The sensors that share their code, and each node's group and row in it."""
        if isinstance(self.sensor, Sensor):
            with within("sensor"):
                group = SensorGroup.of(self.sensor, nodes, size)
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
                group = SensorGroup.of(sensor, Nodes(nodes.names[k : k + 1], positions), size)
            key = structure(group, lambda x: x.values.shape if isinstance(x, Table) else x)
            alike.setdefault(key, []).append(group)
            places.append((list(alike).index(key), len(alike[key]) - 1))

        def join(*rows: Any) -> Any:
            if not isinstance(rows[0], Table):
                return rows[0]
            return Table(np.concatenate([row.values for row in rows]), rows[0].pattern is not None)

        return tuple(tree_map(join, *members) for members in alike.values()), np.array(places)

    def bound_model(self, nodes: Nodes, record: DataOutline) -> BoundStateSpace:
        size = len(self.prior.mean)
        with within("prior"):
            covariance = self.prior.matrix()
        with within("motion"):
            motion = self.motion.bind(Nodes(range(1)), size)
        if max(self.angles, default=0) >= size:
            raise InputError(f"found {max(self.angles)}; expected 0 to {size - 1}", "angles")
        groups, places = self._groups(nodes, size)
        width = max(group.width for group in groups)
        if record.complex or record.width not in (None, width):
            found = "complex values" if record.complex else f"{record.width} columns of values"
            raise InputError(f"the log has {found}, but a reading has {width} real ones", "sensor")
        return BoundStateSpace(
            size,
            False,
            Table.constant(self.prior.mean),
            Table.constant(covariance),
            Table.constant(square_root(covariance)),
            self.angles,
            motion,
            Clock.of(record, self.prior.time, self.motion.continuous),
            groups,
            Table(places),
            None if nodes.positions is None else Table(nodes.positions),
            record.partial,
        )

    def world(self, nodes: Nodes, record: DataOutline) -> GenerativeStateSpace:
        distance = None if self.lost_distance is None else Table.constant(self.lost_distance)
        return GenerativeStateSpace(self.bound_model(nodes, record), distance)
