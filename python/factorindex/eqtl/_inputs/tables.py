"""Text tables as people, R and spreadsheets save them: the separator, the header and the rows.

`landmarks` are cells that the table is expected to hold, such as headings or sample IDs. They are
the evidence for its separator and its header.
"""

import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from factorindex._base.types import Flags, Integers
from factorindex.eqtl._inputs.numbers import is_number
from factorindex.eqtl._inputs.text import Line, join_wrapped, read_lines, split

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 100, 2**15
_SLAB_CHARACTERS = 2**22


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, up to the last that is filled."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def fits(self, width: int) -> bool:
        return self.width <= width <= len(self.cells)

    def is_comment(self, width: int) -> bool:
        """A first cell such as `# cells` is a name where the rest looks like a row."""
        if not self.cells[0].startswith(("#", "```")):
            return False
        numbers = sum(map(is_number, self.cells[1:]))
        if self.fits(width):
            return not numbers and self.filled <= max(width / 2, 1)
        return numbers <= width / 2

    def as_header(self, width: int) -> list[str] | None:
        """The headings of `width` columns, if this row could be them."""
        cells = self.cells[: self.width]
        # NumPy's savetxt sets a # apart, and R's write.table gives the row names no heading.
        if cells[:1] == ["#"] and len(cells) == width + 1:
            return cells[1:]
        return [""] * (width - len(cells)) + cells if 0 <= width - len(cells) <= 1 else None


@dataclass(frozen=True)
class Slab:
    """Some rows of a long table. Row i has the cells from `starts[i]` on."""

    lines: Integers
    starts: Integers
    cells: pa.Array

    def column(self, place: int) -> list[str]:
        return list(self.cells.take(self.starts + place).to_pylist())

    def columns(self, places: Integers) -> pa.Array:
        """Row after row."""
        return self.cells.take((self.starts[:, None] + places).ravel())

    def take(self, rows: Flags) -> "Slab":
        return Slab(self.lines[rows], self.starts[rows], self.cells)


@dataclass(frozen=True)
class TextTable:
    source: str
    header: list[str]
    first_row: list[str]
    slabs: Iterator[Slab]


def read_cells(path: Path, landmarks: Collection[str] = ()) -> list[Row]:
    """Every row that is not empty, whatever its length."""
    separator, _, lines = _open(path, _keys(landmarks))
    return [row for slab in _slabs(lines) for row in _rows(slab, separator)]


def read_table(path: Path, landmarks: Collection[str] = ()) -> TextTable:
    """A table under a header, a slab at a time. Titles, comments and empty rows are skipped."""
    keys = _keys(landmarks)
    separator, sample, lines = _open(path, keys)
    width = usual_width(sample)
    fitting = [(row, cells) for row in sample if (cells := row.as_header(width))]

    def merit(row: Row) -> tuple[int, bool, bool]:
        return _hits(row.cells, keys), not row.cells[0].startswith("##"), row.filled > width / 2

    top, header = max(fitting, key=lambda each: merit(each[0]))
    if _hits((best := max(sample, key=merit)).cells, keys) > max(_hits(header, keys), 1):
        top, header = best, best.cells[: best.width]
    body = (line for line in lines if line.number > top.line)
    slabs = _body(str(path), body, separator, top, len(header))
    if not (first := next(slabs, None)):
        raise ValueError(f"{path} has a header but no row under it")
    row = first.cells.slice(first.starts[0], len(header)).to_pylist()
    return TextTable(str(path), header, row, itertools.chain([first], slabs))


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a whole Parquet file ({error}); copy it again") from None


def as_frame_or_path(source: Source, name: str) -> tuple[str, pd.DataFrame | Path]:
    """What to call the input, and its data frame or the path of its text."""
    if isinstance(source, pd.DataFrame):
        return name, source
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"{name} must be a path or a pandas DataFrame, not {type(source)}")
    path = Path(source)
    return str(path), read_parquet(path) if path.suffix.lower() == ".parquet" else path


def usual_width(rows: Iterable[Row]) -> int:
    """That of the rows which hold most of the cells, without columns that all leave empty."""
    rows = [row for row in rows if row.filled > 1]
    rows = [row for row in rows if not row.cells[0].startswith("#")] or rows
    counts = Counter(len(row.cells) for row in rows)
    usual = max(counts, key=lambda length: length * counts[length], default=0)
    return max((row.width for row in rows if len(row.cells) == usual), default=0)


def misfit(source: str, row: Row, width: int) -> ValueError:
    count = len(row.cells) if len(row.cells) < width else row.width
    return ValueError(
        f"{source}, line {row.line}: {count} cells, where the header has {width}; give every row "
        "one cell for each heading (NA if missing), put quotes round a cell that holds the "
        "separator, and check that the file is whole"
    )


def _keys(landmarks: Iterable[str]) -> set[str]:
    return {mark + cell.lower() for cell in landmarks for mark in ("", "#", "# ")}


def _hits(cells: Iterable[str], keys: set[str]) -> int:
    return len(keys.intersection(map(str.lower, cells)))


def _open(path: Path, keys: set[str]) -> tuple[str, list[Row], Iterator[Line]]:
    """The separator, the first rows, and all of the lines."""
    lines = join_wrapped(read_lines(path))
    lines = itertools.dropwhile(lambda x: x.text[:2] == "##" and "\t" not in x.text, lines)
    lines = (line for line in lines if line.text.strip('\t;,| "-:='))
    head: list[Line] = []
    size = 0
    for line in itertools.islice(lines, _SAMPLED_LINES):
        head.append(line)
        size += len(line.text)
        if size > _SAMPLED_CHARACTERS:
            # In a wide table, that may have been no more than the header.
            head.extend(itertools.islice(lines, 6))
            break
    samples = {mark: _rows(head, mark) for mark in _SEPARATORS}
    samples = {mark: rows for mark, rows in samples.items() if usual_width(rows)}
    if not samples:
        raise ValueError(
            f"{path}: found no table; it needs two columns or more, separated by tabs, commas, "
            "semicolons or spaces"
        )
    regular = {mark: rows for mark, rows in samples.items() if _is_regular(rows, keys)} or samples
    hits = {
        mark: _hits((cell for row in rows for cell in row.cells), keys)
        for mark, rows in regular.items()
    }
    separator = next(mark for mark in regular if 2 * hits[mark] >= max(hits.values()))
    return separator, samples[separator], itertools.chain(head, lines)


def _is_regular(rows: list[Row], keys: set[str]) -> bool:
    """Whether most of the text lies in rows of one width, and so does any row of landmarks."""
    width = usual_width(rows)
    rows = [
        x for x in rows if not x.is_comment(width) or x.as_header(width) or _hits(x.cells, keys) > 2
    ]
    is_usual = [row.filled > 1 and bool(row.fits(width) or row.as_header(width)) for row in rows]
    hits = [_hits(row.cells, keys) for row in rows]
    if sum(is_usual) < 2 or (max(hits) > 2 and not is_usual[hits.index(max(hits))]):
        return False
    # Titles may outweigh a small table, so they are left out.
    first = is_usual.index(True)
    return 2 * sum(is_usual) > len(rows) - first


def _rows(lines: Sequence[Line], separator: str) -> list[Row]:
    cells = split(lines, separator).to_pylist()
    return [Row(line.number, own) for line, own in zip(lines, cells, strict=True)]


def _slabs(lines: Iterable[Line]) -> Iterator[list[Line]]:
    slab, size = [], 0
    for line in lines:
        slab.append(line)
        size += len(line.text)
        if size > _SLAB_CHARACTERS:
            yield slab
            slab, size = [], 0
    if slab:
        yield slab


def _body(
    source: str, lines: Iterable[Line], separator: str, header: Row, width: int
) -> Iterator[Slab]:
    for slab in _slabs(lines):
        rows = split(slab, separator)
        offsets = rows.offsets.to_numpy().astype(np.int64)
        kept = np.ones(len(slab), bool)
        for i, first in enumerate(rows.values.take(offsets[:-1]).to_pylist()):
            is_plain = first != header.cells[0] and not first.startswith(("#", "```"))
            if is_plain and offsets[i + 1] - offsets[i] == width:
                continue
            row = Row(slab[i].number, rows[i].as_py())
            # Files that were joined end to end repeat their header.
            if row.cells == header.cells or row.is_comment(width):
                kept[i] = False
            elif not row.fits(width):
                raise misfit(source, row, width)
        if kept.any():
            numbers = np.array([line.number for line in slab])
            yield Slab(numbers, offsets[:-1], rows.values).take(kept)
