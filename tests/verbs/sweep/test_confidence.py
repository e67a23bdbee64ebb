"""Running until the network's MSD is known well enough."""

import numpy as np
import pytest
import xarray
from small_scenarios import RING, scenario

import fadenet

STEP = "estimators.ring.rule.step"


def test_it_stops_soon_after_it_may_and_equals_a_simulation_of_those_runs(ring):
    found = fadenet.run(ring, confidence=0.05)
    runs = found.runs_used.item()
    assert found.confidence_reached and 0.04 < found.half_width_db <= 0.05 and runs > 64
    assert found.attrs["runs"] == fadenet.scenario_of(found).simulation.runs == runs
    plain = fadenet.simulate(ring, runs)
    xarray.testing.assert_allclose(found[list(plain)], plain, rtol=1e-8)
    assert fadenet.run(ring, confidence=0.05, threads=1).identical(found)


def test_the_interval_covers_the_truth_95_times_in_100(ring):
    ring = ring.replace({"simulation.tail": 20})
    found = fadenet.sweep(ring, {"simulation.seed": range(400)}, confidence=0.2)
    assert found.confidence_reached.all() and (found.runs_used > 64).mean() > 0.9
    misses = abs(10 * np.log10(found.network_msd / found.theory_network_msd)) > found.half_width_db
    assert abs(misses.mean() - 0.05) < 3 * np.sqrt(0.05 * 0.95 / 400)


ALONE = {"estimators.ring.strategy": "isolated", "simulation.tail": 20}
HEAVY = {
    "a large step": ALONE | {STEP: 0.45},
    "a fading ring": {STEP: 0.1, "links.fading": {"kind": "nakagami", "shape": 2.0, "mean": 1.0}},
    "rare impulses": {"model.noise": {"kind": "impulsive", "probability": 1e-4, "ratio": 1e5}},
    "student's noise": {"model.noise": {"kind": "student-t", "degrees_of_freedom": 3}},
}


@pytest.mark.parametrize("case", HEAVY)
def test_intervals_cover_the_truth_under_heavy_tails(case):
    found = fadenet.sweep(scenario(RING, HEAVY[case]), {"simulation.seed": range(200)}, runs=128)
    gaps, most = abs(found.network_msd - found.theory_network_msd), 0.05 + 3 * 0.0154
    assert (gaps > 1.96 * found.network_msd_stderr).mean() < most
    assert found.widening.median() > 1.3


@pytest.mark.parametrize(
    "changes",
    [
        {},
        ALONE | {"simulation.tail": 1},
        {STEP: 0.003},
        {"model.jumps": [{"iteration": 150, "parameter": [-0.6, 0.8]}]},
        {"links.fading": {"kind": "rayleigh", "mean": 0.7}},
    ],
)
def test_light_tails_keep_the_usual_standard_errors(changes):
    found = fadenet.sweep(
        scenario(RING, changes), {"simulation.seed": range(40)}, only="simulation"
    )
    assert found.widening.median() == 1 and found.widening.mean() < 1.02


def test_a_confidence_that_is_claimed_is_reached():
    study, seeds = scenario(RING, HEAVY["a large step"]), {"simulation.seed": range(20)}
    found = fadenet.sweep(study, seeds, confidence=0.5, max_runs=10_000)
    gaps = abs(10 * np.log10(found.network_msd / found.theory_network_msd))
    assert (gaps > 0.5).sum() > 5 and (found.confidence_reached & (gaps > 0.5)).sum() <= 1


def test_each_point_stops_for_its_own_reason(ring):
    told = []
    found = fadenet.sweep(
        ring, {STEP: [0.1, 0.01, 3.0]}, confidence=0.1, max_runs=500, progress=told.append
    ).squeeze()
    assert found.confidence_reached.values.tolist() == [True, False, False]
    assert found.runs_used[0] < 500 and found.runs_used[1:].values.tolist() == [500, 64]
    assert found.half_width_db[1] > 0.1 and found.diverged[2] and found.half_width_db[2].isnull()
    assert sum(told) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 0}, "half-width in dB"),
        ({"confidence": np.nan}, "half-width in dB"),
        ({"confidence": 0.1, "max_runs": 10}, "from 64"),
        ({"max_runs": 1000}, "give one too"),
        ({"confidence": 0.1, "only": "theory"}, "theory has no runs"),
    ],
)
def test_bad_requests_are_refused(ring, options, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.sweep(ring, {STEP: [0.1]}, **options)
