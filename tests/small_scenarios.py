"""Scenarios that run in an instant, for the tests of what users see."""

import tomllib

import fadenet

RING = """
[network]
nodes = 4
topology = "ring"

[model]
kind = "regression"
parameter = [0.6, 0.8]
noise_variance = [0.01, 0.02, 0.03, 0.04]

[estimators.ring]
strategy = "incremental"
rule = { kind = "lms", step = 0.05 }

[simulation]
iterations = 200
tail = 100
runs = 64
"""

TRACKER = """
[network]
nodes = 3
positions = [[0.0, 0.0], [4.0, 0.0], [4.0, 3.0]]
radius = 4.5

[model]
kind = "state-space"
motion = { kind = "linear", transition = [[0.9, 0.2], [0.0, 0.9]], noise_covariance = 0.1 }
sensor = { kind = "linear", matrix = [[1.0, 0.0]], noise_covariance = 0.5 }
prior = { mean = [0.0, 0.0], covariance = 1.0 }

[estimators.filter]
strategy = "isolated"
rule = { kind = "kalman" }

[simulation]
iterations = 120
tail = 60
runs = 64
"""

# A target that only a third of the nodes can see at a time.
FIELD = """
[network]
nodes = 30
topology = { kind = "geometric", radius = 30, side = 100 }

[model]
kind = "state-space"
motion = { kind = "constant-velocity", noise_density = 0.01 }
sensor = { kind = "range", noise_variance = 1.0, radius = 35 }
prior = { mean = [30, 30, 0.5, 0.5], covariance = [1, 1, 0.05, 0.05] }

[estimators.filter]
strategy = "centralized"
rule = "extended-kalman"

[simulation]
iterations = 50
tail = 25
runs = 50
"""


def scenario(text, changes=None):
    return fadenet.Scenario.parse(tomllib.loads(text)).replace(changes or {})
