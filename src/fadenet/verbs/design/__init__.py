"""Limits and best settings, from theory where it applies and by simulation elsewhere.

The searches that change a scenario run in the order of `SEARCHES`, but a threshold is found
together with the step. Beyond what the manual says:

- Without a settling time, plain LMS may be held to settle sooner than a third of the way to the
  tail, if the start or a jump needs that to die out. Where ever smaller steps would do ever better,
  `node-steps` may not slow it down at all. A built-in rule for the weights that has a lower MSD, in
  the tail too, wins even if it is slower, so none does better than the designed weights in both
  respects. Where uneven steps would let one win that needs over half the iterations before the
  tail, the steps go half as far, or stay.
- A noise's share is exactly what removing it would save. Gains act together, so theirs are split
  by Euler's theorem, and one can be negative where it offsets another's bias. Loss has no share of
  its own: it enlarges the others'.
- Cooperation pays if it gains 0.1 dB over `isolated` at the same steps, or at least halves the
  product of MSD and settling time (for 2 or 3 nodes, divides it by √n).
- A new threshold goes into `[links]` if all who use that table get the same one. Otherwise each
  estimator that changes gets links of its own.
- A ring's hop costs the squared error that it adds or, where that is the same for all senders, its
  length. The tour is good, but not sure to be the best. With `topology = "ring"` and no other use
  of the network, any two nodes may become neighbours; else the ring keeps to the links there are.
- Without gradients, `node-steps` tries powers of each node's gradient noise. `weights` tries each
  rule, then more weight on nodes that do well, and then more or less mixing.
"""

from fadenet.verbs.design.estimators import Design, find_design
from fadenet.verbs.design.request import SEARCHES, Request
