"""Text and categorical covariates, as a 0/1 column for each level."""

import numbers
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from factorindex._base.checks import LabelledArray, as_table
from factorindex._base.labels import Names, column_names, column_order, library, row_labels
from factorindex._base.messages import some

Levels: TypeAlias = tuple[str, ...]
_NAME = "covariates"


@dataclass(frozen=True)
class Categories:
    names: Names | None
    # Of each column; none for a column of numbers.
    levels: tuple[Levels, ...]

    def code(self, data: Any) -> LabelledArray:
        """Return the covariates as numbers."""
        columns, names = _columns(data), column_names(data)
        if (order := column_order(names, self.names, _NAME)) is not None:
            columns, names = [columns[j] for j in order], self.names
        if len(columns) != len(self.levels):
            raise ValueError(
                f"covariates has {len(columns)} columns, but the fit used {len(self.levels)}; "
                "pass the same variables, with one row for each sample"
            )
        coded = [
            _indicators(column, levels, _title(names, j)) if levels else _numbers(column, names, j)
            for j, (column, levels) in enumerate(zip(columns, self.levels, strict=True))
        ]
        return LabelledArray(_NAME, np.column_stack(coded), None, row_labels(data))


def find_categories(data: Any) -> Categories | None:
    """None if every covariate is a number."""
    if isinstance(data, np.ndarray) and data.dtype.kind not in "OSUT":
        return None
    if (
        library(data) is None
        and not isinstance(data, list | tuple | np.ndarray)
        and not (hasattr(data, "to_pylist") or hasattr(data, "tolist"))
    ):
        return None
    names = column_names(data)
    levels = tuple(_levels(column, _title(names, j)) for j, column in enumerate(_columns(data)))
    return Categories(names, levels) if any(levels) else None


def _columns(data: Any) -> list[Any]:
    source = library(data)
    if source and len(data.shape) == 2:
        take = {"pandas": lambda j: data.iloc[:, j], "polars": lambda j: data.to_series(j)}
        return list(map(take.get(source, lambda j: data.column(j)), range(data.shape[1])))
    if source or not isinstance(data, list | tuple | np.ndarray):
        return [data]
    # As objects, the numbers in a list of rows stay numbers beside the text.
    values = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    return list(values.T) if values.ndim == 2 else [values]


def _title(names: Names | None, j: int) -> str:
    return f"column {names[j] if names else j!r} of covariates"


def _values(column: Any) -> list[Any]:
    method = next(x for x in ("to_pylist", "tolist", "to_list") if hasattr(column, x))
    return list(getattr(column, method)())


def _levels(column: Any, title: str) -> Levels:
    kind = getattr(column, "dtype", getattr(column, "type", None))
    declared = str(kind).lower().startswith(("categor", "enum", "dictionary"))
    if np.ndim(column) != 1 or (not declared and getattr(kind, "kind", "O") not in "OSUT"):
        return ()
    values = _values(column)
    texts = sum(isinstance(value, str | bytes) for value in values)
    if not (declared or texts):
        return ()
    levels = sorted(set(_labels(values, title)))
    if not declared and texts < len(values):
        text = next(value for value in values if isinstance(value, str | bytes))
        raise TypeError(
            f"{title} holds the text {text!r} among numbers; make it all numbers or all text"
        )
    if len(levels) > max(len(values) / 2, 2):
        raise ValueError(
            f"{title} has {len(levels)} categories in {len(values)} rows, such as "
            f"{some(levels, 3)}; convert it if it holds numbers, or drop it if it holds IDs"
        )
    return tuple(levels)


def _labels(values: list[Any], title: str) -> list[str]:
    def label(row: int, value: Any) -> str:
        if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
            raise ValueError(
                f"{title} has a missing value at row {row}; give such rows a category of their "
                "own, or drop them"
            )
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        # The category 1 is the same whether it was read as a whole number or as 1.0.
        whole = isinstance(value, numbers.Real) and float(value).is_integer()
        return str(int(value) if whole else value)

    return [label(row, value) for row, value in enumerate(values)]


def _indicators(column: Any, levels: Levels, title: str) -> NDArray[Any]:
    labels, places = _labels(_values(column), title), {x: k for k, x in enumerate(levels)}
    if unseen := sorted(set(labels) - places.keys()):
        raise ValueError(
            f"{title} holds {some(unseen)}, which the fit did not see; it knows {some(levels)}"
        )
    codes = np.array([places[label] for label in labels], dtype=np.int64)
    return np.equal.outer(codes, np.arange(1, len(levels))).astype(np.float64)


def _numbers(column: Any, names: Names | None, j: int) -> NDArray[Any]:
    table = as_table(column, _title(names, j), allow_vector=True)
    table.require_finite()
    return table.values.astype(np.float64)
