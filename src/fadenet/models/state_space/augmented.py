"""A motion and a sensor that take their unknown settings from the state. See `unknowns`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Table, linearise, vector
from fadenet.models.state_space.motions import MotionLaw, Tick
from fadenet.models.state_space.sensors import Sensor, Site
from fadenet.models.state_space.unknowns import POSITION, Component, Place


def block_diagonal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    above, below = np.zeros((len(a), b.shape[1])), np.zeros((len(b), a.shape[1]))
    return np.vstack([np.hstack([a, above]), np.hstack([below, b])])


class Augmented(MotionLaw):
    """A motion of the first `own_size` components, and that of the unknown settings behind them.

    Each setting s, with the guess m and the variance σ², makes in a time t the move

        s' = m + φ·(s − m) + w,    φ = exp(−rate·t),    Var w = σ²·(1 − φ²) + density·t
    """

    inner: MotionLaw
    own_size: int
    places: tuple[Any, ...]  # of the motion's settings, which come before the sensor's
    means: Any
    variances: Any
    densities: Any
    rates: Any

    @classmethod
    def of(
        cls, inner: MotionLaw, size: int, places: Sequence[Place], added: Sequence[Component]
    ) -> "Augmented":
        _, *columns = zip(*added, strict=True)
        tables = [Table.constant(np.array(x, float), skip_zeros=True) for x in columns]
        named = dict(zip(("means", "variances", "densities", "rates"), tables, strict=True))
        return cls.model_construct(None, inner=inner, own_size=size, places=tuple(places), **named)

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return self.inner.linear and not self.places

    @property
    def continuous(self) -> bool:  # type: ignore[override]
        return self.inner.continuous

    def _inner_at(self, x: np.ndarray) -> MotionLaw:
        found = {
            place.name: place.read(x, getattr(self.inner, place.name)) for place in self.places
        }
        return self.inner.model_copy(update=found)

    def _forgotten(self, tick: Tick) -> np.ndarray:
        """1 − φ."""
        return -np.expm1(-np.minimum(self.rates * tick.elapsed, 50.0))

    def _settings_moved(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        settings = x[self.own_size :]
        return settings - self._forgotten(tick) * (settings - self.means)

    def _gained(self, tick: Tick) -> np.ndarray:
        forgotten = self._forgotten(tick)
        return self.variances * forgotten * (2 - forgotten) + self.densities * tick.elapsed

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        moved = self._inner_at(x).move(x[: self.own_size], tick)
        return np.concatenate([moved, self._settings_moved(x, tick)])

    def linearised(self, x: np.ndarray, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
        size, seen = self.own_size, self.own_size + sum(len(x.entries) for x in self.places)
        moved, f = linearise(lambda z: self._inner_at(z).move(z[:size], tick), x[:seen])
        upper = np.hstack([f, np.zeros((size, len(x) - seen))])
        lower = np.hstack([np.zeros((len(x) - size, size)), np.diag(1 - self._forgotten(tick))])
        return np.concatenate([moved, self._settings_moved(x, tick)]), np.vstack([upper, lower])

    def covariance(self, tick: Tick) -> np.ndarray:
        return block_diagonal(self.inner.covariance(tick), np.diag(self._gained(tick)))

    def noise_root(self, tick: Tick) -> np.ndarray:
        return block_diagonal(self.inner.noise_root(tick), np.diag(np.sqrt(self._gained(tick))))


def adjusted(sensor: Sensor, site: Site, values: dict[str, np.ndarray]) -> tuple[Sensor, Site]:
    """With these values in place of the node's position and of the settings that the sensor has."""
    site = site._replace(position=values.get(POSITION, site.position))
    own = {name: x for name, x in values.items() if getattr(sensor, name, None) is not None}
    return sensor.model_copy(update=own), site


@dataclass
class Calibrating:
    """Stands for a sensor of the first `size` components, with settings from those behind them."""

    sensor: Sensor
    size: int
    places: tuple[Place, ...]

    @property
    def linear(self) -> bool:
        return self.sensor.linear and not self.places

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("sensor"), name)

    def _at(self, x: np.ndarray, site: Site) -> tuple[Sensor, Site]:
        values = {}
        for place in self.places:
            given = (
                site.position if place.name == POSITION else getattr(self.sensor, place.name, None)
            )
            if given is not None:
                values[place.name] = place.read(x, given, site.node)
        return adjusted(self.sensor, site, values)

    def measure(self, x: np.ndarray, site: Site) -> np.ndarray | np.floating:
        sensor, site = self._at(x, site)
        return sensor.measure(x[: self.size], site)

    def offset(self, x: np.ndarray, site: Site) -> np.ndarray:
        sensor, site = self._at(x, site)
        return sensor.offset(x[: self.size], site)

    def linearised(self, x: np.ndarray, site: Site) -> tuple[np.ndarray, np.ndarray]:
        return linearise(lambda x: vector(self.measure(x, site)), x)
