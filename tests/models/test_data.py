"""Where readings come from: truths by node, noisy and derived regressors, labels, wild noise."""

import numpy as np
import pytest
import table
from scipy import special, stats
from statistical import assert_mean
from tracks import noise

import fadenet
import fadenet.simulation
from fadenet.results import to_dataset

LMS = {"strategy": "isolated", "rule": {"kind": "lms", "step": 0.05}}
DESCENT = {"strategy": "isolated", "rule": {"kind": "gradient-descent", "step": 0.05}}
CLUSTERED = table.MESH | {"clusters": [0, 0, 1, 1, 0]}
ROWS = noise(5, 3)


def case(model, estimator=LMS, network=CLUSTERED, **simulation):
    plain = {"kind": "regression", "parameter": [0.6, -0.3, 0.5], "noise_variance": 0.01}
    model = model if "kind" in model else plain | model
    return table.scenario(estimator, model=model, network=network, **simulation)


def sample(model, iterations=12, **more):
    """Long ones are compiled."""
    scenario = case(model, iterations=iterations, **more)
    run = fadenet.simulation.sample(scenario, device="cpu" if iterations > 100 else "numpy")
    return to_dataset(run).isel(estimator=0)


def test_each_node_reads_and_is_scored_by_its_own_truth():
    jumps = [
        {"iteration": 8, "parameter": [1, 2, 3]},
        {"iteration": 4, "parameter": {"per_cluster": ROWS[:2]}},
    ]
    model = {"parameter": ROWS, "jumps": jumps, "noise_variance": 0}
    run, truths = sample(model), [ROWS, ROWS[[0, 0, 1, 1, 0]], np.tile([1, 2, 3], (5, 1))]
    np.testing.assert_allclose(run.truth, np.repeat(truths, 4, axis=0), atol=1e-15)
    np.testing.assert_allclose(run.response, (run.regressors * run.truth).sum("component"))
    expected = ((run.truth - run.estimate) ** 2).sum("component")
    np.testing.assert_allclose(fadenet.simulate(case(model, runs=1)).msd_curve[0], expected)


@pytest.mark.parametrize(
    "regressors",
    [
        {"regressor_covariance": {"eigenvalue_spread": 9, "trace": [1, 2, 3, 4, 5]}},
        {"delay_line": {"correlation": [-0.5, 0, 0.5, 0.3, 0.1], "variance": [1, 2, 3, 4, 5]}},
    ],
    ids=["matrices", "delay lines"],
)
def test_at_the_common_target_the_network_s_gradient_is_0(regressors):
    run = sample({"parameter": ROWS, "target": "common"} | regressors, 20_000)
    errors = run.response - (run.regressors * run.truth).sum("component")
    assert_mean((errors * run.regressors).sum("node").values[::10], 0)
    assert np.ptp(run.truth.values, axis=1).max() == 0


def test_all_truths_drift_together():
    moved = sample({"parameter": ROWS, "drift_covariance": 0.1}).truth.values[-1] - ROWS
    assert abs(moved).min() > 0
    np.testing.assert_allclose(moved, moved[[0] * 5])


def test_random_truths_by_cluster_lie_round_the_common_one():
    common = sample({"parameter": {"taps": 4}}).truth[0].values
    truths = sample({"parameter": {"taps": 4, "each": "cluster", "spread": 0.3}}).truth[0].values
    np.testing.assert_allclose(np.linalg.norm(truths - common, axis=1), 0.3)
    assert np.unique(truths, axis=0, return_counts=True)[1].tolist() in ([2, 3], [3, 2])


@pytest.mark.parametrize(
    ("regressors", "covariance"),
    [
        ({"regressor_covariance": 2.0}, 2 * np.eye(3)),
        ({"regressor_covariance": np.eye(3) + 0.5}, np.eye(3) + 0.5),
        ({"delay_line": {"correlation": 0.5}}, 0.5 ** abs(np.arange(3)[:, None] - range(3))),
    ],
)
def test_the_snr_is_that_of_the_node_s_own_truth(regressors, covariance):
    scenario = case({"parameter": ROWS, "noise_variance": None, "snr_db": 10} | regressors)
    found = scenario.world(scenario.network.graph()).noise_variances()
    np.testing.assert_allclose(found, np.einsum("ki,ij,kj->k", ROWS, covariance, ROWS) / 10)


def test_noise_and_gaps_leave_the_response_as_it_was():
    variances, chances = np.array([0, 0.1, 0.2, 0.3, 0.4]), np.array([0.5, 0, 0.1, 0.2, 0.3])
    clean = sample({}, 4000)
    seen = sample({"regressor_noise_variance": variances, "missing": chances}, 4000)
    assert_mean(np.isnan(seen.response.values), chances)
    np.testing.assert_array_equal(seen.response.fillna(clean.response), clean.response)
    squares = ((seen.regressors - clean.regressors) ** 2).mean("component")
    assert_mean(squares.dropna("iteration").values, variances)


def test_the_emse_is_that_of_the_clean_regressor():
    model = {"regressor_noise_variance": 0.5}
    clean, seen = sample({}), sample(model)
    errors = (clean.regressors * (seen.truth - seen.estimate.shift(iteration=1, fill_value=0))).sum(
        "component"
    )
    found = fadenet.simulate(case(model, runs=1), device="numpy").emse_curve[0]
    np.testing.assert_allclose(found, errors**2)


def test_random_features_near_their_kernel_and_have_their_covariance():
    features = {"kind": "random-features", "inputs": 2, "bandwidth": 1.5}

    def regressors(taps, inputs):
        model = case({"parameter": {"taps": taps}, "features": features}).model
        law = model.features.bind(fadenet.Network(nodes=1).graph().nodes, taps)
        return np.array([*map(law.at(0).regressor, inputs)]), law.everywhere()

    u, law = regressors(3, noise(20_000, 2))
    assert_mean(u[:, :, None] * u[:, None], law.covariances()[0])
    u, _ = regressors(500, [np.zeros(2), np.ones(2)])
    assert_mean(500 * u[0] * u[1], np.exp(-2 / (2 * 1.5**2)))


def test_a_graph_signal_lies_in_the_lowest_modes():
    model = {"features": "graph-signal", "noise_variance": 0}
    adjacency = case({}).network.graph().adjacency().toarray()
    modes = np.linalg.eigh(np.diag(adjacency.sum(axis=1)) - adjacency).eigenvectors
    signal = sample(model).reading.values[0, :, 0]
    np.testing.assert_allclose(signal @ modes[:, 3:], 0, atol=1e-5)
    assert (signal**2).mean() == pytest.approx(0.6**2 + 0.3**2 + 0.5**2)


@pytest.mark.parametrize(
    "model",
    [
        {"features": "graph-signal", "missing": 0.3},
        {"features": {"kind": "random-features", "inputs": 2}, "complex": True},
        {"kind": "logistic", "parameter": ROWS},
        {"kind": "detection", "signal": [0, 1, 1, 2, 2]},
    ],
    ids=str,
)
def test_a_sample_replays_to_the_same_estimates(model):
    sharing = DESCENT | {"strategy": "atc", "measurements": "neighbours"}
    run = sample(model, estimator=sharing)
    log = (run.reading,) if "reading" in run else (run.response, run.regressors)
    replayed = fadenet.replay(case(model, sharing), fadenet.Log.of(*log), device="numpy")
    np.testing.assert_allclose(replayed.estimate[0], run.estimate, atol=1e-12)


def test_logistic_labels_steps_and_scores():
    model = {"kind": "logistic", "parameter": ROWS, "regularisation": 0.1}
    run = sample(model, 2000, estimator=DESCENT)
    u, d, w = run.regressors.values, run.response.values, run.estimate.values
    score = (u * ROWS).sum(-1)
    assert_mean(((d > 0) - special.expit(score))[..., None] * u, 0)
    before = np.concatenate([0 * w[:1], w[:-1]])
    margin = d * (u * before).sum(-1)
    change = (d * special.expit(-margin))[..., None] * u - 0.1 * before
    np.testing.assert_allclose(w, before + 0.05 * change, atol=1e-12)
    found = fadenet.simulate(case(model, DESCENT, runs=1), device="numpy").isel(estimator=0)
    risk = np.log1p(np.exp(-margin)) + 0.05 * (before**2).sum(-1)
    least = np.log1p(np.exp(-d * score)) + 0.05 * (ROWS**2).sum(-1)
    np.testing.assert_allclose(found.risk_curve, risk[:12])
    np.testing.assert_allclose(found.excess_risk_curve, (risk - least)[:12], atol=1e-12)
    np.testing.assert_array_equal(found.error_rate_curve[1:], margin[1:12] < 0)
    zeros_and_ones = fadenet.Log.of(1.0 * (d[:12] > 0), u[:12])
    replayed = fadenet.replay(case(model, DESCENT), zeros_and_ones, device="numpy")
    np.testing.assert_allclose(replayed.estimate[0], w[:12], atol=1e-12)


@pytest.mark.parametrize("alpha", [0.5, 1.0, 1.5, 2.0])
def test_alpha_stable_noise_has_its_characteristic_function(alpha):
    model = {"parameter": [0.0], "noise": {"kind": "alpha-stable", "alpha": alpha}}
    v = sample(model | {"noise_variance": 2.0}, 20_000).response.values.reshape(-1, 1)
    t = np.array([0.1, 0.5, 1, 2])
    assert_mean(np.cos(v * t), np.exp(-(t**alpha)))
    if alpha == 1:
        assert stats.kstest(v[:, 0], stats.cauchy.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("model", "network", "message"),
    [
        ({"parameter": {"per_cluster": ROWS[:2]}}, table.MESH, "needs network.clusters"),
        ({"parameter": {"per_cluster": ROWS[:3]}}, CLUSTERED, "each of the 2 clusters"),
        ({"parameter": {"taps": 3, "spread": 1}}, CLUSTERED, "this needs each"),
        ({}, table.MESH | {"clusters": [0, 1]}, "each of the 5 nodes"),
        ({}, table.MESH | {"clusters": [1, 1, 2, 2, 2]}, "numbered from 0 to 1"),
        ({"features": "graph-signal", "parameter": {"taps": 6}}, CLUSTERED, "from the 6 taps"),
        ({"features": "graph-signal", "delay_line": {}}, CLUSTERED, "not both"),
        ({"kind": "logistic", "parameter": ["1j"]}, CLUSTERED, "expected real ones"),
    ],
)
def test_what_has_no_meaning_is_refused(model, network, message):
    with pytest.raises(fadenet.InputError, match=message):
        case(model, network=network)
