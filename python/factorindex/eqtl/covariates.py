"""Covariates, from a text file or a data frame, with the samples along either side."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from factorindex._types import Flags, Floats
from factorindex.eqtl.names import log, refuse_repeats, some
from factorindex.eqtl.phenotypes import Source, read_parquet
from factorindex.eqtl.tables import MISSING, Numbers, read_table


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
    source: str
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
    known = set(known_samples)

    # PLINK's covariate files begin with FID and IID.
    id_column = int([cell.upper().lstrip("#") for cell in cells[0][:2]] == ["FID", "IID"])
    across = len(known.intersection(cells[0][1:]))
    down = len(known.intersection(row[id_column] for row in cells[1:]))
    if down > across:
        cells = [list(column) for column in zip(*cells, strict=True)][id_column:]
        line_of = [lines[1:]] * len(cells)
    else:
        line_of = [[line] * (len(cells[0]) - 1) for line in lines]
    samples = cells[0][1:]
    refuse_repeats(samples, "sample", name)
    numbers = Numbers(name)
    rows = zip(cells[1:], line_of[1:], strict=True)
    covariates = [_parse(name, row[0], row[1:], at, samples, numbers) for row, at in rows]
    numbers.check_commas()
    if isinstance(source, pd.DataFrame):
        covariates = [_as_declared(covariate, source) for covariate in covariates]
    return Covariates(name, samples, covariates)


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
