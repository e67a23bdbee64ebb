"""The theory of Bayesian filters: true errors, observability, and bounds.

The exact work is done in units that come from the model, and in square roots while the prior
dominates, so the steady state holds for a prior of any width. From 10²² times a reading's variance,
the curves are NaN until the readings have replaced it; from about 10¹² if nodes send only means,
and one sees only a mixture of components. Where readings differ 10⁵-fold, five digits are left.

The steady state comes from Newton's method and doubling. Its corner cases:

- For a cycle of matrices, it is the mean over one period.
- A constant or a rotation that is seen, and has no process noise, has an error of 0. A constant
  that is not seen has the variance that the prior leaves, given all that is seen.
- If part of a filter's own covariance tends to 0 or grows without bound, `nees` is the mean over
  the tail, as in a simulation. A tail past the limit of steps is moved to end by step 8,000.
- A mode so faintly seen that double precision cannot hold its gain has no theory. Nor has a part
  without process noise that nodes see only through their neighbours' means, unless the whole state
  is static and the network observes it.

In the Cramér–Rao bound, a reading's information Hᵀ·R⁻¹·H is multiplied by the chance that it
arrives, and by its noise's Fisher information: (ν + m) / (ν + m + 2) for m Student-t values.

With missing readings, the lower bounds are the larger of two: that of a filter to which any arrival
reveals the state, and that of a filter with the sensors' mean information. The upper ones are the
fixed point of the Riccati recursion averaged over the patterns of arrival or, past 256 patterns,
the error of the best filter with one fixed gain a sensor. A mode of modulus μ > 1 that m sensors
see needs a rate over 1 − μ^(−2/m), and the largest of these is the lower critical rate. It is exact
for one growing mode, and for one sensor that tells the modes of equal modulus apart. Otherwise the
upper one is found by bisection. Both are NaN if the filter cannot detect the state at any rate.
"""

from fadenet.theory.tracking.predict import predict_tracking
