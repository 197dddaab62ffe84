"""A table of genes by samples, as text or as a data frame: its labels, and its numbers."""

import mmap
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.numbers import Numbers
from factorindex.eqtl._inputs.tables import read_table
from factorindex.eqtl._inputs.text import plain_cells

_FRAME_CELLS = 2**20


@dataclass(frozen=True)
class Matrix:
    #: Where each row stands, for messages.
    places: list[str]
    #: The cells of each column of labels.
    labels: list[list[str]]
    #: The values, some rows at a time. `gather` uses them up.
    parts: list[Floats]
    #: What is wrong with each column that holds text. That matters only if it is a sample's.
    faults: dict[int, str]

    def gather(self, rows: Integers, columns: Integers) -> Floats:
        """All rows in this order, without ever holding two copies of the values."""
        values, targets, first = np.empty((len(rows), len(columns))), np.argsort(rows), 0
        while self.parts:
            part = self.parts.pop(0)
            values[targets[first : first + len(part)]] = part.take(columns, axis=1)
            first += len(part)
        return values


@dataclass(frozen=True)
class WideTable:
    """`read` takes the places of the labels and those of the values, and may be called once."""

    source: str
    header: list[str]
    first_row: list[str]
    read: Callable[[list[int], list[int]], Matrix]


def heading_key(heading: object) -> str:
    # R's read.table turns #chr into X.chr.
    return re.sub(r"^x\.|[^a-z]", "", str(heading).lower())


def open_wide(source: str, data: pd.DataFrame | Path, landmarks: Collection[str]) -> WideTable:
    if isinstance(data, pd.DataFrame):
        if data.empty:
            raise ValueError(f"{source} has no gene")
        header, first = _texts(data.columns), _texts(data.iloc[0])
        return WideTable(source, header, first, lambda *places: _from_frame(source, data, *places))
    table = read_table(data, landmarks)

    def read(labels: list[int], samples: list[int]) -> Matrix:
        matrix, numbers = Matrix([], [[] for _ in labels], [], {}), Numbers(source)
        for slab in table.slabs:
            matrix.places.extend(f"line {line}" for line in slab.lines)
            for cells, place in zip(matrix.labels, labels, strict=True):
                cells.extend(slab.column(place))
            sound = np.delete(np.arange(len(samples)), list(matrix.faults))
            part = _block((len(slab.lines), len(samples)))
            texts, lines = (
                slab.columns(np.array(samples, np.int64)[sound]),
                slab.lines.repeat(len(sound)),
            )
            values, wrong = numbers.parse(lines.item, texts)
            part[:, sound] = values.reshape(len(part), len(sound))
            for i in wrong[np.unique(wrong % max(len(sound), 1), return_index=True)[1]].tolist():
                matrix.faults[int(sound[i % len(sound)])] = f"line {lines[i]}: {texts[i].as_py()!r}"
            matrix.parts.append(part)
        numbers.check_commas()
        return matrix

    return WideTable(source, table.header, table.first_row, read)


def _block(shape: tuple[int, int]) -> Floats:
    """Mapped apart from the heap, so that the system has it back as soon as it is freed."""
    block = np.frombuffer(mmap.mmap(-1, max(8 * shape[0] * shape[1], 8)), count=shape[0] * shape[1])
    block[:] = np.nan
    return block.reshape(shape)


def _texts(cells: "pd.Index[str] | pd.Series[str]") -> list[str]:
    texts = [str(cell) for cell in cells.to_numpy(object, na_value="")]
    return list(plain_cells(pa.array(texts, pa.string())).to_pylist())


def _from_frame(source: str, frame: pd.DataFrame, labels: list[int], samples: list[int]) -> Matrix:
    numbers, faults, reader = frame.iloc[:, samples], {}, Numbers(source)
    for i in [i for i, kind in enumerate(numbers.dtypes) if kind.kind not in "iufb"]:
        cells = _texts(numbers.iloc[:, i])
        values, wrong = reader.parse(int, cells)
        for row in wrong[:1]:
            faults[i] = f"row {row}: {cells[row]!r}"
        numbers.isetitem(i, values)
    reader.check_commas()
    size = max(_FRAME_CELLS // max(len(samples), 1), 1)
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    parts = [values[first : first + size] for first in range(0, len(frame), size)]
    places = [f"row {i}" for i in range(len(frame))]
    return Matrix(places, [_texts(frame.iloc[:, i]) for i in labels], parts, faults)
