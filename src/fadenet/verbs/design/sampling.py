"""Settings compared by simulation, on common random draws."""

from typing import NamedTuple

import numpy as np

from fadenet import simulation
from fadenet.scenario import with_settings
from fadenet.verbs.design.request import Request
from fadenet.verbs.design.trial import NAME, Trial

BATCHES, FEWEST_RUNS, MOST_SEARCH_RUNS = 8, 16, 64
LEVEL = 0.01  # the chance that a gain which does not exist is confirmed


class Horizon(NamedTuple):
    iterations: int
    tail: int


class Comparison(NamedTuple):
    given: float
    improved: float
    gain_db: float
    stderr_db: float
    confirmed: bool


def gain_db(before: float, after: float) -> float:
    with np.errstate(all="ignore"):
        return 0.0 if before == after else float(10 * np.log10(np.float64(before) / after))


def seconds_to_simulate(trial: Trial, horizon: Horizon, runs: int) -> float:
    """A rough guess, from the size of a node's state, which is the same on any machine."""
    each = trial.plan.state_numbers
    return 2e-9 * each * runs * horizon.iterations * (trial.plan.nodes + len(trial.hops))


def simulated_msd(
    trial: Trial, horizon: Horizon, runs: int, seed: int, request: Request
) -> np.ndarray:
    """At each node. All are infinite if any run diverged."""
    scenario = with_settings(trial.scenario, seed, runs=runs, **horizon._asdict())
    found = simulation.simulate(
        scenario, device=request.device, threads=request.threads, curves=False
    ).estimators[NAME]
    msd = np.asarray(found["msd"].values)
    return (
        msd
        if np.isfinite(msd).all() and not found["diverged"].values
        else np.full_like(msd, np.inf)
    )


def batch_runs(trial: Trial) -> int:
    return max(FEWEST_RUNS, -(-trial.scenario.simulation.runs // BATCHES))


def _listing_steps(trial: Trial) -> Trial:
    """A list compiles to other code than one number does, so two trials share it if both list."""
    steps = trial.setting("step")
    return trial if steps is None else trial.with_setting("step", steps)


def compare(given: Trial, improved: Trial, horizon: Horizon, request: Request) -> Comparison:
    """On draws that no search has seen. Both get the same ones, in batches that are paired."""
    from scipy.special import stdtrit

    seeds = np.random.SeedSequence(given.scenario.simulation.seed).generate_state(
        BATCHES, np.uint64
    )

    def batches(trial: Trial) -> np.ndarray:
        msd = [simulated_msd(trial, horizon, batch_runs(given), x, request) for x in seeds.tolist()]
        return np.array([trial.network_mean(x) for x in msd])

    before, after = (batches(_listing_steps(trial)) for trial in (given, improved))
    means = float(before.mean()), float(after.mean())
    gain = gain_db(*means)
    if not all(0 < mean < np.inf for mean in means):
        return Comparison(*means, gain, np.nan, gain > 0)
    spread = np.std(before / means[0] - after / means[1], ddof=1)
    stderr = float(10 / np.log(10) * spread / BATCHES**0.5)
    return Comparison(*means, gain, stderr, bool(gain > stdtrit(BATCHES - 1, 1 - LEVEL) * stderr))
