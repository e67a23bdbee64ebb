"""The theory of any adaptive algorithm: exact if it is affine, and else by Gaussian closure.

`theory.symbolic` turns the algorithm into a `Timeline` of steps that move a mean and a covariance.
If all are affine, `exact` solves for their fixed point. Otherwise each call that is not affine gets
a stand-in, in these files, from the bottom up:

    points, kernel    where to evaluate the call, and its compiled code
    regression        the affine map and noise that fit it best, at given moments
    strides           many iterations at once, with those fits frozen
    closure           the course of the moments, with the fits redone along it
    curves            that course from the start, interpolated
    approximate       the steady state, with as many points as it needs
    trust, rounding   whether the result bears out what was assumed
"""

from fadenet.theory.adaptive.predict import predict_adaptive, rough_msd_curve
