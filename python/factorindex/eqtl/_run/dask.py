"""Runs tasks on a Dask cluster."""

import itertools
from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from factorindex._base.extras import needs_extra
from factorindex._base.messages import log
from factorindex._core import __version__
from factorindex.eqtl._run.tasks import Job, Part

with needs_extra("dask"):
    import distributed

T = TypeVar("T")
_CONNECT_SECONDS = 15
# Results wait on the workers until they are saved, so only so many tasks are out at once.
_TASKS_AHEAD = 1000


def run_on_cluster(
    job: Job[T], tasks: Sequence[T], address: str
) -> Generator[tuple[T, Part], None, None]:
    """Yield the tasks as they finish. Dask redoes those of a worker that dies."""
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler` ({error})"
        ) from None
    with client:
        workers = len(client.nthreads())
        log.info(f"Dask workers at {address}: {workers or 'none yet; waiting for `dask worker`'}")
        # Unlike scattered data, the result of a task can be made again when its worker dies.
        shared = client.submit(_same, job, pure=False)
        waiting, running = iter(tasks), dask.as_completed(loop=client.loop)
        owners: dict[str, T] = {}

        def submit(count: int) -> None:
            for task in itertools.islice(waiting, count):
                future = client.submit(_call, shared, task, __version__, pure=False)
                owners[future.key] = task
                running.add(future)

        submit(_TASKS_AHEAD)
        for future in running:
            try:
                part = future.result()
            except (dask.KilledWorker, dask.CancelledError) as error:
                raise ConnectionError(
                    "the Dask cluster lost a task for good; check its workers' memory, and run "
                    f"the same command again to resume ({error})"
                ) from None
            yield owners.pop(future.key), part
            future.release()
            submit(1)


def _same(job: Job[T]) -> Job[T]:
    return job


def _call(job: Job[T], task: T, version: str) -> Part:
    if version != __version__:
        raise ValueError(
            f"a worker has factorindex {__version__}, and the client {version}; "
            "install the same version on both"
        )
    # Tasks share the worker's process, so the limit is left in place for all of them.
    threadpool_limits(1, "blas")
    (part,) = job.run([task])
    return part
