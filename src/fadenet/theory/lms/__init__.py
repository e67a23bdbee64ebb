"""The exact first and second moments of LMS over a network.

The nodes' errors are stacked, with the truth as one more block. An iteration is then

    P ← B·P·Bᴴ + V(P) + C,

where B moves the mean, V holds the variances that the stages add to the diagonal blocks, and C is
what the noises and the truth feed in. The mean-square radius is that of B·P·Bᴴ + V(P), whose
(NM)² × (NM)² matrix is never built. Unlinked nodes have a closed form, a ring has one M × M moment
a node, and linked nodes go by GMRES, preconditioned by the Stein equation of B.

- Maps are kept as their difference from the identity, and solutions are refined to 10⁻¹² of the
  moment's norm, so steps of 10⁻⁶ keep their digits. Short of 10⁻⁷ there is no number.
- Linked nodes are stable if Lyapunov's test passes. Their radius comes from Davidson's method, and
  is NaN if that does not converge. One within rounding of 1 counts as 1.
- An iteration of a ring is a whole cycle, so its radius can round to 0 or to infinity. Stability is
  decided from its logarithm.
- Curves follow the recursion from estimates of 0, in `leaps`, until it is constant to rounding.
  Those of an unstable network overflow to infinity or, with one-way links, to NaN.

A `Recursion` holds plain arrays, which can be replaced with no scenario to validate:

    graph = scenario.network.graph()
    world = scenario.world(graph)
    recursion = Recursion.of(scenario.plans(graph, world.sensing)["atc"], world)
    steady_state(dataclasses.replace(recursion, steps=0.01), radius=False).msd
"""

from fadenet.theory.lms.quantities import predict_lms
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.steady import SteadyState, steady_state
