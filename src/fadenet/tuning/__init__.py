"""Limits and best settings, from theory where it applies and by simulation elsewhere."""

from fadenet.tuning.design import Design, design
from fadenet.tuning.request import SEARCHES, Request
