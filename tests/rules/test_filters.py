"""The Bayesian rules, against peers, identities and known pitfalls."""

import numpy as np
import pytest
import table
from filterpy import kalman as filterpy
from scipy import stats
from table import assert_same_curves, estimator, scenario

import fadenet
from fadenet.rules import Particle
from fadenet.rules.gaussian import from_information, pack, to_information
from fadenet.rules.particle import ParticleSet, _ancestors, normalise
from fadenet.rules.readings import OneReading, WeightedReading

NAN = np.nan
GAUSSIAN = ["kalman", "extended-kalman", "unscented-kalman"]


def scalar(mean=0.0, variance=1.0, q=0.0, r=1.0, **sensor):
    return {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": q},
        "sensor": {"kind": "linear", "matrix": [[1.0]], "noise_variance": r, **sensor},
        "prior": {"mean": [mean], "covariance": variance},
    }


def replayed(model, readings, rule="kalman", strategy="centralized", times=None, **settings):
    """The first node's result. `readings` has a row for each step and a column for each node."""
    readings = np.array(readings, float)
    network = {"nodes": readings.shape[1], "topology": "complete"}
    case = scenario(
        {"strategy": strategy, "rule": {"kind": rule, **settings}}, model=model, network=network
    )
    return fadenet.replay(case, fadenet.Log.of(readings, times=times)).isel(estimator=0, node=0)


def assert_gaussians(result, means, variances):
    np.testing.assert_allclose(result.estimate.squeeze(), means, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(result.deviation.squeeze() ** 2, variances, rtol=1e-9)


@pytest.mark.parametrize("rule", GAUSSIAN)
class TestPitfalls:
    def test_missing_sample(self, rule):
        assert_gaussians(replayed(scalar(), [[NAN], [2], [NAN]], rule), [0, 1, 1], [1, 0.5, 0.5])

    def test_partly_missing_vector(self, rule):
        sensor = {"kind": "linear", "matrix": np.eye(2), "noise_covariance": [[1, 0.5], [0.5, 1]]}
        model = scalar() | {"sensor": sensor, "prior": {"mean": [0, 0], "covariance": 1}}
        assert_gaussians(replayed(model, [[[2, NAN]]], rule), [1, 0], [0.5, 1])

    def test_irregular_steps(self, rule):
        model = {
            "kind": "state-space",
            "motion": {"kind": "constant-velocity", "noise_density": 1.0},
            "sensor": {"kind": "linear", "matrix": [[1.0, 0.0]], "noise_variance": 1.0},
            "prior": {"mean": [0, 0], "covariance": 0.0},
        }
        # With P = [[9, 4.5], [4.5, 3]], a reading of 10 moves the state by P's first column.
        result = replayed(model, [[NAN], [NAN], [10]], rule, times=[0, 1, 3]).isel(time=-1)
        assert_gaussians(result, [9, 4.5], [0.9, 3 - 4.5**2 / 10])

    @pytest.mark.parametrize(("readings", "r"), [([1, 4], [1, 2]), ([4, 1], [2, 1])])
    def test_two_sensors_at_one_instant(self, rule, readings, r):
        assert_gaussians(replayed(scalar(r=r), [readings], rule), 1.2, 0.4)

    @pytest.mark.parametrize("strategy", ["centralized", "consensus"])
    def test_angles(self, rule, strategy):
        model = scalar(variance=1.0, r=1e-8, angles=[0]) | {"angles": [0]}
        fused = replayed(model, np.deg2rad([[179, -179]]), rule, strategy).estimate.item()
        assert abs(np.rad2deg(fused)) == pytest.approx(180, abs=1e-4)

    def test_lost_precision(self, rule):
        assert_gaussians(replayed(scalar(variance=1e8, r=1e-9), [[1]], rule), 1, 1e-9)

    def test_sigma_points_follow_the_prediction(self, rule):
        result = replayed(scalar(q=1.0), [[NAN], [3]], rule).isel(time=-1)
        assert_gaussians(result, 2, 2 / 3)

    def test_likelihood_is_taken_before_the_update(self, rule):
        assert replayed(scalar(), [[2]], rule).log_likelihood.item() == pytest.approx(
            -2.2655, abs=5e-5
        )

    def test_an_outlier_is_discounted_and_counted(self, rule):
        result = replayed(scalar(10, q=0.1), [[10]] * 5 + [[30]] + [[10]] * 5, rule, outliers=True)
        assert abs(result.estimate - 10).max() < 0.3
        assert result.discounted.item() == 1

    @pytest.mark.parametrize("q", [0.1, 0.0])
    def test_a_lasting_change_is_followed(self, rule, q):
        result = replayed(scalar(10, q=q), [[10]] * 200 + [[30]] * 30, rule, outliers=True)
        assert result.estimate[-1].item() == pytest.approx(30, abs=0.3)

    def test_pooling_does_not_count_twice(self, rule):
        assert_gaussians(replayed(scalar(), [[NAN, NAN]] * 10, rule, "atc"), 0, 1)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("rule", ["kalman", "unscented-kalman", "particle"])
@pytest.mark.parametrize("strategy", table.BAYESIAN_STRATEGIES)
def test_a_component_known_exactly_stays_exact(strategy, rule, turned):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q if turned else np.eye(3)
    covariance = basis @ np.diag([1.0, 0.0, 2.0]) @ basis.T
    model = table.TRACKING | {
        "motion": {"kind": "linear", "transition": 1.0, "noise_covariance": 0.1 * covariance},
        "prior": {"mean": basis @ [1.0, 5.0, 0.0], "covariance": covariance},
    }
    run = fadenet.sample(scenario(estimator(rule, strategy), model=model, iterations=40))
    np.testing.assert_allclose(run.estimate.values @ basis[:, 1], 5, atol=1e-6 if turned else 1e-13)
    assert abs(run.covariance.values @ basis[:, 1]).max() < (1e-7 if turned else 1e-25)


def test_singular_pooling_equals_pooling_in_the_subspace():
    inward = np.linalg.qr(np.random.default_rng(1).normal(size=(4, 3))).Q
    motion, sensor, prior = (table.TRACKING[key] for key in ("motion", "sensor", "prior"))
    embedded = table.TRACKING | {
        "motion": motion
        | {"transition": inward @ motion["transition"] @ inward.T, "noise_input": inward},
        "sensor": sensor | {"matrix": sensor["matrix"] @ inward.T},
        "prior": {
            "mean": inward @ prior["mean"],
            "covariance": inward * prior["covariance"] @ inward.T,
        },
    }
    log = fadenet.Log.of(np.random.default_rng(2).normal(size=(30, 5, 2)))
    small, large = (
        fadenet.replay(scenario(estimator("kalman", "atc"), model=model), log).estimate.values
        for model in (table.TRACKING, embedded)
    )
    np.testing.assert_allclose(large, small @ inward.T, atol=1e-8)


def test_log_weights_do_not_underflow():
    weights, _ = normalise(np.array([-2000.0, -2001, -2002]))
    np.testing.assert_allclose(weights, [0.6652, 0.2447, 0.0900], atol=5e-5)


def test_weights_carry_over_without_resampling():
    class Reading:
        y = np.zeros(1)
        difference, __call__ = staticmethod(np.subtract), staticmethod(np.negative)

        def noise_log_density(self):
            return lambda residual: np.log(residual[0])

    weights = np.array([0.8, 0.2])
    rule, cloud = (
        Particle(particles=2),
        ParticleSet(np.zeros(1), np.ones(1), np.array([[0.5, 1]]), np.log(weights), weights),
    )
    updated = rule.adapt_all(
        cloud, OneReading(WeightedReading(0, Reading(), 1.0, rule)), cloud, None
    )
    np.testing.assert_allclose(updated.weights, [2 / 3, 1 / 3])


def test_a_missing_reading_leaves_the_particles_alone():
    result = replayed(scalar(), [[0.3], [NAN], [NAN]], "particle", particles=2, resample_below=0)
    assert_gaussians(result, result.estimate[0].item(), result.deviation[0].item() ** 2)


def test_systematic_resampling_equals_a_search():
    rng = np.random.default_rng(0)
    for weights, offset in zip(rng.dirichlet(np.full(50, 0.2), 100), rng.random(100), strict=True):
        expected = np.searchsorted(np.cumsum(weights), (np.arange(50) + offset) / 50)
        np.testing.assert_array_equal(_ancestors(weights, offset), expected)


def test_one_node_equals_filterpy():
    motion, prior = table.TRACKING["motion"], table.TRACKING["prior"]
    peer = filterpy.KalmanFilter(3, 2)
    peer.x, peer.P = np.array(prior["mean"]), np.diag(prior["covariance"])
    peer.F, peer.Q = np.array(motion["transition"]), np.array(motion["noise_covariance"])
    peer.H, peer.R = np.array(table.TRACKING["sensor"]["matrix"]), 2 * np.eye(2)
    readings = np.random.default_rng(0).normal(size=(50, 2))
    means, covariances, _, _ = peer.batch_filter(readings, update_first=True)
    model = table.TRACKING | {"sensor": table.TRACKING["sensor"] | {"noise_variance": 2.0}}
    assert_gaussians(
        replayed(model, readings[:, None]), means, np.diagonal(covariances, axis1=1, axis2=2)
    )


def test_one_unscented_node_equals_filterpy_on_a_nonlinear_model():
    def f(x, dt=None):
        return np.array([x[0] + 0.3 * np.sin(x[1]), 0.9 * x[1] + 0.1 * x[0]])

    def h(x):
        return np.array([np.hypot(x[0] + 3, x[1]), x[0] * x[1]])

    points = filterpy.MerweScaledSigmaPoints(2, alpha=0.8, beta=2.0, kappa=1.0)
    peer = filterpy.UnscentedKalmanFilter(2, 2, 1.0, h, f, points)
    peer.x, peer.Q = np.array([1.0, 0.5]), 0.1 * np.eye(2)
    readings, means, variances = np.random.default_rng(0).normal([4, 0], 1, (20, 2)), [], []
    for y in readings:
        peer.sigmas_f = points.sigma_points(peer.x, peer.P)  # FilterPy would reuse stale ones
        peer.update(y)
        means.append(peer.x.copy())
        variances.append(np.diag(peer.P))
        peer.predict()
    model = {
        "kind": "state-space",
        "motion": {"kind": "function", "function": f, "noise_covariance": 0.1},
        "sensor": {"kind": "function", "function": h, "noise_variance": 1.0},
        "prior": {"mean": [1.0, 0.5], "covariance": 1.0},
    }
    assert_gaussians(
        replayed(model, readings[:, None], "unscented-kalman", alpha=0.8, kappa=1.0),
        means,
        variances,
    )


def test_the_pool_equals_stone_soups_covariance_intersection():
    from stonesoup.mixturereducer.gaussianmixture import CovarianceIntersection
    from stonesoup.types.state import GaussianState

    rng, weights = np.random.default_rng(0), np.array([0.5, 0.3, 0.2])
    beliefs = [
        (rng.normal(size=4), stats.wishart(6, np.eye(4)).rvs(random_state=rng)) for _ in weights
    ]
    peer = CovarianceIntersection.merge_components(
        *(GaussianState(*b) for b in beliefs), weights=weights
    )
    messages = [to_information(*belief, ()) for belief in beliefs]
    pooled = messages[0]._replace(
        matrix=weights @ [m.matrix for m in messages], vector=weights @ [m.vector for m in messages]
    )
    mean, covariance = from_information(pooled, *beliefs[0])
    np.testing.assert_allclose(mean, np.ravel(peer.mean), rtol=1e-10)
    np.testing.assert_allclose(pack(covariance), pack(np.asarray(peer.covar, float)), rtol=1e-10)


@pytest.mark.parametrize("strategy", table.BAYESIAN_STRATEGIES)
def test_extended_and_unscented_equal_kalman_on_a_linear_model(strategy):
    rules = [estimator(rule, strategy, outliers=False) for rule in GAUSSIAN]
    assert_same_curves(
        fadenet.simulate(scenario(*rules, links={"loss": 0.3})), ("msd_curve", "nees_curve")
    )


def distance_to_first(run):
    return (
        ((run.estimate[1:] - run.estimate[0]) ** 2).mean(("iteration", "node", "component")).values
    )


def test_consensus_tends_to_a_centre():
    rounds = [estimator("kalman", "consensus") | {"rounds": count} for count in (3, 30, 300)]
    distances = distance_to_first(
        fadenet.sample(scenario(estimator("kalman", "centralized"), *rounds))
    )
    assert distances[0] > 1e-5 > distances[1] > 1e-24 > distances[2]


@pytest.mark.parametrize("strategy", table.BAYESIAN_STRATEGIES)
def test_particles_converge_to_kalman(strategy):
    clouds = [estimator("particle", strategy, particles=count) for count in (500, 50_000)]
    few, many = distance_to_first(fadenet.sample(scenario(estimator("kalman", strategy), *clouds)))
    # By the law of large numbers, about 100 times less. Consensus raises a likelihood to the power
    # N, which leaves few particles with weight, so it gets there later.
    assert many < few / (3 if strategy == "consensus" else 15)
    assert many < 5e-3


def test_particles_give_the_kalman_likelihood():
    rules = estimator("kalman", "isolated"), estimator("particle", "isolated", particles=100_000)
    assert_same_curves(
        fadenet.simulate(scenario(*rules)), ("log_likelihood_curve", "nis_curve"), rtol=0.05
    )


@pytest.mark.parametrize("strategy", ["random-exchange", "flooding", "isolated"])
def test_filters_that_count_nothing_twice_are_consistent(strategy):
    case = scenario(
        estimator("kalman", strategy), links={"loss": 0.3}, iterations=60, tail=40, runs=2000
    )
    result = fadenet.simulate(case)
    assert (abs(result.nees - 3) < 4 * result.nees_stderr).all()
    assert (abs(result.nis - 2) < 4 * result.nis_stderr).all()
    assert not result.lost.any()


def test_means_only_atc_of_a_static_state_is_diffusion_rls():
    rng, variances = np.random.default_rng(0), [0.5, 1.0, 2.0, 0.7, 1.5]
    u, d = rng.normal(size=(20, 5, 3)), rng.normal(size=(20, 5))
    static = {
        "kind": "state-space",
        "motion": {"kind": "linear", "transition": 1.0, "noise_covariance": 0.0},
        "sensor": {"kind": "linear", "matrix": u[:, :, None], "noise_variance": variances},
        "prior": {"mean": [0, 0, 0], "covariance": 4.0},
    }
    kalman = fadenet.replay(
        scenario(estimator("kalman", "atc, means"), model=static), fadenet.Log.of(d)
    )
    rls = estimator("rls", "atc", forgetting=1.0, initial_covariance=4.0) | {
        "measurements": "neighbours"
    }
    regression = scenario(rls, model={"kind": "regression", "noise_variance": variances})
    np.testing.assert_allclose(
        fadenet.replay(regression, fadenet.Log.of(d, u)).estimate, kalman.estimate, atol=1e-12
    )


def test_traffic():
    names = ("isolated", "centralized", "atc, own", "atc, means", "random-exchange")
    tables = [estimator("kalman", name) for name in names]
    tables[-1]["measurements"] = "own"
    result = fadenet.simulate(scenario(*tables, estimator("kalman", "flooding") | {"rounds": 4}))
    # There are 5 nodes and 10 one-way links. A reading has 2 numbers, and a posterior 3 + 6.
    np.testing.assert_allclose(result.numbers, [0, 5 * 2, 10 * 9, 10 * (2 + 3), 10 * 9, 10 * 5 * 2])
    np.testing.assert_allclose(result.messages[:5], [0, 5, 10, 20, 10])
    np.testing.assert_allclose(result.bits, 64 * result.numbers)


def test_a_node_that_is_down_only_predicts_and_then_catches_up():
    network = table.MESH | {"outages": [{"node": 4, "start": 10, "stop": 20}]}
    run = fadenet.sample(scenario(estimator("kalman", "atc"), network=network, iterations=40))
    healthy = fadenet.sample(scenario(estimator("kalman", "atc"), iterations=40))
    x = run.estimate.values[0, :, 4]
    np.testing.assert_allclose(
        x[10:20], x[9:19] @ np.transpose(table.TRACKING["motion"]["transition"])
    )
    np.testing.assert_allclose(x[-1], healthy.estimate.values[0, -1, 4], atol=0.01)


def test_random_failures_silence_their_share_of_senders():
    network = table.MESH | {"failures": {"probability": 0.1, "recovery": 0.3}}
    case = scenario(
        estimator("kalman", "isolated"), network=network, iterations=200, tail=150, runs=500
    )
    result = fadenet.simulate(case)
    assert abs(result.network_nis_dof - 2 * 0.75) < 4 * result.network_nis_dof_stderr


UNSTABLE = scalar(r=2.5) | {
    "motion": {"kind": "linear", "transition": -1.25, "noise_covariance": 1}
}


def test_a_state_that_outgrows_the_arithmetic_still_has_its_error():
    names = ("centralized", "atc", "atc, means", "consensus", "isolated")
    case = scenario(
        *(estimator("kalman", n) for n in names), model=UNSTABLE, iterations=4000, tail=500, runs=32
    )
    result = fadenet.simulate(case)
    assert (abs(result.msd - fadenet.predict(case).msd) < 4 * result.msd_stderr).all()


@pytest.mark.parametrize("rule", ["kalman", "particle"])
def test_following_the_truth_changes_no_error(rule):
    case = scenario(estimator(rule, "random-exchange"), model=UNSTABLE, iterations=20, runs=1)
    run = fadenet.sample(case)  # which stays in the model's own frame
    squares = ((run.estimate - run.truth) ** 2).sum("component")
    np.testing.assert_allclose(fadenet.simulate(case).msd_curve, squares, rtol=1e-7)


def test_growth_that_cannot_be_followed_is_refused():
    model = UNSTABLE | {"sensor": {"kind": "function", "function": np.abs, "noise_variance": 1}}
    with pytest.raises(fadenet.InputError, match=r"simulation\.iterations: .* at most 114"):
        fadenet.simulate(scenario(estimator("extended-kalman", "atc"), model=model, iterations=200))


@pytest.mark.parametrize("known", [False, True])
def test_nees_after_a_pool_is_that_of_the_reported_covariance(known):
    model = {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": [0.0 if known else 0.3, 0.2]},
        "sensor": {"kind": "linear", "matrix": [[1.0, 2.0]], "noise_variance": 0.5},
        "prior": {"mean": [1.0, 0.0], "covariance": [0.0 if known else 2.0, 1.0]},
    }
    case = scenario(estimator("kalman", "atc"), model=model, links={"loss": 0.3}, runs=1)
    run = fadenet.sample(case).isel(estimator=0)
    error = (run.estimate - run.truth).values
    inverse = np.linalg.pinv(run.covariance.values)
    expected = np.einsum("ika,ikab,ikb->ik", error, inverse, error)
    np.testing.assert_allclose(fadenet.simulate(case).nees_curve[0], expected, rtol=1e-9)


def test_a_prior_too_wide_for_single_precision_does_not_break_the_filter():
    def result(matrix, precision):
        model = {
            "kind": "state-space",
            "motion": {"kind": "constant-velocity", "noise_density": 1e-3},
            "sensor": {"kind": "linear", "matrix": matrix, "noise_variance": 0.01},
            "prior": {"mean": [0] * 6, "covariance": [1e6] * 3 + [100] * 3},
        }
        ring, rule = {"nodes": 5, "topology": "ring"}, estimator("kalman", "centralized")
        case = scenario(rule, model=model, network=ring, iterations=100, runs=16)
        return fadenet.simulate(case, precision=precision)

    matrices = np.random.default_rng(1).normal(size=(6, 5, 2, 6))
    single, double = ([result(h, x) for h in matrices] for x in ("float32", "float64"))
    for rough, exact in zip(single, double, strict=True):
        assert not exact.diverged
        assert rough.network_msd.item() == pytest.approx(exact.network_msd.item(), rel=0.05)
