"""What the runner asks of a job, and what it gets back."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pyarrow as pa


@dataclass(frozen=True)
class Part:
    """A task's rows of each table, and its counts for the log.

    A table that may be large is given as pieces, which are made one at a time as they are saved.
    They can be read only once, and only before the job is asked for its next part.
    """

    tables: Mapping[str, pa.Table | Iterable[pa.Table]]
    counts: Counter[str]

    def pieces(self, table: str) -> Iterable[pa.Table]:
        own = self.tables[table]
        return [own] if isinstance(own, pa.Table) else own

    def in_memory(self) -> "Part":
        """With every piece made, so that it can be kept or sent."""
        return Part({table: list(self.pieces(table)) for table in self.tables}, self.counts)


class Task(Protocol):
    @property
    def name(self) -> str:
        """Its own within the job, and fit for the name of a file."""

    @property
    def size(self) -> int:
        """Its share of the progress bar."""


T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)


class Job(Protocol[T_contra]):
    """All that a worker needs beside its tasks. It must pickle."""

    def run(self, tasks: Sequence[T_contra]) -> Generator[Part, None, None]:
        """The part of each task, in order. No part may depend on which other tasks are given."""


def read_ahead(items: Iterator[T], threads: int) -> Generator[T, None, None]:
    """Make the next item, if there is a thread for it, while this one is being used."""
    if threads == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, items, None)
        while (item := ahead.result()) is not None:
            ahead = reader.submit(next, items, None)
            yield item
