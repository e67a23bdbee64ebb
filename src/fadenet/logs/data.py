"""The `[data]` table: where a log is, and what its columns hold."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fadenet.errors import InputError
from fadenet.parts import FilePath, Part


class Data(Part):
    """A long-form log, with a row for each reading of each node."""

    file: FilePath | None = None
    time: str = "time"
    node: str = "node"
    response: str | None = None
    regressors: tuple[str, ...] = ()
    intercept: bool = False
    values: tuple[str, ...] = ()
    period: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values and (self.response or self.regressors or self.intercept):
            raise InputError("give values, or a response with its regressors, not both")
        if bool(self.response) != bool(self.regressors or self.intercept):
            raise InputError("a response and its regressors (or intercept = true) go together")
        return self

    @property
    def width(self) -> int:
        """How many coefficients a regression has, or how many values a reading."""
        return len(self.values) or len(self.regressors) + self.intercept
