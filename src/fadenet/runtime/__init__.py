"""Performing an algorithm on a network. Simulation, replay and live nodes all use this."""

from fadenet.runtime.executor import Executor, Traffic
from fadenet.runtime.plan import Plan, Route, Wiring
from fadenet.runtime.schedule import schedule
