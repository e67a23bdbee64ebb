import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import fadenet
from fadenet import InputError, Scenario
from fadenet.verbs.fit.fading import MeasuredGains
from fadenet.verbs.fit.link_rows import DELIVERED, LOST, UNKNOWN
from fadenet.verbs.fit.losses import Losses, _Likelihood
from fadenet.verbs.fit.newton import maximise_each

COUNT = 20_000
SCENARIO = Scenario.parse(
    {
        "network": {"nodes": ["a", "b", "c"], "topology": "complete"},
        "model": {"kind": "regression", "parameter": [1.0], "noise_variance": 0.1},
        "estimators": {"atc": {"strategy": "atc", "rule": {"kind": "lms", "step": 0.1}}},
        "simulation": {"iterations": 20, "runs": 2},
    }
)


def link(sender="a", receiver="b", **columns):
    frame = pd.DataFrame(columns)
    return frame.assign(sender=sender, receiver=receiver, sequence=np.arange(len(frame)))


def arrivals(loss, enter=0.0, leave=1.0, bad_loss=1.0, seed=0, count=COUNT):
    bad, delivered = False, []
    for turn, first, second in np.random.default_rng(seed).random((count, 3)).tolist():
        bad = turn >= leave if bad else turn < enter
        delivered.append(first >= loss and not (bad and second < bad_loss))
    return np.array(delivered)


def scatter(correlation, seed):
    white = np.random.default_rng(seed).standard_normal((2, COUNT))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], white)


@given(st.lists(st.sampled_from([LOST, DELIVERED, UNKNOWN]), min_size=2, max_size=7))
def test_the_likelihood_is_the_sum_over_all_paths(fates):
    law, total = Losses(0.1, 0.2, 0.3, 0.6), 0.0
    for path in itertools.product([0, 1], repeat=len(fates)):
        chance = [0.6, 0.4][path[0]]
        for before, after in itertools.pairwise(path):
            chance *= [[0.8, 0.2], [0.3, 0.7]][before][after]
        for bad, fate in zip(path, fates, strict=True):
            arrives = 0.9 * (0.4 if bad else 1)
            chance *= {LOST: 1 - arrives, DELIVERED: arrives, UNKNOWN: 1}[fate]
        total += chance
    likelihood = _Likelihood([np.zeros(9, int), np.array(fates), np.ones(1, int)])
    laws = np.array([[Losses(0.5), law]] * 3)
    (found,) = likelihood(np.array([1]), laws[:1])
    np.testing.assert_allclose(likelihood(np.arange(3), laws)[1], found)
    assert found == pytest.approx(
        [np.log(0.5) * (len(fates) - fates.count(UNKNOWN)), np.log(total)]
    )


def test_many_maxima_are_found_at_once_and_within_the_edge():
    tops = np.random.default_rng(1).uniform(-4, 4, (50, 3))
    mixing = np.array([[1.0, 0, 0], [0, 2, 1], [0, 1, 1]])

    def objective(problems, points):
        return -np.log1p((((points - tops[problems, None]) @ mixing) ** 2).sum(axis=2))

    tops[:5, 0] = 7
    found = maximise_each(objective, np.zeros((50, 3)), edge=5)
    np.testing.assert_allclose(found.point, tops.clip(-5, 5), atol=0.02)
    np.testing.assert_allclose(found.curvature[-1], 2 * mixing @ mixing, atol=0.02)


def test_independent_losses_stay_within_the_theory(recovers):
    log = pd.concat([link(delivered=arrivals(0.1)), link("b", "a", delivered=arrivals(0.6))])
    found = fadenet.fit(SCENARIO, log)
    assert found.values["links.loss"].places == ["a -> b", "b -> a"]
    recovers(found, "links.loss", [0.1, 0.6], 0.03)
    assert found.scenario.links.bursts is None
    assert any("'c -> a'" in note for note in found.notes)
    assert np.isfinite(fadenet.predict(found.scenario).msd).all()


def test_recovers_gilbert_and_elliott(recovers):
    log = link(delivered=arrivals(0.05, 0.02, 0.1, 0.7))
    found = fadenet.fit(SCENARIO, log)
    for key, true in {"loss": 0.05, "bursts.enter": 0.02, "bursts.leave": 0.1}.items():
        recovers(found, f"links.{key}", true, 0.15)
    recovers(found, "links.bursts.loss", 0.7, 0.05)
    assert np.isfinite(fadenet.simulate(found.scenario).msd).all()
    recovers(fadenet.fit(found.scenario, log, what="loss"), "links.loss", 0.05 + 0.95 * 0.7 / 6)


def test_recovers_what_the_simulated_links_do(recovers):
    """Node b never adapts, and takes over what it hears, so its estimate shows each message."""
    sender = SCENARIO.replace(
        {
            "network": {"nodes": ["a", "b"], "edges": [["a", "b"]], "directed": True},
            "estimators.atc.weights": [[1, 0], [1, 0]],
            "estimators.atc.rule.step": [0.1, 1e-300],
            "simulation.iterations": COUNT,
        }
    )
    fading = {"kind": "rician", "k_factor": 3, "mean": 0.8, "correlation": 0.6}
    true = sender.replace({"links": {"fading": fading, "bursts": {"enter": 0.01, "leave": 0.25}}})
    a, b = fadenet.sample(true, 1).estimate.values.reshape(COUNT, 2).T
    found = fadenet.fit(sender, link(gain=np.where(np.diff(b, prepend=0) != 0, b / a, np.nan)))
    assert found.scenario.links.fading.kind == fading.pop("kind")
    for key, value in fading.items():
        recovers(found, f"links.fading.{key}", value, 0.05)
    recovers(found, "links.bursts.enter", 0.01, 0.1)
    recovers(found, "links.bursts.leave", 0.25, 0.1)


@pytest.mark.parametrize(
    ("kind", "law", "shape"),
    [
        ("rayleigh", stats.rayleigh(), {}),
        ("rician", stats.rice(np.sqrt(2 * 4)), {"k_factor": 4}),
        ("nakagami", stats.nakagami(2.5), {"shape": 2.5}),
        ("log-normal", stats.lognorm(0.5), {"sigma_db": 0.5 * 20 / np.log(10)}),
    ],
)
def test_tells_the_laws_of_fading_apart(recovers, kind, law, shape):
    pairs = enumerate(itertools.permutations("abc", 2))
    log = pd.concat([link(*ends, gain=law.rvs(4000, random_state=k)) for k, ends in pairs])
    found = fadenet.fit(SCENARIO, log, what="fading")
    assert found.scenario.links.fading.kind == kind
    assert found.scenario.links.fading.correlation is None
    for key, true in (shape | {"mean": law.mean()}).items():
        recovers(found, f"links.fading.{key}", true, 0.06)


@pytest.mark.parametrize("kind", ["rayleigh", "log-normal"])
def test_recovers_correlation_from_rssi(recovers, kind):
    z = scatter(0.9, 2)
    log = link(rssi=-70 + (10 * np.log10((z**2).sum(axis=0)) if kind == "rayleigh" else 3 * z[0]))
    found = fadenet.fit(SCENARIO, log)
    assert (found.scenario.links.fading.kind, found.scenario.links.fading.mean) == (kind, 1)
    recovers(found, "links.fading.correlation", 0.9, 0.01)
    levelled = fadenet.fit(SCENARIO, log, link_log={"reference": -70})
    mean = np.sqrt(np.pi / 2) if kind == "rayleigh" else np.exp((0.15 * np.log(10)) ** 2 / 2)
    recovers(levelled, "links.fading.mean", mean, 0.03)


def test_every_way_to_log_the_same_messages_agrees(tmp_path):
    delivered = np.concatenate([[True], arrivals(0.3, count=2000), [True]])
    flagged, expected = link(delivered=delivered), np.mean(~delivered)
    heard = flagged[delivered].drop(columns="delivered")
    jitter = np.random.default_rng(0).uniform(-0.002, 0.002, len(heard))
    words = flagged.assign(delivered=np.where(delivered, "Yes", "no"))
    words.rename(columns={"sender": "src"}).to_csv(tmp_path / "log.csv", sep=";")
    timed = heard.assign(time=0.05 * heard.sequence + jitter).drop(columns="sequence")
    for log, columns in [
        (flagged.sample(frac=1, random_state=0), {}),
        (pd.concat([flagged, flagged[:50]]), {}),
        (flagged.rename(columns={"sequence": "time"}), {}),
        (tmp_path / "log.csv", {"sender": "src"}),
        (heard, {}),
        (heard.loc[heard.index.repeat(2)], {}),
        (heard.assign(sequence=heard.sequence % 256), {"wrap": 256}),
        (timed, {}),
    ]:
        found = fadenet.fit(SCENARIO, log, link_log=columns)
        assert found.values["links.loss"].value == pytest.approx(expected, abs=2e-4)


def test_a_link_that_is_never_heard_loses_everything():
    ends = [("a", "b"), ("b", "c"), ("x", "c")]
    found = fadenet.fit(SCENARIO, pd.concat([link(*x, rssi=np.zeros(30)) for x in ends]))
    loss = found.values["links.loss"]
    assert dict(zip(loss.places, loss.value, strict=True)) == {
        "a -> b": 0,
        "b -> c": 0,
        "a -> c": 1,
    }
    assert (found.read_report.unknown_ids, found.read_report.used) == (["x"], 60)


def test_packets_get_the_measured_loss_and_no_more():
    sharing = SCENARIO.replace({"estimators.atc.measurements": "neighbours"})
    log = link(gain=stats.rayleigh.rvs(size=200, random_state=0))
    assert fadenet.fit(sharing, log).scenario.links.threshold == 0


@pytest.mark.parametrize("shape", [0.3, 0.8, 40])
def test_shapes_are_the_likeliest(shape):
    gains = stats.nakagami(shape, scale=3).rvs(500, random_state=0)
    found = MeasuredGains(gains, 1)
    likeliest = max(stats.gamma.fit(gains**2, floc=0)[0], 0.5)
    assert found.settings("nakagami")["shape"][0] == pytest.approx(likeliest)
    sigma_db = stats.lognorm.fit(gains, floc=0)[0] * 20 / np.log(10)
    assert found.settings("log-normal")["sigma_db"][0] == pytest.approx(sigma_db)


def test_garbled_messages_can_be_passed_over():
    log = link(delivered=["1", "0", "x?", "1"] * 10, rssi=["-70", "", "", "-7@"] * 10)
    with pytest.raises(InputError, match=r'give unreadable = "drop"$'):
        fadenet.fit(SCENARIO, log, what="loss")
    found = fadenet.fit(SCENARIO, log, what="loss", link_log={"unreadable": "drop"})
    assert (found.values["links.loss"].value, found.read_report.used) == (0.5, 30)


def test_sequence_numbers_are_never_dates():
    log = link(rssi=np.zeros(20)).assign(sequence=20_240_101 + np.arange(20))
    found = fadenet.fit(SCENARIO, log, what="loss")
    assert found.values["links.loss"].value == 0


UNEVEN = np.cumsum(np.random.default_rng(0).exponential(size=99))


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (None, {}, "expected a log"),
        (link(delivered=[1] * 5), {}, "no link with 10 messages"),
        (link(delivered=[1, 2]), {}, "row 2: found '2' for delivered"),
        (link(gain=[1.0] * 99), {"what": "fading"}, "20 gains or RSSIs that vary"),
        (link(gain=[-70.0] * 99), {}, "in dB goes under rssi"),
        (link("p", "q", gain=[1.0] * 99), {}, "These ids are no nodes: 'p', 'q'"),
        (link(gain=UNEVEN).drop(columns="sender"), {}, r"no column 'sender'.*With no \[data\]"),
        (link(time=UNEVEN).drop(columns="sequence"), {}, "too uneven"),
        (link(gain=UNEVEN).assign(sequence=np.arange(99) % 80), {}, "wrap=256"),
        (link(gain=UNEVEN).assign(sequence=np.arange(-50, 49) % 2**16), {}, "row 51: .*65535 to 0"),
        (link(gain=UNEVEN).assign(sequence=np.arange(99) * 10**7), {}, "the limit is"),
        (link(gain=UNEVEN).replace({"sequence": {50: 40_000}}), {}, "row 52: .*40000 to 51"),
        (link(pdr=[0.5, 0.4, 45]), {}, "row 3: found the ratio .*; expected 0 to 1"),
        (link(gain=UNEVEN), {"by": "readings"}, "neither is fitted"),
        (link(gain=UNEVEN), {"link_log": {"reference": -70}}, "needs an rssi column"),
        (link(gain=UNEVEN), {"link_log": {"period": 1}}, "no effect beside a sequence"),
        (link(gain=UNEVEN), {"link_log": {"sendr": 1}}, "did you mean 'sender'"),
    ],
)
def test_degenerate_logs_are_explained(log, options, message):
    with pytest.raises(InputError, match=message):
        fadenet.fit(SCENARIO, log, **options)


def reports(name, values):
    rows = pd.DataFrame({"time": 600 * np.arange(len(values)), name: values})
    return rows.assign(sender="a", receiver="b")


@pytest.mark.parametrize(
    ("name", "scale", "columns"),
    [("pdr", 1, {}), ("PRR", 100, {}), ("quality", 1, {"ratio": "quality"})],
)
def test_delivery_ratios_give_the_loss(recovers, name, scale, columns):
    ratios = np.random.default_rng(0).binomial(50, 0.7, 400) / 50
    found = fadenet.fit(SCENARIO, reports(name, [*scale * ratios, None]), link_log=columns)
    assert found.values["links.loss"].value == pytest.approx(1 - ratios.mean())
    recovers(found, "links.loss", 0.3, 0.02)
    assert found.read_report.used == 400


@pytest.mark.parametrize(
    ("values", "lacking"),
    [
        ([0.4, 0.6], []),
        ([0.4, 0.6], [7]),
        (["yes", "no"], [7]),
        (["40%", "60%"], [7]),
        ([4, 6], []),
    ],
)
def test_an_unread_column_may_not_contradict_the_loss(values, lacking, tmp_path):
    log = reports("quality", values * 15).drop(lacking)
    log.to_csv(tmp_path / "log.csv", index=False)
    for given_as in (log, tmp_path / "log.csv"):
        with pytest.raises(InputError, match=r"'quality'.*ratio=NAME.*delivered=true"):
            fadenet.fit(SCENARIO, given_as)
    found = fadenet.fit(SCENARIO, log, link_log={"delivered": True})
    assert found.values["links.loss"].value == len(lacking) / 29


def test_a_few_messages_that_all_arrive_show_no_perfect_link():
    loss = fadenet.fit(SCENARIO, link(delivered=[1] * 20)).values["links.loss"]
    assert loss.value == 0 and loss.stderr == pytest.approx(stats.beta(1, 21).std())


@pytest.mark.parametrize("wrap", [8, 256, 1000])
@pytest.mark.parametrize("loss", [0.003, 0.3])
@pytest.mark.parametrize("flagged", [False, True])
def test_sequence_numbers_that_come_round_again_are_refused(wrap, loss, flagged):
    log = link(delivered=arrivals(loss, count=3000))
    log = log if flagged else log[log.delivered].drop(columns="delivered")
    with pytest.raises(InputError, match=r"the sequence number goes back.*wrap="):
        fadenet.fit(SCENARIO, log.assign(sequence=log.sequence % wrap))


def test_the_times_of_messages_may_wrap_too():
    log = link(delivered=arrivals(0.3, count=500))
    heard = log[log.delivered].drop(columns="delivered")
    timed = heard.drop(columns="sequence").assign(time=(100 * heard.sequence - 20_000) % 2**32)
    with pytest.raises(InputError, match="wrap=4294967296"):
        fadenet.fit(SCENARIO, timed)
    found = fadenet.fit(SCENARIO, timed, link_log={"wrap": 2**32}).values["links.loss"]
    assert found.value == fadenet.fit(SCENARIO, heard).values["links.loss"].value


def test_a_code_for_no_rssi_is_neither_a_gain_nor_a_loss():
    rssi = -70 + 3 * scatter(0, 0)[0, :500]
    rssi[50::100] = 127
    found = fadenet.fit(SCENARIO, link(rssi=rssi))
    assert found.values["links.loss"].value == 0
    assert found.values["links.fading.sigma_db"].value == pytest.approx(3, rel=4 / np.sqrt(1000))


def test_measured_links_go_where_they_take_effect():
    log = link(
        delivered=arrivals(0.3, count=500), gain=stats.rayleigh.rvs(size=500, random_state=0)
    )
    atc = SCENARIO.to_dict()["estimators"]["atc"]
    tables = {"a.b": {"noise_variance": 0.01, "threshold": 0.2}, "ideal": {}}
    own = SCENARIO.replace({"estimators": {k: atc | {"links": x} for k, x in tables.items()}})
    found = fadenet.fit(own, log)
    shared = fadenet.fit(SCENARIO.replace({"links": tables["a.b"]}), log).scenario
    assert found.scenario.links_of("a.b") == shared.links != own.links_of("a.b")
    assert found.scenario.links_of("ideal") == found.scenario.links == SCENARIO.links
    assert sum("those of 'a.b'" in x or "unfitted: 'ideal'" in x for x in found.notes) == 2
    with pytest.raises(InputError, match="remove the empty links table"):
        fadenet.fit(SCENARIO.replace({"estimators.atc.links": {}}), log)
