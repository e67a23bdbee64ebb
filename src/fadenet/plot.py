"""Figures of scenarios and results. Each draws on `ax`, or new axes, and returns them."""

from fadenet.report.design_figures import error_shares, step_range
from fadenet.report.figures.errors import communication, curve, learning_curves, steady_state
from fadenet.report.figures.network import profile, topology
from fadenet.report.figures.tracking import consistency, tracks
from fadenet.report.replay_figures import (
    replay_component,
    replay_errors,
    replay_predictions,
    replay_tracks,
)
from fadenet.report.sweep_figures import heat_map, sweep

__all__ = [
    "communication",
    "consistency",
    "curve",
    "error_shares",
    "heat_map",
    "learning_curves",
    "profile",
    "replay_component",
    "replay_errors",
    "replay_predictions",
    "replay_tracks",
    "steady_state",
    "step_range",
    "sweep",
    "topology",
    "tracks",
]
