"""Recursive least squares."""

from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.parts import Fraction, Positive
from fadenet.rules.rule import Rule
from fadenet.rules.triangles import pack, unpack

_MOST_GROWTH = 1e6  # of the covariance's trace, beyond which nothing more is forgotten
_MOST_PACKED = 8  # taps up to which a real covariance is faster as a triangle


class LeastSquares(NamedTuple):
    estimate: Any
    covariance: Any
    pending: Any  # the forgetting factor that the step's first reading will apply


def _matrix(covariance: Any) -> Any:
    return unpack(covariance) if covariance.ndim == 1 else covariance


class RLS(Rule):
    """P⁻¹ = forgetting · P⁻¹ + uᴴu / σ², then w += P · conj(u) · (d − u·w) / σ².

    σ² is the noise variance of the node that took the reading, or 1 if that is unknown or
    `weighted` is false. Only the estimate is sent.
    """

    kind = "rls"
    adds_readings = True
    forgetting: Fraction = 1.0
    initial_covariance: Positive = 100.0
    weighted: bool = True

    def start(self, prior: Any, rng: Generator) -> LeastSquares:
        p = self.initial_covariance * np.eye(len(prior), dtype=prior.dtype)
        return LeastSquares(
            prior, p if np.iscomplexobj(p) or len(p) > _MOST_PACKED else pack(p), 1.0
        )

    def predict(self, belief: LeastSquares, motion: Any, rng: Generator) -> LeastSquares:
        # Without input, forgetting alone would blow the covariance up.
        limit = _MOST_GROWTH * len(belief.estimate) * self.initial_covariance
        bounded = np.trace(_matrix(belief.covariance)).real < limit
        return belief._replace(pending=np.where(bounded, self.forgetting, 1.0))

    def handed_over(self, belief: LeastSquares) -> Any:
        return belief.estimate, belief.covariance

    def adapt(self, belief: LeastSquares, reading: Any, weight: Any, anchor: Any) -> LeastSquares:
        (w, p, forgetting), u = belief, reading.u
        precision = weight * reading.precision if self.weighted else weight
        column = _matrix(p) @ np.conj(u)
        scale, growth = precision / (forgetting + precision * (u @ column)), 1 / forgetting
        if p.ndim == 1:
            p = p * growth - pack(np.outer(column * (scale * growth), column))
        else:  # rounding makes a complex P drift from Hermitian, and only the exact row damps that
            p = (p - np.outer(column, u @ p if np.iscomplexobj(p) else column) * scale) * growth
        return LeastSquares(w + scale * (reading.d - u @ w) * column, p, 1.0)
