"""Running until the network's MSD is known well enough."""

import numpy as np
import pytest
import xarray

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
        ({"confidence": 0.1, "only": "theory"}, "theory is exact"),
    ],
)
def test_bad_requests_are_refused(ring, options, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.sweep(ring, {STEP: [0.1]}, **options)
