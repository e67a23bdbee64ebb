"""The validated description of a study, and its TOML."""

from fadenet.scenario.estimator import Estimator
from fadenet.scenario.files import json_schema, load
from fadenet.scenario.scenario import Scenario, Simulation, with_settings
