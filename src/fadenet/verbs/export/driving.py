"""Inputs for the export's own trials. A scenario that reads them from a log seldom has any."""

import numpy as np

from fadenet.models import StateSpace
from fadenet.scenario import Scenario

_USUAL_EXTENT = 20.0  # in units of length, where the nodes' positions show none


def trial_inputs(scenario: Scenario, period: float | None) -> np.ndarray:
    """Rows that repeat over steps of this period: the scenario's, or else the motion's usual."""
    model, places = scenario.model, scenario.network.graph().nodes.positions
    assert isinstance(model, StateSpace)
    if model.inputs is not None:
        return np.atleast_2d(model.inputs)
    extent = 0.0 if places is None else float(np.ptp(places, axis=0).max())
    return model.motion.usual_inputs((extent or _USUAL_EXTENT) / 2, period or 1.0)[None]


def driven(scenario: Scenario, period: float | None) -> Scenario:
    """With those inputs in its model."""
    model = scenario.model.model_copy(update={"inputs": trial_inputs(scenario, period)})
    return scenario.model_copy(update={"model": model})
