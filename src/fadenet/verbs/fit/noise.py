"""The noise of the motion and of the sensors, by the likelihood that a central filter gives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fadenet.errors import InputError
from fadenet.logs import Log
from fadenet.models import StateSpace
from fadenet.models.noise import Gaussian
from fadenet.models.state_space.kinematics import Odometry
from fadenet.network import Nodes
from fadenet.parts import Range
from fadenet.verbs.fit.innovations import InnovationFilter
from fadenet.verbs.fit.outcome import Fit, Fitted, rounded
from fadenet.verbs.fit.robust import Mixture, heed_outliers, mixture
from fadenet.verbs.fit.search import VAGUE, Head, maximise
from fadenet.verbs.fit.uncertainty import Terms

MOST_UNKNOWNS = 256
_READINGS_EACH = 10  # that an unknown needs
# A log is searched by its head first, of so many errors an unknown, if it is so many times as long.
_HEAD_EACH, _HEAD_SHARE = 800, 8
_NAMES = ("noise_density", "turn_noise_density", "noise_variance", "noise_covariance")
_SLIPS = {"noise_density": "slip", "turn_noise_density": "turn_slip"}  # which add to those
Setting = float | np.ndarray


class _Unknown(NamedTuple):
    """A setting, with a factor for each number of a list, or one factor for all of a matrix."""

    part: str  # "motion" or "sensor"
    place: int | None  # in a list of sensors
    name: str
    start: Setting
    factors: slice

    @property
    def key(self) -> str:
        return f"model.{self.part}{'' if self.place is None else f'[{self.place}]'}.{self.name}"

    def value(self, logs: np.ndarray) -> Setting:
        factors = np.exp(logs[self.factors])
        return self.start * (factors if np.ndim(self.start) == 1 else float(factors[0]))


def _names(holder: object) -> Iterator[str]:
    """Of a density and its slip, one may be 0. It then stays so, and the other is all the noise."""
    for name in (name for name in _NAMES if getattr(holder, name, None) is not None):
        slip = _SLIPS.get(name, "")
        slips = isinstance(holder, Odometry) and slip and getattr(holder, slip)
        if not slips or getattr(holder, name):
            yield name
        if slips:
            yield slip


def _unknowns(model: StateSpace, nodes: Nodes, parts: Sequence[str]) -> list[_Unknown]:
    unknowns: list[_Unknown] = []
    for part in parts:
        held = getattr(model, part)
        for place, holder in enumerate(held) if isinstance(held, tuple) else [(None, held)]:
            for name in _names(holder):
                start, first = getattr(holder, name), unknowns[-1].factors.stop if unknowns else 0
                start = nodes.values_of(start, name) if isinstance(start, Range) else start
                count = len(start) if np.ndim(start) == 1 else 1
                unknowns.append(_Unknown(part, place, name, start, slice(first, first + count)))
                if not np.any(start):
                    raise InputError("found 0; expected a guess above it", unknowns[-1].key)
    return unknowns


def _with_values(model: StateSpace, unknowns: list[_Unknown], values: list[Setting]) -> StateSpace:
    for unknown, value in zip(unknowns, values, strict=True):
        held, k, update = getattr(model, unknown.part), unknown.place, {unknown.name: value}
        if k is None:
            held = held.model_copy(update=update)
        else:
            held = (*held[:k], held[k].model_copy(update=update), *held[k + 1 :])
        model = model.model_copy(update={unknown.part: held})
    return model


def _with_gaussian_noise(model: StateSpace) -> StateSpace:
    """A law's heavy tails count as outliers here, and must not widen the filter's noise too."""
    sensors = tuple(x.model_copy(update={"noise": Gaussian()}) for x in model.sensors)
    several = isinstance(model.sensor, tuple)
    return model.model_copy(update={"sensor": sensors if several else sensors[0]})


def fit_noise(fit: Fit, log: Log, parts: Sequence[str], by_truth: bool) -> None:
    """`by_truth` makes the truth likeliest under the filter's beliefs, in place of the readings."""
    model, nodes = fit.scenario.model, fit.scenario.network.graph().nodes
    assert isinstance(model, StateSpace)
    unknowns = _unknowns(model, nodes, parts)
    innovations = InnovationFilter(fit.scenario, log, by_truth)
    if (count := unknowns[-1].factors.stop) > MOST_UNKNOWNS:
        raise InputError(
            f"found {count:,} noise settings to fit; the limit is {MOST_UNKNOWNS}. "
            "Give the nodes one noise_variance"
        )
    if len(innovations.steps) < (needed := _READINGS_EACH * (count + 1)):
        what = "steps with a truth" if by_truth else "readings"
        raise InputError(f"found {len(innovations.steps)} {what} to score; this fit needs {needed}")
    if not (np.fmax.reduce(log.values) > np.fmin.reduce(log.values)).any():
        raise InputError("each node's readings never change: found no noise to fit")

    gaussian = _with_gaussian_noise(model)

    def judged(logs: np.ndarray, innovations: InnovationFilter) -> Mixture:
        """The filter's errors with these logarithms of the factors, as inliers and outliers."""
        errors = innovations(_with_values(gaussian, unknowns, [x.value(logs) for x in unknowns]))
        sound = np.isfinite(errors.log_densities) & (errors.squares >= 0)
        squares = np.where(sound, errors.squares, 1e100)
        found = mixture(squares, errors.sizes)
        # The mixture is of whitened errors. This, −½·log det S, takes it back to their units.
        whitening = errors.log_densities + (squares + errors.sizes * np.log(2 * np.pi)) / 2
        return found._replace(log_density=found.log_density + np.where(sound, whitening, 0))

    def terms_of(innovations: InnovationFilter) -> Terms:
        return lambda logs: judged(logs, innovations).log_density

    head, enough = None, _HEAD_EACH * (count + 1)
    if len(innovations.steps) >= _HEAD_SHARE * enough:
        short = innovations.head(enough)
        head = Head(terms_of(short), short.steps)

    groups = np.concatenate([[x.part] * (x.factors.stop - x.factors.start) for x in unknowns])
    with np.errstate(all="ignore"):  # a trial may overflow the filter
        best, (errors, reached) = maximise(terms_of(innovations), groups, innovations.steps, head)
        # The filter discounts wild readings, so its true errors do not show them.
        readings = InnovationFilter(fit.scenario, log, by_truth=False) if by_truth else innovations
        found = judged(best, readings) if len(readings.steps) else None
    for unknown in unknowns:
        value, error = unknown.value(best), errors[unknown.factors]
        error = error if np.ndim(value) == 1 else error[0]
        each_node = unknown.part == "sensor" and np.ndim(value) in (1, 3) and unknown.place is None
        stderr = np.where(value == 0, 0.0, error) * abs(value)
        fit.values[unknown.key] = Fitted(
            value, stderr[()], list(nodes.numbers) if each_node else ()
        )
        if np.any((error > VAGUE) & (value != 0)):
            fit.notes.append(f"The log hardly determines {unknown.key}; it may be far smaller.")
    if not reached:
        fit.notes.append(
            "The search ended over a standard error from the likeliest noise, as when the filter "
            "loses the track. Check the prior and the sensor, and fit again from these values."
        )
    values = [rounded(unknown.value(best)) for unknown in unknowns]
    fit.adopt({}, {"model": _with_values(model, unknowns, values)})
    if by_truth:
        fit.notes.append(
            "The noise is set so that a central filter's uncertainty matches its true errors. It "
            "covers errors that last, so it may exceed the scatter of the readings."
        )
    if found and not any("outliers" in note for note in fit.notes):
        heed_outliers(fit, found)
