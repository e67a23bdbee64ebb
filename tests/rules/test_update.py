"""The update that takes a step's readings together, and filters that must recover."""

import numpy as np
import pytest
from filterpy import kalman as filterpy
from scipy.optimize import least_squares
from tracks import (
    POSITION,
    RANGE,
    RING,
    SCALAR,
    anchors,
    in_turn,
    noise,
    rmse,
    state_space,
    study,
    track,
    velocity,
    walk,
)

import fadenet

FIELD = np.array([[-46, 11], [11, -7], [22, 24], [-18, 59.0]])
ROOM = np.array([[0, 0, 2.5], [8, 0, 2.5], [8, 6, 2.5], [0, 6, 2.5]])


def ranges(x, positions):
    return np.linalg.norm(x[..., None, : positions.shape[1]] - positions, axis=-1)


@pytest.mark.parametrize("strategy", ["centralized", "flooding", "random-exchange"])
def test_unscented_nodes_together_equal_filterpy_on_the_stacked_readings(strategy):
    settings = {"alpha": 0.9, "beta": 2.0, "kappa": 1.0}
    points = filterpy.MerweScaledSigmaPoints(4, **settings)
    f = np.eye(4) + np.eye(4, k=2)
    peer = filterpy.UnscentedKalmanFilter(
        4, 4, 1, lambda x: ranges(x, FIELD), lambda x, _: f @ x, points
    )
    peer.x, peer.P = np.array([0.0, 10, 1, 0]), np.diag([90.0, 70, 1, 1])
    peer.Q, peer.R = np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2)), 0.25 * np.eye(4)
    model = state_space(velocity(1), RANGE, peer.x, peer.P)
    readings, means = ranges(np.array([-5.0, 15]), FIELD) + noise(10, 4), []
    for y in readings:
        peer.sigmas_f = points.sigma_points(peer.x, peer.P)  # FilterPy would reuse stale ones
        peer.update(y)
        means.append(peer.x.copy())
        peer.predict()
    case = study(model, {"kind": "unscented-kalman", **settings}, strategy, anchors(FIELD))
    np.testing.assert_allclose(track(case, readings), means, atol=1e-9)


def test_the_unscented_filter_finds_the_height_below_its_anchors():
    readings = ranges(np.array([3.0, 2, 1]), ROOM) + 0.05 * noise(100, 4)
    model = state_space(walk(1e-3), RANGE | {"noise_variance": 0.0025}, [4, 3, 1.5], 4)
    estimates = track(study(model, "unscented-kalman", "centralized", anchors(ROOM)), readings)
    assert estimates[-1] == pytest.approx([3, 2, 1], abs=0.15)


@pytest.mark.parametrize("outliers", [False, True])
def test_an_iterated_update_ends_at_the_most_probable_state(outliers):
    y, mean = ranges(np.array([-20.0, 40]), FIELD) + 0.3 * noise(4), np.array([0.0, 15])
    best = least_squares(
        lambda x: np.r_[(x - mean) / 30, (ranges(x, FIELD) - y) / 0.5], mean, xtol=1e-15, ftol=1e-15
    ).x

    def updated(iterations):
        rule = {"kind": "extended-kalman", "iterations": iterations, "outliers": outliers}
        model = state_space(walk(1), RANGE, mean, 900)
        return track(study(model, rule, "centralized", anchors(FIELD)), y[None])[0]

    assert abs(updated(1) - best).max() > 0.5
    np.testing.assert_allclose(updated(20), best, atol=1e-6)


@pytest.mark.parametrize("curved", [False, True])
def test_the_unscented_filter_with_an_unknown_heading(curved):
    """The sensor is linear either way, so the answer is the Kalman filter's."""
    kind = {"kind": "function", "function": lambda x: x[:1]} if curved else {}
    sensor = (kind or {"kind": "linear", "matrix": np.eye(1, 4)}) | {
        "noise_variance": 0.01,
        "angles": [0],
    }
    model = state_space(walk(1e-3), sensor, [0] * 4, [np.pi**2 / 3, 1, 1, 1], angles=[0])
    expected = 1 / (1 + 0.01 / (np.pi**2 / 3))
    assert track(study(model, "unscented-kalman"), [[1.0]])[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("gap", [100, 1000])
def test_filters_find_the_target_after_a_gap(gap, together):
    times = np.r_[0:20:0.5, 20 + gap : 220 + gap : 0.5]
    along = np.r_[0:20:0.5, 120:320:0.5]
    path, late = np.c_[-20 + 18 * np.sin(along / 16), 25 + along / 40], along > 150
    readings = ranges(path, FIELD) + 0.5 * noise(len(path), 4)

    def error(rule):
        model = state_space(velocity(0.1), RANGE, [-20, 25, 1, 0], 1)
        case = study(model, rule, "centralized", anchors(FIELD))
        estimates = track(case, readings if together else in_turn(readings), times=times)
        return rmse(estimates[late], path[late])

    assert max(error("unscented-kalman"), error("particle")) < 1.1 * error("extended-kalman") < 1
    assert together or error({"kind": "unscented-kalman", "textbook": True}) > 10


def test_the_unscented_filter_keeps_its_points_where_bends_are_its_trade():
    def grow(x, step):
        return 0.5 * x + 25 * x / (1 + x**2) + 8 * np.cos(1.2 * step)

    motion = {"kind": "function", "function": grow, "noise_covariance": 10}
    sensor = {"kind": "function", "function": lambda x: x**2 / 20, "noise_variance": 1}
    default, textbook = (
        fadenet.simulate(
            study(
                state_space(motion, sensor, [0.1], 2), {"kind": "unscented-kalman", "textbook": x}
            ).replace({"simulation.iterations": 100}),
        ).network_msd_curve.values
        for x in (False, True)
    )
    np.testing.assert_allclose(default, textbook, rtol=1e-6)


@pytest.mark.parametrize(
    ("density", "prior", "strategy"),
    [
        (1e-3, 100, "centralized"),
        (1e-3, 1e10, "centralized"),
        (0, 100, "centralized"),
        (1e-3, 1e4, "atc"),
    ],
)
def test_particles_under_a_wide_prior_are_as_good_as_kalman(density, prior, strategy):
    def result(rule):
        case = study(state_space(velocity(density), POSITION, [0] * 4, prior), rule, strategy, RING)
        return fadenet.simulate(
            case.replace({"simulation": {"iterations": 60, "tail": 20, "runs": 12}})
        )

    exact, cloud = result("kalman"), result("particle")
    assert cloud.network_msd < exact.network_msd + 2 * exact.network_msd_stderr
    assert cloud.network_nees < 2 * exact.network_nees
    assert result({"kind": "particle", "textbook": True}).network_msd > 20 * exact.network_msd


def test_a_healthy_cloud_is_the_textbook_s():
    model, readings = state_space(walk(1), SCALAR, [0], 1), noise(50, 1)
    default, textbook = (
        track(study(model, {"kind": "particle", "textbook": x}), readings) for x in (False, True)
    )
    np.testing.assert_allclose(default, textbook, atol=1e-12)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("strategy", ["consensus", "atc", "centralized"])
def test_the_width_of_a_wide_prior_does_not_matter(strategy, known):
    """Some nodes see a sum, and others a difference. With `known`, a third component is exact."""
    middle = [[0, 0]] * 2 if strategy == "atc" else [[1, 1], [1, -1]]
    rows = np.c_[[[1, 1]] * 2 + middle + [[1, -1]] * 2, np.ones(6)][:, : 2 + known]
    readings = rows[:, :2] @ [3, 4] + 0.01 * noise(100, 6)

    def late(prior):
        sensor, free = (
            {"kind": "linear", "matrix": rows[:, None], "noise_variance": 1e-4},
            np.r_[1, 1, 0][: 2 + known],
        )
        model = state_space(walk(1e-6 * free), sensor, 0 * free, prior * free)
        return track(study(model, "kalman", strategy, {"nodes": 6, "topology": "line"}), readings)[
            60:
        ]

    for prior in (1e6, 1e7, 1e12, 1e20):
        np.testing.assert_allclose(late(prior), late(100), atol=1e-4)


def test_a_mode_that_dies_away_with_no_noise_leaves_a_pool_accurate():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    motion = {
        "kind": "linear",
        "transition": turn @ np.diag([1, 0.5]) @ turn.T,
        "noise_covariance": 0,
    }
    model = state_space(motion, SCALAR | {"matrix": [[1, 0]]}, 1e4 * turn[:, 0], 1)
    readings, network = 6e3 + noise(300, 3), {"nodes": 3, "topology": "complete"}
    pooled, central = (
        track(study(model, "kalman", x, network), readings) for x in ("atc", "centralized")
    )
    np.testing.assert_allclose(pooled[100:], central[100:], atol=0.02)


@pytest.mark.parametrize(
    "rule", ["kalman", "unscented-kalman", {"kind": "kalman", "outliers": True}]
)
@pytest.mark.parametrize("strategy", ["isolated", "atc"])
def test_a_reading_with_no_noise_is_a_constraint(rule, strategy):
    sensor = {"kind": "linear", "matrix": [[1, 0], [1, -1]], "noise_covariance": [[1, 0], [0, 0]]}
    model = state_space(
        {"kind": "linear", "transition": 1, "noise_covariance": 0}, sensor, [0, 0], 1
    )
    found = track(study(model, rule, strategy), np.tile([3.0, 0], (40, 1, 1)))
    counts = np.arange(1, 41)[:, None]
    np.testing.assert_allclose(found, 3 * counts / (counts + 2) * [1, 1], rtol=1e-4)


def test_a_component_that_is_read_with_no_noise_again_and_again():
    model = state_space(walk(0), SCALAR | {"noise_variance": 0}, [0], 1)
    np.testing.assert_allclose(track(study(model, "kalman"), np.full((50, 1), 2.5)), 2.5)
    with pytest.raises(fadenet.InputError, match="no particle can match"):
        study(model, "particle")


def consensus(network, **more):
    model = state_space(velocity(0.01), POSITION, [0] * 4, 1)
    settings = {"iterations": 100, "tail": 50}
    return fadenet.simulate(
        study(model, "kalman", "consensus", network, simulation=settings, **more)
    )


CUT = {"per_link": [[0, 2, 1], [0, 3, 1], [1, 2, 1], [1, 3, 1]], "default": 0, "symmetric": True}


@pytest.mark.parametrize(
    ("network", "loss"),
    [
        ({"nodes": 16, "edges": [[0, 1], [2, 3]]}, 0),
        ({"nodes": 16, "topology": "complete"}, 0.6),
        ({"nodes": 16, "topology": "grid"}, 0.99),
        ({"nodes": 4, "topology": "complete"}, CUT),
    ],
)
def test_consensus_counts_only_the_nodes_that_it_hears(network, loss):
    assert consensus(network, links={"loss": loss}).network_nees.item() == pytest.approx(
        4, rel=0.15
    )


def test_consensus_among_nodes_that_are_down():
    network = {"nodes": 8, "topology": "complete", "outages": [{"node": k} for k in range(1, 8)]}
    result = consensus(network).sel(node=0)
    assert abs(result.nees - 4) < 4 * result.nees_stderr
