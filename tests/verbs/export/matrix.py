"""Every rule, strategy and NumPy function as C. It is long, so only `make test-export` runs it."""

import runpy
import shutil

import families
import numpy as np
import own_algorithms as own
import pytest
import table
from exported import (
    C99,
    CPP,
    SANITIZERS,
    assert_equals_replay,
    build,
    needs_compiler,
    of_a_user,
    run,
    write,
)
from paths import ROOT
from table import REGRESSION, TRACKING, estimator, scenario

import fadenet
from fadenet import Exchange, Local, Repeat

pytestmark = needs_compiler
NUMPY = runpy.run_path(str(ROOT / "tests/engine/test_ordinary_numpy.py"))
EXPRESSIONS = NUMPY["lines"](NUMPY["ANY_KIND"], NUMPY["REAL"], NUMPY["WITHOUT_SLOPES"])


class Seldom(own.Diffusion):
    def stages(self):
        return [Local(self.adapt), Repeat(2, [Exchange(self.send, self.combine)], every=3)]


def tracking(size):
    model = {
        "motion": {"kind": "constant-velocity", "noise_density": 0.1},
        "sensor": {"kind": "range", "noise_variance": 4},
        "prior": {"mean": [1] * size, "covariance": 2},
    }
    return TRACKING | model


OTHERS = {
    "gradient tracking": of_a_user(own.GradientTracking(step=0.05)),
    "two exchanges": of_a_user(own.TwoExchanges(step=0.05)),
    "a codec": of_a_user(own.TrimmedMean(step=0.1)),
    "rounds on every third step": of_a_user(Seldom(step=0.1)),
    "a user's filter": of_a_user(own.KalmanConsensus(step=0.5), TRACKING),
    "a user's model": of_a_user(own.Diffusion(step=0.1), own.Logistic(weights=[1.0, -1.0])),
    "shared readings after a combination": scenario(
        estimator("lms", "cta") | {"measurements": "neighbours"}
    ),
    "complex, flooded": scenario(
        estimator("rls", "flooding"), model=REGRESSION | {"complex": True}
    ),
    "complex, at a centre": scenario(
        estimator("lms", "centralized"), model=REGRESSION | {"complex": True}
    ),
    "40 taps": scenario(estimator("rls", "atc"), model=REGRESSION | {"parameter": [0.1] * 40}),
    "10 states": scenario(estimator("unscented-kalman", "atc"), model=tracking(10)),
    "40 nodes, flooded": scenario(
        estimator("lms", "flooding"), network={"nodes": 40, "topology": "grid"}
    ),
    **{
        f"one node, {name}": scenario(estimator("lms", name), network=table.ONE_NODE)
        for name in ("incremental", "atc", "flooding", "random-exchange")
    },
    **{
        f"two nodes, {name}": scenario(
            estimator("lms", name), network={"nodes": 2, "topology": "line"}
        )
        for name in ("incremental", "random-exchange")
    },
}
# The other options are faults, which an export leaves out.
FAULTS = "network.attackers", "links.effects", "links.delay"
FAMILIES = [(name,) for name in families.STRATEGIES[4:]] + [
    (families.home_of(name), name)
    for name, settings in families.OPTIONS.items()
    if not settings.keys() & FAULTS
]
for names in FAMILIES:
    settings = families.settings_of(*names)
    ideal = {
        key: x for key, x in settings.items() if key not in ("links.path_loss", "links.threshold")
    }
    OTHERS[", ".join(names)] = families.scenario(ideal)
for name in ("graph-signal", {"kind": "random-features", "inputs": 2}):
    model = {"kind": "regression", "parameter": [1, 2, 3], "noise_variance": 0.1, "features": name}
    OTHERS[f"features {name}"] = scenario(estimator("lms", "atc, neighbours"), model=model)
CASES = {
    f"{rule}, {strategy}": lambda rule=rule, strategy=strategy: scenario(estimator(rule, strategy))
    for rule, strategy in table.ADAPTIVE + table.BAYESIAN
} | {name: lambda case=case: case for name, case in OTHERS.items()}


@pytest.mark.parametrize("name", CASES)
def test_equals_replay_with_lost_messages_under_the_sanitizers(name, tmp_path):
    options = {}
    if name.endswith("entries") or (name.startswith("particle") and "centralized" not in name):
        # Each node draws for itself, as a live one does, which uses a link only when it swaps.
        options = {"by": fadenet.live, "losing": "random-exchange" not in name}
    assert_equals_replay(CASES[name](), tmp_path, *C99, *SANITIZERS, **options)


@pytest.mark.parametrize("name", CASES)
def test_single_precision_passes_its_vectors_as_optimised_cpp(name, tmp_path):
    write(CASES[name]().replace({"simulation.precision": "float32"}), tmp_path)
    run(build(tmp_path, *CPP, "-O2"), "--check")
    if shutil.which("clang"):
        run("clang", *C99[1:], "-fsyntax-only", *tmp_path.glob("*.c"))


def test_a_trigger_acts_as_in_replay(tmp_path):
    case = scenario(estimator("lms", "atc"), links={"trigger": [0.02, 0.03, 0.04, 0.05, 0.06]})
    assert_equals_replay(case, tmp_path, *C99, *SANITIZERS, losing=False)


@pytest.mark.parametrize("line", EXPRESSIONS)
def test_numpy(line, tmp_path):
    function, (a, _, v) = NUMPY["function_of"](line), NUMPY["inputs"](3)

    class Typed(fadenet.GradientRule):
        def increment(self, w, u, d):
            result = np.ravel(np.real(function(a + np.outer(u, w), u + v[::-1], v + w)))
            return 0.1 * np.sin(np.nan_to_num(result) @ np.linspace(0.1, 0.2, len(result))) * u

    case = scenario({"strategy": "isolated", "rule": Typed()}, network=table.ONE_NODE)
    assert_equals_replay(case, tmp_path, *C99, *SANITIZERS)
