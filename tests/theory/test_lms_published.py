"""The theory against reference answers, published values and the fading paper's closed form."""

import json
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from paths import CASES
from theory.lms_networks import draw, plain, predicted, scenario_of

import fadenet


@pytest.mark.parametrize("case", ["paper", "ring_real", "ring_complex", "ring_lossy", "mesh"])
def test_reference_cases(case):
    result = fadenet.predict(fadenet.load(CASES / f"{case}.toml"))
    for name, answers in json.loads((CASES / f"{case}.theory.json").read_text()).items():
        ours = result.sel(estimator=name)
        assert ours.applies and ours.stable == answers["stable"]
        for metric in ("msd", "emse", "mse", "bias"):
            assert_allclose(ours[metric], answers[metric], 1e-8, 1e-10)
            assert_allclose(ours[f"{metric}_curve"][-1], answers[metric], 1e-8, 1e-10)
        for metric in ("msd", "emse", "mse"):
            assert_allclose(ours[f"network_{metric}"], np.mean(answers[metric]), 1e-8)
            assert_allclose(ours[f"network_{metric}_curve"], ours[f"{metric}_curve"].mean("node"))


@pytest.mark.parametrize(
    ("strategy", "radius"),
    [("consensus", 1.20586), ("atc", 0.49168), ("cta", 0.49168), ("isolated", 0.6)],
)
@pytest.mark.filterwarnings("ignore:.*this changes nothing")
def test_two_nodes_of_tu_and_sayed(strategy, radius):
    weights = [[0.15, 0.85], [0.85, 0.15]]
    ours = predicted(plain(strategy, 2, 1, [0.4, 0.6], estimators__lms__weights=weights))
    assert round(ours["mean_spectral_radius"], 5) == radius
    assert ours["mean_stable"] == (radius < 1)


@pytest.mark.parametrize("strategy", ["isolated", "incremental", "atc", "centralized"])
def test_one_node(strategy):
    assert f"{predicted(plain(strategy, 1, 2, 0.01))['msd'][0]:.4e}" == "1.0204e-04"


@pytest.mark.parametrize("strategy", ["atc", "cta", "consensus", "centralized"])
def test_small_steps_tend_to_sayeds_limit(strategy):
    step, nodes, taps = 1e-8, 10, 3
    msd = predicted(plain(strategy, nodes, taps, step))["network_msd"]
    assert_allclose(msd, step * taps * 0.01 / (2 * nodes), 1e-5)


def test_dividing_by_the_mean_gain_unsettles_the_papers_ring():
    paper = fadenet.load(CASES / "paper.toml").replace({"links.receiver": "mean-gain"})
    for step in (0.02, 0.1, 0.2, 0.5):
        ours = fadenet.predict(paper.replace({"estimators.ilms.rule.step": step}), curves=False)
        assert ours.mean_stable.item() and not ours.stable.item()


@pytest.mark.parametrize("complex", [False, True])
def test_the_papers_corrected_closed_form(complex):
    """Equations (27) to (38), with each F carrying its own s, and γ = 2 for real data."""
    nodes, taps, rng = 6, 3, np.random.default_rng(5)
    book = draw("incremental", nodes, taps, complex, link_noise=0.003)
    basis, powers = np.linalg.eigh(book.covariances[0])[1], rng.uniform(0.3, 2, (nodes, taps))
    book.covariances = basis * powers[:, None] @ basis.conj().T
    m = rng.uniform(0.8, 1, nodes)
    s, mu, eye = m**2 * rng.uniform(1, 1.2, nodes), book.steps, np.eye(taps)
    fading = {"kind": "moments", "mean": m, "second_moment": s}
    ours = predicted(scenario_of(book).replace({"links.fading": fading}))

    mu_r, d = mu[:, None] * powers, abs(basis.conj().T @ book.parameter) ** 2
    f = [eye - np.diag(2 * x - (2 - complex) * x**2) + np.outer(x, x) for x in mu_r]
    j, rings = 1 - mu_r, [np.roll(range(nodes), -k) for k in range(nodes)]
    g = []
    for k, ring in enumerate(rings):
        fed = reduce(lambda c, n: j[n] * (m[n] * c + 1 - m[n]), ring, 0)
        c = fed / (1 - np.prod(m[:, None] * j, axis=0))
        link = 0.003 + (1 - 2 * m[k] + s[k]) * d + 2 * (m[k] - s[k]) * d * c
        g.append(mu[k] ** 2 * book.noise[k] * powers[k] + link @ f[k])
    for k, ring in enumerate(rings):
        pi = [reduce(np.matmul, [s[n] * f[n] for n in ring[i:]], eye) for i in range(nodes + 1)]
        row = sum(g[n] @ pi[i + 1] for i, n in enumerate(ring)) @ np.linalg.inv(eye - pi[0])
        assert_allclose([ours["msd"][k - 1], ours["emse"][k]], [row.sum(), row @ powers[k]], 1e-10)
    assert_allclose(ours["paper_condition"], s * np.linalg.eigvalsh(f)[:, -1], 1e-12)


def test_the_papers_condition_is_sufficient_but_not_necessary():
    def ring(gains):
        return predicted(
            plain("incremental", 2, links={"fading": {"kind": "constant", "mean": gains}})
        )

    even, uneven = ring([0.9, 0.9]), ring([1.2, 0.5])
    assert even["stable"] and even["paper_condition_holds"]
    assert uneven["stable"] and not uneven["paper_condition_holds"]
    assert "paper_condition" not in predicted(plain("incremental", links={"loss": 0.1}))
