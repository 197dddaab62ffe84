"""Runs tasks on a Dask cluster."""

import asyncio
import itertools
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from factorindex._base.extras import needs_extra
from factorindex._base.messages import log
from factorindex.eqtl._run.proof import Proof, check_versions
from factorindex.eqtl._run.tasks import Job, Part

with needs_extra("dask"):
    import distributed

T = TypeVar("T")
_CONNECT_SECONDS = 15
_PACKAGES = ["factorindex"]
# Results wait on the workers until they are saved, so only so many tasks are out at once.
_TASKS_AHEAD = 1000


def run_on_cluster(
    job: Job[T], tasks: Sequence[T], address: str
) -> Generator[tuple[T, Part], None, None]:
    """Yield the tasks as they finish. Dask redoes those of a worker that dies."""
    dask: Any = distributed
    proof = Proof.of(job)
    with _connect(address, proof) as client:
        _check_workers(client, address, proof)
        # Unlike scattered data, the result of a task can be made again when its worker dies.
        shared = client.submit(_same, job, pure=False)
        waiting, running = iter(tasks), dask.as_completed(loop=client.loop)
        owners: dict[str, T] = {}

        def submit(count: int) -> None:
            for task in itertools.islice(waiting, count):
                future = client.submit(_call, shared, task, proof, pure=False)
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


def _connect(address: str, proof: Proof) -> Any:
    """The scheduler is asked for its versions first: a client hangs on one that has others."""
    dask: Any = distributed

    async def versions() -> Any:
        security = dask.Security().get_connection_args("client")
        async with dask.rpc(address, connection_args=security, timeout=_CONNECT_SECONDS) as own:
            return await asyncio.wait_for(own.versions(packages=_PACKAGES), 2 * _CONNECT_SECONDS)

    try:
        # In a notebook, this thread has a loop running already.
        with ThreadPoolExecutor(1) as thread:
            found = thread.submit(asyncio.run, versions()).result()
        check_versions(found["packages"], proof.versions, f"the scheduler at {address}")
        mismatch = dask.versions.VersionMismatchWarning
        with warnings.catch_warnings(action="ignore", category=mismatch):
            return dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler` ({error})"
        ) from None


def _check_workers(client: Any, address: str, proof: Proof) -> None:
    """Dask reports the versions itself, since a machine with others may not even load a task."""
    found = client.get_versions(packages=_PACKAGES)
    if not found["workers"]:
        log.info(f"No Dask workers at {address} yet; waiting for `dask worker`")
        client.wait_for_workers(1)
        found = client.get_versions(packages=_PACKAGES)
    for worker, own in found["workers"].items():
        check_versions(own["packages"], proof.versions, f"the worker {worker}")
    for worker, outcome in client.run(proof.check, on_error="return").items():
        if isinstance(outcome, ImportError):
            raise ValueError(
                f"the worker {worker} lacks factorindex[dask] as it is here: {outcome}"
            )
        # One that has died meanwhile gives no answer, and gets no work.
        if isinstance(outcome, ValueError):
            raise ValueError(f"{outcome} ({worker})")
    log.info(f"Dask workers at {address}: {len(found['workers'])}")


def _same(job: Job[T]) -> Job[T]:
    return job


def _call(job: Job[T], task: T, proof: Proof) -> Part:
    # A worker may have joined since the start.
    proof.check()
    # Tasks share the worker's process, so the limit is left in place for all of them.
    threadpool_limits(1, "blas")
    (part,) = map(Part.in_memory, job.run([task]))
    return part
