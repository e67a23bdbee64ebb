"""Tours against all permutations, and reordered scenarios against the original."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from theory.lms_networks import plain, predicted

import fadenet
from fadenet.verbs.design.reordering import reordered
from fadenet.verbs.design.tour import cheap_tour, tour_cost

ANGLES = 2 * np.pi / 7 * np.array([0, 3, 6, 2, 5, 1, 4])
CIRCLE = 2 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
RANGE = {"low": 0.01, "high": 0.1}


@given(seed=st.integers(0, 1000), size=st.integers(3, 7))
def test_a_tour_of_points_is_the_shortest(seed, size):
    points = np.random.default_rng(seed).random((size, 2))
    costs = np.linalg.norm(points[:, None] - points, axis=2)
    tours = (np.array([0, *rest]) for rest in itertools.permutations(range(1, size)))
    shortest = min(tour_cost(costs, tour) for tour in tours)
    assert tour_cost(costs, cheap_tour(costs)) == pytest.approx(shortest)


@given(seed=st.integers(0, 1000), size=st.integers(3, 20))
def test_a_tour_takes_no_missing_hop_and_is_no_worse(seed, size):
    rng, present = np.random.default_rng(seed), np.arange(size)
    costs = np.where(rng.random((size, size)) < 0.5, rng.random((size, size)), np.inf)
    costs[present, np.roll(present, -1)] = rng.random(size)
    tour = cheap_tour(costs)
    assert (
        sorted(tour) == list(present)
        and tour_cost(costs, tour) <= tour_cost(costs, present) + 1e-12
    )


@given(order=st.permutations(range(5)), variant=st.integers(0, 2))
def test_every_node_keeps_its_settings(order, variant):
    powers = np.arange(1.0, 6)
    scenario = plain(
        "atc",
        nodes=5,
        step=[RANGE, powers / 50, 0.05][variant],
        topology=["star", "ring", {"kind": "geometric", "radius": 0.7}][variant],
        model__noise_variance=RANGE,
        model__noise={"kind": "student-t", "degrees_of_freedom": powers + 3},
        model__regressor_covariance=[
            {"eigenvalue_spread": powers, "trace": {"low": 1, "high": 2}},
            powers[:, None, None] * np.eye(2) / 3,
            {"low": 0.5, "high": 2},
        ][variant],
        estimators__lms__weights=[
            "hastings",
            0.5 * np.eye(5) + 0.5 * np.roll(np.eye(5), 1, axis=1),
            "uniform",
        ][variant],
        links={
            "noise_variance": RANGE,
            "loss": [{"per_link": [[0, 1, 0.5], [1, 2, 0.4]], "default": 0.1}, RANGE, powers / 9][
                variant
            ],
            "fading": {"kind": "nakagami", "shape": 10 * powers, "mean": {"low": 0.9, "high": 1}},
            "path_loss": {"exponent": 1, "reference_distance": 0.3} if variant == 2 else None,
        },
    )
    moved = reordered(scenario, np.array(order))
    assert moved.network.nodes == tuple(map(str, order))
    assert predicted(moved)["msd"] == pytest.approx(predicted(scenario)["msd"][order], rel=1e-9)


def test_a_ring_goes_round_a_circle_and_its_steps_stay_with_their_nodes():
    links = {"path_loss": {"exponent": 2}, "receiver": "mean-gain", "noise_variance": 1e-4}
    scenario = plain(
        "incremental", 7, network__positions=CIRCLE, model__noise_variance=RANGE, links=links
    )
    design = fadenet.design(scenario, only="order,node-steps")
    found, improved = design.sel(estimator="lms"), fadenet.improved_scenario(design)
    order = np.array(improved.network.nodes, int)
    assert np.cos(np.diff(ANGLES[order])) == pytest.approx(np.cos(2 * np.pi / 7))
    assert (found.ring_place.values[order] == np.arange(7)).all()
    assert (found.improved_step.values[order] == improved.estimators["lms"].rule.step).all()
    assert predicted(improved)["network_msd"] == pytest.approx(found.improved_msd.item())
    assert found.search_gain_db.sel(search="order") > 3


def test_a_ring_avoids_a_bad_link_and_leaves_other_estimators_alone():
    noise = {"per_link": [[1, 2, 0.1]], "default": 1e-4, "symmetric": True}
    other = {"strategy": "atc", "rule": {"kind": "lms", "step": [0.1, 0.2, 0.05, 0.02]}}
    scenario = plain(
        "incremental", topology="complete", links__noise_variance=noise, estimators__other=other
    )
    improved = fadenet.improve(scenario, only="order")
    assert abs(improved.network.nodes.index("1") - improved.network.nodes.index("2")) == 2
    before, after = (
        fadenet.predict(s, curves=False).network_msd.values for s in (scenario, improved)
    )
    assert after[0] < before[0] / 10 and after[1] == pytest.approx(before[1])


def test_values_drawn_for_each_link_keep_the_order():
    links = {"noise_variance": RANGE | {"each": "link"}}
    scenario = plain("incremental", nodes=7, network__positions=CIRCLE, links=links)
    design = fadenet.design(scenario, only="order")
    assert "drawn for each link" in design.skipped.sel(search="order").item()
    assert fadenet.improved_scenario(design) == scenario
