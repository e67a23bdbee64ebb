"""Random scenarios over the built-in adaptive rules and five of a user's."""

from typing import NamedTuple

import numpy as np

import fadenet


class SignData(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step * (d - u @ w) * np.conj(np.sign(u))


class Logarithmic(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        e = d - u @ w
        return self.step * e / (1 + abs(e) ** 2) * np.conj(u)


class Moving(NamedTuple):
    estimate: np.ndarray
    velocity: np.ndarray


class ClippedMomentum(fadenet.Rule):
    step: fadenet.Positive

    def start(self, prior, rng):
        return Moving(prior, 0 * prior)

    def adapt(self, belief, reading, weight, anchor):
        e = reading.d - reading.u @ anchor.estimate
        pushed = 0.5 * (e / np.maximum(abs(e), 1) * np.conj(reading.u) - anchor.velocity)
        moved = weight * self.step * (anchor.velocity + pushed)
        return Moving(belief.estimate + moved, belief.velocity + weight * pushed)


class Powered(NamedTuple):
    estimate: np.ndarray
    power: float


class PowerNormalised(fadenet.Rule):
    step: fadenet.Positive

    def start(self, prior, rng):
        return Powered(prior, 1.0)

    def adapt(self, belief, reading, weight, anchor):
        u, e = reading.u, reading.d - reading.u @ anchor.estimate
        power = belief.power + weight * 0.05 * (np.mean(abs(u) ** 2) - anchor.power)
        return Powered(belief.estimate + weight * self.step / anchor.power * e * np.conj(u), power)


class SoftThreshold(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step * (d - u @ w) * np.conj(u)

    def finish(self, belief, rng):
        w = belief.estimate
        return belief._replace(estimate=np.sign(w) * np.maximum(abs(w) - 0.003 * self.step, 0))


def rules(step, taps, noise):
    """Each with settings that make it about as quick as LMS with this step, in this noise."""
    normalised = {"step": step * taps, "regularisation": 0.1}
    built_in = {
        "lms": {"step": step},
        "gradient-descent": {"step": step},
        "leaky-lms": {"step": step, "leakage": 0.01},
        "bias-compensated-lms": {"step": step, "variance": 0.01},
        "nlms": {"step": step * taps} if taps > 4 else normalised,
        "proportionate-nlms": normalised,
        "affine-projection": {"step": step * taps / 2, "order": 2, "regularisation": 0.1},
        "sign-error-lms": {"step": 2 * step * noise**0.5},
        "huber": {"step": step, "threshold": 2 * noise**0.5},
        "maximum-correntropy": {"step": step, "bandwidth": 1.0},
        "least-mean-fourth": {"step": step / 2},
        "zero-attracting-lms": {"step": step, "attraction": 0.003 * step},
        "variable-step-lms": {"step": 2 * step, "gain": 0.02 * step / noise},
        "rls": {"forgetting": 1 - step},
    }
    own = SignData, Logarithmic, ClippedMomentum, PowerNormalised, SoftThreshold
    return [{"kind": k} | x for k, x in built_in.items()] + [rule(step=step) for rule in own]


RULES = len(rules(0.01, 4, 0.01))
_STRATEGIES = [
    *[{"strategy": "atc"}] * 3,
    *({"strategy": x} for x in ("cta", "consensus", "incremental", "isolated", "centralized")),
    {"strategy": "random-exchange"},
    {"strategy": "atc", "measurements": "neighbours"},
]
_FADING = {"fading": "rayleigh", "threshold": 0.1}
_PACKET_LINKS = [{}, {"loss": 0.3}, _FADING]
_ANALOGUE_LINKS = [
    {},
    {"loss": 0.3},
    {"noise_variance": 1e-5, "loss": 0.1},
    _FADING | {"receiver": "equalise", "noise_variance": 1e-5},
    {"fading": {"kind": "rician", "k_factor": 2000.0, "mean": 0.999}},
]
_LAWS = [
    *["gaussian"] * 3,
    {"kind": "impulsive", "probability": 0.03, "ratio": 100},
    {"kind": "student-t", "degrees_of_freedom": 5},
]


def random_scenario(seed):
    """The rules come in turn. It is simulated for long enough to settle, for its step."""
    rng = np.random.default_rng(seed)

    def any_of(options):
        return options[rng.integers(len(options))]

    taps, nodes = int(rng.integers(2, 9)), int(rng.integers(3, 13))
    step, noise = 10 ** rng.uniform(-1.7, -0.7) / taps, 10 ** rng.uniform(-2.5, -1)
    rule, strategy = rules(step, taps, noise)[seed % RULES], any_of(_STRATEGIES)
    kind = rule["kind"] if isinstance(rule, dict) else ""
    if kind == "rls" and strategy["strategy"] == "consensus":
        strategy = {"strategy": "cta"}
    if kind == "least-mean-fourth":  # its rate is that of LMS with 3·noise times the step
        noise = 0.3
    packets = strategy["strategy"] == "random-exchange" or "measurements" in strategy
    packets |= kind == "rls" and strategy["strategy"] == "incremental"
    return fadenet.Scenario(
        network={"nodes": nodes, "topology": any_of(["ring", "line", "complete", "star"])},
        model={
            "kind": "regression",
            "parameter": {"taps": taps, "nonzero": int(rng.integers(1, taps + 1)), "seed": seed},
            "complex": bool(rng.random() < 0.2),
            "regressor_covariance": {"eigenvalue_spread": rng.uniform(1, 4), "seed": seed},
            "noise_variance": {"low": noise / 2, "high": 2 * noise},
            "noise": any_of(_LAWS),
        },
        links=any_of(_PACKET_LINKS if packets else _ANALOGUE_LINKS),
        estimators={"rule": strategy | {"rule": rule}},
        simulation={"iterations": round(80 / step), "tail": round(40 / step), "seed": seed},
    )
