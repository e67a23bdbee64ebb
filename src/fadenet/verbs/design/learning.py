"""How a trial learns: its network's MSD over time and in the end, by theory or by simulation."""

from typing import NamedTuple

import numpy as np

from fadenet import simulation, theory
from fadenet.errors import NoTheory
from fadenet.models import GenerativeRegression
from fadenet.results import Quantities
from fadenet.scenario import with_settings
from fadenet.verbs.design.request import Request
from fadenet.verbs.design.sampling import FEWEST_RUNS, gain_db
from fadenet.verbs.design.trial import NAME, Trial

_MOST_DOUBLINGS = 4  # of a simulation's length, for it to settle
_SETTLED_DB, _CHANCE = 0.1, 4  # between the halves of its tail; and in standard errors


def _start(trial: Trial, curve: np.ndarray) -> float:
    """The MSD of estimates of 0. For a model that is no regression, that after one iteration."""
    if not isinstance(world := trial.world, GenerativeRegression):
        return float(curve[0]) if len(curve) else np.nan
    truths = world.parameters.values[0] if world.common_target else world.truths()[0]
    squares = np.broadcast_to((abs(truths) ** 2).sum(axis=-1), world.nodes)
    return trial.network_mean(squares)


class Learning(NamedTuple):
    """`curve[i]` is the MSD after i + 1 iterations. `msd` is infinite without a steady state."""

    method: str
    start: float
    curve: np.ndarray
    msd: float
    assumes: str = ""

    @classmethod
    def simulated(cls, found: Quantities, trial: Trial) -> "Learning":
        curve, msd = found["network_msd_curve"].values, found["network_msd"].values
        sound = np.isfinite(msd) and not found["diverged"].values
        return cls("simulation", _start(trial, curve), curve, float(msd) if sound else np.inf)

    def _logs(self) -> np.ndarray:
        msd = np.nan_to_num(np.append(self.start, self.curve), nan=np.inf)
        return np.log(msd.clip(1e-300, 1e300))

    def at(self, iterations: float) -> float:
        """The MSD after so many, interpolated in dB."""
        logs = self._logs()
        return float(np.exp(np.interp(iterations, np.arange(len(logs)), logs)))

    def time_to(self, level: float) -> float:
        """The iterations in which the MSD first falls to this level. Infinite if it does not."""
        logs = self._logs() - np.log(level)
        if not (first := int(np.argmax(logs <= 0))):
            return np.inf
        return float(first - logs[first] / (logs[first] - logs[first - 1]))


def _over(trial: Trial, iterations: int) -> Trial:
    """Simulated for at least so many iterations, with as large a share of them in the tail."""
    settings = trial.scenario.simulation
    if iterations <= settings.iterations:
        return trial
    tail = settings.tail_length * iterations // settings.iterations
    return Trial(with_settings(trial.scenario, iterations=iterations, tail=tail))


def by_theory(trial: Trial, iterations: int) -> Learning:
    """With a curve of at least so many iterations. Raises `NoTheory` if either is lacking."""
    found = theory.predict(_over(trial, iterations).scenario, curves=iterations > 0)
    values = {name: quantity.values for name, quantity in found.estimators[NAME].items()}
    curve = values.get("network_msd_curve", np.zeros(0))
    if not values["applies"] or "stable" not in values:
        raise NoTheory(values["reason"])
    if values["stable"] and (len(curve) < iterations or np.isnan(curve).any()):
        raise NoTheory("the learning curve is not known")
    msd = float(values["network_msd"]) if values["stable"] else np.inf
    curve = curve if len(curve) >= iterations else np.full(iterations, np.inf)
    return Learning("theory", _start(trial, curve), curve, msd, values["assumes"])


def by_simulation(trial: Trial, iterations: int, request: Request, settled: bool) -> Learning:
    """For it to have `settled`, it is made longer until the halves of its tail agree."""
    runs = max(trial.scenario.simulation.runs, FEWEST_RUNS)
    for _ in range(1 + _MOST_DOUBLINGS * settled):
        scenario = with_settings(_over(trial, iterations).scenario, runs=runs)
        found = simulation.simulate(
            scenario, device=request.device, threads=request.threads, curves=False
        ).estimators[NAME]
        learning, iterations = Learning.simulated(found, trial), 2 * scenario.simulation.iterations
        if not 0 < learning.msd < np.inf:
            break
        halves = np.array_split(learning.curve[-max(scenario.simulation.tail_length, 2) :], 2)
        chance = gain_db(learning.msd + _CHANCE * found["network_msd_stderr"].values, learning.msd)
        if not abs(gain_db(*(float(x.mean()) for x in halves))) > _SETTLED_DB + chance:
            break
    return learning
