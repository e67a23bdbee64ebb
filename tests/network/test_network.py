import networkx as nx
import numpy as np
import pytest
import table
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from table import estimator, scenario

import fadenet
from fadenet.network.topologies import Grid, within_radius


def edges(graph):
    return {frozenset(map(int, edge)) for edge in graph.edges}


@pytest.mark.parametrize(
    ("topology", "peer"),
    [
        ("ring", nx.cycle_graph(12)),
        ("line", nx.path_graph(12)),
        ("star", nx.star_graph(11)),
        ("complete", nx.complete_graph(12)),
        ("grid", nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))),
        ({"kind": "erdos-renyi", "probability": 1}, nx.complete_graph(12)),
    ],
)
def test_topologies_equal_networkx(topology, peer):
    assert edges(fadenet.Network(nodes=12, topology=topology).to_networkx()) == edges(peer)


def test_a_geometric_graph_equals_networkx():
    graph = fadenet.Network(nodes=60, topology={"kind": "geometric", "radius": 0.2}).to_networkx()
    assert edges(graph) == edges(
        nx.random_geometric_graph(60, 0.2, pos=dict(graph.nodes(data="pos")))
    )


def test_erdos_renyi_has_its_mean_degree():
    graph = fadenet.Network(
        nodes=50_000, topology={"kind": "erdos-renyi", "probability": 1e-4}
    ).graph()
    expected = 1e-4 * 50_000 * 49_999 / 2
    assert abs(len(graph) / 2 - expected) < 4 * expected**0.5


@given(st.integers(1, 9), st.floats(0, 1), st.booleans(), st.integers(0, 99))
def test_any_networkx_graph(count, probability, directed, seed):
    peer = nx.gnp_random_graph(count, probability, seed, directed).to_directed()
    network = fadenet.Network.parse(peer)
    assert set(network.to_networkx().to_directed().edges) == set(peer.edges)
    labels = network.graph().components()
    groups = {frozenset(np.flatnonzero(labels == label)) for label in labels}
    assert groups == set(map(frozenset, nx.strongly_connected_components(peer)))


def test_networkx_labels_become_names():
    case = scenario(estimator("lms", "atc"), network=nx.grid_2d_graph(2, 2))
    assert fadenet.predict(case).node.values.tolist() == ["(0, 0)", "(0, 1)", "(1, 0)", "(1, 1)"]


def matrix(weights, network=table.MESH, model=None):
    case = scenario(estimator("lms", "atc") | {"weights": weights}, network=network, model=model)
    graph = case.network.graph()
    wiring = case.plans(graph, case.world(graph).sensing)["0"].wiring
    a = np.diag(wiring.own_weights.values)
    a[graph.receivers, graph.senders] = wiring.weights.values
    return a


NOISY = table.REGRESSION | {"regressor_covariance": 1, "noise_variance": [1, 2, 4, 1, 2]}


@pytest.mark.parametrize(
    ("weights", "row"),
    [  # of node 0, which hears node 1 (of degree 2) and node 3 (of degree 3)
        (None, [5 / 12, 1 / 3, 0, 1 / 4, 0]),
        ("uniform", [1 / 3, 1 / 3, 0, 1 / 3, 0]),
        ("relative-degree", [0.3, 0.3, 0, 0.4, 0]),
        ("relative-variance", [0.4, 0.2, 0, 0.4, 0]),
        ("hastings", [7 / 12, 1 / 6, 0, 1 / 4, 0]),
    ],
)
def test_weights_by_hand(weights, row):
    np.testing.assert_allclose(matrix(weights, model=NOISY)[0], row)


def test_hastings_weighs_each_node_by_its_precision_in_the_long_run():
    precision = 1 / np.array(NOISY["noise_variance"])
    np.testing.assert_allclose(precision @ matrix("hastings", model=NOISY), precision)


def test_metropolis_mixes_as_published():
    pairs = ["12", "23", "34", "15", "28", "24", "56", "57", "37", "48", "67", "78", "27"]
    a = matrix("metropolis", {"nodes": list("12345678"), "edges": [tuple(pair) for pair in pairs]})
    assert np.linalg.norm(a - 1 / 8, 2) == pytest.approx(0.8126, abs=5e-5)


def test_a_matrix_is_read_by_rows():
    given = [[0.9, 0.1], [0.4, 0.6]]
    np.testing.assert_allclose(matrix(given, {"nodes": 2, "topology": "line"}), given)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"topology": "geometric", "radius": 30, "side": 100},
            'write topology = { kind = "geometric", radius = 30, side = 100 }',
        ),
        ({"topology": Grid(columns=3), "spacing": 5}, '"grid", columns = 3, spacing = 5 }'),
        ({"topology": "erdos-renyi"}, '{ kind = "erdos-renyi", probability = ... }'),
        ({"topology": {"kind": "geometric", "radius": 30}}, "topology.side: this is required"),
    ],
)
def test_a_misplaced_or_forgotten_setting_of_a_topology_is_explained(keys, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.Network(nodes=9, **keys)


@pytest.mark.parametrize("shape", [(30,), (9, 9), (4, 4, 4)])
@pytest.mark.parametrize("spacing", [0.1, 0.7, 25])
def test_a_small_network_has_the_links_of_a_tree_even_at_the_very_radius(shape, spacing):
    positions = 0.1 + spacing * np.argwhere(np.ones(shape))
    for radius in spacing * np.sqrt([1, 2, 4, 5]):
        pairs = within_radius(positions, radius).tolist()
        assert {*map(tuple, pairs)} == KDTree(positions).query_pairs(radius)
