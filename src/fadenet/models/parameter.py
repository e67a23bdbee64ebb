"""True parameters, described the way papers do: one for all nodes, or one a node or a cluster."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from fadenet.errors import InputError
from fadenet.network import Nodes
from fadenet.parts import Count, Numbers, Part, Seed
from fadenet.parts.part import schema_of

MOST_TAPS, MOST_ENTRIES = 4096, 200_000_000


def _require_few_taps(array: np.ndarray) -> np.ndarray:
    if array.shape[-1] > MOST_TAPS:
        raise InputError(f"found {array.shape[-1]:,} taps; the limit is {MOST_TAPS:,}")
    return array


def _clusters(nodes: Nodes) -> np.ndarray:
    if nodes.clusters is None:
        raise InputError("a truth for each cluster needs network.clusters")
    return nodes.clusters


class _Taps(Numbers):
    check = staticmethod(_require_few_taps)


class RandomParameter(Part):
    """A Gaussian draw of unit length, with only `nonzero` entries set if that is given."""

    taps: Annotated[Count, Field(le=MOST_TAPS)]
    nonzero: Count | None = None
    seed: Seed = 0
    each: Literal["node", "cluster"] | None = None
    """Draws one for each of these, in place of one for all."""
    spread: Annotated[float, Field(ge=0)] | None = None
    """With `each`: they lie at this distance from one common draw, and are not independent."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.nonzero or 0) > self.taps:
            raise InputError(f"found {self.nonzero}; expected at most taps, {self.taps}", "nonzero")
        if self.spread is not None and not self.each:
            raise InputError('this needs each = "node" or "cluster"', "spread")
        return self

    def _directions(self, count: int, complex: bool, rng: np.random.Generator) -> np.ndarray:
        real, imaginary = rng.standard_normal((count, 2, self.taps)).swapaxes(0, 1)
        ranks = rng.permuted(np.broadcast_to(np.arange(self.taps), real.shape), axis=1)
        w = (real + 1j * imaginary if complex else real) * (ranks < (self.nonzero or self.taps))
        return np.array([row / np.linalg.norm(row) for row in w])

    def draw(self, nodes: Nodes, complex: bool) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        common = self._directions(1, complex, rng)[0]
        if not self.each:
            return common
        if len(nodes) * self.taps > MOST_ENTRIES:
            raise InputError(f"nodes × taps passes the limit of {MOST_ENTRIES:,}")
        groups = _clusters(nodes) if self.each == "cluster" else np.arange(len(nodes))
        own = self._directions(groups.max() + 1, complex, rng)[groups]
        return own if self.spread is None else common + self.spread * own


class PerCluster(Part):
    """A row for each of the network's `clusters`, in the order of their numbers."""

    per_cluster: Annotated[np.ndarray, _Taps(2, complex_allowed=True)]

    def at_nodes(self, nodes: Nodes) -> np.ndarray:
        clusters, found = _clusters(nodes), len(self.per_cluster)
        if found != (count := clusters.max() + 1):
            raise InputError(f"found {found} rows; expected one for each of the {count} clusters")
        return self.per_cluster[clusters]


class _Parameter(_Taps):
    def validate(self, value: object) -> object:
        if isinstance(value, RandomParameter | PerCluster):
            return value
        if isinstance(value, Mapping):
            return (PerCluster if "per_cluster" in value else RandomParameter).model_validate(value)
        return super().validate(value)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        listed = super().__get_pydantic_json_schema__(schema, handler)
        return {"anyOf": [listed, schema_of(handler, RandomParameter, PerCluster)]}


Parameter = Annotated[Any, _Parameter(1, 2, complex_allowed=True)]


def has_complex_entries(parameter: object) -> bool:
    array = parameter.per_cluster if isinstance(parameter, PerCluster) else parameter
    return isinstance(array, np.ndarray) and np.iscomplexobj(array)


def truth_of(
    parameter: np.ndarray | RandomParameter | PerCluster, nodes: Nodes, complex: bool
) -> np.ndarray:
    """One vector that all nodes share, or a matrix with a row for each."""
    if isinstance(parameter, RandomParameter):
        parameter = parameter.draw(nodes, complex)
    elif isinstance(parameter, PerCluster):
        parameter = parameter.at_nodes(nodes)
    if parameter.ndim == 2 and len(parameter) != len(nodes):
        raise InputError(
            f"found {len(parameter)} rows; expected a list of numbers, "
            f"or a row for each of the {len(nodes)} nodes"
        )
    return np.asarray(parameter, np.complex128 if complex else float)
