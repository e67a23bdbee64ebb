"""Running the pieces on a Dask cluster."""

import contextlib
import functools
import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import Any

from fadenet.errors import InputError, within
from fadenet.parts.packing import packer
from fadenet.studies.pieces import Piece
from fadenet.studies.workers import Done, in_order

_IN_FLIGHT = 3  # tasks for each thread of the cluster


@functools.cache
def _version() -> str:
    return version("fadenet")


def fadenet_piece(job: bytes, expected: str) -> Any:
    """What a worker runs, under the name that Dask's dashboard shows."""
    if _version() != expected:
        raise InputError(f"a worker has fadenet {_version()}; expected {expected}", "cluster")
    work = pickle.loads(job)
    if isinstance(work, Piece) and work.device != "numpy":
        work.kernels()
    return work()


def _on_cluster(client: Any, pack: Callable[[Any], bytes], jobs: Iterable[Any]) -> Done:
    from distributed import CancelledError, KilledWorker
    from distributed.comm import CommClosedError

    @functools.lru_cache(maxsize=1)
    def room(second: int) -> int:  # asked again and again, since workers come and go
        return _IN_FLIGHT * max(sum(client.nthreads().values()), 1)

    def submit(job: Any) -> Any:
        with within("cluster"):
            packed = pack(job)
        return client.submit(fadenet_piece, packed, _version(), pure=False)

    try:
        yield from in_order(jobs, submit, lambda: room(int(time.monotonic())))
    except KilledWorker:
        raise InputError(
            "one piece of the work ended several workers in turn; they may need more memory",
            "cluster",
        ) from None
    except (CancelledError, CommClosedError) as error:
        raise InputError(f"lost the scheduler: {error}", "cluster") from None
    except ModuleNotFoundError as error:
        raise InputError(f"a worker lacks {error.name}; install it there", "cluster") from None
    except Exception:
        if client.status == "running":
            raise
        # What a closed client raises depends on the call that finds it so.
        raise InputError("lost the scheduler: the client has closed", "cluster") from None


@contextlib.contextmanager
def connected(cluster: Any) -> Iterator[Callable[[Iterable[Any]], Done]]:
    """What runs jobs through a client, which is left open, or at a scheduler's address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'this needs Dask; in a clone of fadenet, run pip install ".[dask]"', "cluster"
        ) from None
    with contextlib.ExitStack() as stack:
        client = cluster
        if isinstance(cluster, str) and cluster.strip():
            try:
                client = stack.enter_context(Client(cluster, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:  # the last, for TLS with no keys
                raise InputError(f"found no scheduler at {cluster}: {error}", "cluster") from None
        if not isinstance(client, Client) or client.status != "running":
            raise InputError(
                f"found {cluster!r:.60}; expected an open Dask client, or a scheduler's address",
                "cluster",
            )
        if client.asynchronous:  # its calls would give coroutines
            raise InputError(
                "found an asynchronous client; expected a blocking one, or its scheduler's address",
                "cluster",
            )
        if not client.nthreads():
            warnings.warn("the cluster has no workers yet; waiting for some", stacklevel=1)
        yield functools.partial(_on_cluster, client, packer("the workers"))
