"""What the models draw, against their definitions."""

import numpy as np
import pytest
import table
from scipy import integrate, linalg, stats
from statistical import assert_mean
from table import estimator, scenario

import fadenet
from fadenet.models.noise import Impulsive, StudentT
from fadenet.models.state_space.kinematics import ConstantVelocity, CoordinatedTurn
from fadenet.models.state_space.motions import Tick


def regression(iterations=50_000, **model):
    """The first node's regressors and noise, and the truth."""
    base = {"kind": "regression", "parameter": [0.6, -0.3, 0.5], "noise_variance": 0.04}
    case = scenario(
        estimator("nlms", "isolated"),
        model=base | model,
        network={"nodes": 1},
        iterations=iterations,
    )
    run = fadenet.sample(case).isel(node=0)
    u, truth = run.regressors.values, run.truth.values
    return u, run.response.values - (u * truth).sum(axis=1), truth


def test_complex_regressors_have_their_covariance():
    r = np.array([[2, 0.5j, 0], [-0.5j, 1, 0.2], [0, 0.2, 1]])
    u, v, _ = regression(regressor_covariance=r)
    assert_mean(u[:, :, None].conj() * u[:, None], r)
    assert_mean(np.column_stack([abs(v) ** 2, v**2, u[:, 0] ** 2]), [0.04, 0, 0])


def test_a_delay_line_shifts_an_ar1_input():
    u, _, _ = regression(delay_line={"correlation": 0.6, "variance": 2})
    np.testing.assert_array_equal(u[1:, 1:], u[:-1, :-1])
    assert_mean((u[:, :, None] * u[:, None])[::20], 2 * linalg.toeplitz([1, 0.6, 0.36]))


@pytest.mark.parametrize(
    "regressors",
    [{}, {"delay_line": {"correlation": -0.5}}, {"regressor_covariance": {"eigenvalue_spread": 9}}],
)
def test_snr(regressors):
    u, v, truth = regression(noise_variance=None, snr_db=10, **regressors)
    assert_mean(((u @ truth[0]) ** 2 - 10 * v**2)[::10], 0)


def test_eigenvalue_spread_and_trace():
    model = fadenet.Regression(regressor_covariance={"eigenvalue_spread": 5, "trace": [2, 3]})
    nodes = fadenet.Network(nodes=2, topology="line").graph().nodes
    values = np.linalg.eigvalsh(model.regressor_covariance.covariances(nodes, 4))
    np.testing.assert_allclose(values[:, -1] / values[:, 0], 5)
    np.testing.assert_allclose(values.sum(axis=1), [2, 3])


def test_the_truth_drifts_and_jumps():
    _, _, truth = regression(
        drift_covariance=1e-4, jumps=[{"iteration": 3, "parameter": [1, 2, 3]}]
    )
    assert truth[0].tolist() == [0.6, -0.3, 0.5]
    assert truth[3].tolist() == [1, 2, 3]
    assert_mean(np.diff(truth[3:], axis=0) ** 2, 1e-4)


def test_heavy_tailed_noise():
    _, v, _ = regression(noise={"kind": "student-t", "degrees_of_freedom": 1.5})
    assert stats.kstest(v, stats.t(1.5, scale=0.2).cdf).pvalue > 1e-3
    _, v, _ = regression(noise={"kind": "impulsive", "probability": 0.1, "ratio": 99})
    mixture = stats.kstest(v, lambda x: 0.9 * stats.norm.cdf(x / 0.2) + 0.1 * stats.norm.cdf(x / 2))
    assert mixture.pvalue > 1e-3


def test_log_densities_equal_scipys():
    x = np.array([1.5, -2.0])
    expected = stats.multivariate_t([0, 0], df=2.5).logpdf(x)
    assert StudentT(degrees_of_freedom=2.5).log_density(x @ x, 2) == pytest.approx(
        expected, abs=1e-9
    )
    expected = np.log(0.9 * stats.norm.pdf(x).prod() + 0.1 * stats.norm.pdf(x, scale=5).prod())
    assert Impulsive(probability=0.1, ratio=24).log_density(x @ x, 2) == pytest.approx(expected)


@pytest.mark.parametrize("rate", [0.0, 1e-4, 0.7])
def test_a_coordinated_turn_solves_its_differential_equation(rate):
    def slope(t, x):
        return [*x[3:6], -x[6] * x[4], x[6] * x[3], 0, 0]

    x = np.array([1, 2, 3, 4, -5, 6, rate])
    expected = integrate.solve_ivp(slope, (0, 2.5), x, rtol=1e-11, atol=1e-12).y[:, -1]
    motion = CoordinatedTurn(noise_density=1, turn_noise_density=1).bind(None, 7).at(0)
    moved, jacobian = motion.linearised(x, Tick(0, 0.0, 2.5))
    np.testing.assert_allclose(moved, expected, atol=1e-8)
    nudged = [motion.move(x + h * np.eye(7)[6], Tick(0, 0.0, 2.5)) for h in (1e-5, -1e-5)]
    np.testing.assert_allclose(jacobian[:, 6], np.subtract(*nudged) / 2e-5, atol=1e-6)


def test_constant_velocity_noise_equals_van_loans_integral():
    a, q = np.eye(4, k=2), np.diag([0, 0, 2.0, 3.0])
    blocks = linalg.expm(1.7 * np.block([[-a, q], [0 * a, a.T]]))
    motion = ConstantVelocity(noise_density=[2, 3]).bind(None, 4).at(0)
    expected = blocks[4:, 4:].T @ blocks[:4, 4:]
    np.testing.assert_allclose(motion.covariance(Tick(0, 0.0, 1.7)), expected, atol=1e-12)


def readings(sensor, position, state):
    model = {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": 0},
        "sensor": {"noise_variance": 1e-20, **sensor},
        "prior": {"mean": state, "covariance": 0},
    }
    network = {"nodes": 1, "positions": [position]}
    run = fadenet.sample(
        scenario(estimator("extended-kalman", "isolated"), model=model, network=network)
    )
    assert np.isfinite(run.estimate).all()
    return run.reading.values[:, 0]


@pytest.mark.parametrize(
    ("sensor", "position", "state", "expected"),
    [
        ({"kind": "range"}, [1, 1], [4, 5, 9, 9], [5]),
        ({"kind": "range"}, [1, 1], [1, 1], [0]),
        ({"kind": "range", "scale": 2, "bias": 1, "height": 2}, [0, 0, 14], [3, 4], [27]),
        ({"kind": "range", "radius": 4.9}, [1, 1], [4, 5], [np.nan]),
        ({"kind": "bearing"}, [1, 1], [0, 2], [0.75 * np.pi]),
        ({"kind": "bearing"}, [0, 0, 0], [0, -2, 2], [-np.pi / 2, np.pi / 4]),
        ({"kind": "signal-strength", "power": -40, "exponent": 3}, [0, 0], [60, 80], [-100]),
        (
            {"kind": "function", "function": lambda x, position: x[0] * position[1]},
            [0, 3],
            [2],
            [6],
        ),
    ],
)
def test_sensors_by_hand(sensor, position, state, expected):
    np.testing.assert_allclose(readings(sensor, position, state)[0], expected, atol=1e-8)


def test_functions_may_change_with_time():
    model = {
        "kind": "state-space",
        "motion": {"kind": "function", "function": lambda x, step: x + step, "noise_covariance": 0},
        "sensor": {
            "kind": "function",
            "function": lambda x, time, node: [x[0], time, node],
            "noise_variance": 1e-20,
        },
        "prior": {"mean": [0], "covariance": 0},
    }
    case = scenario(
        estimator("extended-kalman", "atc"), model=model, network=table.MESH, period=0.5
    )
    np.testing.assert_allclose(
        fadenet.sample(case).reading[4, 2], [0 + 1 + 2 + 3, 2.0, 2], atol=1e-8
    )
