"""Where a table has its samples: along which side, in which column, and under which header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from factorindex._base.messages import log, some
from factorindex.eqtl._inputs.numbers import MISSING, is_number
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.tables import Row, misfit, read_cells, usual_width
from factorindex.eqtl._inputs.text import plain_cells

_ID_HEADING = re.compile(r"i?id|(sample|donor|subject|subj|individual|participant)s?(id|name)?")
_CORNER = re.compile(rf"|covariates?|contexts?|variables?|names?|{_ID_HEADING.pattern}")
_ROW_NUMBERS = re.compile(rf"|x|v1|no|row|index|unnamed\d*|{_ID_HEADING.pattern}")
_PLINK_IDS = ("fid", "iid", "sid", "pat", "mat")


@dataclass(frozen=True)
class Variable:
    """A cell for each sample, and its line. `name` is empty where the table gives none."""

    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    @property
    def key(self) -> str:
        return _key(self.name)

    def counts_rows(self) -> bool:
        cells = [cell.lstrip("VX") for cell in self.cells]
        return any(cells == [str(i + first) for i in range(len(cells))] for first in (0, 1))


@dataclass(frozen=True)
class SampleTable:
    ids: list[str]
    variables: list[Variable]
    #: Whether it has PLINK's layout, and so PLINK's code for a missing value.
    is_plink: bool


def read_rows(source: Path | pd.DataFrame, landmarks: set[str]) -> list[Row]:
    """Text keeps every digit of a double, and lets frames share the rules of files."""
    if isinstance(source, Path):
        return read_cells(source, landmarks)
    labels = [source.index.get_level_values(k) for k in range(source.index.nlevels)]
    columns = [*labels, *(column for _, column in source.items())]
    header = [*(name or "" for name in source.index.names), *source.columns]
    cells = [
        plain_cells(pa.array([str(x) for x in (name, *own.to_numpy(object, na_value=""))]))
        for name, own in zip(header, columns, strict=True)
    ]
    rows = zip(*(column.to_pylist() for column in cells), strict=True)
    return [Row(i, list(row)) for i, row in enumerate(rows)]


def find_samples(source: str, rows: list[Row], genotyped: Roster) -> SampleTable:
    known, width = genotyped.spellings, usual_width(rows)

    def hits(cells: Sequence[str]) -> int:
        return len(known.intersection(map(str.lower, cells)))

    if not width:
        raise ValueError(f"{source} is empty; it needs sample IDs, and values for them")
    body = [row for row in rows if row.fits(width)]
    columns = list(zip(*(row.cells for row in body), strict=False))
    top = max(rows, key=lambda row: (hits(row.cells), _key(row.cells[0]) == "iid"))
    across, down = hits(top.cells), max(map(hits, columns))
    if not across:
        raise ValueError(
            f"no sample is in every input: the genotypes have {some(genotyped, 3)}; {source} has "
            f"{some(body[0].cells[:4])} in its first row, and {some(columns[0][:4])} in its first "
            "column. IDs are matched as text"
        )
    if min(across, down) > max(0.8 * max(across, down), 2):
        raise ValueError(
            f"{source} has sample IDs both across line {top.line} and down a column, as a matrix "
            "of kinship has; give the samples along one side, and variables along the other"
        )
    if across >= down:
        return _across(source, rows, top, width, known)
    return _down(source, rows, width, genotyped)


def _key(heading: str) -> str:
    # R's read.table turns #IID into X.IID.
    return re.sub(r"^x\.(?=.)|[\W_]", "", heading.lower())


def _checked(source: str, rows: list[Row], width: int) -> list[Row]:
    rows = [row for row in rows if not row.is_comment(width)]
    for row in rows:
        if not row.fits(width):
            raise misfit(source, row, width)
    return rows


def _across(source: str, rows: list[Row], top: Row, width: int, known: set[str]) -> SampleTable:
    header = top.as_header(width) or top.cells[: top.width]
    body = _checked(source, [row for row in rows if row.line > top.line], len(header))
    is_shifted = len(header) > top.width
    if is_shifted and _CORNER.fullmatch(_key(header[1])) and header[1]:
        # R's row numbers would have moved the names into the second column.
        for row in body:
            if is_number(row.cells[1]):
                raise misfit(source, row, top.width)
    for row in rows[: rows.index(top)]:
        own = Variable(row.cells[0], row.cells[1 : row.width], ())
        is_numbering = own.counts_rows() or Variable("", row.cells, ()).counts_rows()
        is_full = row.filled > max(width / 2, 2) and row.as_header(width)
        if is_full and not (is_numbering or own.key == "fid" or own.name.startswith("##")):
            raise ValueError(
                f"{source}, line {row.line}: this row stands above the sample IDs of line "
                f"{top.line}; move it below them if it is a variable, and otherwise remove it"
            )
    others = [i for i, cell in enumerate(header) if cell.lower() not in known]
    corners = [i for i in others if _CORNER.fullmatch(_key(header[i]))]
    filled = [i for i in corners if any(row.cells[i] for row in body)]
    label = next(iter([i for i in filled if header[i]] or filled or others), None)
    places = [i for i, cell in enumerate(header) if i != label and cell]
    variables = [
        Variable(
            "" if label is None else row.cells[label],
            [row.cells[i] for i in places],
            [row.line] * len(places),
        )
        for row in body
        if row.cells != top.cells
    ]
    is_plink = label is not None and _key(header[label]) == "iid"
    variables = [each for each in variables if each.key != "fid"]
    return SampleTable([header[i] for i in places], variables, is_plink)


def _down(source: str, rows: list[Row], width: int, genotyped: Roster) -> SampleTable:
    known = genotyped.spellings
    top, header = _header(rows, width, known)
    body = _checked(source, [row for row in rows if row.line > top], width)
    body = [row for row in body if row.cells[:width] != header]
    lines = [row.line for row in body]
    columns = [
        Variable(name, [row.cells[i] for row in body], lines)
        for i, name in enumerate(header or [""] * width)
    ]
    columns = [each for each in columns if each.name or any(each.cells)]
    ids = _id_column(source, columns, known)
    # A header that is one short stands over R's row names, unless it names the IDs first.
    if header and not header[0] and ids is columns[0] and _ID_HEADING.fullmatch(_key(header[1])):
        is_short = next(row for row in rows if row.line == top).width < width
        if is_short and columns[1].cells != ids.cells:
            raise misfit(source, body[0], width - 1)
    others = [each for each in columns if each is not ids and each.cells != ids.cells]
    if header:
        is_plink = ids.key == "iid"
        families = next((each for each in columns if each.key == "fid"), None)
        spare = [
            each
            for each in others
            if not each.name
            or each.key in (_PLINK_IDS if is_plink else ("fid",))
            or (_ROW_NUMBERS.fullmatch(each.key) and each.counts_rows())
        ]
    else:
        is_plink = len(columns) > 2 and not _has_fractions(columns[0])
        is_plink = is_plink and columns[1].cells == ids.cells
        families = columns[0] if is_plink else None
        spare = [each for each in others if each is families]
    if passed := [each.name or f"column {columns.index(each) + 1}" for each in spare]:
        log.info(f"{source}: {some(passed)} holds row numbers or other IDs, and is not used")
    names = list(ids.cells)
    if families:
        own = set(genotyped)
        joined = [f"{a}_{b}" for a, b in zip(families.cells, names, strict=True)]
        names = [a if a in own else b for a, b in zip(joined, names, strict=True)]
    return SampleTable(names, [each for each in others if each not in spare], is_plink)


def _has_fractions(column: Variable) -> bool:
    return any(is_number(cell) and re.search(r"[.,]\d*[1-9]", cell) for cell in column.cells)


def _header(rows: list[Row], width: int, known: set[str]) -> tuple[int, list[str] | None]:
    """The line under which the samples begin, and the headings, if there are any."""
    fitting = [row for row in rows if row.fits(width) and not row.is_comment(width)]
    samples = [row for row in fitting if not known.isdisjoint(map(str.lower, row.cells))]
    samples = samples or fitting or rows
    numeric = [
        i
        for i, cells in enumerate(zip(*(row.cells[:width] for row in samples[:200]), strict=False))
        if 2 * sum(map(is_number, cells)) > len(cells)
    ]

    def merit(cells: list[str]) -> tuple[bool, bool]:
        has_words = any(
            not is_number(cells[i]) and cells[i].lower() not in MISSING for i in numeric
        )
        return any(_ID_HEADING.fullmatch(_key(cell)) for cell in cells), has_words or not cells[0]

    # With numbers for IDs, the header of pandas (0, 1, 2) looks like a sample's row too.
    first = samples[0].line + (not samples[0].cells[0])
    above = [row for row in rows if row.line < first and row.filled >= width / 2]
    above = [row for row in above if row.filled > 1 or not row.cells[0] or len(row.cells) == 1]
    choices = [(merit(cells), row.line, cells) for row in above if (cells := row.as_header(width))]
    if choices and any(max(choices)[0]):
        return max(choices)[1:]
    # Where every column is text, a header is known by words that are not among the values.
    if choices and not numeric:
        _, line, cells = choices[0]
        if not any(cells[-1] == row.cells[width - 1] for row in fitting if row.line > line):
            return line, cells
    return samples[0].line - 1, None


def _id_column(source: str, columns: list[Variable], known: set[str]) -> Variable:
    found = [[cell for cell in each.cells if cell.lower() in known] for each in columns]
    hits = [len(set(cells)) for cells in found]
    choices = [each for each, own in zip(columns, hits, strict=True) if 2 * own >= max(hits)]
    single = [each for each, own in zip(columns, found, strict=True) if len(own) == len(set(own))]
    named = [each for each in columns if _ID_HEADING.fullmatch(each.key)]
    if iid := [each for each in choices if each.key == "iid"]:
        return iid[0]
    choices = [each for each in choices if each.key != "fid"] or choices
    # Row numbers match any samples that are numbered, whatever the true IDs beside them are.
    if all(not each.name and all(map(str.isdecimal, each.cells)) for each in choices) and named:
        return named[0]
    choices = [each for each in choices if each in named] or choices
    choices = [each for each in choices if each in single] or choices
    if any(each.cells != choices[0].cells for each in choices):
        names = [each.name or f"column {columns.index(each) + 1}" for each in choices]
        raise ValueError(
            f"{source}: each of {some(names)} could hold the sample IDs; head the right one IID, "
            "or remove the others"
        )
    return choices[0]
