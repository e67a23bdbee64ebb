"""Scenarios: what is refused and how, and what is accepted."""

import copy
import tomllib
import weakref

import jsonschema
import numpy as np
import pydantic
import pytest
import table
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import CASES, ROOT
from table import estimator, scenario

import fadenet

ADAPTIVE = scenario(estimator("lms", "atc"), links=table.LINKS["fading"])
BAYESIAN = scenario(estimator("kalman", "atc"))
FILES = [*CASES.glob("*.toml"), *(ROOT / "src/fadenet/examples").glob("*.toml")]
NOT_DEFINITE = [[1, 2, 0], [2, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("links.noise_varience", 1, "unknown key; did you mean 'noise_variance'"),
        ("simulaton", {}, "did you mean 'simulation'"),
        ("estimators.0.strategy", "ATC", "did you mean 'atc'"),
        ("estimators.0.strategy", "diffusion", "say which diffusion"),
        ("estimators.0.rule.kind", "MyRule", "--plugin"),
        ("estimators.0.rule.kind", "lsm", "found 'lsm'; did you mean 'lms'"),
        ("estimators.0.rule.step", -0.1, "found -0.1; expected a number above 0"),
        (
            "estimators.0.rule.step",
            [0.1, 0.1],
            "found 2 values; expected one, or one for each of the 5",
        ),
        ("estimators.0.rule.step", "0.1", "found '0.1'; expected a number"),
        ("estimators.0.rule.step", None, "required"),
        ("estimators.0.rule", "kalman", "does not fit a regression model"),
        (
            "estimators.0.weights",
            np.full((5, 5), 0.2),
            "node 0 gives weight to node 2, which it does not",
        ),
        ("estimators.0.weights", 0.9 * np.eye(5), "sums to 0.9"),
        ("estimators.0.coupling", 2, "this is for the strategy"),
        ("model.parameter", [1, np.nan, 0], r"found nan at \[1\]; expected a finite number"),
        ("model.parameter", [1, "1+2i", 0], 'such as 0.5 or "1.2j"'),
        ("model.parameter", np.ones(5000), "the limit is 4,096"),
        (
            "model.regressor_covariance",
            NOT_DEFINITE,
            "eigenvalue -1; expected a positive semi-definite",
        ),
        ("model.regressor_covariance", np.tri(3), "expected a symmetric matrix"),
        ("model.regressor_covariance", np.eye(2), "found 2×2; expected 3×3"),
        ("model.regressor_covariance", [[1, 0], [0]], "rows of different lengths"),
        ("model.noise_variance", True, "found True; expected a number"),
        ("links.loss", 20, "expected a number from 0 to 1"),
        ("links.loss", {"per_link": [[0, 2, 0.5]]}, "no link 0 → 2"),
        ("links.loss", {"per_link": [[0, 1, 0.5]]}, "no value for the link 1 → 0"),
        ("links.loss", {"per_link": [[0, 1, 0.5], [1, 0, 2]]}, r"per_link\[1\]: found 2"),
        ("links.fading", {"kind": "moments", "mean": 1, "second_moment": 0.5}, "at least mean²"),
        ("links.delay", 1.5, "a whole number"),
        ("network.nodes", 10**9, "expected 1 to 1,000,000"),
        ("network.nodes", ["a", "b", "a"], "'a' 2 times"),
        ("network.edges", [[0, 5]], "there is no node 5; expected 0 to 4"),
        ("network", {"nodes": 10**5, "topology": "complete"}, "the limit is 20,000,000"),
        ("network", {"nodes": 10**5, "topology": {"kind": "geometric", "radius": 2}}, "the limit"),
        ("simulation.tail", 13, "found 13; expected at most iterations, 12"),
        ("simulation.iterations", 10**12, "less than or equal to 10000000"),
    ],
)
def test_bad_input_names_the_key_and_the_cause(key, value, message):
    with pytest.raises(fadenet.InputError, match=message) as error:
        ADAPTIVE.replace({key: value})
    assert error.value.key.startswith(key)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"links.noise_variance": 0.1}, "links.noise_variance: .*posteriors travel as packets"),
        ({"links.fading": "rayleigh"}, "links.threshold: .*give the threshold"),
        ({"estimators.0.strategy": "cta"}, "for adaptive rules"),
        (
            {"estimators.0.strategy": "consensus", "estimators.0.weights": "uniform"},
            "columns sum to 1",
        ),
        (
            {"estimators.0.strategy": "consensus", "estimators.0.measurements": "neighbours"},
            "twice",
        ),
        ({"estimators.0.strategy": "random-exchange", "network.directed": True}, "two-way"),
        ({"estimators.0.strategy": "flooding", "estimators.0.rule.sends": "mean"}, "means"),
        ({"estimators.0.weights": "adaptive"}, "not posteriors"),
        ({"model.sensor": {"kind": "range", "noise_variance": 1}}, "not linear"),
        ({"model.sensor.matrix": [[1, 0]]}, "model.sensor.matrix: found 2 columns; expected 3"),
        ({"model.sensor.noise_variance": -1}, "at least 0"),
        (
            {"model.motion.transition": np.eye(2)},
            "model.motion.transition: found 2×2; expected 3×3",
        ),
        ({"model.prior.covariance": NOT_DEFINITE}, "model.prior.covariance: .*semi-definite"),
    ],
)
def test_meaningless_filters_are_refused_with_the_reason(changes, message):
    with pytest.raises(fadenet.InputError, match=message):
        BAYESIAN.replace(changes)


def test_replace_takes_wildcards_and_entries():
    case = scenario(estimator("lms", "atc"), estimator("rls", "atc"), estimator("nlms", "cta"))
    changed = case.replace({"estimators.*.rule.step": 0.3, "model.parameter[1]": 7})
    assert [getattr(e.rule, "step", None) for e in changed.estimators.values()] == [0.3, None, 0.3]
    assert changed.model.parameter.tolist() == [0.6, 7, 0.5]
    with pytest.raises(fadenet.InputError, match=r"expected at most \[2\]"):
        case.replace({"model.parameter[3]": 7})


def test_too_many_particles_are_refused_before_any_tracing():
    with pytest.raises(fadenet.InputError, match=r"estimators\.0\.rule: .* the limit is 8 GiB"):
        scenario(
            estimator("particle", "atc", particles=10**7),
            network={"nodes": 200, "topology": "ring"},
        )


def test_constructors_give_the_same_messages():
    with pytest.raises(fadenet.InputError, match=r"^fading.kind: found 'rayleig'; did you mean"):
        fadenet.Links(fading="rayleig")


def test_a_file_is_named_with_its_fault(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text("[network]\nnodes = \n")
    with pytest.raises(fadenet.InputError, match=r"study.toml: found invalid TOML.*line 2"):
        fadenet.load(path)


def test_a_file_saved_on_windows(tmp_path):
    text = (CASES / "mesh.toml").read_text().replace("\n", "\r\n")
    (tmp_path / "mesh.toml").write_bytes(text.encode("utf-8-sig"))
    assert fadenet.load(tmp_path / "mesh.toml") == fadenet.load(CASES / "mesh.toml")


def test_a_scenario_keeps_its_own_copy_of_arrays():
    parameter = np.ones(3)
    case = ADAPTIVE.replace({"model.parameter": parameter})
    parameter[0] = np.nan
    assert case.model.parameter.tolist() == [1, 1, 1]


def test_drawn_profiles_do_not_follow_the_simulations_seed():
    assert fadenet.predict(ADAPTIVE).msd.equals(
        fadenet.predict(ADAPTIVE.replace({"simulation.seed": 7})).msd
    )


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(fadenet.json_schema())
    return jsonschema.Draft202012Validator(fadenet.json_schema())


@pytest.mark.parametrize(
    "path", [p for p in FILES if not p.with_suffix(".py").exists()], ids=lambda p: p.stem
)
def test_the_schema_accepts_our_files_but_not_a_misspelling(path, validator):
    data = tomllib.loads(path.read_text())
    validator.validate(data)
    assert not validator.is_valid(data | {"model": data["model"] | {"noise_varience": 1}})


@pytest.mark.parametrize(("rule", "strategy", "links"), table.TRIPLES[::5])
def test_plain_data_round_trips_and_fits_the_schema(rule, strategy, links, validator):
    case = scenario(estimator(rule, strategy), links=table.LINKS[links])
    assert fadenet.Scenario.parse(case.to_dict()) == case
    validator.validate(case.to_dict())


def paths_in(data, path=()):
    yield path
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(min(len(data), 2)):
            yield from paths_in(data[key], (*path, key))


JUNK = st.sampled_from(
    [None, True, 0, -1, 1, 2, 0.5, 1e-300, 1e300, np.nan, np.inf, "", "ring", "1j", [], [[]], [0],
     [1, 2], [[1, 2]], [[1.0]], ["a"], [{}], {}, {"kind": 3},
     {"low": 0, "high": 1}, {"per_link": []}]
)  # fmt: skip
PLAIN = [
    scenario(
        estimator(rule, strategy), links=table.LINKS[links], iterations=3, tail=1, runs=1
    ).to_dict()
    for rule, strategy, links in table.TRIPLES[::3]
]


@settings(max_examples=400)
@given(st.sampled_from(PLAIN), st.data())
def test_any_damage_gets_a_message_or_runs(plain, data):
    *path, last = data.draw(st.sampled_from(list(paths_in(plain))[1:]))
    holder = damaged = copy.deepcopy(plain)
    for key in path:
        holder = holder[key]
    holder[last] = data.draw(JUNK)
    try:
        case = fadenet.Scenario.parse(damaged).replace({"simulation": {"iterations": 2, "runs": 1}})
        many = getattr(case.estimators["0"].rule, "particles", 0) > 100
        result = fadenet.simulate(case, device="cpu" if many else "numpy")
    except fadenet.InputError as error:
        assert error.key
    else:
        assert result.msd.shape == (1, result.sizes["node"])


def drawn_scenario():
    model = {"kind": "regression", "parameter": {"taps": 6}, "noise_variance": 0.1}
    return fadenet.Scenario.parse(
        {
            "network": {"nodes": 4, "topology": "ring"},
            "model": model | {"regressor_covariance": {"eigenvalue_spread": 5}},
            "links": {"loss": 0.1},
            "estimators": {"a": {"strategy": "incremental", "rule": {"kind": "lms", "step": 0.01}}},
            "simulation": {"iterations": 20, "runs": 2},
        }
    )


def test_drawn_covariances_are_factorised_once_for_a_whole_study(monkeypatch):
    qr, calls = np.linalg.qr, []
    monkeypatch.setattr(np.linalg, "qr", lambda x: calls.append(x.shape) or qr(x))
    fadenet.sweep(drawn_scenario(), {"links.loss": [0.1, 0.2, 0.3]})
    assert calls.count((4, 6, 6)) == 1


def test_remembered_tables_go_with_their_scenario():
    scenario = drawn_scenario()
    graph = scenario.network.graph()
    world = scenario.world(graph)
    held = graph, graph.ring(), world, scenario.channel("a", graph, world.sensing)
    references = list(map(weakref.ref, held))
    del scenario, graph, world, held
    assert [reference() for reference in references] == [None] * 4


def test_a_copy_with_other_settings_has_tables_of_its_own():
    network = drawn_scenario().network
    assert len(network.graph()) == 8
    assert len(network.model_copy(update={"nodes": 5}).graph()) == 10


def test_a_nested_part_is_checked_once_and_explained_either_way():
    checks = []

    class Counted(fadenet.Links):
        @pydantic.model_validator(mode="after")
        def _count(self):
            checks.append(self.loss)
            return self

    class Holder(fadenet.Links):
        inner: Counted

    Holder(inner={"loss": 0.5})
    assert checks == [0.5]
    for build in (Holder.parse, lambda settings: Holder(**settings)):
        with pytest.raises(fadenet.InputError, match=r"^inner\.loss: found 2; expected a number"):
            build({"inner": {"loss": 2}})


def test_limits_are_named_before_anything_large_is_read_or_built(tmp_path, monkeypatch):
    with (tmp_path / "large.toml").open("wb") as file:
        file.truncate(257 << 20)
    with pytest.raises(fadenet.InputError, match="toml: the file is over the limit of 256 MiB"):
        fadenet.load(tmp_path / "large.toml")
    drawn = drawn_scenario()
    monkeypatch.delattr(fadenet.Network, "graph")
    with pytest.raises(fadenet.InputError, match=r"estimators\.a: .* for flooding is 5,000"):
        drawn.replace({"network.nodes": 5001, "estimators.a.strategy": "flooding"})


@pytest.mark.parametrize("value", ["[" * 5000, "1" * 5000], ids=["brackets", "digits"])
def test_endless_toml_is_refused_in_words(value, tmp_path):
    (tmp_path / "odd.toml").write_text(f"x = {value}")
    with pytest.raises(fadenet.InputError, match="found invalid TOML"):
        fadenet.load(tmp_path / "odd.toml")


def test_what_is_remembered_of_a_scenario_cannot_be_changed_in_place():
    case = fadenet.Scenario(
        network={"nodes": ["a", "b"], "edges": [["a", "b"]], "positions": np.eye(2)},
        model={"kind": "regression", "parameter": np.ones(2), "noise_variance": [1, 2]},
        links={"loss": {"per_link": [["a", "b", 0.1]], "default": 0.2}},
        estimators={"it": {"strategy": "atc", "rule": {"kind": "lms", "step": 0.01}}},
    )
    network, model = case.network, case.model
    lists = network.nodes, network.edges, case.links.loss.per_link
    for sequence in (*lists, network.positions, model.parameter, model.noise_variance):
        with pytest.raises((TypeError, ValueError)):
            sequence[0] = sequence[-1]
