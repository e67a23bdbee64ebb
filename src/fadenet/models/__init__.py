"""How measurements arise."""

from fadenet.models.bound import Record, Scores, Sensing, Source, Turn, World
from fadenet.models.model import Model
from fadenet.models.motions import Motion, MotionLaw
from fadenet.models.noise import NoiseLaw
from fadenet.models.regression import Regression
from fadenet.models.regression_world import RegressionWorld, Row
from fadenet.models.sensors import Sensor
from fadenet.models.state_space import StateSpace
from fadenet.models.tracking import Tracking, Values
from fadenet.models.tracking_world import TrackingWorld
