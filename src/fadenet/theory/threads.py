"""How many threads the linear algebra gets."""

import contextlib
import functools
from typing import Any

_FEWEST_ROWS_FOR_THREADS = 1000


@functools.cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  (its pool must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def threads_for(rows: int) -> contextlib.AbstractContextManager[Any]:
    """For work on matrices of so many rows, or 0 if there is none.

    NumPy and SciPy each bring a pool of spinning threads. In many short calls that alternate
    between the two, the pools fight for the cores and take over ten times as long as one thread.
    """
    single = 0 < rows < _FEWEST_ROWS_FOR_THREADS
    return _pools().limit(limits=1, user_api="blas") if single else contextlib.nullcontext()
