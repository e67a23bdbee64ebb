"""The adaptive rules and their strategies, against peers, naive loops and known pitfalls."""

import numpy as np
import padasip
import pytest
import table
from table import estimator, scenario

import fadenet

UNKNOWN = {"kind": "regression"}


def estimates(case, d, u):
    return fadenet.replay(case, fadenet.Log.of(d, u)).estimate.values


def alone(rule, d, u):
    case = scenario({"strategy": "isolated", "rule": rule}, model=UNKNOWN, network={"nodes": 1})
    return estimates(case, np.array(d)[:, None], np.array(u)[:, None])[0, :, 0]


def data(steps, *nodes, taps=3):
    rng = np.random.default_rng(0)
    u = rng.normal(size=(steps, *nodes, taps))
    return u @ np.linspace(-1, 1, taps) + 0.1 * rng.normal(size=(steps, *nodes)), u


@pytest.mark.parametrize("taps", [3, 30])
@pytest.mark.parametrize(
    ("rule", "peer", "settings"),
    [
        ({"kind": "lms", "step": 0.02}, "FilterLMS", {"mu": 0.02}),
        (
            {"kind": "nlms", "step": 0.5, "regularisation": 0.1},
            "FilterNLMS",
            {"mu": 0.5, "eps": 0.1},
        ),
        ({"kind": "rls", "forgetting": 0.97}, "FilterRLS", {"mu": 0.97, "eps": 0.01}),
        ({"kind": "least-mean-fourth", "step": 1e-4}, "FilterLMF", {"mu": 1e-4}),
        (
            {"kind": "affine-projection", "step": 0.3, "order": 3, "regularisation": 0.1},
            "FilterAP",
            {"mu": 0.3, "order": 3, "ifc": 0.1},
        ),
    ],
)
def test_one_node_equals_padasip(rule, peer, settings, taps):
    d, u = data(300, taps=taps)
    _, _, history = getattr(padasip.filters, peer)(taps, w="zeros", **settings).run(d, u)
    np.testing.assert_allclose(alone(rule, d, u)[:-1], history[1:], atol=1e-9)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [  # after u = [1, −2] with d = 3, and then u = [1, 0] with d = 0
        ({"kind": "leaky-lms", "leakage": 0.5}, [0.3 - 0.03 - 0.015, -0.6 + 0.03]),
        ({"kind": "sign-error-lms"}, [0.0, -0.2]),
        ({"kind": "huber", "threshold": 1.0}, [0.09, -0.2]),
        ({"kind": "zero-attracting-lms", "attraction": 0.01}, [0.26, -0.59]),
        (
            {"kind": "maximum-correntropy", "bandwidth": 3.0},
            0.3 * np.exp(-0.5) * np.array([1 - 0.1 * np.exp(-0.09 * np.exp(-1) / 18), -2]),
        ),
    ],
)
def test_two_steps_by_hand(rule, expected):
    w = alone(rule | {"step": 0.1}, [3.0, 0.0], [[1.0, -2.0], [1.0, 0.0]])
    np.testing.assert_allclose(w[-1], expected, atol=1e-14)


def test_the_regressor_is_conjugated():
    w = alone({"kind": "lms", "step": 0.5}, [1j * (1 + 2j)] * 2, [[1j]] * 2)
    np.testing.assert_allclose(w[:, 0], [0.5 + 1j, 0.75 + 1.5j])


def test_complex_rls_is_weighted_least_squares_for_long():
    (d, u), (e, v) = data(20_000), data(20_001)
    d, u = d + 1j * e[1:], u + 1j * v[1:, ::-1]
    roots = 0.9 ** (np.arange(500)[::-1] / 2)
    expected = np.linalg.lstsq(u[-500:] * roots[:, None], d[-500:] * roots)[0]
    np.testing.assert_allclose(
        alone({"kind": "rls", "forgetting": 0.9}, d, u)[-1], expected, atol=1e-9
    )


def test_rls_does_not_wind_up():
    u = np.repeat([0.0, 1.0], [7000, 50])
    w = alone({"kind": "rls", "forgetting": 0.9}, 2 * u, u[:, None])
    assert np.isfinite(w).all()
    assert w[-1, 0] == pytest.approx(2, abs=1e-6)


def test_a_column_is_not_broadcast():
    with pytest.raises(fadenet.InputError, match="found 2 rows; expected a list of numbers"):
        scenario(estimator("lms", "atc"), model=table.REGRESSION | {"parameter": [[1.0], [2.0]]})


def holding(values, network, **more):
    """What nodes hold after one exchange. A step of 1 on u = 1 makes each adopt its value."""
    atc = {"strategy": "atc", "rule": {"kind": "lms", "step": 1.0}, **more}
    return estimates(
        scenario(atc, model=UNKNOWN, network=network), [values], np.ones((1, len(values), 1))
    ).ravel()


def test_a_lost_message_is_not_a_zero():
    links = {"loss": {"per_link": [[0, 1, 1.0]], "default": 0.0}}
    np.testing.assert_allclose(
        holding([6.0] * 3, {"nodes": 3, "topology": "complete"}, links=links), 6
    )


def test_a_one_way_link():
    network = {"nodes": ["A", "B"], "edges": [["A", "B"]], "directed": True}
    np.testing.assert_allclose(holding([0.0, 10.0], network), [0, 5])


def test_the_order_of_the_nodes_does_not_matter():
    (d, u), order = data(20, 5), [3, 0, 4, 2, 1]
    network = {"edges": table.MESH["edges"]}
    first, second = (
        scenario(estimator("lms", "atc"), model=UNKNOWN, network=network | {"nodes": nodes})
        for nodes in (5, order)
    )
    expected = estimates(first, d, u)[:, :, order]
    np.testing.assert_allclose(estimates(second, d[:, order], u[:, order]), expected, atol=1e-14)


@pytest.mark.filterwarnings("ignore:.*this changes nothing")
def test_strategies_equal_their_textbook_recursions():
    (d, u), mu = data(15, 5), 0.05
    a = np.eye(5)
    for k, j in table.MESH["edges"]:
        a[k, j] = a[j, k] = 1
    a /= a.sum(axis=1, keepdims=True)

    def own(w, d, u):
        return mu * (d - (u * w).sum(-1))[..., None] * u

    def shared(w, d, u):
        return np.einsum("kl,klm->km", a, own(w[:, None], d, u))

    def ring(w, d, u):
        w = w.copy()
        for k in range(5):
            w[k] = w[k - 1] + own(w[k - 1], d[k], u[k])
        return w

    recursions = {
        ("atc", "own"): lambda w, *x: a @ (w + own(w, *x)),
        ("cta", "own"): lambda w, *x: a @ w + own(a @ w, *x),
        ("consensus", "own"): lambda w, *x: a @ w + own(w, *x),
        ("atc", "neighbours"): lambda w, *x: a @ (w + shared(w, *x)),
        ("cta", "neighbours"): lambda w, *x: a @ w + shared(a @ w, *x),
        ("centralized", "own"): lambda w, *x: w + own(w, *x).mean(0),
        ("incremental", "own"): ring,
    }
    tables = [
        estimator("lms", name) | {"measurements": which, "weights": "uniform"}
        for name, which in recursions
    ]
    for actual, recursion in zip(
        estimates(scenario(*tables, model=UNKNOWN), d, u), recursions.values(), strict=True
    ):
        w = np.zeros((5, 3))
        for i in range(15):
            w = recursion(w, d[i], u[i])
            np.testing.assert_allclose(actual[i], w, atol=1e-13)


@pytest.mark.parametrize("strategy", ["atc", "cta"])
def test_adaptive_weights_learn_to_shun_a_noisy_link(strategy):
    fixed = estimator("lms", strategy)
    links = {"noise_variance": {"per_link": [[0, 1, 1.0]], "default": 0.0}}
    case = scenario(
        fixed, fixed | {"weights": "adaptive"}, links=links, iterations=1000, tail=200, runs=32
    )
    with_fixed, learned = fadenet.simulate(case).network_msd.values
    assert learned < with_fixed / 30


@pytest.mark.parametrize("rule", ["sign-error-lms", "huber", "maximum-correntropy"])
def test_robust_rules_shrug_off_impulses(rule):
    model = table.REGRESSION | {"noise": {"kind": "impulsive", "probability": 0.05, "ratio": 1e5}}
    case = scenario(
        estimator("lms", "atc"),
        estimator(rule, "atc"),
        model=model,
        iterations=1500,
        runs=32,
        tail=500,
    )
    plain, robust = fadenet.simulate(case).network_msd.values
    assert robust < plain / 30


def test_rls_on_a_ring_is_one_rls_over_the_rows_in_turn():
    (d, u), ring = data(20, 5), estimator("rls", "incremental")
    expected = alone(ring["rule"], d.ravel(), u.reshape(-1, 3))
    np.testing.assert_allclose(
        estimates(scenario(ring, model=UNKNOWN), d, u).reshape(-1, 3), expected, atol=1e-12
    )


def test_only_an_estimate_can_go_round_a_noisy_ring():
    links = {"noise_variance": 1e-3}
    with pytest.raises(fadenet.InputError, match=r'or set rule\.ring_sends = "estimate"'):
        scenario(estimator("rls", "incremental"), links=links)
    lean = scenario(estimator("rls", "incremental", ring_sends="estimate"), links=links)
    assert fadenet.simulate(lean).numbers.item() == 5 * 3


@pytest.mark.parametrize("taps", [3, 30])
@pytest.mark.parametrize("dead", ["zero", "copy"])
def test_rls_goes_on_forgetting_beside_a_regressor_that_adds_nothing(dead, taps):
    d, u = data(6000, taps=taps)
    u[:, -1] = 0 if dead == "zero" else u[:, 0]
    d = d * np.where(np.arange(6000) < 5000, 1, -1)
    roots = 0.98 ** (np.arange(6000)[::-1] / 2)
    expected = np.linalg.lstsq(u * roots[:, None], d * roots)[0]
    found = alone({"kind": "rls", "forgetting": 0.98}, d, u)[-1]
    np.testing.assert_allclose(u @ found, u @ expected, atol=1e-3)


@pytest.mark.parametrize(
    "wave", [np.sin, lambda phase: np.exp(1j * phase)], ids=["real", "complex"]
)
def test_rls_cancels_a_hum_that_changes(wave):
    """A tone excites at most two directions of eight."""
    phase = 0.1 * np.pi * np.arange(6007)
    u = np.lib.stride_tricks.sliding_window_view(wave(phase), 8)[:, ::-1]
    hum = np.where(np.arange(6000) < 5000, wave(phase[7:] + 0.3), 2 * wave(phase[7:] + 1.3))
    d = hum + 0.01 * np.random.default_rng(0).standard_normal(6000)
    w = alone({"kind": "rls", "forgetting": 0.98}, d, u)[-1]
    assert np.std((hum - u @ w)[5900:]) < 0.005


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("taps", [3, 12])
def test_diffusion_rls_settles_where_each_node_repeats_one_row(taps, complex):
    """With no bound on P, its gain would come to be that of NLMS with a step of 1 − forgetting."""
    pair = estimator("rls", "atc", forgetting=0.8), estimator("nlms", "atc", step=0.2)
    case = scenario(*pair, model=UNKNOWN)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        d, u = rng.normal(size=5), rng.normal(size=(5, taps)) * np.geomspace(1, 3, taps)
        u = u + 1j * rng.normal(size=u.shape) if complex else u
        w = estimates(case, np.tile(d, (8000, 1)), np.tile(u, (8000, 1, 1)))
        np.testing.assert_allclose(*w[:, -1], atol=1e-2 * abs(w[1, -1]).max())


@pytest.mark.parametrize("glitches", [[0], [1], [0, 1], [100], [100, 101, 102]])
@pytest.mark.parametrize("strategy", ["isolated", "centralized"])
def test_nlms_goes_on_after_a_huge_regressor(glitches, strategy):
    d, u = data(1000, 5)
    u[glitches, 0] *= 1e10
    d[500:] *= -1
    w = estimates(scenario(estimator("nlms", strategy), model=UNKNOWN), d, u)
    np.testing.assert_allclose(w[0, -1, 0], [1, 0, -1], atol=0.2)


def test_nlms_is_not_thrown_by_a_silence():
    d, u = data(600)
    u[200:400], d[200:400] = 1e-15 * u[200:400], 0.1
    w = alone({"kind": "nlms", "step": 0.1}, d, u)
    np.testing.assert_allclose(w[399], w[199], atol=1e-6)


def test_adaptive_weights_let_a_node_with_no_readings_follow_the_others():
    d, u = data(400, 3)
    d[:, 0] = np.nan
    rule = estimator("lms", "atc") | {"weights": "adaptive"}
    w = estimates(scenario(rule, model=UNKNOWN, network={"nodes": 3, "topology": "ring"}), d, u)
    np.testing.assert_allclose(w[0, -1, 0], [-1, 0, 1], atol=0.05)
