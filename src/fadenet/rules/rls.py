"""Recursive least squares."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fadenet.engine import Generator, Variable, loop, repeat, when
from fadenet.parts import Fraction, Positive
from fadenet.rules.gaussian import mirrored
from fadenet.rules.readings import Readings, WeightedReading
from fadenet.rules.rule import Rule

_FIRST_COVARIANCE = 100.0
_MOST_INFLATION = -2 / 3  # as a power of the precision: 3e10, or 4e4 in float32
_CUT = 15 / 16  # of a variance that has reached that bound
_TRIAL_STEPS = 16  # after which a first covariance that outweighs the readings is widened


_Update = tuple[np.ndarray, np.ndarray, float]  # w, P, and the forgetting factor still to apply


class LeastSquares(NamedTuple):
    estimate: np.ndarray
    covariance: np.ndarray
    energy: (
        np.ndarray
    )  # of each tap: the diagonal of P⁻¹, less the prior's part. Zeros do not age it
    steps: float = 0.0  # that had a reading


class RLS(Rule):
    """P⁻¹ = forgetting · P⁻¹ + uᴴu / σ², then w += P · conj(u) · (d − u·w) / σ².

    σ² is the noise variance of the node that took the reading, or 1 if that is unknown or
    `weighted` is false. Diffusion sends only the estimate.
    """

    kind = "rls"
    profile_name = "RLS"
    adds_readings = True
    forgetting: Fraction = 1.0
    initial_covariance: Positive = None
    """P starts as this times I. By default 100, widened if the readings show that to be narrow."""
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

    def message(self, belief: LeastSquares) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        return belief.estimate if self.analogue else self.handed_over(belief)

    def pool(self, belief: LeastSquares, mean: Any, rng: Generator) -> LeastSquares:
        w, p = (mean, belief.covariance) if self.analogue else mean
        return belief._replace(estimate=w, covariance=p)

    @property
    def _first_covariance(self) -> float:
        return _FIRST_COVARIANCE if self.initial_covariance is None else self.initial_covariance

    def start(self, prior: np.ndarray, rng: Generator) -> LeastSquares:
        # np.eye would be compiled in, entry by entry.
        k = np.arange(len(prior)) + np.zeros_like(self.forgetting)
        p = np.where(k[:, None] == k, self._first_covariance, 0.0)
        return LeastSquares(prior, p.astype(prior.dtype), np.zeros(len(prior)))

    def handed_over(self, belief: LeastSquares) -> tuple[np.ndarray, np.ndarray]:
        return belief.estimate, belief.covariance

    def taken_over(
        self, belief: LeastSquares, handed: tuple[np.ndarray, np.ndarray]
    ) -> LeastSquares:
        return belief._replace(estimate=handed[0], covariance=handed[1])

    def adapt_all(
        self, belief: LeastSquares, readings: Readings, anchor: LeastSquares, rng: Generator
    ) -> LeastSquares:
        def add_energy(
            total: tuple[np.ndarray, float], taken: WeightedReading
        ) -> tuple[np.ndarray, float]:
            u = taken.reading.u
            return total[0] + self._precision(taken) * (u * np.conj(u)).real, 1.0

        fresh, read = readings.fold(add_energy, (np.zeros(len(belief.estimate)), 0.0))
        energy = np.where(fresh > 0, self.forgetting * belief.energy + fresh, belief.energy).copy()
        steps = belief.steps + read
        p = self._kept_in_range(belief.covariance, energy, (read > 0) & (steps == _TRIAL_STEPS))
        w, p, _ = readings.fold(self._take, (belief.estimate, p, self.forgetting))
        return LeastSquares(w, p, energy, steps)

    def _precision(self, taken: WeightedReading) -> float:
        return taken.weight * taken.reading.precision if self.weighted else taken.weight

    def _take(self, before: _Update, taken: WeightedReading) -> _Update:
        """One reading, by the matrix inversion lemma. Only a step's first one applies λ.

        With c = P·conj(u) and g = 1 / (λ·σ² + u·c):  w += g·c·(d − u·w),  P = (P − g·c·cᴴ) / λ.
        """
        (w, p, forgetting), u, precision = before, taken.reading.u, self._precision(taken)
        p = p if np.iscomplexobj(p) else mirrored(p)
        column = p @ np.conj(u)
        scale, growth = precision / (forgetting + precision * (u @ column)), 1 / forgetting
        if np.iscomplexobj(p):  # rounding makes P drift from Hermitian, and only u·P damps that
            p = p * growth - np.outer(column * (scale * growth), u @ p)
        else:  # in this order, it stays exactly symmetric
            p = mirrored((p - np.outer(column, column) * scale) * growth)
        return w + scale * (taken.reading.d - u @ w) * column, p, 1.0

    def _kept_in_range(
        self, covariance: np.ndarray, energy: np.ndarray, on_trial: bool
    ) -> np.ndarray:
        """P, bounded in each direction that the input leaves out, and in no other.

        P[j, j] times tap j's energy has no unit. It is 1 for a tap that is independent of the
        others, and forgetting makes it grow without end for one that the readings cannot tell
        from them. Before rounding would take over, `_cut` bounds it. A value under 1 means
        instead that the first covariance outweighs the readings.
        """
        taps, first = np.arange(len(energy)), self._first_covariance
        limit = float(np.finfo(energy.dtype).eps) ** _MOST_INFLATION

        def wound_up(p: np.ndarray, level: float = limit) -> np.ndarray:
            return np.diagonal(p).real * np.where(energy > 0, energy, 1 / first) > level

        result = Variable(covariance, in_place=True)
        on_trial = on_trial & (self.initial_covariance is None)
        large = np.trace(covariance).real * (energy.sum() + 1 / first) > limit
        for _ in when(on_trial | large, rarely=True):
            p, variances = result.value, np.diagonal(result.value).real
            narrow = on_trial & (energy > 0) & (variances * energy < 0.5) & (variances > first / 2)
            # The other taps have made up for a narrow one, so they too begin again.
            added = np.where(narrow.any() & (energy > 0), _FIRST_COVARIANCE / energy, 0.0).copy()
            result.value = p + np.where(taps[:, None] == taps, added, 0.0)
            for _ in repeat(lambda: wound_up(result.value).any()):
                for j in loop(0, len(taps)):
                    due = (wound_up(result.value) & (taps == j)).any()
                    for _ in when(due):
                        p = result.value
                        result.value = _cut(p, j, wound_up(p, limit ** (1 / 3)), due)
        return result.value


def _cut(p: np.ndarray, tap: int, unseen: np.ndarray, due: bool) -> np.ndarray:
    """P after a made-up reading of the estimate itself, which therefore leaves w as it is.

    The reading is along the tap's column of P, among the `unseen` taps. That direction is at right
    angles to the input, so the gain P·conj(u) keeps pointing along the input, as it does without a
    bound. A reading of the tap alone would tilt each node's gain its own way, and the mean of such
    updates over a network can diverge.
    """
    along = np.where(unseen, np.take(p, tap, axis=1, mode="clip"), 0.0)
    along = (along * (1 / abs(np.take(along, tap, mode="clip")))).copy()
    column, row = (p @ along).copy(), (np.conj(along) @ p).copy()
    scale = np.sqrt(_CUT / np.vdot(along, column).real)
    column, row = (np.where(due, x * scale, 0.0).copy() for x in (column, row))
    return p - np.outer(column, row)
