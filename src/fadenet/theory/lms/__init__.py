"""The exact first and second moments of LMS over a network. See docs/theory.md."""

from fadenet.theory.lms.quantities import predict_lms
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.steady import SteadyState, steady_state
