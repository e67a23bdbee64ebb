from paths import CASES

import fadenet


def test_a_scenario_shows_as_a_few_lines():
    lines = repr(fadenet.load(CASES / "mesh.toml")).splitlines()
    assert len(lines) == 10 and max(map(len, lines)) < 130
    assert "    atc_ideal: atc, lms(step=0.08), weights=uniform, links=ideal" in lines
