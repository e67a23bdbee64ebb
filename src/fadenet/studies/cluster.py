"""Running the pieces on a Dask cluster."""

import contextlib
import functools
import pickle
import sys
import sysconfig
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from fadenet.errors import InputError
from fadenet.studies.pieces import Piece
from fadenet.studies.workers import Done, in_order

_IN_FLIGHT = 3  # tasks for each thread of the cluster


def _users_modules() -> list[ModuleType]:
    """Those imported here from outside the installation, which a worker may well lack."""
    library = Path(sysconfig.get_path("stdlib"))
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if file and name == module.__name__ and name.partition(".")[0] != "fadenet":
            path = Path(file)
            installed = {"site-packages", "dist-packages"} & {*path.parts}
            if path.suffix == ".py" and not installed and library not in path.parents:
                found.append(module)
    return found


@contextlib.contextmanager
def _by_value() -> Iterator[Callable[[Any], bytes]]:
    """What pickles a job together with the user's own code."""
    import cloudpickle

    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _users_modules() if module.__name__ not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield cloudpickle.dumps
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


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


def _on_cluster(client: Any, dumps: Callable[[Any], bytes], jobs: Iterable[Any]) -> Done:
    from distributed import CancelledError, KilledWorker

    @functools.lru_cache(maxsize=1)
    def room(second: int) -> int:  # asked again and again, since workers come and go
        return _IN_FLIGHT * max(sum(client.nthreads().values()), 1)

    def submit(job: Any) -> Any:
        try:
            packed = dumps(job)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"cannot send the scenario to workers: {error}", "cluster") from None
        return client.submit(fadenet_piece, packed, _version(), pure=False)

    try:
        yield from in_order(jobs, submit, lambda: room(int(time.monotonic())))
    except KilledWorker:
        raise InputError(
            "one piece of the work ended several workers in turn; they may need more memory",
            "cluster",
        ) from None
    except (CancelledError, OSError) as error:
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
            except (OSError, ValueError) as error:
                raise InputError(f"found no scheduler at {cluster}: {error}", "cluster") from None
        if not isinstance(client, Client) or client.status != "running":
            raise InputError(
                f"found {cluster!r:.60}; expected an open Dask client, or a scheduler's address",
                "cluster",
            )
        if not client.nthreads():
            warnings.warn("the cluster has no workers yet; waiting for some", stacklevel=1)
        yield functools.partial(_on_cluster, client, stack.enter_context(_by_value()))
