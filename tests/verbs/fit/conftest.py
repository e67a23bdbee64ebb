import numpy as np
import pytest


@pytest.fixture
def recovers():
    """Checks that a fitted value is near the true one, by standard errors of a useful size."""

    def check(found, key, true, precision=0.25):
        fitted = found.values[key]
        assert np.all(abs(fitted.value - np.asarray(true)) <= 4 * fitted.stderr), fitted
        assert np.all(fitted.stderr <= precision * abs(np.asarray(true))), fitted

    return check
