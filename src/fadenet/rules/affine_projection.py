"""Affine projection, which fits the last few readings at once, and so whitens coloured input."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from fadenet.engine import Generator, choose, tree_map
from fadenet.parts import Count, Positive
from fadenet.rules.readings import Readings, WeightedReading
from fadenet.rules.rule import Rule


class Window(NamedTuple):
    estimate: np.ndarray
    rows: np.ndarray  # of the steps before, the latest first
    responses: np.ndarray


_Sums = tuple[np.ndarray, np.ndarray, np.ndarray, float]  # w, and Σ weight · (u, d, 1)


class AffineProjection(Rule):
    """w += step · Uᴴ·(regularisation·I + U·Uᴴ)⁻¹·(d − U·w), over the last `order` readings.

    The rows of U are their regressors. Several readings of one step each make this change with
    the steps before, and are then remembered as one row: their weighted mean.
    """

    kind = "affine-projection"
    profile_name = "NLMS"
    step: Positive
    order: Annotated[Count, Field(ge=2, le=64)]
    """For an order of 1, use `nlms`."""
    regularisation: Positive
    """In the units of ‖u‖²."""

    def belief_numbers(self, size: int) -> int:
        return size * self.order

    def start(self, prior: np.ndarray, rng: Generator) -> Window:
        rows = np.zeros((self.order - 1, len(prior)), prior.dtype)
        return Window(prior, rows, rows[:, 0])

    def handed_over(self, belief: Window) -> np.ndarray:
        return belief.estimate

    def taken_over(self, belief: Window, handed: np.ndarray) -> Window:
        return belief._replace(estimate=handed)

    def change(self, anchor: Window, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        """By blocks, since to stack u on the older rows would copy them all."""
        w, rows, responses = anchor
        errors, cross = np.append(d - u @ w, responses - rows @ w), rows @ np.conj(u)
        first = np.append(u @ np.conj(u), np.conj(cross))
        gram = np.vstack([first, np.column_stack([cross, rows @ np.conj(rows).T])])
        gains = self.step * np.linalg.solve(gram + self.regularisation * np.eye(self.order), errors)
        return gains[0] * np.conj(u) + gains[1:] @ np.conj(rows)

    def adapt_all(
        self, belief: Window, readings: Readings, anchor: Window, rng: Generator
    ) -> Window:
        def add(sums: _Sums, taken: WeightedReading) -> _Sums:
            u, d = taken.reading.u, taken.reading.d
            terms = taken.settings.change(anchor, u, d), u, d, 1.0
            return tree_map(lambda total, term: total + taken.weight * term, sums, terms)

        nothing = np.zeros_like(belief.estimate)
        w, u, d, weight = readings.fold(add, (belief.estimate, nothing, nothing[0], 0.0))
        scale = 1 / np.where(weight > 0, weight, 1.0)
        rows = np.concatenate([scale * u[None], belief.rows[:-1]])
        responses = np.concatenate([scale * np.reshape(d, 1), belief.responses[:-1]])
        return Window(w, *choose(weight > 0, (rows, responses), (belief.rows, belief.responses)))
