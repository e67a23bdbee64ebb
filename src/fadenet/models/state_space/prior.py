"""What is known of the state before the first reading."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import field_validator, model_validator

from fadenet.errors import InputError, within
from fadenet.models.state_space.locating import extent
from fadenet.models.state_space.motions import MotionLaw, as_matrices
from fadenet.network import Nodes
from fadenet.parts import Part, Vector
from fadenet.parts.covariance import OneCovariance

LARGEST_STATE = 256
_REACH = 1.5  # of the network's extent: the deviation of a position that is not known


class Prior(Part):
    """The state's Gaussian law at the start. `prior = "unknown"` stands for `search` alone."""

    mean: Vector = None
    """Required, unless there is a `search`. Lists within it, such as a file's row, are joined."""
    covariance: Annotated[Any, OneCovariance(0, 1, 2)] = None
    """A variance for all components, a list of variances, or a matrix. Required likewise."""
    time: float | None = None
    """When it holds. By default at the first reading."""
    search: bool = False
    """Kalman filters try many positions and headings in it, until the readings show one."""

    @field_validator("mean", mode="before")
    @classmethod
    def _join(cls, given: object) -> object:
        if isinstance(given, list) and any(isinstance(x, np.ndarray) for x in given):
            return [
                x for item in given for x in (item.flat if isinstance(item, np.ndarray) else [item])
            ]
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("mean", "covariance"):
            if getattr(self, key) is None and not self.search:
                raise InputError('this key is required, unless prior = "unknown"', key)
        if self.mean is not None and len(self.mean) > LARGEST_STATE:
            raise InputError(
                f"found {len(self.mean)} components; the limit is {LARGEST_STATE}", "mean"
            )
        return self

    def moments(self, motion: MotionLaw, nodes: Nodes, axes: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance. What is not given says "somewhere among the nodes"."""
        mean, covariance = self.mean, self.covariance
        if mean is None or covariance is None:
            reach = _REACH * extent(nodes)
            assert nodes.positions is not None
            centre, deviations = motion.anywhere(nodes.positions[:, :axes].mean(axis=0), reach)
            mean = centre if mean is None else mean
            covariance = deviations**2 if covariance is None else covariance
        with within("covariance"):
            if np.ndim(covariance) == 1 and len(covariance) != len(mean):
                raise InputError(
                    f"found {len(covariance)} variances; expected one number, "
                    f"or one for each of the state's {len(mean)} components"
                )
            given = np.diag(covariance) if np.ndim(covariance) == 1 else covariance
            return mean, np.asarray(as_matrices(given, len(mean), len(mean))[0])
