"""Each stage of a link: its sampler against SciPy's laws, and its moments against its sampler."""

import numpy as np
import pytest
from scipy import integrate, stats
from statistical import assert_mean

import fadenet
from fadenet.engine import Accumulator, Generator, Launch, Process, Program, Table, execute, loop
from fadenet.links import OpenChannel

PAIR = fadenet.Network(nodes=2, edges=[(0, 1)], directed=True).graph()


class Sending(Program):
    """Records what each link delivers of the inputs, and whether it arrived and was sent."""

    def __init__(self, channel, inputs):
        self.channel, self.inputs = channel, Table(inputs)
        self.heard = Accumulator(len(inputs) * channel.count, 2 * inputs.shape[1] + 2)

    def process(self):
        program, channel = self, OpenChannel(self.channel)

        class Run(Process):
            def begin(self):
                channel.begin({"only": (program.inputs[0] * 0, 1)})

            def step(self, i):
                for link in loop(0, program.channel.count):
                    x, arrived, sent, *_ = channel.transmit(link, program.inputs[i])
                    program.heard.add(
                        i * program.channel.count + link, x.real, x.imag, arrived, sent
                    )

        return Run()


def send(links, inputs, graph=PAIR, **launch):
    inputs = np.reshape(inputs, (len(inputs), -1))
    size = inputs.shape[1]
    channel = fadenet.Links.parse(links).channel(graph, size, np.iscomplexobj(inputs))
    (rows,) = execute(Sending(channel, inputs), Launch(1, len(inputs), **launch)).values()
    values = rows[:, :size] + 1j * rows[:, size:-2] if np.iscomplexobj(inputs) else rows[:, :size]
    return values.squeeze(), rows[:, -2] > 0, rows[:, -1] > 0


def moments(links):
    return fadenet.Links.parse(links).channel(PAIR, 1, False).moments()


ONES = np.ones(400_000)
LAWS = {  # with SciPy's law of the same shape
    "rayleigh": ({"kind": "rayleigh"}, stats.rayleigh),
    "rician": ({"kind": "rician", "k_factor": 4.5}, lambda scale: stats.rice(3, scale=scale)),
    "rician without sight": ({"kind": "rician", "k_factor": 0}, stats.rayleigh),
    "nakagami": ({"kind": "nakagami", "shape": 3}, lambda scale: stats.nakagami(3, scale=scale)),
    "deep nakagami": (
        {"kind": "nakagami", "shape": 0.6},
        lambda scale: stats.nakagami(0.6, scale=scale),
    ),
    "log-normal": (
        {"kind": "log-normal", "sigma_db": 4},
        lambda scale: stats.lognorm(np.log(10) / 5, scale=scale),
    ),
}


def with_mean(family, mean):
    return family(scale=mean / family(scale=1).mean())


@pytest.mark.parametrize("correlation", [None, 0.8])
@pytest.mark.parametrize("name", LAWS)
def test_gains_follow_their_law(name, correlation):
    fading, family = LAWS[name]
    gains, _, _ = send({"fading": fading | {"mean": 0.7, "correlation": correlation}}, ONES)
    law, gains = with_mean(family, 0.7), gains[:: 50 if correlation else 1]
    assert stats.kstest(gains, law.cdf).pvalue > 1e-3
    assert_mean(gains < law.ppf(0.002), 0.002)
    assert_mean(gains > law.isf(0.002), 0.002)


@pytest.mark.parametrize("name", LAWS)
def test_truncated_moments_equal_integrals(name):
    fading, family = LAWS[name]
    law, partial = with_mean(family, 0.7), moments({"fading": fading | {"mean": 0.7}}).partial
    for order, threshold in [(0, 0.2), (1, 0), (1, 0.2), (2, 0), (2, 0.2), (-2, 0.2)]:
        expected, _ = integrate.quad(lambda h, n=order: h**n * law.pdf(h), threshold**0.5, np.inf)
        assert partial(order, threshold) == pytest.approx(expected, rel=1e-7)


def test_a_law_without_a_scale_has_unit_power():
    for fading, _ in LAWS.values():
        assert moments({"fading": fading}).square == pytest.approx(1)
        assert moments({"fading": fading | {"second_moment": 3}}).square == pytest.approx(3)


@pytest.mark.parametrize(
    "links",
    [
        {"fading": {"kind": "moments", "mean": 0.8, "second_moment": 0.9}, "loss": 0.3},
        {"fading": {"kind": "moments", "mean": 0.8, "second_moment": 0.64}},
        {"fading": {"kind": "measured", "samples": [0, 0.4, 0.9, 1.5]}, "threshold": 0.5},
        {
            "fading": {"kind": "measured", "samples": [0, 0.4, 0.9]},
            "receiver": "equalise",
            "noise_variance": 0,
        },
        {"fading": {"kind": "constant", "mean": 0.5}, "receiver": "mean-gain"},
        {"fading": "rayleigh", "receiver": "mean-gain", "threshold": 0.3, "loss": 0.1},
        {"fading": "rayleigh", "receiver": "equalise", "threshold": 0.05},
        {"fading": {"kind": "nakagami", "shape": 5, "mean": 0.4}, "receiver": "equalise"},
    ],
)
def test_moments_agree_with_the_sampler(links):
    links = {"noise_variance": 0.1} | links
    values, arrived, _ = send(links, 2 * ONES)
    expected = moments(links)
    assert_mean(arrived, expected.arrival)
    assert_mean(values[arrived], 2 * expected.mean)
    assert_mean(values[arrived] ** 2, 4 * expected.square + np.ravel(expected.noise))


def test_equalised_noise_needs_a_threshold_under_rayleigh_fading():
    with pytest.raises(fadenet.errors.NoTheory, match="infinite variance"):
        moments({"fading": "rayleigh", "receiver": "equalise", "noise_variance": 0.1})


def test_complex_noise_is_circular_with_its_covariance():
    q, _, _ = send(
        {"noise_covariance": [[2, "1+0.5j"], ["1-0.5j", 1]]}, np.zeros((200_000, 2), complex)
    )
    assert_mean(q[:, :, None] * q[:, None].conj(), [[2, 1 + 0.5j], [1 - 0.5j, 1]])
    assert_mean(q[:, :, None] * q[:, None], 0)


def test_each_link_has_its_own_covariance_and_draws():
    graph = fadenet.Network(nodes=2, topology="line").graph()
    first, second = np.array([[1, 0.9], [0.9, 1]]), np.diag([0.0, 3.0])
    table = {"per_link": [[1, 0, first], [0, 1, second]]}
    q = send({"noise_covariance": table}, np.zeros((100_000, 2)), graph)[0].reshape(-1, 4)
    assert_mean(q[:, :, None] * q[:, None], np.block([[first, 0 * first], [0 * first, second]]))


@pytest.mark.parametrize(("name", "expected"), [("rayleigh", 0.9**2), ("nakagami", 0.9)])
def test_power_is_correlated_in_time(name, expected):
    power = send({"fading": LAWS[name][0] | {"correlation": 0.9}}, ONES)[0] ** 2 - 1
    assert_mean((power[1:] * power[:-1] - expected * power[1:] ** 2)[::100], 0)


def test_bursts_have_their_rate_and_length():
    _, arrived, _ = send({"bursts": {"enter": 0.05, "leave": 0.2}}, ONES)
    assert_mean(~arrived[1:][arrived[:-1]], 0.05)
    assert_mean(arrived[1:][~arrived[:-1]], 0.2)


def test_delay():
    values, arrived, _ = send({"delay": 2}, [1.0, 2, 3, 4, 5])
    assert arrived.tolist() == [False, False, True, True, True]
    assert values[2:].tolist() == [1, 2, 3]


def test_quantiser():
    values, _, _ = send({"quantiser": {"bits": 2, "range": 2}}, [-9 + 0.2j, -0.4 + 1.2j, 0.9 - 1j])
    np.testing.assert_allclose(values, [-1.5 + 0.5j, -0.5 + 1.5j, 0.5 - 0.5j])
    assert_mean(send({"quantiser": {"bits": 3, "dither": True}}, 0.3 * ONES)[0], 0.3)


def test_silence_means_the_last_value_heard():
    values, arrived, sent = send({"trigger": 1.0}, [0.5, 2.0, 2.6, 3.2, 2.5])
    assert sent.tolist() == [False, True, False, True, False]
    assert values.tolist() == [0, 2, 2, 3.2, 3.2]
    assert arrived.all()
    _, arrived, sent = send({"trigger": 1.0, "loss": 1.0}, [2.0, 2.5])
    assert (sent.tolist(), arrived.tolist()) == ([True, False], [False, True])


def test_pilots_estimate_the_gain_with_their_variance():
    links = {"noise_variance": 1e-4, "receiver": "equalise", "pilots": 4}
    values, _, _ = send(links, 1e6 * ONES)  # so large that only the gain's error shows
    assert_mean((1e6 / values - 1) ** 2, 1e-4 / 4)


def test_complex_gains_and_their_pilots_equal_plain_numpy(monkeypatch):
    drawn, fill = [], Generator._fill
    monkeypatch.setattr(Generator, "_fill", lambda *x: drawn.append(fill(*x)) or drawn[-1])
    links = {"fading": "rayleigh", "phase_deg": 180, "noise_variance": 0.1, "pilots": 2}
    x = np.tile([1 + 2j, -0.5j], (40, 1))
    values, arrived, _ = send(links | {"receiver": "equalise", "threshold": 0.3}, x, device="numpy")
    size, turn, noise, error = (np.array(drawn[k::4]) for k in range(4))
    gain = size / 2**0.5 * np.exp(1j * np.pi * (2 * turn - 1))
    heard = gain[:, None] * x + 0.05**0.5 * (noise[:, 0] + 1j * noise[:, 1])
    known = gain + 0.025**0.5 * (error @ [1, 1j])
    np.testing.assert_array_equal(arrived, abs(known) ** 2 >= 0.3)
    np.testing.assert_allclose(values[arrived], (heard / known[:, None])[arrived])
    assert 0 < arrived.sum() < len(x)


def test_complex_pilots_are_off_in_phase_as_much_as_in_size():
    links = {"noise_variance": 1e-4, "receiver": "equalise", "pilots": 4}
    error = 1e6 / send(links, 1e6 * ONES + 0j)[0] - 1
    assert_mean(np.column_stack([error.real, error.imag]) ** 2, 1e-4 / 8)


@pytest.mark.parametrize(
    "links",
    [
        {"phase_deg": 180},
        {"phase_deg": 70, "threshold": 0.3, "receiver": "mean-gain"},
        {"phase_deg": 180, "threshold": 0.3, "receiver": "equalise"},
    ],
)
def test_the_moments_of_complex_gains_agree_with_the_sampler(links):
    links = {"fading": "rayleigh", "noise_variance": 0.1} | links
    values, arrived, _ = send(links, 2j * ONES)
    expected = fadenet.Links.parse(links).channel(PAIR, 1, True).moments()
    assert_mean(arrived, expected.arrival)
    assert_mean(values[arrived], 2j * expected.mean)
    assert_mean(abs(values[arrived]) ** 2, 4 * expected.square + np.ravel(expected.noise))


def test_path_loss_and_shadowing():
    graph = fadenet.Network(nodes=400, topology={"kind": "grid", "spacing": 10}).graph()
    law = {"exponent": 3, "reference_distance": 2, "shadowing_db": 4}
    gains = fadenet.Links(path_loss=law).channel(graph, 1, False).moments().mean
    np.testing.assert_array_equal(gains, gains[graph.find(graph.receivers, graph.senders)])
    shadows = 20 * np.log10(gains[graph.senders < graph.receivers]) + 30 * np.log10(5)
    assert stats.kstest(shadows, stats.norm(0, 4).cdf).pvalue > 1e-3
