"""Sensors that are not linear, taken as their tangents along tracks about the mean track."""

from dataclasses import dataclass

import numpy as np

from fadenet.engine import Accumulator, Process, Program, Table, invert, loop, vector
from fadenet.engine.session import Session
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.sensors import wrap
from fadenet.theory.tracking.algebra import factors, trace
from fadenet.theory.tracking.information import sensed
from fadenet.theory.tracking.patterns import stratified
from fadenet.theory.tracking.system import LinearMoves


@dataclass
class _Tangents(Program):
    model: BoundStateSpace
    counts: Table  # of tracks and nodes
    truths: Table  # by track
    errors: Table  # by track and node, as is what is found
    found: Accumulator  # Hᵀ·R⁻¹·H; and rᵀ·R⁻¹·r, for what the tangent misses over the error

    def process(self) -> Process:
        return _Linearising(self)


class _Linearising(Process):
    def __init__(self, program: _Tangents) -> None:
        self._program = program

    def step(self, i: int) -> None:
        program, model = self._program, self._program.model
        for track in loop(0, program.counts[0]):
            for node in loop(0, program.counts[1]):
                row = track * program.counts[1] + node
                x, error = program.truths[track], program.errors[row]
                for information in sensed(model, node, i, x):
                    program.found.add(row, information, 0.0)
                for sensor, site, _ in model.sensors(node, i):
                    y, jacobian = sensor.linearised(x, site)
                    change = wrap(vector(sensor.measure(x + error, site)) - y, sensor.angles)
                    missed, inverse = change - jacobian @ error, invert(sensor.covariance(site))[0]
                    program.found.add(row, np.zeros((len(x), len(x))), missed @ inverse @ missed)


class Tracks:
    """So many true tracks, a step at a time.

    `bends` has three sums of squares for each step, in units of the noise: of what the tangents
    miss over the filters' errors; of the same with no reading counted as more than 1; and of what
    they explain, likewise, since a precise reading suffers from any miss beyond its noise.
    """

    def __init__(
        self, model: BoundStateSpace, moves: LinearMoves, count: int, rng: np.random.Generator
    ) -> None:
        nodes, size = len(model.places.values), model.size
        self._moves, self._rng, self._shape = moves, rng, (count, nodes, size)
        self._roots, self.bends = factors(moves.noises)[0], list[list[float]]()
        self._truths = moves.mean + self._normal(moves.start.shape[1]) @ moves.start.T
        self._program = _Tangents(
            model,
            Table([count, nodes]),
            Table(self._truths),
            Table(np.zeros((count * nodes, size))),
            Accumulator(count * nodes, size**2 + 1),
        )
        self._session = Session(self._program)

    def _normal(self, width: int) -> np.ndarray:
        from scipy.special import ndtri

        return np.asarray(ndtri(stratified(self._rng, self._shape[0], width)))

    def information(self, covariances: np.ndarray) -> np.ndarray:
        """By track and node, at the next step. Its errors before the readings have these."""
        program, session, (count, nodes, size) = self._program, self._session, self._shape
        white = self._normal(nodes * size).reshape(count, nodes, size, 1)
        errors = np.linalg.cholesky(covariances) @ white
        session.table(program.truths)[...] = self._truths
        session.table(program.errors)[...] = errors.reshape(-1, size)
        phase = session.steps % len(self._roots)
        session.step()
        found = session.totals(program.found).reshape(count, nodes, -1).copy()
        information = found[..., :-1].reshape(count, nodes, size, size)
        explained = trace(information @ covariances)
        missed = found[..., -1][explained > 0]
        self.bends.append([missed.sum(), *((x / (1 + x)).sum() for x in (missed, explained))])
        noise = self._normal(size) @ self._roots[phase].T
        self._truths = self._truths @ self._moves.transitions[phase].T + noise
        return information
