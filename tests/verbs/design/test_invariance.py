"""A change of units, of origin or of the nodes' order changes no design."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_scenarios import TRACKER, scenario

import fadenet

EDGES = np.array([[0, 1], [1, 2], [2, 3], [3, 0], [0, 2]])
SAME = np.arange(4)
LINKS = {
    "ideal": {},
    "lossy": {"loss": 0.2},
    "fading": {"fading": {"kind": "nakagami", "shape": 40.0, "mean": 0.99}},
    "equalised": {"fading": "rayleigh", "receiver": "equalise", "threshold": 0.1},
}


def study(seed, strategy, links, w=1.0, u=1.0, order=SAME, origin=0.0, rule="lms", iterations=900):
    """With the parameter in units of w, and the regressors of u."""
    rng = np.random.default_rng(seed)
    powers, noise = rng.uniform(0.5, 2, 4), 10 ** rng.uniform(-3, -1, 4)
    model = {
        "kind": "regression",
        "parameter": w * (np.array([0.6, 0.8]) + origin),
        "regressor_covariance": powers[order] * u**2,
        "noise_variance": noise[order] * (u * w) ** 2,
    }
    return fadenet.Scenario(
        network={"nodes": 4, "edges": np.argsort(order)[EDGES].tolist()},
        model=model,
        links=LINKS[links] | {"noise_variance": 1e-5 * w**2},
        estimators={"it": {"strategy": strategy, "rule": {"kind": rule, "step": 0.05 / u**2}}},
        simulation={"iterations": iterations, "runs": 16},
    )


def designed(case, **options):
    return fadenet.design(case, skip="check,mixing", curves=False, **options).isel(estimator=0)


@settings(max_examples=8)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["incremental", "atc", "consensus"]),
    st.sampled_from(list(LINKS)),
)
def test_other_units_and_another_order(seed, strategy, links):
    rng = np.random.default_rng(seed)
    w, u = 10 ** rng.uniform(-15, 15, 2)
    order = SAME if strategy == "incremental" else rng.permutation(4)
    expected = designed(study(seed, strategy, links))
    found = designed(study(seed, strategy, links, w, u, order))
    units = {"max_step": u**-2, "best_step": u**-2, "best_step_msd": w**2, "given_msd": w**2}
    for key, unit in (units | {"max_loss": 1}).items():
        np.testing.assert_allclose(found[key] / unit, expected[key], 1e-3, err_msg=key)
    np.testing.assert_allclose(found.node_share, expected.node_share[order], 1e-4)
    # A descent stops short of its minimum, at a place that rounding decides.
    assert found.gain_db.item() == pytest.approx(expected.gain_db.item(), abs=0.3)


@pytest.mark.parametrize("strategy", ["incremental", "atc"])
def test_another_origin_given_the_time_to_get_there(strategy):
    near, far = (designed(study(0, strategy, "lossy", origin=x), settle=200) for x in (0, 1e7))
    for key in ("max_step", "best_step", "given_msd", "gain_db", "node_share"):
        np.testing.assert_allclose(far[key], near[key], 1e-3, err_msg=key)


def test_a_search_by_simulation_in_other_units():
    w, u = 2.0**-30, 2.0**20

    def best(w, u):
        case = study(0, "atc", "lossy", w, u, rule="sign-error-lms", iterations=200)
        case = case.replace({"estimators.it.rule.step": 0.02 * w / u})
        case = case.replace({"network.failures": {"probability": 1e-30, "recovery": 1.0}})
        found = fadenet.design(case, "step,node-steps,weights")
        return found.assign(best_step=found.best_step * u / w)

    found, expected = best(w, u), best(1.0, 1.0)
    assert found.best_step.item() == pytest.approx(expected.best_step.item(), rel=1e-4)
    assert abs(found.gain_db - expected.gain_db) < 3 * expected.simulated_gain_db_stderr


def test_the_weights_of_a_tracker_in_other_units():
    def gain(state, readings):
        sensor = {"matrix": readings[:, None, None] * [[1 / state, 0]], "kind": "linear"}
        changes = {
            "estimators.filter": {"strategy": "atc", "rule": "kalman", "measurements": "own"},
            "model.sensor": sensor | {"noise_variance": readings**2 * [0.1, 5, 5]},
            "model.motion.noise_covariance": 0.1 * state**2,
            "model.prior.covariance": state**2,
        }
        return fadenet.design(scenario(TRACKER, changes), "weights").gain_db.item()

    assert gain(1e-12, np.array([1e9, 1, 1e-9])) == pytest.approx(gain(1.0, np.ones(3)), rel=1e-6)
