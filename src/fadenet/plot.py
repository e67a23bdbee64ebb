"""Figures of scenarios and results. Each draws on `ax`, or new axes, and returns them."""

from fadenet.report.page import journal
from fadenet.verbs.design.figures import error_shares, step_range
from fadenet.verbs.replay.figures import (
    replay_component,
    replay_distribution,
    replay_errors,
    replay_predictions,
)
from fadenet.verbs.replay.plane import replay_tracks
from fadenet.verbs.run.figures.cost import cost
from fadenet.verbs.run.figures.errors import communication, curve, learning_curves, steady_state
from fadenet.verbs.run.figures.network import profile, topology
from fadenet.verbs.run.figures.tracking import consistency, tracks
from fadenet.verbs.sweep.figures import heat_map, sweep

__all__ = [
    "communication",
    "consistency",
    "cost",
    "curve",
    "error_shares",
    "heat_map",
    "journal",
    "learning_curves",
    "profile",
    "replay_component",
    "replay_distribution",
    "replay_errors",
    "replay_predictions",
    "replay_tracks",
    "steady_state",
    "step_range",
    "sweep",
    "topology",
    "tracks",
]
