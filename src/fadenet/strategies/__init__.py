"""In which order nodes adapt, exchange and combine."""

from fadenet.strategies.plan import Plan, Wiring
from fadenet.strategies.schedules import Strategy, Variant, schedule
from fadenet.strategies.walk import Traffic, Walk
