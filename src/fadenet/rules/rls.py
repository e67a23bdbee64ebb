"""Recursive least squares."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fadenet.engine import Generator
from fadenet.parts import Fraction, Positive
from fadenet.rules.rule import Rule

_MOST_GROWTH = 1e6  # of the covariance's trace, beyond which nothing more is forgotten


class LeastSquares(NamedTuple):
    estimate: Any
    covariance: Any
    pending: Any  # the forgetting factor that the step's first reading will apply


class RLS(Rule):
    """P⁻¹ = forgetting · P⁻¹ + uᴴu / σ², then w += P · conj(u) · (d − u·w) / σ².

    σ² is the noise variance of the node that took the reading, or 1 if that is unknown or
    `weighted` is false. Diffusion sends only the estimate.
    """

    kind = "rls"
    adds_readings = True
    forgetting: Fraction = 1.0
    initial_covariance: Positive = 100.0
    """P starts as this times I."""
    weighted: bool = True
    ring_sends: Literal["covariance", "estimate"] = "covariance"
    """What goes round a ring: a packet with P too, which makes one exact RLS, or only w."""

    @property
    def analogue(self) -> bool:
        return not vars(self).get("sends_covariance")

    def belief_numbers(self, size: int) -> int:
        return size * (size + 1)

    def on_ring(self) -> Self:
        return self.model_copy(update={"sends_covariance": self.ring_sends == "covariance"})

    def message(self, belief: LeastSquares) -> Any:
        return belief.estimate if self.analogue else self.handed_over(belief)

    def pool(self, belief: LeastSquares, mean: Any, rng: Generator) -> LeastSquares:
        w, p = (mean, belief.covariance) if self.analogue else mean
        return LeastSquares(w, p, belief.pending)

    def start(self, prior: Any, rng: Generator) -> LeastSquares:
        # np.eye would be compiled in, entry by entry.
        k = np.arange(len(prior)) + np.zeros_like(self.initial_covariance)
        p = np.where(k[:, None] == k, self.initial_covariance, 0.0)
        return LeastSquares(prior, p.astype(prior.dtype), 1.0)

    def predict(self, belief: LeastSquares, motion: Any, rng: Generator) -> LeastSquares:
        # Without input, forgetting alone would blow the covariance up.
        limit = _MOST_GROWTH * len(belief.estimate) * self.initial_covariance
        bounded = np.trace(belief.covariance).real < limit
        return belief._replace(pending=np.where(bounded, self.forgetting, 1.0))

    def handed_over(self, belief: LeastSquares) -> Any:
        return belief.estimate, belief.covariance

    def adapt(self, belief: LeastSquares, reading: Any, weight: Any, anchor: Any) -> LeastSquares:
        (w, p, forgetting), u = belief, reading.u
        precision = weight * reading.precision if self.weighted else weight
        column = p @ np.conj(u)
        # Rounding makes a complex P drift from Hermitian, and only the exact row damps that.
        row = u @ p if np.iscomplexobj(p) else column
        scale = precision / (forgetting + precision * (u @ column))
        p = (p - np.outer(column, row) * scale) * (1 / forgetting)
        return LeastSquares(w + scale * (reading.d - u @ w) * column, p, 1.0)
