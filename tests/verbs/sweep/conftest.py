import pytest
from small_scenarios import RING, scenario

from fadenet.verbs.sweep import batches


@pytest.fixture
def ring():
    return scenario(RING)


@pytest.fixture
def small_batches(monkeypatch):
    """Of 16 runs, so that a quick simulation has many."""
    monkeypatch.setattr(batches, "_LEAST_EFFORT", 1)
    monkeypatch.setattr(batches, "_BLOCK", 16)
    monkeypatch.setattr(batches, "_MOST_EFFORT", 1)
    monkeypatch.setattr(batches, "_EFFORT_PER_SUM", 0)
