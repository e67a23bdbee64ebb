"""Moving the mean and the covariance of a network's state through a step."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fadenet.theory.seen import Seen
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.layers import CallLayer, Layers, Reading
from fadenet.theory.symbolic.linear import AffineMap, LinearLayer
from fadenet.theory.symbolic.sources import real_form


class Moments(NamedTuple):
    """The covariance is of the first variables. Any further ones are held at their mean."""

    mean: np.ndarray
    covariance: np.ndarray


# The affine map that stands for some calls, given the moments that reach them.
Lineariser = Callable[[CallLayer, Moments], AffineMap]


class Passage(NamedTuple):
    """What a step did: the moments after it, those of each watched vector, and its layers."""

    moments: Moments
    watched: dict[int, Moments]
    maps: list[AffineMap]


class StepMap:
    """A step at some values of its known numbers. If it `recurs`, its matrices are kept."""

    def __init__(self, layers: Layers, values: dict[int, float], recurs: bool) -> None:
        self.layers, self._count = layers, int((layers.leaves < layers.size).sum())
        self._linear = functools.partial(LinearLayer.at, values=values)
        if recurs:
            self._linear = functools.cache(self._linear)  # type: ignore[assignment]

    @property
    def work(self) -> float:
        """What a passage takes, roughly, in floating-point operations."""
        layers = self.layers
        linear = (x for x in layers.items if isinstance(x, LinearLayer))
        return sum(1e6 + 20 * x.work + 50 * layers.size**2 for x in linear)

    def passed(
        self, moments: Moments, linearise: Lineariser | None = None, forced: bool = True
    ) -> Passage:
        """Unless `forced`, only the covariance's own part is followed, which is linear in it."""
        layers, count = self.layers, self._count
        mean, covariance = np.zeros(layers.length), np.zeros((layers.size,) * 2)
        entering = len(moments.covariance)
        mean[layers.enters], covariance[:entering, :entering] = moments
        found = Passage(moments, {}, [])
        for item in layers.items:
            if isinstance(item, Reading):
                blocks = covariance[item.places[:, :, None], item.places[:, None]]
                found.watched.update(
                    zip(item.vectors, map(Moments, mean[item.places], blocks), strict=True)
                )
                continue
            if isinstance(item, LinearLayer):
                found.maps.append(layer := self._linear(item))
            else:
                assert linearise
                found.maps.append(layer := linearise(item, Moments(mean, covariance)))
            rows = layer.rows[: layer.varying.shape[0]]
            cross = layer.varying @ covariance
            own = layer.varying @ cross.T + layer.noise(mean if forced else None, covariance)
            cross[:, rows] = (own + own.T) / 2
            covariance[rows], covariance[:, rows] = cross, cross.T
            mean[layer.rows] = layer.matrix @ mean + layer.offset
        kept = layers.leaves[:count]
        return found._replace(moments=Moments(mean[layers.leaves], covariance[kept][:, kept]))

    def repeated(self, passage: Passage, moments: Moments) -> Passage:
        """From other moments, with the maps that stood for the calls in this passage."""
        layers = (item for item in self.layers.items if not isinstance(item, Reading))
        maps = dict(zip(map(id, layers), passage.maps, strict=True))
        return self.passed(moments, lambda layer, _: maps[id(layer)])

    def carried(self, maps: list[AffineMap], columns: np.ndarray) -> np.ndarray:
        """B·columns, for the matrix B that moves the mean of the variables with a covariance."""
        x = np.zeros((self.layers.size, columns.shape[1]))
        x[: self._count] = columns
        for layer in maps:
            x[layer.rows[: layer.varying.shape[0]]] = layer.varying @ x
        return x[self.layers.leaves[: self._count]]


def through(
    cycle: list[StepMap], moments: Moments, linearise: Lineariser | None = None, forced: bool = True
) -> Iterator[Passage]:
    for step in cycle:
        yield (passage := step.passed(moments, linearise, forced))
        moments = passage.moments


def again(cycle: list[StepMap], passages: list[Passage], moments: Moments) -> Iterator[Passage]:
    """The same passages, from other moments."""
    for step, before in zip(cycle, passages, strict=True):
        yield (passage := step.repeated(before, moments))
        moments = passage.moments


def mean_map(cycle: list[StepMap], passages: list[Passage]) -> np.ndarray:
    """The matrix B of a whole cycle."""
    matrix = np.eye(len(passages[0].moments.covariance))
    for step, passage in zip(cycle, passages, strict=True):
        matrix = step.carried(passage.maps, matrix)
    return matrix


class Scorer:
    """Each node's errors, from the watched vectors: its estimates before and after a step."""

    def __init__(self, data: SymbolicData) -> None:
        self._nodes = data.world.nodes
        self._truths, self._targets = (data.in_real_form(x) for x in (data.truths, data.targets))
        self._covariances = real_form(data.covariances) if data.complex else data.covariances

    def __call__(self, passage: Passage, jumps: int) -> np.ndarray:
        """The MSD, the EMSE and the squared bias, each by node, after so many jumps."""
        return self.seen(passage, jumps).errors().clip(0)

    def seen(self, passage: Passage, jumps: int) -> Seen:
        nodes, watched = self._nodes, passage.watched
        means, blocks = (np.array(x) for x in zip(*map(watched.get, range(2 * nodes)), strict=True))
        before, after = means[:nodes] - self._truths[jumps], means[nodes:] - self._targets[jumps]
        emse = (self._covariances * (blocks[:nodes] + before[:, :, None] * before[:, None])).sum(
            (1, 2)
        )
        msd = np.trace(blocks[nodes:], axis1=1, axis2=2) + np.square(after).sum(axis=1)
        return Seen(np.array([msd, emse]), after)
