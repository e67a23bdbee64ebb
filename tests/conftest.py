import os
import tempfile

from hypothesis import HealthCheck, settings

if "PYTEST_XDIST_WORKER" not in os.environ:  # one new cache, which the workers inherit
    _CACHE = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    os.environ["FADENET_CACHE"] = _CACHE.name

os.environ["MPLBACKEND"] = "agg"  # on a desktop, pyplot would load a toolkit for windows

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
