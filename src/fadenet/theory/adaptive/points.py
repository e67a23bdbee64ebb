"""Quasi-random points at which to evaluate some calls: of their state, and of all that they draw.

Each point is used four times: with the state's deviation from its mean and its negative, and with
the Gaussian draws and their negatives. A gradient's noise then cancels exactly, where its sampling
error would otherwise drown the error that a small step leaves.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import (
    Accumulator,
    Launch,
    Process,
    Program,
    RandomStream,
    Table,
    execute,
    leaves,
    loop,
    tree_map,
)
from fadenet.errors import NoTheory
from fadenet.models import NoiseLaw
from fadenet.models.noise import Gaussian
from fadenet.parts import Bound
from fadenet.parts.covariance import square_root
from fadenet.theory.symbolic.arrays import Symbolic
from fadenet.theory.symbolic.data import MeasurementNoise, SymbolicData
from fadenet.theory.symbolic.definitions import Call
from fadenet.theory.symbolic.polynomial import atoms_in, value_of
from fadenet.theory.symbolic.sources import Flag, Normal, Source, Uniform

_NOISE_DRAWS = 1 << 18  # in all, for a law that is not Gaussian
_TAIL = 0.01  # the share of those that is scaled to give them the law's own variance


@functools.lru_cache(maxsize=8)
def _sobol(blocks: int, count: int, width: int, seed: int) -> np.ndarray:
    """Each block is scrambled anew. Stretches of one sequence would share their errors."""
    from scipy.stats import qmc

    rng = np.random.default_rng(seed)
    points = [qmc.Sobol(width, seed=rng).random(count) for _ in range(blocks)]
    return np.array(points) + 2.0**-31  # never 0


@dataclass
class _NoiseDraws(Program):
    law: Bound[NoiseLaw]
    complex: bool
    counts: Table  # of nodes, and of draws at each
    draws: Accumulator

    def process(self) -> Process:
        return _Drawing(self)


class _Drawing(Process):
    def __init__(self, program: _NoiseDraws) -> None:
        self._program, self._rng = program, RandomStream("noise")

    def begin(self) -> None:
        program = self._program
        self._rng.start()
        for node in loop(0, program.counts[0]):
            for k in loop(0, program.counts[1]):
                v = program.law.at(node).draw(self._rng, (), program.complex)
                program.draws.add(node * program.counts[1] + k, np.real(v), np.imag(v))


class NoiseQuantiles:
    """Each node's measurement noise in order of size, from which to cut strata of any chance."""

    def __init__(self, data: SymbolicData) -> None:
        world, self._data = data.world, data
        tables = [x for x in leaves(world.noise) if isinstance(x, Table)]
        nodes = 1 if all(x.uniform for x in tables) else world.nodes
        if type(world.noise.part) is Gaussian:
            from scipy.special import ndtri

            chances = (np.arange(1 << 14) + 0.5) / (1 << 14)
            sizes = np.sqrt(-np.log1p(-chances)) if data.complex else ndtri((1 + chances) / 2)
            turns = np.random.default_rng(0).random(len(sizes))
            draws = (
                sizes * (np.exp(2j * np.pi * turns) if data.complex else np.sign(turns - 0.5))
            )[None]
        else:
            count = max(_NOISE_DRAWS // nodes, 1 << 14)
            totals = Accumulator(nodes * count, 2)
            program = _NoiseDraws(world.noise, data.complex, Table([nodes, count]), totals)
            draws = (
                execute(program, Launch(1, 1))[totals].copy().view(complex).reshape(nodes, count)
            )
            draws = np.take_along_axis(draws, np.argsort(abs(draws), axis=1), axis=1)
        squares, self._signs = abs(draws) ** 2, np.sign(draws)
        self.finite = True  # whether the law is known to have a variance
        try:
            variances = np.reshape(world.noise.everywhere().variance(), (-1, 1))[:nodes]
        except NoTheory:
            self.finite = False
        else:
            tail = squares[:, -round(_TAIL * squares.shape[1]) :]
            missing = variances * squares.shape[1] - squares.sum(axis=1, keepdims=True)
            tail *= (1 + missing / tail.sum(axis=1, keepdims=True).clip(1e-300)).clip(0.5, None)
        self._sums = np.hstack([np.zeros((nodes, 1)), np.cumsum(squares, axis=1)])

    def strata(self, node: int, edges: np.ndarray) -> np.ndarray:
        """Between each two of these quantiles of its size, a noise of the right mean square."""
        row = node % len(self._sums)
        places = edges * self._signs.shape[1]
        sums = np.interp(places, np.arange(self._sums.shape[1]), self._sums[row])
        signs = self._signs[row, ((places[1:] + places[:-1]) / 2).astype(int)]
        sizes = np.sqrt(np.diff(sums).clip(0) / np.diff(places))
        return np.asarray(self._data.world.deviation.values[node] * sizes * signs)


def _whitened(uniforms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Gaussian points whose weighted covariance is exactly I."""
    from scipy.special import ndtri

    normals = ndtri(uniforms)
    lower = np.linalg.cholesky((normals.mT * weights[..., None, :]) @ normals)
    return np.asarray(normals @ np.linalg.inv(lower).mT)


class Points:
    """`count` of them for each call. Calls that share a reading are `coupled`, and share them all.

    `weights` and the white `deviations` of the state are by call and point.
    """

    def __init__(
        self, calls: list[Call], size: int, quantiles: NoiseQuantiles, budget: int, seed: int
    ) -> None:
        self._atoms = [sorted(atoms_in(call.random_numbers())) for call in calls]
        self._calls, self._quantiles = calls, quantiles
        sources = [list(dict.fromkeys(atom.source for atom in atoms)) for atoms in self._atoms]
        every = list(dict.fromkeys(source for own in sources for source in own))
        self.draws, self.coupled = bool(every), len(every) < sum(map(len, sources))
        blocks = [every] if self.coupled else sources
        width = size + max(sum(source.width for source in block) for block in blocks)
        share = budget // (4 if self.coupled else len(calls))
        self.count = 1 << (max(share, budget // 32, 8 * size) - 1).bit_length()
        sobol = _sobol(len(blocks), self.count, width, seed)
        self._values: dict[int, Any] = {}
        weights = np.array([self._draw(*pair) for pair in zip(blocks, sobol, strict=True)])
        deviations = _whitened(sobol[:, :, width - size :], weights)
        self.weights = np.broadcast_to(weights, (len(calls), self.count))
        self.deviations = np.broadcast_to(deviations, (len(calls), self.count, size))
        for atom in {atom for atoms in self._atoms for atom in atoms} - self._values.keys():
            draw = self._values[atom.source.draw]  # type: ignore[attr-defined]
            self._values[atom] = 1.0 * (draw < atom.level) if isinstance(atom, Flag) else draw

    def _draw(self, sources: list[Source], uniforms: np.ndarray) -> np.ndarray:
        """Give their atoms values, by sign and point. Returns the weights.

        A lone noise gets finer strata near 0, where a sign flips, and in its tail, where impulses
        lie. With several, the product of their weights would scatter too much.
        """
        noises = [x for x in sources if isinstance(x, MeasurementNoise)]
        edges, weights = np.linspace(0, 1, self.count + 1), np.full(self.count, 1 / self.count)
        if len(noises) == 1:
            edges = edges**2 * (3 - 2 * edges)
        signs, column = np.array([[1.0], [-1.0]]), 0
        for source in sorted(sources, key=lambda x: x not in noises):
            own, column = uniforms[:, column : column + source.width], column + source.width
            if isinstance(source, MeasurementNoise):
                strata = (own[:, 0] * self.count).astype(int)
                v = self._quantiles.strata(source.node, edges)[strata]
                weights = np.diff(edges)[strata]
                self._values |= dict(zip(source.atoms, (v.real, v.imag), strict=False))
            elif isinstance(source, Normal):
                if source.name:
                    raise NoTheory(f"the rule is not linear in {source.name}, of unknown law")
                deviations = square_root(source.covariance) @ _whitened(own, weights).T
                values = source.mean[:, None, None] + signs * deviations[:, None]
                self._values |= dict(zip(source.atoms, values, strict=True))
            elif isinstance(source, Uniform):
                self._values[source.draw] = own[:, 0]
            else:
                raise NoTheory("the rule is not linear, and is given a random set or a count")
        return weights

    def evaluated(self, trees: list[Any], drift: dict[int, float]) -> Any:
        """Trees of polynomials, as one of arrays that begin with the axes: tree, sign and point."""
        values = self._values | drift

        def stacked(*arrays: Symbolic) -> np.ndarray:
            kind = np.result_type(*(x.dtype for x in arrays))
            numbers = np.empty((len(arrays), 2, self.count, arrays[0].size), kind)
            for row, x in zip(numbers, arrays, strict=True):
                for k, number in enumerate(x.source.flat):
                    row[:, :, k] = value_of(number, values)
            return numbers.reshape(*numbers.shape[:3], *arrays[0].shape)

        return tree_map(stacked, *trees)
