"""Paired differences between estimators, against their scatter over seeds and each run's errors."""

import numpy as np
import pytest
from table import estimator, scenario

import fadenet
from fadenet.engine import execute
from fadenet.simulation.experiment import Experiment

PAIR = scenario(
    estimator("lms", "atc", step=0.05), estimator("lms", "atc", step=0.06), iterations=150, tail=20
)


def test_up_to_the_number_of_groups_it_is_that_of_the_runs_themselves(tmp_path):
    experiment = Experiment(PAIR, curves=False)
    a, b = np.array(
        [
            [execute(x, experiment.launch(first=k, runs=1))[x.network][0, 0] for k in range(21)]
            for x in experiment.programs.values()
        ]
    )
    expected = 10 / np.log(10) * np.std(a / a.mean() - b / b.mean(), ddof=1) / 21**0.5
    for found in (
        fadenet.simulate(PAIR, 21),
        fadenet.simulate(PAIR, 21, checkpoint=tmp_path / "x"),
    ):
        assert found.paired_db[0, 1] == pytest.approx(10 * np.log10(a.mean() / b.mean()))
        np.testing.assert_allclose(found.paired_db_stderr, [[0, expected], [expected, 0]])


def test_it_matches_the_scatter_over_seeds_and_is_far_under_the_unpaired_one():
    found = fadenet.sweep(PAIR, {"simulation.seed": list(range(100))}, 700, only="simulation")
    pair = found.isel(estimator=0, baseline=1)
    scatter = pair.paired_db.std(ddof=1)
    assert abs(pair.paired_db_stderr.mean() / scatter - 1) < 4 / np.sqrt(2 * 99)
    assert scatter < 0.3 * 4.34 * (pair.network_msd_stderr / pair.network_msd).mean()
