"""Algorithms: the contract that all of them follow, and the built-in strategies written on it."""

from fadenet.strategies.aggregates import Aggregate
from fadenet.strategies.algorithm import Algorithm
from fadenet.strategies.federated import Server
from fadenet.strategies.names import STRATEGIES, Strategy
from fadenet.strategies.recipe import Choices, Recipe
from fadenet.strategies.stages import Call, Exchange, Local, Repeat, Stage, flattened
