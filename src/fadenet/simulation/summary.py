"""From sums over the runs to means and their standard errors."""

import contextlib

import numpy as np

from fadenet.engine import Accumulator
from fadenet.errors import NoTheory
from fadenet.models import GenerativeModel, GenerativeRegression, GenerativeStateSpace
from fadenet.models.noise import Gaussian
from fadenet.results import Quantities, Quantity, single
from fadenet.simulation.program import Columns, Layouts, SimulationProgram
from fadenet.simulation.resolution import require_resolved
from fadenet.simulation.tails import widening

_BLOCK = 1 << 16  # numbers


def _square_length(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...k,...k->...", vectors, vectors))


def _statistics(columns: Columns, sums: np.ndarray, runs: int) -> dict[str, np.ndarray]:
    def stderr(mean_square: np.ndarray, square_mean: np.ndarray) -> np.ndarray:
        if runs == 1:
            return np.full_like(mean_square, np.nan)
        return np.sqrt(np.maximum(mean_square - square_mean, 0) / (runs - 1))

    parts = columns.split(sums)
    means = {name: x / runs for name, x in parts.items() if name != "error"}
    for name in columns.squared:
        means[f"{name}_stderr"] = stderr(means.pop(f"{name}²"), (parts[name] / runs) ** 2)
    if "error" in parts:
        square = _square_length(parts["error"]) / runs**2
        means["bias"] = np.sqrt(square)
        # The RMS error of the mean vector, which is also what an unbiased estimator shows as bias.
        if "error_stderr" in means:
            means["bias_stderr"] = np.sqrt(_square_length(means.pop("error_stderr")))
        else:
            means["bias_stderr"] = stderr(means["msd"], square)
    if "square_error" in means:
        means["rmse"] = np.sqrt(means.pop("square_error"))
    return means


def _curves(columns: Columns, sums: np.ndarray, runs: int) -> dict[str, np.ndarray]:
    """`_statistics` of many rows, a block at a time, so that each pass stays in the cache."""
    curves, rows = dict[str, np.ndarray](), max(_BLOCK // columns.width, 1)
    for start in range(0, len(sums), rows):
        for name, values in _statistics(columns, sums[start : start + rows], runs).items():
            if not start:
                curves[name] = np.empty((len(sums), *values.shape[1:]))
            curves[name][start : start + rows] = values
    return curves


def _heavy_with_the_msd(world: GenerativeModel) -> tuple[str, ...]:
    """The scores that share its tails. A filter's covariance takes out all but the noise's."""
    if not isinstance(world, GenerativeStateSpace):
        return "msd", "emse"
    gaussian = all(isinstance(group.sensor.part.noise, Gaussian) for group in world.sensing.groups)
    return ("msd",) if gaussian else ("msd", "nees", "nis")


def _finished(
    statistics: dict[str, np.ndarray], noise: np.ndarray | None, factors: dict[str, float]
) -> dict[str, np.ndarray]:
    """With standard errors widened by these factors, and the MSE if the noise has a variance."""
    for name in statistics.keys() & factors.keys():
        statistics[name] = np.where(statistics[name] == 0, 0, factors[name] * statistics[name])[()]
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


def summarise(
    program: SimulationProgram, sums: dict[Accumulator, np.ndarray], runs: int
) -> Quantities:
    layouts, count, noise = Layouts(program.world, program.plan), program.plan.nodes, None
    if isinstance(program.world, GenerativeRegression):
        noise = np.full(count, np.nan)
        with contextlib.suppress(NoTheory):  # without a finite noise variance there is no MSE
            noise = program.world.noise_variances()
    mean_noise = None if noise is None else noise[program.plan.honest].mean()
    with np.errstate(all="ignore"):  # diverged runs stay in the means, and may overflow them
        curves = _curves(layouts.network_curves, sums[program.network_curves], runs)
        factor = widening(curves["msd"], curves["msd_stderr"], int(program.tail.values[1]), runs)
        factors = {
            f"{name}_stderr": factor for name in _heavy_with_the_msd(program.world) if factor > 1
        }
        nodes = _finished(_statistics(layouts.nodes, sums[program.nodes], runs), noise, factors)
        if program.precision == "float32":
            require_resolved(program.world, program.following, nodes)
        network = _statistics(layouts.network, sums[program.network][0], runs)
        network, curves = (_finished(x, mean_noise, factors) for x in (network, curves))
        quantities = _named(nodes, "{}", "node") | {"widening": single(factor)}
        quantities["diverged"] = single(round(float(network.pop("diverged")) * runs))
        quantities |= {
            name: single(float(curves[name][program.tail.values[0] :].mean()))
            for name in layouts.traffic
        }
        traffic = {
            x: curves.pop(x) for x in list(curves) if x.removesuffix("_stderr") in layouts.traffic
        }
        kept = {
            x: traffic[x] for x in traffic if x.removesuffix("_stderr") in layouts.traffic_curves
        }
        quantities |= _named(kept, "{}_curve", "iteration")
        quantities |= _named(network, "network_{}") | _named(
            curves, "network_{}_curve", "iteration"
        )
        if program.node_curves:
            flat = _curves(layouts.node_curves, sums[program.node_curves], runs)
            by_node = {name: x.reshape(-1, count, *x.shape[1:]) for name, x in flat.items()}
            quantities |= _named(
                _finished(by_node, noise, factors), "{}_curve", "iteration", "node"
            )
    return quantities
