import pytest
from small_scenarios import RING, scenario

from fadenet.studies import pieces


@pytest.fixture
def ring():
    return scenario(RING)


@pytest.fixture
def small_pieces(monkeypatch):
    """Of 16 runs, so that a quick simulation has many."""
    monkeypatch.setattr(pieces, "_LEAST_EFFORT", 1)
    monkeypatch.setattr(pieces, "_BLOCK", 16)
    monkeypatch.setattr(pieces, "_MOST_EFFORT", 1)
    monkeypatch.setattr(pieces, "_EFFORT_PER_SUM", 0)
