"""Fitting a scenario to a CSV log, beside scripts in pandas and SciPy that find the same values."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import fadenet
from benchmarks.measure import race, speedup

NODES, TAPS = 10, 4
REGRESSORS = [f"u{k}" for k in range(TAPS)]
REGRESSION = {"kind": "regression"}


def ring(model, rule, **tables):
    return fadenet.Scenario.parse(
        {
            "network": {"nodes": NODES, "topology": "ring"},
            "model": model,
            "estimators": {"atc": {"strategy": "atc", "rule": rule}},
            **tables,
        }
    )


def adaptive(**tables):
    return ring(REGRESSION, {"kind": "lms", "step": 0.01}, **tables)


def readings(steps, nodes=NODES):
    return {"time": np.arange(steps).repeat(nodes), "node": np.tile(np.arange(nodes), steps)}


def messages(steps, nodes=NODES):
    """One link from each node."""
    sequence, sender = readings(steps, nodes).values()
    return {"sequence": sequence, "sender": sender, "receiver": (sender + 1) % nodes}


def profiles(rng):
    """Least squares, with each node weighted by its noise."""
    log = readings(20_000)
    u = rng.standard_normal((len(log["node"]), TAPS))
    log |= dict(zip(REGRESSORS, u.T, strict=True))
    log["d"] = u.sum(axis=1) + 0.1 * (1 + log["node"]) * rng.standard_normal(len(u))

    def script(frame):
        nodes = [(x[REGRESSORS].to_numpy(), x.d.to_numpy()) for _, x in frame.groupby("node")]
        grams, crosses = zip(*((u.T @ u, u.T @ d) for u, d in nodes), strict=True)
        variances = np.ones(NODES)
        for _ in range(3):
            w = np.linalg.solve(np.tensordot(1 / variances, grams, 1), 1 / variances @ crosses)
            variances = np.array([np.mean((d - u @ w) ** 2) for u, d in nodes])
        return {"model.parameter": w, "model.noise_variance": variances}

    return log, adaptive(data={"response": "d", "regressors": REGRESSORS}), "profiles", script


def noise(rng):
    """A random walk that every node sees. The filter takes each step's readings as their mean."""
    log = readings(steps := 10_000)
    walk = np.cumsum(0.3 * rng.standard_normal(steps))
    log["y"] = walk.repeat(NODES) + 0.5 * rng.standard_normal(steps * NODES)
    model = {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": 1.0},
        "sensor": {"kind": "linear", "matrix": [[1.0]], "noise_variance": 1.0},
        "prior": {"mean": [0.0], "covariance": 1.0},
    }

    def script(frame):
        y = frame.pivot(index="time", columns="node", values="y").to_numpy()
        means, scatter = y.mean(axis=1).tolist(), y.var(axis=1).sum() * NODES

        def cost(logs):
            (q, r), x, p, total = np.exp(logs).tolist(), 0.0, 1.0, 0.0
            for mean in means:
                s, e = p + r / NODES, mean - x
                total += math.log(s) + e * e / s
                x, p = x + p / s * e, p - p * p / s + q
            return (total + scatter / r) / steps + (NODES - 1) * logs[1]

        q, r = np.exp(optimize.minimize(cost, [0.0, 0.0], method="L-BFGS-B").x)
        return {"model.motion.noise_density": q, "model.sensor.noise_variance": r}

    return log, ring(model, "kalman", data={"values": "y"}), None, script


def ranging(rng):
    """The same from ranges to a target in the plane, which takes an extended Kalman filter."""
    log, anchors = readings(steps := 1_000), rng.uniform(-30, 30, (NODES, 2))
    walk = np.cumsum(0.3 * rng.standard_normal((steps, 1, 2)), axis=0)
    log["y"] = rng.normal(np.linalg.norm(walk - anchors, axis=2), 0.5).ravel()
    model = {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": 1.0},
        "sensor": {"kind": "range", "noise_variance": 1.0},
        "prior": {"mean": [0.0, 0.0], "covariance": 1.0},
    }
    network = {"nodes": NODES, "positions": anchors, "radius": 100}

    def cost(logs, ranges):
        (q, r), x, p, total = np.exp(logs), np.zeros(2), np.eye(2), 0.0
        motion, sensors = q * np.eye(2), r * np.eye(NODES)
        for y in ranges:
            distances = np.hypot(*(x - anchors).T)
            h, e = (x - anchors) / distances[:, None], y - distances
            inverse = np.linalg.inv(s := h @ p @ h.T + sensors)
            total += np.linalg.slogdet(s)[1] + e @ inverse @ e
            gain = p @ h.T @ inverse
            x, p = x + gain @ e, p - gain @ s @ gain.T + motion
        return total / steps

    def script(frame):
        ranges = frame.pivot(index="time", columns="node", values="y").to_numpy()
        q, r = np.exp(optimize.minimize(cost, [0.0, 0.0], (ranges,), "L-BFGS-B").x)
        return {"model.motion.noise_density": q, "model.sensor.noise_variance": r}

    return log, ring(model, "extended-kalman", network=network, data={"values": "y"}), None, script


def fading(rng):
    """The law with the least AIC, by SciPy's own fits."""
    log = messages(10_000)
    log["gain"] = np.hypot(*rng.normal([[2.5], [0]], size=(2, len(log["sender"]))))

    def script(frame):
        gains = [x.gain.to_numpy() for _, x in frame.groupby(["sender", "receiver"])]
        laws = stats.rayleigh, stats.rice, stats.nakagami, stats.lognorm
        fits = {law: [law.fit(h, floc=0) for h in gains] for law in laws}

        def aic(law):
            return sum(law.numargs + law.nnlf(x, h) for x, h in zip(fits[law], gains, strict=True))

        return {"links.fading.k_factor": [x[0] ** 2 / 2 for x in fits[min(laws, key=aic)]]}

    return log, adaptive(), "fading", script


def bursts(rng, nodes=NODES, steps=2_000):
    """Gilbert's chain by the forward recursion, given that the good state loses nothing."""
    log = messages(steps, nodes)
    bad = np.zeros((steps, nodes), bool)
    for k, turn in enumerate(rng.random((steps - 1, nodes))):
        bad[k + 1] = np.where(bad[k], turn > 0.1, turn < 0.03)
    log["delivered"] = 1 - (bad.ravel() & (rng.random(bad.size) < 0.7))

    def cost(logits, delivered):
        enter, leave, loss = special.expit(logits).tolist()
        bad, total = enter / (enter + leave), 0.0
        for arrived in delivered:
            bad = bad * (1 - leave) + (1 - bad) * enter
            chance = 1 - bad * loss if arrived else bad * loss
            bad, total = bad * (1 - loss) / chance if arrived else 1.0, total - math.log(chance)
        return total

    def script(frame):
        links = [x.delivered.tolist() for _, x in frame.groupby(["sender", "receiver"])]
        best = [optimize.minimize(cost, [-3, -2, 1], (x,), "L-BFGS-B").x for x in links]
        keys = (f"links.bursts.{key}" for key in ("enter", "leave", "loss"))
        return dict(zip(keys, special.expit(best).T, strict=True))

    return log, adaptive(network={"nodes": nodes, "topology": "ring"}), "bursts", script


def row(what, case, tolerance=0.1):
    """The values must agree to within so many standard errors."""
    log, scenario, target, script = case(np.random.default_rng(1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        pd.DataFrame(log).to_csv(path, index=False, float_format="%.6f")

        def ours():
            return fadenet.fit(scenario, path, what=target).values

        def theirs():
            return script(pd.read_csv(path))

        found = ours()
        # Chance gives a rare link a loss between bursts too, which the script does not look for.
        other_law = found["links.loss"].value > 0 if target == "bursts" else False
        np.testing.assert_array_less(np.mean(other_law), 0.01)
        for key, value in theirs().items():
            gaps = np.where(other_law, 0, abs(found[key].value - value))
            np.testing.assert_array_less(gaps, tolerance * found[key].stderr)
        return speedup(what, *race([ours, theirs], 2))


def rows():
    yield row("Profiles, 200,000 readings of 4 taps; weighted least squares", profiles)
    # Only fadenet's filter discounts outliers, which moves the values a little.
    yield row("Noise, 100,000 readings; a scalar filter on each step's mean", noise, tolerance=1)
    yield row("Noise, 10,000 ranges; an extended Kalman filter in NumPy", ranging, tolerance=1)
    yield row("Law of fading, 100,000 gains on 10 links; scipy.stats", fading)
    yield row("Bursts, 20,000 messages on 10 links; the forward recursion", bursts)
    yield row("The same, 2,000 on each of 477 links", lambda rng: bursts(rng, 477))
