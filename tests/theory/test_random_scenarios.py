"""A sample of the scenarios on which the benchmark measures the approximations."""

import runpy

import numpy as np
import pytest
from paths import ROOT

import fadenet

BENCHMARKS = ROOT / "benchmarks"


@pytest.mark.parametrize("seed", [2, 9, 14, 16, 17, 26])
def test_a_random_scenario_is_within_its_tolerance(seed, draw):
    result = fadenet.run(draw(seed), runs=64, curves=False)
    gap = 10 * np.log10(result.theory_network_msd / result.network_msd)
    assert abs(gap) < 0.3


@pytest.fixture(scope="module")
def draw():
    return runpy.run_path(str(BENCHMARKS / "random_scenarios.py"))["random_scenario"]
