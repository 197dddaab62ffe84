"""Runs batches on a Dask cluster."""

import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any

from factorindex._base.extras import needs_extra
from factorindex._base.messages import log
from factorindex.eqtl._commands.cis_batch import Part
from factorindex.eqtl._inputs.batches import Batch

with needs_extra("dask"):
    import distributed

_CONNECT_SECONDS = 15
# Results wait on the workers until they are saved, so only so many batches are out at once.
_BATCHES_AHEAD = 1000


def scan_on_cluster(
    task: Callable[[Batch], Part], batches: Sequence[Batch], address: str
) -> Generator[tuple[Batch, Part], None, None]:
    """Yield the batches as they finish. Dask redoes those of a worker that dies."""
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
        shared = client.submit(_same, task, pure=False)
        waiting, running = iter(batches), dask.as_completed(loop=client.loop)
        owners: dict[str, Batch] = {}

        def submit(count: int) -> None:
            for batch in itertools.islice(waiting, count):
                future = client.submit(_call, shared, batch, pure=False)
                owners[future.key] = batch
                running.add(future)

        submit(_BATCHES_AHEAD)
        for future in running:
            try:
                part = future.result()
            except (dask.KilledWorker, dask.CancelledError) as error:
                raise ConnectionError(
                    "the Dask cluster lost a batch for good; check its workers' memory, and run "
                    f"the same command again to resume ({error})"
                ) from None
            yield owners.pop(future.key), part
            future.release()
            submit(1)


def _same(task: Callable[[Batch], Part]) -> Callable[[Batch], Part]:
    return task


def _call(task: Callable[[Batch], Part], batch: Batch) -> Part:
    return task(batch)
