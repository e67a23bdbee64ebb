"""Assertions on samples, with tolerances from their own standard errors."""

import numpy as np


def assert_mean(samples, expected):
    error = np.std(samples, axis=0) / np.sqrt(len(samples))
    assert np.all(abs(np.mean(samples, axis=0) - expected) <= 4 * error + 1e-12)
