"""Limits and best settings, from theory where it applies and by simulation elsewhere."""

from fadenet.verbs.design.estimators import Design, find_design
from fadenet.verbs.design.request import SEARCHES, Request
