"""Each example of the gallery shows the effect that its family is known for."""

import runpy

import numpy as np
from paths import ROOT
from scipy import stats

import fadenet

EXAMPLES = ROOT / "src" / "fadenet" / "examples"
RUNS = 64


def load(name):
    return fadenet.load(EXAMPLES / f"{name}.toml")


def simulated(name):
    """By estimator."""
    results = fadenet.simulate(load(name), runs=RUNS)
    return [results.isel(estimator=k) for k in range(results.sizes["estimator"])]


def gain(worse, better, metric="msd"):
    """The least and the most dB that the second is better by, within 4 standard errors."""
    means = [x[f"network_{metric}"].item() for x in (worse, better)]
    errors = [x[f"network_{metric}_stderr"].item() for x in (worse, better)]
    margin = 4 * np.hypot(*np.divide(errors, means)) * 10 / np.log(10)
    return 10 * np.log10(means[0] / means[1]) + np.array([-margin, margin])


def is_about(interval, decibels):
    return interval[0] < decibels < interval[1]


def time_to(result, decibels):
    return np.flatnonzero(result.network_msd_curve.values < 10 ** (decibels / 10))[0]


def spent_to(result, decibels, unit):
    return result[f"{unit}_curve"].values[: 1 + time_to(result, decibels)].sum()


def test_each_example_fits_one_screen_and_has_a_figure_and_a_test():
    for name in runpy.run_path(str(ROOT / "docs" / "make_gallery.py"))["FIGURES"]:
        assert (ROOT / "docs" / "figures" / f"{name}.png").exists()
        assert f"test_{name}" in globals()
        assert len((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8").splitlines()) <= 40


def test_multitask():
    atc, isolated, clustered, coupled = simulated("multitask")
    assert (atc.bias**2).mean() > 0.7 * atc.network_msd
    assert is_about(gain(isolated, clustered), 3.1)  # a pair halves the noise
    assert min(gain(atc, coupled)[0], gain(clustered, coupled)[0]) > 0


def test_noisy_regressors():
    lms, compensated = simulated("noisy_regressors")
    scenario = load("noisy_regressors")
    noise = scenario.world(scenario.network.graph()).sensing.regressor_noise.values.mean()
    assert abs(lms.bias.mean() - noise / (1 + noise)) < 4 * lms.bias_stderr.mean()
    assert (compensated.bias < 4 * compensated.bias_stderr).all()


def test_asynchronous():
    always, half, doubled = simulated("asynchronous")
    assert is_about(gain(half, always), 0) and is_about(gain(doubled, always), 3.1)
    times = [time_to(x, -30) for x in (always, half, doubled)]
    np.testing.assert_allclose(times, times[0] * np.array([1, 2, 1]), rtol=0.05)


def test_logistic():
    isolated, atc, centre = simulated("logistic")
    assert gain(isolated, atc, "excess_risk")[0] > 8 and gain(atc, centre)[1] < 3
    assert gain(isolated, atc, "error_rate")[0] > 0


def test_detection():
    isolated, atc = simulated("detection")
    rate = 2.0 * 0.1**2  # of the running mean, whose variance is then rate / (2 − rate) / signal²
    expected = stats.norm.sf(0.1 * np.sqrt((2 - rate) / rate))
    assert abs(isolated.network_error_rate - expected) < 4 * isolated.network_error_rate_stderr
    assert atc.network_error_rate + 4 * atc.network_error_rate_stderr < expected / 50


def test_random_features():
    assert gain(*simulated("random_features"), "emse")[0] > 7


def test_graph_signal():
    isolated, atc = simulated("graph_signal")
    assert isolated.network_msd > 0.7 and gain(isolated, atc)[0] > 35


def test_alpha_stable():
    lms, *robust = simulated("alpha_stable")
    assert lms.widening > 2  # its runs have no mean to speak of
    for result in robust:
        assert result.widening < 1.5
        assert result.network_msd < lms.network_msd_curve.min() / 10


def test_sparse_echo():
    nlms, proportionate, projection = (time_to(x, -15) for x in simulated("sparse_echo"))
    assert max(proportionate, projection) < nlms / 4


def test_variable_step():
    lms, variable, fourth = simulated("variable_step")
    assert time_to(variable, -20) < 1.5 * time_to(lms, -20)
    assert min(gain(lms, variable)[0], gain(lms, fourth)[0]) > 8


def test_exact_diffusion():
    atc, *exact = simulated("exact_diffusion")
    assert (atc.bias**2).mean() > 0.9 * atc.network_msd
    for result in exact:
        assert (result.bias < 4 * result.bias_stderr).all()
        assert gain(atc, result)[0] > 12


def test_push_sum():
    assert gain(*simulated("push_sum"))[0] > 15


def test_rounds():
    one, five, fifty, centre = simulated("rounds")
    assert min(gain(one, five)[0], gain(five, fifty)[0]) > 2 and gain(fifty, centre)[0] < 0.5
    assert fifty.messages == 50 * one.messages


def test_shared_readings():
    own, whole, noisy = simulated("shared_readings")
    assert gain(own, whole)[0] > 5
    sizes = 1 + load("shared_readings").network.graph().degrees
    pull = 0.1 * (sizes - 1) / sizes  # the links' noise, in the regressors that crossed them
    assert (abs(noisy.bias - pull / (1 + pull)) < 4 * noisy.bias_stderr).all()


def test_federated():
    ideal, separate, summed = simulated("federated")
    assert is_about(gain(separate, summed), 10 * np.log10(0.8 * 15))  # so many noises, or one
    assert gain(summed, ideal)[0] > 10


def test_attacks():
    mean, *defended = simulated("attacks")
    assert mean.network_msd > 10
    assert all(result.network_msd + 4 * result.network_msd_stderr < 2e-3 for result in defended)


def test_compression():
    whole, partial, quantised, largest = results = simulated("compression")
    links = whole.messages.item()
    expected = [16 * 64, 4 * 64, 16 * 2 + 32, 4 * (64 + 4)]
    np.testing.assert_allclose([x.bits.item() / links for x in results], expected)
    shares = [spent_to(x, -30, "bits") / spent_to(whole, -30, "bits") for x in results[1:]]
    assert (np.array(shares) < [0.3, 0.08, 0.5]).all()
    assert gain(partial, whole)[0] > 3 and max(gain(x, whole)[1] for x in (quantised, largest)) < 1


def test_silence():
    always, at_random, with_news = simulated("silence")
    np.testing.assert_allclose(always.energy, always.bits * (2 * 50e-9 + 100e-12 * 20**2))
    curve = at_random.energy_curve.values / always.energy.item()
    assert abs(curve.mean() - 0.3) < 4 * curve.std() / len(curve) ** 0.5
    assert with_news.energy < 0.4 * always.energy and gain(with_news, always)[1] < 2


def swept(name):
    results = fadenet.simulate(load(name), runs=RUNS).isel(estimator=0)
    (key,) = results.network_msd.dims
    return [results.isel({key: k}) for k in range(results.sizes[key])]


def test_complex_gains():
    one, two, *_, many = swept("complex_gains")
    assert gain(one, two)[0] > 0.5
    assert is_about(gain(one, many), 10 * np.log10(2 / (1 + 1 / 32)))  # ‖w‖² = 1, over 2 taps


def test_mobility():
    still, *_, fast = swept("mobility")
    assert gain(still, fast)[0] > 5


def test_schedule():
    isolated, atc, centre = simulated("schedule")
    assert gain(isolated, atc)[0] > 7 and gain(atc, centre)[0] < 1 and atc.messages == 8
