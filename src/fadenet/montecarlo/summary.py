"""From sums over the runs to means and their standard errors."""

import contextlib

import numpy as np

from fadenet.engine import Totals
from fadenet.errors import NoTheory
from fadenet.models import RegressionWorld
from fadenet.montecarlo.program import Columns, Layouts, Simulation
from fadenet.results import Quantities, Quantity, single
from fadenet.strategies import Traffic


def _square_length(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...k,...k->...", vectors, vectors))


def _statistics(columns: Columns, sums: np.ndarray, runs: int) -> dict[str, np.ndarray]:
    means = columns.split(sums)
    for name, total in means.items():
        means[name] = total / runs
    for name in columns.squared:
        variance = np.maximum(means.pop(f"{name}²") - means[name] ** 2, 0)
        means[f"{name}_stderr"] = (
            np.sqrt(variance / np.float64(runs - 1)) if runs > 1 else variance * np.nan
        )
    if "error" in means:
        square = _square_length(means.pop("error"))
        means["bias"] = np.sqrt(square)
        # The RMS error of the mean vector, which is also what an unbiased estimator shows as bias.
        if "error_stderr" in means:
            means["bias_stderr"] = np.sqrt(_square_length(means.pop("error_stderr")))
        else:
            means["bias_stderr"] = np.sqrt(
                np.maximum(means["msd"] - square, 0) / (runs - 1 or np.nan)
            )
    if "square_error" in means:
        means["rmse"] = np.sqrt(means.pop("square_error"))
    return means


def _with_mse(statistics: dict[str, np.ndarray], noise: np.ndarray | None) -> dict[str, np.ndarray]:
    if noise is None:
        return statistics
    return statistics | {"mse": statistics["emse"] + noise, "mse_stderr": statistics["emse_stderr"]}


def _named(statistics: dict[str, np.ndarray], pattern: str, *dimensions: str) -> Quantities:
    quantities = {}
    for name, values in statistics.items():
        stem, stderr, _ = name.partition("_stderr")
        extra = ("component",) * (np.ndim(values) - len(dimensions))
        quantities[pattern.format(stem) + stderr] = Quantity((*dimensions, *extra), values)
    return quantities


def summarise(program: Simulation, sums: dict[Totals, np.ndarray], runs: int) -> Quantities:
    layouts, count, noise = Layouts(program.world), program.plan.nodes, None
    if isinstance(program.world, RegressionWorld):
        noise = np.full(count, np.nan)
        with contextlib.suppress(NoTheory):  # without a finite noise variance there is no MSE
            noise = program.world.noise_variances()
    mean_noise = None if noise is None else noise.mean()
    with np.errstate(all="ignore"):  # diverged runs stay in the means, and may overflow them
        nodes = _with_mse(_statistics(layouts.nodes, sums[program.nodes], runs), noise)
        network = _with_mse(
            _statistics(layouts.network, sums[program.network][0], runs), mean_noise
        )
        curves = _with_mse(
            _statistics(layouts.network_curves, sums[program.network_curves], runs), mean_noise
        )
        quantities = _named(nodes, "{}", "node")
        quantities["diverged"] = single(round(float(network.pop("diverged")) * runs))
        quantities |= {
            name: single(float(curves.pop(name)[program.tail.values[0] :].mean()))
            for name in Traffic._fields
        }
        quantities |= _named(network, "network_{}") | _named(
            curves, "network_{}_curve", "iteration"
        )
        if program.node_curves:
            by_node = sums[program.node_curves].reshape(-1, count, layouts.node_curves.width)
            by_node_statistics = _with_mse(_statistics(layouts.node_curves, by_node, runs), noise)
            quantities |= _named(by_node_statistics, "{}_curve", "iteration", "node")
    return quantities
