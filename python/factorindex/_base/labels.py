"""Names of columns and labels of rows, read from data frames without importing their library."""

from collections import Counter
from typing import Any, TypeAlias

import numpy as np

from factorindex._base.messages import some
from factorindex._base.types import Integers

Names: TypeAlias = tuple[str, ...]
# A pandas Index.
RowLabels: TypeAlias = Any


def library(data: object) -> str | None:
    """Return "pandas" or "polars" for their frames and series, and "pyarrow" for its tables."""
    if type(data) is np.ndarray:
        return None
    packages = {base.__module__.partition(".")[0] for base in type(data).__mro__}
    if "pyarrow" in packages and hasattr(data, "schema"):
        return "pyarrow"
    found = (name for name in ("pandas", "polars") if name in packages)
    return next(found, None) if hasattr(data, "to_numpy") else None


def column_names(data: Any) -> Names | None:
    if (source := library(data)) is None:
        return None
    if source == "pyarrow":
        return tuple(data.schema.names)
    if len(data.shape) == 1:
        return None if data.name in (None, "") else (str(data.name),)
    columns = data.columns
    return tuple(map(str, columns if isinstance(columns, list) else columns.tolist()))


def row_labels(data: Any) -> RowLabels | None:
    return getattr(data, "index", None) if library(data) == "pandas" else None


def row_order(labels: RowLabels | None, wanted: RowLabels | None, name: str) -> Integers | None:
    """Return where each of X's rows is among `labels`, or None if nothing has to move."""
    if labels is None or wanted is None or labels.equals(wanted):
        return None
    by_position = f"or pass {name}.to_numpy() to match rows by position"
    for owner, index in (("X", wanted), (name, labels)):
        if not index.is_unique:
            raise ValueError(
                f"the row labels of {name} differ from those of X, and cannot be matched because "
                f"{owner} repeats {some(index[index.duplicated()].unique().tolist())}; "
                f"make the labels unique, {by_position}"
            )
    ours, theirs = wanted.tolist(), labels.tolist()
    places = {label: place for place, label in enumerate(theirs)}
    if missing := [label for label in ours if label not in places]:
        raise ValueError(
            f"{name} has no row labelled {some(missing)}, which X has; "
            f"give both the same labels, {by_position}"
        )
    if len(theirs) > len(ours):
        extra = labels[~labels.isin(wanted)].tolist()
        raise ValueError(
            f"{name} has rows that X lacks, labelled {some(extra)}; pass {name}.loc[X.index]"
        )
    return np.array([places[label] for label in ours], dtype=np.int64)


def column_order(names: Names | None, wanted: Names | None, name: str) -> Integers | None:
    """Return where each fitted column is among `names`, or None if nothing has to move."""
    if names is None or wanted is None or names == wanted:
        return None
    by_position = f"or pass {name}.to_numpy() to match columns by position"
    counts = Counter(names)
    if missing := [column for column in wanted if column not in counts]:
        raise ValueError(
            f"{name} lacks columns that the fit used: {some(missing)}; add them, {by_position}"
        )
    if repeated := [c for c, count in Counter(wanted).items() if count > 1 or counts[c] > 1]:
        raise ValueError(
            f"the columns of {name} cannot be matched by name, because {some(repeated)} is "
            f"repeated; give the columns as in the fit, {by_position}"
        )
    places = {column: place for place, column in enumerate(names)}
    return np.array([places[column] for column in wanted], dtype=np.int64)
