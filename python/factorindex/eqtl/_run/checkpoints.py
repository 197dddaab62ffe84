"""Where the parts of finished tasks wait: in memory, or on disk so that a run can resume."""

import contextlib
import json
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.feather

from factorindex._base.files import whole_files
from factorindex.eqtl._run.tasks import Part, Task


class Store(ABC):
    """`folder` is for scratch files too, and lasts as long as the store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def has(self, task: Task) -> bool: ...

    @abstractmethod
    def save(self, task: Task, part: Part) -> None: ...

    @abstractmethod
    def counts(self, tasks: Iterable[Task]) -> Counter[str]: ...

    @abstractmethod
    def pieces(self, table: str, tasks: Iterable[Task]) -> Iterator[pa.Table]: ...


class MemoryStore(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._parts: dict[str, Part] = {}

    def has(self, task: Task) -> bool:
        return task.name in self._parts

    def save(self, task: Task, part: Part) -> None:
        self._parts[task.name] = part

    def counts(self, tasks: Iterable[Task]) -> Counter[str]:
        return sum((self._parts[task.name].counts for task in tasks), Counter())

    def pieces(self, table: str, tasks: Iterable[Task]) -> Iterator[pa.Table]:
        return (self._parts[task.name].tables[table] for task in tasks)


class DiskStore(Store):
    def has(self, task: Task) -> bool:
        return self._path(task, "json").exists()

    def save(self, task: Task, part: Part) -> None:
        with whole_files([self._path(task, x) for x in ["json", *part.tables]]) as (first, *drafts):
            first.write_text(json.dumps(part.counts))
            for draft, table in zip(drafts, part.tables.values(), strict=True):
                pyarrow.feather.write_feather(table, draft, compression="lz4")

    def counts(self, tasks: Iterable[Task]) -> Counter[str]:
        saved = (json.loads(self._path(task, "json").read_text()) for task in tasks)
        return sum(map(Counter, saved), Counter())

    def pieces(self, table: str, tasks: Iterable[Task]) -> Iterator[pa.Table]:
        for task in tasks:
            yield pyarrow.feather.read_table(self._path(task, table), memory_map=False)

    def _path(self, task: Task, ending: str) -> Path:
        return self.folder / f"{task.name}.{ending}"


@contextlib.contextmanager
def in_memory() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="factorindex-") as folder:
        yield MemoryStore(Path(folder))


@contextlib.contextmanager
def on_disk(prefix: str, identity: str) -> Iterator[Store]:
    """The parts of one set of inputs and options. They stay only if there is a run to resume."""
    folder = Path(f"{prefix}.partial", identity[:16])
    folder.mkdir(parents=True, exist_ok=True)
    is_finished = False
    try:
        yield DiskStore(folder)
        is_finished = True
    finally:
        if is_finished or not any(folder.glob("*.json")):
            shutil.rmtree(folder)
            with contextlib.suppress(OSError):
                folder.parent.rmdir()
