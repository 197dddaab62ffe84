"""Check what users pass, and turn it into arrays that the core reads."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorindex._base.labels import Names, RowLabels, column_names, library, row_labels, row_order
from factorindex._base.types import Floats, Integers

MAX_LENGTH = 10**8
MAX_VALUES = 10**11
_BLOCK_VALUES = 2**21
_MEND_MISSING = "fill in such values or drop their rows"


@dataclass(frozen=True, eq=False)
class LabelledArray:
    """An argument as a 2-D array of real numbers, in its own type and with its labels."""

    name: str
    values: NDArray[Any]
    names: Names | None
    rows: RowLabels | None

    def place(self, row: int, column: int) -> str:
        text = f"row {row}"
        if self.rows is not None and (label := self.rows[row : row + 1].tolist()[0]) != row:
            text += f" ({label!r})"
        if self.values.shape[1] > 1 or self.name == "X":
            text += f", column {column}" + (f" ({self.names[column]!r})" if self.names else "")
        return text

    @property
    def block_height(self) -> int:
        """So many rows are cheap to copy."""
        return max(1, _BLOCK_VALUES // max(int(self.values.shape[1]), 1))

    def blocks(self) -> Iterator[slice]:
        step = self.block_height
        return (slice(start, start + step) for start in range(0, len(self.values), step))

    def require_finite(self, allow_nan: bool = False) -> None:
        for block in self.blocks():
            values = self.values[block]
            if (wrong := np.isinf(values) if allow_nan else ~np.isfinite(values)).any():
                row, column = map(int, np.argwhere(wrong)[0])
                row += block.start
                what = "NaN" if np.isnan(self.values[row, column]) else "infinity"
                mend = "mark such values as missing with NaN" if allow_nan else _MEND_MISSING
                raise ValueError(
                    f"{self.name} contains {what} at {self.place(row, column)}; {mend}"
                ) from None

    def aligned(self, n: int, rows: RowLabels | None) -> "LabelledArray":
        """Return the table in the order of X, which has `n` rows with the labels `rows`."""
        order = row_order(self.rows, rows, self.name)
        if len(self.values) != n:
            raise ValueError(
                f"{self.name} has {len(self.values)} rows but X has {n}; "
                "give one row for each sample in both"
            )
        return (
            self
            if order is None
            else LabelledArray(self.name, self.values[order], self.names, rows)
        )


def as_table(
    data: Any, name: str, *, allow_vector: bool = False, allow_missing: bool = False
) -> LabelledArray:
    """Check the type and shape of a matrix. NaN and infinity are left for the first pass.

    With `allow_missing`, masked values and None become NaN.
    """
    if data is None:
        raise TypeError(f"{name} is None; pass an array or a data frame of numbers")
    values = _as_array(data, name)
    if values.ndim == 1 and allow_vector:
        values = values[:, None]
    if values.ndim != 2:
        mend = {
            1: f"use {name}.reshape(1, -1) for one sample, or {name}.reshape(-1, 1) for one column",
        }.get(values.ndim, "pass an array with one row for each sample")
        expected = "1 or 2" if allow_vector else "2"
        raise ValueError(
            f"{name} must have {expected} dimensions, but its shape is {values.shape}; {mend}"
        )
    if max(values.shape) > MAX_LENGTH or values.size > MAX_VALUES:
        raise ValueError(
            f"{name} has shape {values.shape}, above the limits of {MAX_LENGTH:,} rows or columns "
            f"and {MAX_VALUES:,} values; pass a part of it"
        )
    table = LabelledArray(name, values, column_names(data), row_labels(data))
    if type(data) is not np.ndarray and (mask := _mask(data)) is not None:
        mask = mask.reshape(values.shape)
        if allow_missing and values.dtype.kind in "biuf":
            return LabelledArray(name, np.where(mask, np.nan, values), None, None)
        place = table.place(*map(int, np.argwhere(mask)[0]))
        raise ValueError(f"{name} has a masked value at {place}; {_MEND_MISSING}")
    if values.dtype.kind in "biuf":
        return table
    return LabelledArray(name, _from_objects(table, allow_missing), table.names, table.rows)


def is_readable(values: NDArray[Any]) -> bool:
    """Whether the core reads this array as it is."""
    return values.dtype.char in "dfb" and values.dtype.isnative and values.flags.aligned


def readable(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values as float64, float32 or int8: a view, or else the smallest exact copy."""
    if is_readable(values):
        return values
    if values.itemsize == 1 and values.view(np.uint8).max(initial=0) < 128:
        return values.view(np.int8)
    return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def check_vector(data: Any, name: str, n: int, rows: RowLabels | None) -> Floats:
    """Return a new, finite vector with one value for each row of X, in X's order."""
    table = as_table(data, name, allow_vector=True)
    if table.values.shape[1] != 1:
        raise ValueError(
            f"{name} must hold one value for each sample, but its shape is {table.values.shape}; "
            "pass one column"
        )
    table.require_finite()
    return table.aligned(n, rows).values[:, 0].astype(np.float64)


def check_response(y: Any, n: int, rows: RowLabels | None, name: str = "y") -> Floats:
    """As `check_vector`, for a response to be fitted, which must vary."""
    values = check_vector(y, name, n, rows)
    if values.min() == values.max():
        raise ValueError(
            f"{name} is constant (every value is {values[0]:g}); pass a response that varies"
        )
    return values


def check_groups(groups: Any, n: int, rows: RowLabels | None) -> Integers | None:
    """Return each of X's rows' group as 0, 1, ..., from labels of any kind."""
    if groups is None:
        return None
    labels = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
    if labels.ndim == 0 or labels.size != len(labels):
        raise ValueError(
            f"groups must hold one label for each sample, but its shape is {labels.shape}; "
            "pass one column"
        )
    table = LabelledArray("groups", labels.reshape(-1, 1), None, row_labels(groups))
    codes: dict[object, int] = {}
    labels = table.aligned(n, rows).values[:, 0].tolist()
    numbered = np.array([codes.setdefault(label, len(codes)) for label in labels], dtype=np.int64)
    if _mask(groups) is not None or any(_is_absent(type(x)) or x != x for x in codes):
        raise ValueError("groups has a missing label; give each such row a label of its own")
    return numbered


def check_samples(n: int, least: int, covariates: int = 0) -> None:
    """Refuse fewer than `least` samples, not counting one for each covariate."""
    if n < least + covariates:
        also = f" with {covariates} covariates" if covariates else ""
        raise ValueError(
            f"X has {n} sample{'s' * (n != 1)} (rows), but at least {least + covariates} are "
            f"needed{also}; add samples{' or drop covariates' * bool(covariates)}"
        )


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_count(value: object, name: str, least: int = 1, most: int = MAX_LENGTH) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be between {least} and {most:,}, not {value}")
    return int(value)


def check_choice(value: object, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def read_only(*arrays: NDArray[Any]) -> None:
    for array in arrays:
        array.setflags(write=False)


def _as_array(data: Any, name: str) -> NDArray[Any]:
    if type(data) is np.ndarray:
        return data
    if source := library(data):
        return _from_frame(data, name, source)
    if hasattr(data, "nnz"):
        raise TypeError(
            f"{name} is sparse, and sparse input is not supported; pass {name}.toarray(), "
            "as int8 or float32 to save memory"
        )
    if hasattr(data, "collect") and hasattr(data, "collect_schema"):
        raise TypeError(f"{name} is a lazy frame; pass {name}.collect()")
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangle; give every row the same length") from error


def _from_frame(data: Any, name: str, source: str) -> NDArray[Any]:
    if source == "pyarrow":
        types = data.schema.types
    else:
        types = [data.dtype] if len(data.shape) == 1 else list(data.dtypes)
    kinds = {dtype: _kind(dtype, source) for dtype in set(types)}
    if "other" in kinds.values():
        column = next(j for j, dtype in enumerate(types) if kinds[dtype] == "other")
        names = column_names(data)
        place = f"column {names[column]!r} of {name}" if names else name
        raise TypeError(
            f"{place} has type {types[column]}, not real numbers; drop it or code it as numbers "
            "(a 0/1 column for each category)"
        )
    if source == "pyarrow":
        columns = [
            column.cast("float64", safe=False)
            if column.null_count or _is_decimal(column.type)
            else column
            for column in data.columns
        ]
        return np.array(list(map(np.asarray, columns))).reshape(data.shape[::-1]).T
    plain = len(kinds) == 1 and isinstance(types[0], np.dtype)
    if source == "pandas" and not plain and "object" not in kinds.values():
        # Left to itself, pandas would box each value of a nullable or mixed frame.
        return np.asarray(data.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(data.to_numpy())


def _kind(dtype: Any, source: str) -> str:
    if source == "pyarrow":
        is_number = str(dtype).startswith(("int", "uint", "halffloat", "float", "double", "bool"))
        return "number" if is_number or _is_decimal(dtype) else "other"
    if source == "polars":
        return "number" if dtype.is_numeric() or str(dtype) == "Boolean" else "other"
    return "number" if dtype.kind in "biuf" else "object" if str(dtype) == "object" else "other"


def _is_decimal(dtype: Any) -> bool:
    return str(dtype).startswith("decimal")


def _mask(data: Any) -> NDArray[np.bool_] | None:
    """Return the mask of a masked array, or of a list of them, if it hides anything."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], np.ndarray):
        data = np.ma.asarray(data) if any(map(np.ma.is_masked, data)) else None
    if isinstance(data, np.ndarray) and np.ma.is_masked(data):
        return np.ma.getmaskarray(data)
    return None


def _from_objects(table: LabelledArray, allow_missing: bool) -> Floats:
    name, values = table.name, table.values
    if values.dtype.kind == "c":
        raise ValueError(f"{name} is complex; pass its real and imaginary parts as real columns")
    if values.dtype.kind != "O":
        what = "text" if values.dtype.kind in "SUT" else f"values of type {values.dtype}"
        raise TypeError(f"{name} holds {what}, not numbers; convert it to numbers")
    # `astype` alone would parse text.
    wrong = {kind for kind in set(map(type, values.flat)) if not _is_real(kind)}
    if allow_missing and (absent := set(filter(_is_absent, wrong))):
        wrong -= absent
        values = np.where(np.vectorize(lambda x: type(x) in absent)(values), np.nan, values)
    if wrong:
        (row, column), value = next(x for x in np.ndenumerate(values) if type(x[1]) in wrong)
        place = table.place(row, column)
        if _is_absent(type(value)):
            raise ValueError(f"{name} has a missing value at {place}; {_MEND_MISSING}")
        raise TypeError(f"{name} holds {value!r} at {place}; convert it to a real number")
    try:
        return values.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{name} holds a number above 1e308; use larger units") from error


def _is_absent(kind: type) -> bool:
    return kind.__name__ in ("NoneType", "NAType")


def _is_real(kind: type) -> bool:
    if issubclass(kind, numbers.Complex):
        return issubclass(kind, numbers.Real)
    return issubclass(kind, numbers.Number | np.bool_)
