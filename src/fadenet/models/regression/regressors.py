"""Gaussian regressors, described the way papers do."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from fadenet.errors import InputError, within
from fadenet.network import Nodes
from fadenet.parts import Part, Positive, Profile, Seed
from fadenet.parts.covariance import Covariances
from fadenet.parts.part import schema_of

MOST_COVARIANCE_ENTRIES = 200_000_000


def require_room(nodes: int, taps: int) -> None:
    if nodes * taps**2 > MOST_COVARIANCE_ENTRIES:
        raise InputError(
            f"{nodes:,} matrices of {taps} taps pass the limit of "
            f"{MOST_COVARIANCE_ENTRIES:,} entries"
        )


class Spectrum(Part):
    """Evenly spaced eigenvalues with an `eigenvalue_spread` (largest over least) and a `trace`.

    The eigenvectors are random: each node's own or, with `shared_basis`, the same for all.
    """

    profile_name = "Spectrum"
    eigenvalue_spread: Annotated[Any, Profile("a ratio of at least 1", lambda x: x >= 1)] = 1.0
    trace: Positive = None
    shared_basis: bool = False
    seed: Seed = 0

    def covariances(self, nodes: Nodes, taps: int) -> np.ndarray:
        require_room(len(nodes), taps)
        with within("eigenvalue_spread"):
            values = np.linspace(
                1, nodes.values_of(self.eigenvalue_spread, "Spectrum.spread"), taps, axis=1
            )
        with within("trace"):
            traces = nodes.values_of(taps if self.trace is None else self.trace, "Spectrum.trace")
        values *= (traces / values.sum(axis=1))[:, None]
        shape = (1 if self.shared_basis else len(nodes), taps, taps)
        bases = np.linalg.qr(np.random.default_rng(self.seed).standard_normal(shape)).Q
        return np.asarray((bases * values[:, None]) @ bases.swapaxes(1, 2))


class DelayLine(Part):
    """Each regressor holds the latest samples of an AR(1) input of this `variance`."""

    profile_name = "DelayLine"
    correlation: Annotated[Any, Profile("a number between −1 and 1", lambda x: abs(x) < 1)] = 0.0
    variance: Positive = 1.0


class _RegressorCovariance(Covariances):
    def validate(self, value: object) -> object:
        if isinstance(value, Spectrum) or (
            isinstance(value, Mapping) and not {"low", "high"} & value.keys()
        ):
            return Spectrum.model_validate(value)
        return super().validate(value)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        explicit = super().__get_pydantic_json_schema__(schema, handler)
        return {"anyOf": [explicit, schema_of(handler, Spectrum)]}


RegressorCovariance = Annotated[Any, _RegressorCovariance(0, 1, 2, 3)]
