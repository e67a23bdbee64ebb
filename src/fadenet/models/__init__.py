"""How measurements arise."""

from fadenet.models.bound import (
    BoundModel,
    DataOutline,
    GenerativeModel,
    NodeSnapshot,
    Sampler,
    Scores,
)
from fadenet.models.detection import Detection
from fadenet.models.logistic import Logistic
from fadenet.models.model import Model
from fadenet.models.noise import NoiseLaw
from fadenet.models.regression.bound import GenerativeRegression, Row
from fadenet.models.regression.settings import Regression
from fadenet.models.state_space import kinematics  # which adds its kinds
from fadenet.models.state_space.bound import BoundStateSpace, Values
from fadenet.models.state_space.motions import Motion, MotionLaw
from fadenet.models.state_space.sampler import GenerativeStateSpace
from fadenet.models.state_space.sensors import Sensor
from fadenet.models.state_space.settings import StateSpace
