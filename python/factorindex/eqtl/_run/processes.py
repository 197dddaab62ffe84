"""Runs tasks in processes on this machine, where Python's lock would hold threads back."""

import os
import signal
import threading
import time
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import loky
from threadpoolctl import threadpool_limits

from factorindex.eqtl._run.checkpoints import Store
from factorindex.eqtl._run.tasks import Job, Task

T = TypeVar("T", bound=Task)

# A worker is sent its job once.
_job: Job[Any]


def run_in_processes(
    job: Job[T], tasks: Sequence[T], folder: Path, count: int
) -> Generator[T, None, None]:
    """Yield the tasks as they finish. Each worker saves its own parts, which may be large.

    Unlike Python's own pools, loky's neither forks nor runs the user's script again.
    """
    alone = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
    pool = loky.ProcessPoolExecutor(
        min(count, len(tasks)), initializer=_start, initargs=(job, os.getpid()), env=alone
    )
    try:
        # The largest go first, so that the workers end together.
        ordered = sorted(tasks, key=lambda task: -task.size)
        running = {pool.submit(_work, task, folder.absolute()): task for task in ordered}
        for future in loky.as_completed(running):
            future.result()
            yield running[future]
    except loky.BrokenProcessPool as error:
        raise ChildProcessError(
            "a worker process ended, most likely for lack of memory; run the same command with "
            "fewer --threads to resume"
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _start(job: Job[Any], parent: int) -> None:
    global _job
    _job = job
    threadpool_limits(1, "blas")
    # Ctrl-C reaches every process of a terminal, and the parent answers it for all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _work(task: Task, folder: Path) -> None:
    for part in _job.run([task]):
        Store(folder).save(task, part)
