"""Every adaptive strategy and option of `families`, in plain loops that share nothing with it."""

import collections

import numpy as np
import table

NODES, TAPS, CLUSTERS = 5, 3, np.array([0, 0, 1, 1, 0])
OTHERS = ~np.eye(NODES, dtype=bool)
TOGETHER = CLUSTERS[:, None] == CLUSTERS


def adjacency(edges):
    hears = np.zeros((NODES, NODES), bool)
    hears[*np.transpose(edges)] = True
    return hears | hears.T


def with_own(weights):
    return weights + np.diag(1 - weights.sum(axis=1))


def metropolis(hears):
    sizes = 1 + hears.sum(axis=1)
    return with_own(hears / np.maximum.outer(sizes, sizes))


def trimmed(values, trim):
    trim = min(trim, (len(values) - 1) // 2)
    return np.sort(values, axis=0)[trim : len(values) - trim].mean(axis=0)


class PlainNetwork:
    """`masks` yields the entries that each message of partial diffusion holds."""

    def __init__(self, settings, masks):
        self.get, self.masks = settings.get, masks
        self.strategy, self.rule = settings["strategy"], settings["rule"]
        self.w, self.last, self.tracker, self.before = np.zeros((4, NODES, TAPS))
        self.mass, self.steps = np.ones((NODES, 1)), np.full(NODES, self.rule["step"])
        self.trust, self.kept = np.zeros((NODES, NODES)), collections.defaultdict(float)
        self.late, self.token, self.numbers = {}, None, 0
        self.windows = np.zeros((NODES, 2, 1 + TAPS))  # of (d, u), for affine projection
        self.logistic = "model" in settings
        self.attack = self.get("network.attackers", {})
        self.speaking = np.array(self.get("participation", [1] * NODES), bool)
        self.trim = {"median": NODES, "None": None}.get(str(self.get("aggregate")), 1)

    def lie(self, node, x):
        if node not in self.attack.get("nodes", ()) or "on" in self.attack:
            return x
        value = {"constant": self.attack.get("value"), "sign-flip": -2 * x, "function": np.cos(x)}
        return np.array(value[self.attack["kind"]], float)

    def cross(self, use, k, sender, x, chosen=True, sent=True):
        """What comes out of a link, or None, and which of its entries were sent."""
        self.numbers += sent * np.sum(chosen * np.ones(len(x)))
        x, key = self.gains[k, sender] * x, (use, k, sender)
        if self.get("links.effects"):
            uses, self.kept[key] = self.kept[key], self.kept[key] + 1
            x = x + 0.05 * np.sin(k + uses + np.arange(len(x)))
            sent = sent and np.cos(k + 2 * uses) < 0.7
        now = np.where(chosen, x, 0) if sent else None, chosen
        if self.get("links.delay"):
            now, self.late[key] = self.late.get(key, (None, True)), now
        return now

    def encode(self, name, sender, x, own, speaks):
        """The code, its entries, whether it is sent, and what the sender counts as its own."""
        codec = self.get("links.codec")
        if not codec:
            return x, next(self.masks) if self.get("links.entries") else True, speaks, own
        first = self.first[name]
        q, error = self.late.get((name, sender), (first, 0))
        change = x - (1 - codec.get("leak", 0)) * q + error
        code, chosen = change, True
        if "bits_each" in codec and (top := float(np.float32(abs(change).max()))):
            code = (np.clip(np.floor(4 * change / top), -4, 3) + 0.5) * top / 4
        if "top_k" in codec:
            chosen = (np.arange(len(x)) == np.argmax(abs(change))) & (change != 0)
            code = code * chosen
        news, feedback = x - q + error, codec.get("error_feedback", 0)
        if speaks and np.linalg.norm(news) <= codec.get("silence", -1):
            speaks, self.late[name, sender] = False, (q, news * feedback)
        if speaks:
            q = self.decoded(q, code)
            self.late[name, sender] = q, (change - code) * feedback
        return code, chosen, speaks, q

    def decoded(self, q, code):
        codec = self.get("links.codec")
        return (1 - codec.get("leak", 0)) * q + codec.get("damping", 1) * code

    def receive(self, name, round, k, sender, posted, own):
        code, chosen = self.cross((name, round), k, sender, *posted)
        if not self.get("links.codec"):
            return None if code is None else np.where(chosen, code, own)
        q = self.late.get((name, k, sender), self.first[name])
        self.late[name, k, sender] = q = q if code is None else self.decoded(q, code)
        return q

    def exchange(self, name, round, hears, message=lambda k, w: w):
        """Each node's own message, and what it heard: by sender, with None for a lost one."""
        sent = [
            self.encode(name, k, message(k, self.lie(k, w)), message(k, w), self.speaking[k])
            for k, w in enumerate(self.w)
        ]
        owns = np.array([x[3] for x in sent])
        return owns, [
            {j: self.receive(name, round, k, j, sent[j][:3], owns[k]) for j in np.flatnonzero(row)}
            for k, row in enumerate(hears)
        ]

    @property
    def first(self):
        extra = {"gradient-tracking": [0] * TAPS, "push-sum": [1]}.get(self.strategy, [])
        return {"across": np.zeros(TAPS), "mean": np.append(np.zeros(TAPS), extra)}

    def learned(self, k, own, heard):
        def running(j, value, rate):
            old = self.trust[k, j]
            self.trust[k, j] = old + rate * (value - old) if old and value else old or value
            return self.trust[k, j]

        if self.get("weights") == "adaptive":
            values = {j: own if x is None else x for j, x in (heard | {k: own}).items()}
            noises = [
                running(j, ((x - self.before[k]) ** 2).sum(), 0.05) for j, x in values.items()
            ]
            weights = [1 / x if x else 0 for x in noises]
            return np.average([*values.values()], 0, weights) if any(weights) else own

        def loss(j, w):
            d, z = self.d[k], self.u[k] @ w
            value = np.log1p(np.exp(-np.sign(d) * z)) if self.logistic else (d - z) ** 2 / 2
            return running(j, np.nan_to_num(value), 0.3)

        mine = loss(k, self.before[k])
        losses = {j: loss(j, x) for j, x in heard.items() if x is not None}
        better = {j: mine / x for j, x in losses.items() if 0 < x <= mine}
        return np.average([own, *map(heard.get, better)], 0, [1, *better.values()])

    def means(self, owns, heard, weights, learning=False):
        for k, (own, inbox) in enumerate(zip(owns, heard, strict=True)):
            came = {j: x for j, x in inbox.items() if x is not None}
            if learning:
                yield self.learned(k, own, inbox)
            elif self.trim:
                yield trimmed([own, *came.values()], self.trim)
            else:
                yield own + sum(weights[k, j] * (x - own) for j, x in came.items())

    def increment(self, k, origin, w, u, d):
        e, kind = d - u @ w, self.rule["kind"]
        if kind == "proportionate-nlms":
            gains = 0.5 + 0.5 * abs(w) / abs(w).mean() if w.any() else 1
            return 0.3 * gains * u * e / (0.1 + u @ (gains * u))
        if kind == "least-mean-fourth":
            return 0.002 * u * e**3
        if kind == "affine-projection":
            ds, us = np.split(np.vstack([np.append(d, u), self.windows[k]]), [1], axis=1)
            return 0.3 * us.T @ np.linalg.inv(0.5 * np.eye(3) + us @ us.T) @ (ds[:, 0] - us @ w)
        if kind == "gradient-descent" and self.logistic:
            return 0.05 * u * ((d > 0) - 1 / (1 + np.exp(-u @ w)))
        noise = self.get("model.regressor_noise_variance", [0] * NODES)[origin]
        return self.steps[k] * (u * e + noise * w * (kind == "bias-compensated-lms"))

    def readings(self, k):
        """Those that node k has, each with its weight and its origin."""
        keys = ("measurements", "measurement_weights", "analogue_measurements")
        weights, found = metropolis(self.hears), []
        if self.learning:
            weights = self.hears / (1 + self.hears.sum(axis=1, keepdims=True))
        weights = self.get("measurement_weights", weights)
        for j in np.flatnonzero(self.hears[k] & any(self.get(x) is not None for x in keys)):
            row, taken = np.append(self.d[j], self.u[j]), np.isfinite(self.d[j])
            if self.get("analogue_measurements"):
                row, _ = self.cross("readings", k, j, row, sent=taken)
            else:
                row, self.numbers = row if taken else None, self.numbers + taken * len(row)
            found += [] if row is None else [(weights[k, j], j, row[1:], row[0])]
        own = 1 - sum(x[0] for x in found), k, self.u[k], self.d[k]
        return found + [own] * int(np.isfinite(self.d[k]))

    def adapt(self, k, w):
        readings, self.before[k] = self.readings(k), w
        readings *= self.get("activity", [1] * NODES)[k]
        s = sum(weight * self.increment(k, j, w, u, d) for weight, j, u, d in readings)
        if self.rule["kind"] == "variable-step-lms":
            old = self.steps[k]
            for weight, _, u, d in readings:
                self.steps[k] += weight * (min(0.97 * old + 0.002 * (d - u @ w) ** 2, 0.1) - old)
        if total := sum(weight for weight, *_ in readings):
            mean = sum(weight * np.append(d, u) for weight, _, u, d in readings) / total
            self.windows[k] = [mean, self.windows[k, 0].copy()]
        return s + np.zeros(TAPS)

    def increments(self, w):
        return np.array([self.adapt(k, x) for k, x in enumerate(w)])

    def combine(self):
        for round in range(self.get("rounds", 1) * self.due):
            owns, heard = self.exchange("mean", round, self.hears, self.message)
            learning = self.learning and self.strategy != "push-sum"
            means = np.array([*self.means(owns, heard, metropolis(self.hears), learning)])
            if self.strategy == "exact-diffusion":
                self.w = self.w + (means - owns) / 2
            elif self.strategy == "gradient-tracking":
                both = np.hstack([self.w, self.tracker]) + means - owns
                self.w, self.tracker = np.split(both, 2, axis=1)
            elif self.strategy == "push-sum":
                shares = 1 / (1 + self.hears.sum(axis=0))
                sums = [
                    sum(shares[j] * x for j, x in (inbox | {k: owns[k]}).items() if x is not None)
                    for k, inbox in enumerate(heard)
                ]
                z, self.mass = np.split(np.array(sums), [TAPS], axis=1)
                self.w = z / self.mass
            else:
                self.w = means

    @property
    def learning(self):
        return self.get("weights") is not None

    def message(self, k, w):
        if self.strategy == "push-sum":
            return self.mass[k] * np.append(w, 1)
        return np.append(w, self.tracker[k]) if self.strategy == "gradient-tracking" else w

    def federate(self):
        server = self.get("server", {}).get("node", 0)
        owns, heard = self.exchange("mean", 0, OTHERS & (np.arange(NODES)[:, None] == server))
        came = [x for x in heard[server].values() if x is not None]
        if came := came + [owns[server]] * int(self.speaking[server]):
            mean = trimmed(came, self.trim or 0)
            self.w = np.where(OTHERS[server][:, None], self.lie(server, mean), mean)
            self.numbers += (NODES - 1) * TAPS

    def go_round(self):
        coded = self.get("links.codec") or self.get("links.entries")
        self.token = self.token or (self.lie(NODES - 1, np.zeros(TAPS)), True, not coded)
        for k in range(NODES):
            heard = self.receive("mean", 0, k, (k - 1) % NODES, self.token, self.w[k])
            w = self.w[k] if heard is None else heard
            self.w[k] = w + self.adapt(k, w)
            self.token = self.encode("mean", k, self.lie(k, self.w[k]), None, True)[:3]
            self.token = np.copy(self.token[0]), *self.token[1:]

    def links_at(self, i):
        self.hears, self.gains = adjacency(table.MESH["edges"]), np.ones((NODES, NODES))
        if turns := self.get("network.schedule"):
            self.hears = adjacency(turns["edges"][i // 2 % 3])
        if moving := self.get("network.mobility"):
            places = moving["path"][i % 4]
            distances = np.linalg.norm(places[:, None] - places, axis=2)
            self.hears, self.gains = OTHERS & (distances <= 5), np.maximum(distances, 1) ** -0.025

    def step(self, i, d, u):
        self.links_at(i)
        if self.get("model.features") and not self.logistic:
            rng = np.random.default_rng(0)
            frequencies, phases = rng.standard_normal((TAPS, 3)), rng.uniform(-np.pi, np.pi, TAPS)
            u = (2 / TAPS) ** 0.5 * np.cos(u @ frequencies.T + phases)
        self.d = d + 3 * (np.arange(NODES) == 3) * ("on" in self.attack)
        self.u, self.due, w = u, (i + 1) % self.get("every", 1) == 0, self.w.copy()
        pull = 0
        if self.strategy == "multitask":
            across, self.hears = self.hears & ~TOGETHER, self.hears & TOGETHER
            if self.get("coupling"):
                owns, heard = self.exchange("across", 0, across)
                rho = across / np.maximum(across.sum(axis=1, keepdims=True), 1)
                strengths = self.rule["step"] * np.array(self.get("coupling"))[:, None]
                pull = strengths * ([*self.means(owns, heard, rho)] - owns)
        if self.strategy == "incremental":
            self.go_round()
        elif self.strategy in ("cta", "consensus"):
            self.combine()
            self.w = self.w + self.increments(self.w if self.strategy == "cta" else w)
        else:
            s = self.increments(w)
            if self.strategy == "exact-diffusion":
                self.w, self.last = w + s + w - self.last, w + s
            elif self.strategy == "gradient-tracking":
                self.tracker, self.last = self.tracker + s - self.last, s
                self.w = w + self.tracker
            else:
                self.w = w + s / self.mass + pull
            if self.strategy != "federated":
                self.combine()
            elif self.due:
                self.federate()
        return self.w.copy()
