"""What one node does with data."""

from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.correntropy import MaximumCorrentropy
from fadenet.rules.descent import GradientDescent
from fadenet.rules.gradient import GradientRule
from fadenet.rules.huber import Huber
from fadenet.rules.kalman import ExtendedKalman, Kalman
from fadenet.rules.leaky import LeakyLMS
from fadenet.rules.lms import LMS
from fadenet.rules.nlms import NLMS
from fadenet.rules.particle import Particle
from fadenet.rules.rls import RLS
from fadenet.rules.rule import Rule
from fadenet.rules.sign_error import SignErrorLMS
from fadenet.rules.unscented import UnscentedKalman
from fadenet.rules.zero_attracting import ZeroAttractingLMS
