"""Covariates, from a text file or a data frame, with the samples along either side."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from factorindex._base.messages import log, refuse_repeats, some
from factorindex._base.types import Flags, Floats
from factorindex.eqtl._inputs.phenotypes import Source, read_parquet
from factorindex.eqtl._inputs.tables import MISSING, Numbers, read_table

_LABELS = ("", "id", "sampleid", "covariate")


@dataclass(frozen=True)
class Covariate:
    """Numbers, or for a text covariate the place of each value in `levels`; NaN where missing."""

    name: str
    values: Floats
    levels: list[str] | None = None

    def columns(self, used: Flags | list[int]) -> list[tuple[str, Floats]]:
        """The named columns of the model, for the samples `used`."""
        values = self.values[used]
        if self.levels is None:
            return [(self.name, values)]
        present = np.unique(values)
        coded = present[1:] if len(present) > 1 else present
        return [(f"{self.name}={self.levels[int(k)]}", 1.0 * (values == k)) for k in coded]


@dataclass(frozen=True)
class Covariates:
    """`listed` are all the IDs in the table; the values are those of the genotyped `samples`."""

    source: str
    listed: list[str]
    samples: list[str]
    covariates: list[Covariate]


def read_covariates(source: Source, known_samples: Collection[str]) -> Covariates:
    """Read the table. The side that holds more of `known_samples` is taken for the samples."""
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise TypeError(f"covariates must be a path or a pandas DataFrame, not {type(source)}")
    name = "covariates" if isinstance(source, pd.DataFrame) else str(source)
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() == ".parquet":
        source = read_parquet(Path(source))
    lines, cells = (
        _frame_cells(source) if isinstance(source, pd.DataFrame) else _cells(Path(source))
    )
    known = set(map(str.lower, known_samples))
    cells, is_turned = _samples_across(cells, known)
    header = cells[0]
    others = [i for i, cell in enumerate(header) if cell.lower() not in known]
    label = next((i for i in others if header[i].lower() in _LABELS), next(iter(others), None))
    listed = [sample for i, sample in enumerate(header) if i != label]
    refuse_repeats(listed, "sample", name)

    # Other columns are never used, so they may hold anything, such as remarks.
    used = [i for i, cell in enumerate(header) if cell.lower() in known]
    samples, numbers, covariates = [header[i] for i in used], Numbers(name), []
    for k, row in enumerate(cells[1:], 1):
        at = [lines[i if is_turned else k] for i in used]
        own = f"row {k}" if label is None else row[label]
        covariates.append(_parse(name, own, [row[i] for i in used], at, samples, numbers))
    numbers.check_commas()
    if isinstance(source, pd.DataFrame):
        covariates = [_as_declared(covariate, source) for covariate in covariates]
    return Covariates(name, listed, samples, covariates)


def _samples_across(cells: list[list[str]], known: set[str]) -> tuple[list[list[str]], bool]:
    """The table with the sample IDs as its first row, and whether it had to be turned."""

    def merit(ids: list[str]) -> tuple[int, bool, bool]:
        heading = ids[0].lower().lstrip("#")
        return len(known.intersection(map(str.lower, ids[1:]))), heading == "iid", heading != ""

    columns = [list(column) for column in zip(*cells, strict=True)]
    ids = max(columns, key=merit)
    if merit(ids)[0] <= merit(["", *cells[0]])[0]:
        return cells, False
    # PLINK's family IDs and R's row numbers are no covariates.
    rest = [x for x in columns if x is not ids and x[0].lower().lstrip("#") not in ("fid", "")]
    return [ids, *rest], True


def _cells(path: Path) -> tuple[list[int], list[list[str]]]:
    table = read_table(path)
    rows = list(table.rows)
    return [0, *(line for line, _ in rows)], [table.header, *(cells for _, cells in rows)]


def _frame_cells(frame: pd.DataFrame) -> tuple[list[int], list[list[str]]]:
    """Text keeps every digit of a double, and lets frames share the rules of files."""
    header, values = [*frame.columns], frame.to_numpy(dtype=object, na_value="").tolist()
    first = values[0][0] if values and header else None
    if not (isinstance(frame.index, pd.RangeIndex) and isinstance(first, str)):
        header = ["", *header]
        values = [[label, *row] for label, row in zip(frame.index, values, strict=True)]
    rows = [[str(cell).strip() for cell in row] for row in [header, *values]]
    return list(range(len(rows))), rows


def _as_declared(covariate: Covariate, frame: pd.DataFrame) -> Covariate:
    """A categorical column is dummy-coded even when its labels are numbers."""
    categorical = {str(name) for name in frame.select_dtypes("category").columns}
    if covariate.levels is not None or covariate.name not in categorical:
        return covariate
    return _levels(covariate.name, [f"{value:.17g}" for value in covariate.values])


def _parse(
    source: str, name: str, cells: list[str], lines: list[int], samples: list[str], numbers: Numbers
) -> Covariate:
    values, text = numbers.parse(lines[0] if lines else 0, cells)
    is_numeric = np.count_nonzero(~np.isnan(values)) > len(text)
    wrong = text if is_numeric else []
    for i in wrong or np.flatnonzero(np.isinf(values)).tolist():
        raise ValueError(
            f"{source}, line {lines[i]}: the covariate {name!r} holds numbers, but {cells[i]!r} "
            f"for sample {samples[i]!r}; write NA if that is missing, or give every value a "
            "letter if they are labels"
        )
    if not text:
        return Covariate(name, values)
    covariate = _levels(name, cells)
    levels = covariate.levels or []
    if len(levels) > max(len(cells) / 2, 5):
        raise ValueError(
            f"{source}: the covariate {name!r} is text with {len(levels)} different values, such "
            f"as {cells[text[0]]!r}; write plain numbers, or remove it if it is an ID"
        )
    log.info(f"Covariate {name!r} is text, and is dummy-coded: {some(levels)}")
    return covariate


def _levels(name: str, cells: list[str]) -> Covariate:
    labels = [cell.lower() for cell in cells]
    levels = sorted(set(labels) - MISSING)
    codes = {level: float(code) for code, level in enumerate(levels)}
    return Covariate(name, np.array([codes.get(label, np.nan) for label in labels]), levels)
