"""Running the pieces on a Dask cluster."""

import contextlib
import functools
import pickle
import pkgutil
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from fadenet.errors import InputError, listing, within
from fadenet.parts.packing import packer
from fadenet.verbs.sweep.batches import Batch
from fadenet.verbs.sweep.workers import Done, in_order

_IN_FLIGHT = 3  # tasks for each thread of the cluster
_GLANCE = 2.0  # seconds without a result, after which the workers are looked at


@functools.cache
def _version() -> str:
    return version("fadenet")


def fadenet_piece(job: bytes, expected: str) -> Any:
    """What a worker runs."""
    if _version() != expected:
        raise InputError(
            f"a worker has fadenet {_version()}; expected {expected}, so install that there",
            "cluster",
        )
    work = pickle.loads(job)
    if isinstance(work, Batch) and work.device != "numpy":
        work.kernels()
    return work()


@dataclass
class _Call:
    """Loading its pickle runs the job.

    Dask shuts down a worker that cannot import a task's function. So that function is
    `pickle.loads`, and a missing fadenet is an ordinary error of the task.
    """

    job: bytes

    def __reduce__(self) -> Any:
        return fadenet_piece, (self.job, _version())


class _Lookout:
    """Says so when no worker is left to do the work, once until one has come."""

    def __init__(self, client: Any) -> None:
        self._client, self._said = client, False

    def look(self) -> None:
        states = {x["status"] for x in self._client.scheduler_info()["workers"].values()}
        if "running" in states:
            self._said = False
        elif not self._said:
            self._said, since = True, time.strftime("%H:%M:%S")
            problem = "only workers that lack memory" if "paused" in states else "no workers"
            warnings.warn(
                f"at {since} the cluster has {problem}, so the work waits; "
                f"start one with `dask worker {self._client.scheduler.address}`",
                stacklevel=1,
            )


@dataclass
class _Task:
    """A Dask future that keeps a lookout while it is waited for."""

    future: Any
    lookout: _Lookout

    def result(self) -> Any:
        """Fetched on a thread: Dask's own timeout abandons a transfer, and can race with it."""
        fetched = futures.Future[Any]()

        def fetch() -> None:
            try:
                fetched.set_result(self.future.result())
            except BaseException as error:
                fetched.set_exception(error)

        threading.Thread(target=fetch, daemon=True).start()
        while not futures.wait([fetched], _GLANCE).done:
            self.lookout.look()
        return fetched.result()

    def cancel(self) -> None:
        self.future.cancel()


def _lacking(client: Any, error: ImportError) -> InputError:
    name = error.name or "fadenet"
    answers = client.run(pkgutil.resolve_name, f"{name}:__name__", on_error="return")
    workers = [address for address, x in answers.items() if isinstance(x, Exception)]
    where = f"on {listing(workers, shown=str)}" if workers else "there"
    return InputError(f"a worker lacks {name} ({error}); install it {where}", "cluster")


def _on_cluster(
    client: Any, lookout: _Lookout, pack: Callable[[Any], bytes], jobs: Iterable[Any]
) -> Done:
    from distributed import CancelledError, KilledWorker
    from distributed.comm import CommClosedError

    @functools.lru_cache(maxsize=1)
    def room(second: int) -> int:  # asked again and again, since workers come and go
        return _IN_FLIGHT * max(sum(client.nthreads().values()), 1)

    def submit(job: Any) -> _Task:
        with within("cluster"):
            call = pickle.dumps(_Call(pack(job)))
        key = f"fadenet_piece-{uuid.uuid4().hex}"  # the dashboard shows its first part
        return _Task(client.submit(pickle.loads, call, key=key), lookout)

    try:
        yield from in_order(jobs, submit, lambda: room(int(time.monotonic())))
    except KilledWorker:
        raise InputError(
            "one piece of the work ended several workers in turn; they may need more memory",
            "cluster",
        ) from None
    except (CancelledError, CommClosedError) as error:
        raise InputError(f"lost the scheduler: {error}", "cluster") from None
    except ImportError as error:
        raise _lacking(client, error) from None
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
        (lookout := _Lookout(client)).look()
        yield functools.partial(_on_cluster, client, lookout, packer("the workers"))
