"""Frozen checkpoints of a study with a user's parts. The text of these parts is frozen too."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray

import fadenet

LIMIT = 0.5
pytestmark = pytest.mark.filterwarnings("ignore:.*the work done there is kept")


class Clipped(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step * np.clip(d - u @ w, -LIMIT, LIMIT) * u


class Flicker(fadenet.Fading):
    def draw(self, rng):
        return 0.9 + 0.2 * rng.random()

    def moment(self, order, threshold):
        return (1.1 ** (order + 1) - 0.9 ** (order + 1)) / (0.2 * (order + 1))


def study(**options):
    case = fadenet.load(Path(__file__).with_name("study.toml"))
    changes = {"estimators.atc.rule": Clipped(step=0.05), "links.fading": Flicker(mean=0.95)}
    return fadenet.sweep(case.replace(changes), **options)


def copy_of(format, folder):
    """It holds the first point."""
    return shutil.copy(Path(__file__).with_name(f"own_study_{format}.npz"), folder)


@pytest.mark.parametrize("format", [1, 2])
def test_a_study_goes_on(format, tmp_path):
    told = []
    resumed = study(checkpoint=copy_of(format, tmp_path), progress=told.append)
    xarray.testing.assert_allclose(resumed, study(), rtol=1e-9)
    assert told[0] > 0


@pytest.mark.parametrize("format", [1, 2])
def test_an_edited_method_is_refused(format, tmp_path, monkeypatch):
    monkeypatch.setattr(Clipped, "increment", lambda self, w, u, d: self.step * (d - u @ w) * u)
    with pytest.raises(fadenet.InputError, match="another version of your own"):
        study(checkpoint=copy_of(format, tmp_path))


def test_format_1_says_what_it_cannot_tell(tmp_path):
    with pytest.warns(UserWarning, match="did not record the helpers and values"):
        study(checkpoint=copy_of(1, tmp_path))
