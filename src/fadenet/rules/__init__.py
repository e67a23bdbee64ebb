"""What one node does with data."""

from fadenet.rules.affine_projection import AffineProjection
from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.bias_compensated import BiasCompensatedLMS
from fadenet.rules.correntropy import MaximumCorrentropy
from fadenet.rules.descent import GradientDescent
from fadenet.rules.gradient import GradientRule
from fadenet.rules.huber import Huber
from fadenet.rules.kalman import ExtendedKalman, Kalman
from fadenet.rules.leaky import LeakyLMS
from fadenet.rules.least_mean_fourth import LMF
from fadenet.rules.lms import LMS
from fadenet.rules.nlms import NLMS
from fadenet.rules.particle import Particle
from fadenet.rules.proportionate import ProportionateNLMS
from fadenet.rules.rls import RLS
from fadenet.rules.rule import Rule
from fadenet.rules.sign_error import SignErrorLMS
from fadenet.rules.unscented import UnscentedKalman
from fadenet.rules.variable_step import VariableStepLMS
from fadenet.rules.zero_attracting import ZeroAttractingLMS
