"""Where the parts of finished tasks wait on disk, so that a run can resume."""

import contextlib
import json
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from factorindex._base.files import whole_files
from factorindex._base.messages import log
from factorindex.eqtl._run.lock import locked
from factorindex.eqtl._run.tasks import Part, Task


class Store:
    """A task has a file for each table, and a record of their checksums and of its counts.

    `folder` is for scratch files too, and lasts as long as the store.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, task: Task) -> bool:
        if not (path := self._path(task, "json")).exists():
            return False
        with contextlib.suppress(OSError, ValueError, KeyError):
            checksums = json.loads(path.read_text())["checksums"]
            if all(_checksum(self._path(task, x)) == checksums[x] for x in checksums):
                return True
        log.warning(f"The saved part {path.with_suffix('')} is damaged, and is done again")
        return False

    def save(self, task: Task, part: Part) -> None:
        with whole_files([self._path(task, x) for x in ["json", *part.tables]]) as (first, *drafts):
            checksums = {}
            for draft, table in zip(drafts, part.tables, strict=True):
                _write_pieces(draft, part.pieces(table))
                checksums[table] = _checksum(draft)
            first.write_text(json.dumps({"counts": part.counts, "checksums": checksums}))

    def counts(self, tasks: Iterable[Task]) -> Counter[str]:
        saved = (json.loads(self._path(task, "json").read_text())["counts"] for task in tasks)
        return sum(map(Counter, saved), Counter())

    def pieces(self, table: str, tasks: Iterable[Task]) -> Iterator[pa.Table]:
        for path in (self._path(task, table) for task in tasks):
            with pa.OSFile(str(path)) as file:
                for batch in pa.ipc.open_stream(file) if file.size() else ():
                    yield pa.Table.from_batches([batch])

    def _path(self, task: Task, ending: str) -> Path:
        return self.folder / f"{task.name}.{ending}"


def _write_pieces(path: Path, pieces: Iterable[pa.Table]) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with contextlib.ExitStack() as stack:
        writer = None
        for piece in pieces:
            if writer is None:
                file = stack.enter_context(path.open("wb"))
                writer = stack.enter_context(pa.ipc.new_stream(file, piece.schema, options=options))
            writer.write_table(piece.combine_chunks())


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while data := file.read(2**20):
            total = zlib.crc32(data, total)
    return total


@contextlib.contextmanager
def temporary() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="factorindex-") as folder:
        yield Store(Path(folder))


@contextlib.contextmanager
def on_disk(prefix: str, identity: str) -> Iterator[Store]:
    """The parts of one set of inputs and options. They stay only if there is a run to resume.

    No other run can use the prefix meanwhile.
    """
    folder = Path(f"{prefix}.partial", identity[:16])
    with locked(prefix):
        _clear(folder.parent)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield Store(folder)
            shutil.rmtree(folder)
        finally:
            _clear(folder.parent)


def _clear(partial: Path) -> None:
    """Remove the drafts and scratch files that runs have left, and then any empty folder."""
    for folder in partial.glob("[0-9a-f]" * 16):
        for path in folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.suffix == ".draft":
                path.unlink()
        with contextlib.suppress(OSError):
            folder.rmdir()
    with contextlib.suppress(OSError):
        partial.rmdir()
