"""The regression model d = u·w + v, as a scenario describes it."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from fadenet.engine import Table
from fadenet.errors import InputError, within
from fadenet.models.bound import DataOutline
from fadenet.models.model import Model
from fadenet.models.noise import Gaussian, NoiseLaw
from fadenet.models.parameter import Parameter, has_complex_entries, truth_of
from fadenet.models.regression.bound import BoundRegression, GenerativeRegression
from fadenet.models.regression.features import Features
from fadenet.models.regression.regressors import (
    DelayLine,
    RegressorCovariance,
    Spectrum,
    require_room,
)
from fadenet.network import Nodes
from fadenet.parts import Bound, Count, NonNegative, OneOf, Part, Probability, Profile, remembered
from fadenet.parts.covariance import OneCovariance, mean_power, root_table, square_root, squared

_ONE = Nodes(range(1))
_ALTERNATIVES = (
    ("noise_variance", "snr_db"),
    ("regressor_covariance", "delay_line"),
    *(("features", x) for x in ("regressor_covariance", "delay_line", "regressor_noise_variance")),
)


class Jump(Part):
    """From this `iteration` on (counting from 0), the truth is a new `parameter`."""

    iteration: Count
    parameter: Parameter


class Regression(Model):
    """Each node sees d = u·w + v, with a Gaussian row u and noise v."""

    kind = "regression"
    metrics, figures = ("msd", "emse", "mse"), ("profiles",)
    profile_name = "Regression"
    parameter: Parameter = None
    """The true w: a list, a row for each node or cluster, or `{ taps = … }` for a random one."""
    target: Literal["own", "common"] = "own"
    """Where truths differ, what `msd` and `bias` are measured against: each node's own, or the one
    w that minimises the sum of all nodes' mean squared errors."""
    complex: bool | None = None
    """Circular complex data. By default, if any of the model's numbers is complex."""
    regressor_covariance: RegressorCovariance = None
    """E uᴴu: a variance, a matrix, one of either a node, or a spectrum. By default I."""
    delay_line: DelayLine | None = None
    """Regressors that are shifts of one input, in place of independent ones."""
    features: Annotated[Features | None, OneOf(Features)] = None
    """Regressors that a node works out for itself, in place of Gaussian ones."""
    regressor_noise_variance: NonNegative = None
    """Of white noise in the u that a node sees. d is made from the clean u."""
    missing: Probability = None
    """The chance that a node has no reading in a simulated step."""
    noise_variance: NonNegative = None
    """Of v."""
    snr_db: Annotated[Any, Profile("a number from −300 to 300", lambda x: abs(x) <= 300)] = None
    """E|u·w|² over the noise variance, in its place."""
    noise: Annotated[NoiseLaw, OneOf(NoiseLaw)] = Gaussian.model_construct()
    """The law of v."""
    drift_covariance: Annotated[Any, OneCovariance(0, 2, complex_allowed=True)] = None
    """Of the random step that w takes between two iterations."""
    jumps: tuple[Jump, ...] = ()
    """Sudden changes of w."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for keys in _ALTERNATIVES:
            if all(getattr(self, key) is not None for key in keys):
                raise InputError(f"give {keys[0]} or {keys[1]}, not both")
        if self.complex is False and self._has_complex_numbers():
            raise InputError("found false, but the model has complex numbers", "complex")
        if self.features and self.parameter is None:
            raise InputError("features need this, if only as { taps = … }", "parameter")
        if len({jump.iteration for jump in self.jumps}) < len(self.jumps):
            raise InputError("found two jumps at one iteration", "jumps")
        return self

    def _has_complex_numbers(self) -> bool:
        arrays = [self.parameter, self.regressor_covariance, self.drift_covariance]
        arrays += [jump.parameter for jump in self.jumps]
        return any(map(has_complex_entries, arrays))

    @property
    def is_complex(self) -> bool:
        return bool(self.complex) or self._has_complex_numbers()

    def _truth(self, nodes: Nodes) -> np.ndarray:
        if self.parameter is None:
            raise InputError("this key is required, except to replay a log", "parameter")
        with within("parameter"):
            return truth_of(self.parameter, nodes, self.is_complex)

    def _table(self, key: str, nodes: Nodes) -> Table | None:
        """A setting's value at each node, or None where it has no effect."""
        if getattr(self, key) is None:
            return None
        with within(key):
            table = Table(nodes.values_of(getattr(self, key), self.profile_label(key)))
        return table if table.stored.any() else None

    @remembered
    def _features(self, nodes: Nodes) -> Bound[Features] | None:
        if not self.features:
            return None
        taps = self._truth(nodes).shape[-1]
        with within("features"):
            return self.features.bind(nodes, taps)

    @remembered
    def _regressors(self, nodes: Nodes) -> tuple[Table, Table | None]:
        """The covariances' roots or, for a delay line, its input's deviation and correlation."""
        taps, covariance = self._truth(nodes).shape[-1], self.regressor_covariance
        if features := self._features(nodes):
            roots = square_root(features.everywhere().covariances())
            return Table(np.broadcast_to(roots, (len(nodes), taps, taps))), None
        if self.delay_line:
            with within("delay_line"):
                line = self.delay_line.bind(nodes)
            return Table(np.sqrt(line.table("variance").values)), line.table("correlation")
        with within("regressor_covariance"):
            if isinstance(covariance, Spectrum):
                covariance = covariance.covariances(nodes, taps)
            return root_table(
                1.0 if covariance is None else covariance,
                nodes,
                "Regression.regressor_covariance",
                taps,
            ), None

    def _signal_power(self, nodes: Nodes) -> np.ndarray:
        """E|u·w|² = wᴴ·R·w at each node. A delay line has Rᵢⱼ = σ²·ρ^|i − j|."""
        (roots, correlation), w = self._regressors(nodes), self._truth(nodes)
        if correlation:
            halves = [np.correlate(x, x, "full").real[len(x) - 1 :] for x in np.atleast_2d(w)]
            lags = np.transpose(halves)
            series = np.polynomial.polynomial.polyval(correlation.values, 2 * lags, tensor=False)
            return np.asarray(roots.values**2 * (series - lags[0]))
        if roots.values.ndim == 1:
            return np.asarray((roots.values * np.linalg.norm(w, axis=-1)) ** 2)
        return np.asarray(np.linalg.norm(w.conj()[..., None, :] @ roots.values, axis=(1, 2)) ** 2)

    def _common(self, nodes: Nodes, truths: np.ndarray) -> np.ndarray:
        """(Σ Rₖ)⁻¹·Σ Rₖ·wₖ, of truths by jump and node. Where all Rₖ are blind, it is the mean."""
        (roots, correlation), taps = self._regressors(nodes), truths.shape[-1]
        with within("target"):
            require_room(len(nodes), taps)
        covariances = squared(roots.values, taps)
        if correlation:
            lags = abs(np.arange(taps)[:, None] - np.arange(taps))
            covariances = covariances[:, :1, :1] * correlation.values[:, None, None] ** lags
        mean = truths.mean(axis=1)
        pulls = np.einsum("kab,jkb->aj", covariances, truths - mean[:, None])
        return mean + np.linalg.lstsq(covariances.sum(axis=0), pulls)[0].T

    def _noise_variances(self, nodes: Nodes) -> np.ndarray:
        if self.snr_db is not None:
            with within("snr_db"):
                ratio = 10 ** (nodes.values_of(self.snr_db, "Regression.snr_db") / 10)
            return np.asarray(self._signal_power(nodes) / ratio)
        if self.noise_variance is None:
            raise InputError(
                "this key or snr_db is required, except to replay a log", "noise_variance"
            )
        with within("noise_variance"):
            return nodes.values_of(self.noise_variance, "Regression.noise_variance")

    def _knows_noise(self) -> bool:
        return self.noise_variance is not None or (
            self.snr_db is not None and self.parameter is not None
        )

    @property
    def complete(self) -> bool:
        return self.parameter is not None and self._knows_noise()

    def has_regressors(self, nodes: Nodes) -> bool:
        return not self.features or self.features.width > 0

    def gradient_noise(self, nodes: Nodes) -> np.ndarray:
        power = 1.0 if self.parameter is None else mean_power(self._regressors(nodes)[0])
        return np.asarray(self._noise_variances(nodes) * power)

    def bound_model(self, nodes: Nodes, outline: DataOutline) -> BoundRegression:
        variances = self._noise_variances(nodes) if self._knows_noise() else np.zeros(1)
        precision = Table(1 / variances) if variances.all() else None
        features = self._features(nodes)
        taps = (None if features else outline.width) or self._truth(nodes).shape[-1]
        if features and outline.width not in (None, expected := features.part.width or 1):
            raise InputError(
                f"the log has {outline.width} columns for them; expected {expected}", "features"
            )
        complex = outline.complex or self.is_complex
        noise = self._table("regressor_noise_variance", nodes)
        return BoundRegression(taps, complex, precision, noise, features)

    def world(self, nodes: Nodes, outline: DataOutline) -> GenerativeRegression:
        jumps = sorted(self.jumps, key=lambda jump: jump.iteration)
        truths = [self._truth(nodes)]
        with within("jumps"):
            truths += [truth_of(jump.parameter, nodes, self.is_complex) for jump in jumps]
        taps, offsets = truths[0].shape[-1], None
        if any(truth.shape[-1] != taps for truth in truths):
            raise InputError(f"expected each new parameter to have {taps} taps", "jumps")
        common = each = np.array(np.broadcast_arrays(*truths))
        if each.ndim == 3:
            common = self._common(nodes, each) if self.target == "common" else each.mean(axis=1)
            offsets = Table((each - common[:, None]).reshape(-1, taps))
        with within("noise"):
            law = self.noise.bind(nodes)
        with within("drift_covariance"):
            drifting = self.drift_covariance is not None and np.any(self.drift_covariance)
            drift = root_table(self.drift_covariance, _ONE, "drift", taps) if drifting else None
        return GenerativeRegression(
            self.bound_model(nodes, outline),
            len(nodes),
            Table(common),
            Table([0, *(jump.iteration for jump in jumps)]) if jumps else None,
            len(jumps),
            drift,
            *self._regressors(nodes),
            Table(np.sqrt(self._noise_variances(nodes))),
            law,
            offsets,
            self._table("missing", nodes),
            offsets is not None and self.target == "common",
        )
