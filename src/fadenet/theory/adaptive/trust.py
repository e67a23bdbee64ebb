"""Whether an approximation's own result bears out what it assumes. If not, there is no number.

The limits come from comparing with simulation on random scenarios, as the benchmark does.
"""

import numpy as np

from fadenet.results.assumptions import DELAY_LINE, GAUSSIAN, HELD, Untrusted
from fadenet.theory.adaptive.closure import Closure, End, Fitted, Visit
from fadenet.theory.adaptive.regression import Fit, Inputs
from fadenet.theory.approximations import MOST_LOAD

_MOST_SPREAD = 0.12  # of a held matrix: its variance over its square. RLS is then 0.4 dB high
_MOST_RARE, _MOST_LASTING = 0.1, 0.05  # shares of the mean square that a step adds
_MOST_SENSITIVITY = 0.12  # of that, to heavier tails of the error
_MOST_TAILS = 100
_FAR = 9  # times the first squared error, from which a rule must still come back


def _spread(fitted: Fitted) -> float:
    """The largest variance that a held matrix builds up between runs, over its square."""
    regression, inputs, fit, _ = fitted
    if not inputs.held.size:
        return 0.0
    same = regression.matrices[:, None] == np.unique(regression.matrices)
    squares = abs(fit.held_rate) * inputs.held[:, regression.held_bases] ** 2 @ same
    return float((fit.held_variance @ same / (2 * squares).clip(1e-300)).max())


def require_calm_memory(end: End) -> None:
    if len(end.visit.spectra) and end.factor != 1:
        raise Untrusted(HELD, "that never settles, as in RLS that does not forget")
    if not max(map(_spread, end.visit.fits), default=0.0) <= _MOST_SPREAD:
        raise Untrusted(HELD, "it differs too much between runs, as a short memory makes it")


def require_some_slowness(visit: Visit, taps: int) -> None:
    """Refuses at once what `require_slow_adaptation` surely would, after all the work."""
    for regression, _, fit, _ in visit.fits:
        rows = regression.estimates[regression.bases]
        slopes = np.nan_to_num(fit.slope[:, rows][:, :, regression.bases[rows]].mean(axis=0))
        if taps * abs(np.linalg.eigvals(slopes)).max(initial=0) > 2 * MOST_LOAD:
            raise Untrusted(DELAY_LINE, "the step is too large for that")


def require_shift_invariance(closure: Closure, visit: Visit) -> None:
    """A drifting truth is taken as at rest, so the rule must depend on the error alone."""
    data = closure.data
    for regression, inputs, *_ in visit.fits if data.drift else ():
        states = regression.states(inputs)
        changes = regression.kernel(states, inputs.held, 2)[0][:, :2].copy()
        for shift in np.array([-3, 3]) * np.sqrt(data.world.scale):
            kernel = regression.kernel_at(np.full(len(data.drift), shift))
            moved = kernel(states + shift * regression.estimates, inputs.held, 2)[0][:, :2]
            same = np.isclose(moved, changes, rtol=1e-6, atol=1e-11 * abs(shift))
            if same.mean() < 0.99:  # rounding may flip a few signs
                raise Untrusted(
                    GAUSSIAN, "the truth drifts, and the rule depends on more than the error"
                )


def _squares(fitted: Fitted, residuals: np.ndarray) -> np.ndarray:
    """By call and point, the squared length of the residual of the estimate's change."""
    regression = fitted.regression
    own = regression.estimates[regression.bases]
    return np.asarray(np.square(residuals[..., own]).sum(axis=-1).mean(axis=(1, 2)))


def _balance(fitted: Fitted, inputs: Inputs, fit: Fit) -> np.ndarray:
    """What all calls together take from the squared error of their estimates, and what they add."""
    regression = fitted.regression
    own = regression.estimates[regression.bases]
    slope, covariance = fit.slope[:, own], inputs.covariance
    taken = -2 * (slope * covariance[:, regression.bases[own]]).sum()
    added = fit.noise.diagonal().reshape(fit.change.shape)[:, own].sum()
    return np.array([taken, added + (slope @ covariance * slope).sum()])


def _balance_at(fitted: Fitted, inputs: Inputs) -> np.ndarray:
    return _balance(fitted, inputs, fitted.regression.fit(inputs))


def _mixed_balance(fitted: Fitted) -> np.ndarray:
    """That for a state of the same covariance with heavier tails: a mixture of two Gaussians."""
    inputs = fitted.inputs
    narrow, wide = (inputs._replace(covariance=k * inputs.covariance) for k in (0.5, 2.0))
    return (2 * _balance_at(fitted, narrow) + _balance_at(fitted, wide)) / 3


def _lasting_part(fitted: Fitted, residuals: np.ndarray) -> float:
    """The mean square of that part of the residual which the state alone decides.

    It is the mean product of the residuals at one state for two independent draws.
    """
    regression, inputs, fit, _ = fitted
    own, weights = regression.estimates[regression.bases], regression.points.weights
    order = np.random.default_rng(0).permutation(regression.points.count)
    others = regression.residuals(inputs, fit, regression.states(inputs)[:, :, order]).mean(axis=2)
    products = (others * residuals.mean(axis=2)[:, :, order])[..., own].sum(-1).mean(axis=1)
    both = weights * weights[:, order]
    return float(((products * both).sum(axis=1) / both.sum(axis=1)).sum())


def _rare_part(fitted: Fitted, residuals: np.ndarray) -> float:
    """The mean square that the largest thousandth of the residuals bring."""
    squares, weights = _squares(fitted, residuals), fitted.regression.points.weights
    order = np.argsort(-squares, axis=1)
    squares, weights = (np.take_along_axis(x, order, axis=1) for x in (squares, weights))
    return float((squares * weights)[np.cumsum(weights, axis=1) - weights < 1e-3].sum())


def _far_balance(closure: Closure, fitted: Fitted, times: float) -> np.ndarray:
    """That for estimates whose squared error is so many times the one that they start with."""
    regression, inputs = fitted.regression, fitted.inputs
    places, taps = np.flatnonzero(regression.estimates), closure.data.real_taps
    mean, covariance = inputs.mean.copy(), inputs.covariance.copy()
    mean[:, places] = truths = closure.truths(closure.timeline.stretches[-1], regression)
    same_tap = np.tile(np.eye(taps), (len(places) // taps,) * 2)
    covariance[:, places[:, None], places] += times * np.mean(truths**2) * same_tap
    return _balance_at(fitted, Inputs(mean, covariance, inputs.held))


def _obstacle(closure: Closure, fits: list[Fitted], finite: bool) -> str:
    """Why the error is far from Gaussian, or an empty text.

    In the steady state, a step takes as much from the squared error as it adds. That balance must
    come from many small, independent changes, and must hardly move if the error has heavier tails.
    """
    taken, added = plain = np.sum([_balance(x, x.inputs, x.fit) for x in fits], axis=0)
    more_taken, more_added = np.sum([_mixed_balance(x) for x in fits], axis=0) - plain
    pairs = [(x, x.regression.residuals(x.inputs, x.fit)) for x in fits]
    if not finite and sum(_rare_part(*pair) for pair in pairs) > _MOST_RARE * added:
        return "the rule passes on a noise whose variance is infinite or unknown"
    # Of a call that only reshapes the estimate, all the residual is lasting, and harmless.
    drawing = ((x, r) for x, r in pairs if x.regression.has_memory or x.regression.points.draws)
    lasting = sum(_lasting_part(*pair) for pair in drawing)
    if lasting > _MOST_LASTING * added:
        return "the rule's noise is not white, as when it uses a reading again"
    sensitivity = abs(more_added - more_taken) / max(taken, added, 1e-300)
    tails = _tails(pairs, added)
    if tails > _MOST_TAILS or sensitivity * (1 + tails) > _MOST_SENSITIVITY:
        return "the rule's steps are too large or too rare to make it so"
    far_off = [[_far_balance(closure, x, times) for times in (1, _FAR)] for x in fits]
    (_, near), (taken, far) = np.sum(far_off, axis=0)
    if far > max(taken, 1.5 * _FAR * near):
        return "a large error grows ever faster under this rule, so that some runs diverge"
    return ""


def _tails(pairs: list[tuple[Fitted, np.ndarray]], added: float) -> float:
    """About the excess kurtosis of the error, as a sum of the residuals that it remembers."""
    fourth = sum((_squares(x, r) ** 2 * x.regression.points.weights).sum() for x, r in pairs)
    fits = [x for x, _ in pairs]
    variances = (np.diagonal(x.inputs.covariance, axis1=1, axis2=2) for x in fits)
    each = np.concatenate(
        [x @ y.regression.is_changed_estimate for x, y in zip(variances, fits, strict=True)]
    )
    return float(fourth / max(added * each.mean(), 1e-300))


def require_gaussian_error(closure: Closure, visit: Visit, finite: bool) -> None:
    """`finite` tells whether the measurement noise is known to have a variance."""
    if obstacle := _obstacle(closure, visit.fits, finite):
        raise Untrusted(GAUSSIAN, obstacle)
