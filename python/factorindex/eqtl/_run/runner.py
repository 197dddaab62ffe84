"""Works through a job's tasks, here or on a cluster."""

import contextlib
import multiprocessing
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from factorindex._base.messages import log
from factorindex._base.threads import thread_count
from factorindex.eqtl._run.checkpoints import Store
from factorindex.eqtl._run.tasks import Job, Task

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Runner:
    """Where and how tasks run. Nothing here changes a result."""

    n_threads: int | None = None
    scheduler: str | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        thread_count(self.n_threads)

    @property
    def task_threads(self) -> int:
        # A Dask worker already runs a task on each of its cores.
        return 1 if self.scheduler and self.n_threads is None else thread_count(self.n_threads)

    def run(
        self, job: Job[T], tasks: Sequence[T], store: Store, unit: str, alone: Job[T] | None = None
    ) -> None:
        """Do the tasks that `store` lacks; `unit` names their size.

        `alone` is the same job on one thread, if a process for each core suits it better.
        """
        left = [task for task in tasks if not store.has(task)]
        total = sum(task.size for task in tasks)
        if done := total - sum(task.size for task in left):
            log.info(f"Resuming: {done:,} {unit} were done by an earlier run")
        if not left:
            return
        hide = None if self.progress is None else not self.progress
        title = unit.capitalize()
        bar = tqdm(
            desc=title, total=total, initial=done, unit=f" {unit}", disable=hide, smoothing=0
        )
        # Tasks already share out the cores, and BLAS's last bits vary with its threads.
        with (
            threadpool_limits(1, "blas"),
            bar,
            contextlib.closing(self._saved(job, alone, left, store)) as saved,
        ):
            for task in saved:
                bar.update(task.size)

    def _saved(
        self, job: Job[T], alone: Job[T] | None, tasks: list[T], store: Store
    ) -> Generator[T, None, None]:
        """Each task, once its part is in the store."""
        if self.scheduler:
            from factorindex.eqtl._run.dask import run_on_cluster

            with contextlib.closing(run_on_cluster(job, tasks, self.scheduler)) as results:
                for task, part in results:
                    store.save(task, part)
                    yield task
        # A daemon, such as a worker of multiprocessing's pools, may start no process.
        elif alone and self.task_threads > 1 and not multiprocessing.current_process().daemon:
            from factorindex.eqtl._run.processes import run_in_processes

            yield from run_in_processes(alone, tasks, store.folder, self.task_threads)
        else:
            with contextlib.closing(job.run(tasks)) as parts:
                for task, part in zip(tasks, parts, strict=True):
                    store.save(task, part)
                    yield task
