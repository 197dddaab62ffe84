"""Works through a job's tasks, here or on a cluster."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from factorindex._base.messages import log
from factorindex._base.threads import thread_count
from factorindex.eqtl._run.checkpoints import Store
from factorindex.eqtl._run.tasks import Job, Part, Task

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
        self, make_job: Callable[[list[T]], Job[T]], tasks: Sequence[T], store: Store, unit: str
    ) -> None:
        """Do the tasks that `store` lacks. `make_job` is given those; `unit` names their size."""
        left = [task for task in tasks if not store.has(task)]
        total = sum(task.size for task in tasks)
        if done := total - sum(task.size for task in left):
            log.info(f"Resuming: {done:,} {unit} were done by an earlier run")
        if not left:
            return
        # Tasks already share out the cores, and BLAS's last bits vary with its threads.
        with threadpool_limits(1, "blas"):
            results = self._results(make_job(left), left)
            hide = None if self.progress is None else not self.progress
            title = unit.capitalize()
            bar = tqdm(
                desc=title, total=total, initial=done, unit=f" {unit}", disable=hide, smoothing=0
            )
            with bar, contextlib.closing(results):
                for task, part in results:
                    store.save(task, part)
                    bar.update(task.size)

    def _results(self, job: Job[T], tasks: list[T]) -> Generator[tuple[T, Part], None, None]:
        if self.scheduler:
            from factorindex.eqtl._run.dask import run_on_cluster

            yield from run_on_cluster(job, tasks, self.scheduler)
        else:
            with contextlib.closing(job.run(tasks)) as parts:
                yield from zip(tasks, parts, strict=True)
