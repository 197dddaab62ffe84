"""Text tables with a column for each sample, as people, R and spreadsheets save them."""

import csv
import itertools
import json
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from factorindex._base.types import Floats

MISSING = frozenset(["", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"])
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLED_LINES = 60
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass
class TextTable:
    """A header, and rows of the same width with their line numbers."""

    source: str
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]


def read_table(path: Path) -> TextTable:
    """Find the separator and the header. Titles above it, comments and empty rows are skipped."""
    lines = [(i, line) for i, line in enumerate(_read_text(path).splitlines(), 1) if line.strip()]
    lines = [(i, line) for i, line in lines if not line.startswith("##")]
    sample = [line for _, line in lines[:_SAMPLED_LINES]]
    layouts = [found for mark in _SEPARATORS if (found := _layout(sample, mark))]
    if not layouts:
        raise ValueError(
            f"{path}: found no table; it needs a header of sample IDs with rows under it, "
            "separated by tabs, commas, semicolons or spaces"
        )
    separator, first, _ = max(layouts, key=lambda layout: layout[2])
    header = _split(lines[first][1], separator)
    body = [(i, line) for i, line in lines[first + 1 :] if not _is_filler(line, separator)]
    while not header[-1]:
        header.pop()
    # R's write.table gives the column of row names no heading.
    if body and _width(body[0][1], separator) > len(header):
        header.insert(0, "")
    return TextTable(str(path), header, _rows(str(path), body, separator, len(header)))


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            compression = "gzip" if file.read(2) == b"\x1f\x8b" else None
        data = pa.input_stream(path, compression=compression).read()
        return str(data, json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        if error.filename:
            raise
        raise ValueError(f"{path} is damaged or cut short ({error}); copy it again") from None


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        line = line.replace("\t", " ").strip() if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
        if separator == " " or not (" " in line or (separator != "\t" and "\t" in line)):
            return cells
    return [cell.strip() for cell in cells]


def _width(line: str, separator: str) -> int:
    """The number of cells, up to the last that is filled."""
    cells = _split(line, separator)
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def _is_filler(line: str, separator: str) -> bool:
    return not line.strip(separator + ' "') or line.startswith(("# ", "```"))


def _layout(lines: list[str], separator: str) -> tuple[str, int, tuple[bool, int, int]] | None:
    """The separator, the place of the header under it, and a rank of how well it fits."""
    filled = [sum(map(bool, _split(line, separator))) for line in lines]
    wide = [count for count in filled if count > 1]
    if len(wide) < 2:
        return None
    # The header is about as full as the fuller rows, and a title is not.
    usual = statistics.median_high(wide)
    first = next(i for i, count in enumerate(filled) if count >= max(usual - 1, 2))
    width = _width(lines[first], separator)
    rows = [line for line in lines[first + 1 :] if not _is_filler(line, separator)]
    matching = sum(0 <= _width(line, separator) - width <= 1 for line in rows[:8])
    # A mark inside the numbers splits the rows alone, and leaves the true header behind.
    return separator, first, (2 * matching > len(rows[:8]), -first, width)


def _rows(
    source: str, body: list[tuple[int, str]], separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    for number, line in body:
        cells = _split(line, separator)
        if len(cells) < width or any(itertools.islice(cells, width, None)):
            raise ValueError(
                f"{source}, line {number}: {len(cells)} cells, where the header has {width}; "
                "give every row one cell for each heading (NA if missing), and check that "
                "the file is whole"
            )
        yield number, cells[:width]


class Numbers:
    """Reads the numbers of one table, whose decimal mark may be a point or a comma."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._has_points = False
        self._has_decimal_commas = False
        self._first_comma: tuple[int, str] | None = None

    def parse(self, line: int, cells: Sequence[str]) -> tuple[Floats, list[int]]:
        """The values, with NaN where missing, and the places of the cells that hold text."""
        joined = "".join(cells)
        if "_" not in joined:
            try:
                values = np.array(cells, dtype=np.float64)
            except ValueError:
                pass
            else:
                self._has_points |= "." in joined
                return values, []
        parsed = [self._number(line, cell) for cell in cells]
        text = [i for i, value in enumerate(parsed) if value is None]
        return np.array([math.nan if value is None else value for value in parsed]), text

    def _number(self, line: int, cell: str) -> float | None:
        if cell.lower() in MISSING:
            return math.nan
        try:
            # Python would read the label 2_1 as 21.
            value = float(cell.replace("_", "?").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            return None
        self._has_points |= "." in cell
        if "," in cell:
            self._first_comma = self._first_comma or (line, cell)
            self._has_decimal_commas |= not _COULD_BE_THOUSANDS.fullmatch(cell)
        return value

    def check_commas(self) -> None:
        """Call after the last row: refuses commas that could be separators of thousands."""
        if self._first_comma and (self._has_points or not self._has_decimal_commas):
            line, cell = self._first_comma
            raise ValueError(
                f"{self._source}, line {line}: the comma in {cell!r} could mark decimals or "
                "thousands; save the numbers with a decimal point and no separator of thousands"
            )
