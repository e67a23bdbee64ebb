"""A table of delivery is read back as the links' losses."""

import numpy as np
import pytest
from small_scenarios import RING, scenario

from fadenet.verbs.live.delivery import write_delivery

NAMES = [
    *("-a", "=1+1", "+x", "@home", "-3", "'-b", "'c", "007", "1e5", "#a", "a,b", "a;b", 'a"b'),
    *("NA", "null", "nan", "total", "Küche", "a b", "2024-01-01", "true", "sender"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_any_name_is_read_back(tmp_path, name):
    names, path = ["p", "-P", "-p", name], tmp_path / "delivery.csv"
    links = [(a, names[k - 1], 10, k + 1) for k, a in enumerate(names)]
    write_delivery(path, links)
    table = {"file": path, "sender": "sender", "receiver": "receiver"}
    loss = table | {"columns": "delivery", "complement": True, "default": 0}
    found = scenario(RING, {"network.nodes": names, "links.loss": loss}).links.loss.per_link
    assert [link[:2] for link in found] == [link[:2] for link in links]
    np.testing.assert_allclose([link[2] for link in found], [0.9, 0.8, 0.7, 0.6])
    if name not in ("'-b", "total"):  # which only the network tells from -b, and from a sum
        assert set(scenario(RING, {"network.nodes": table}).network.nodes) == set(names)
