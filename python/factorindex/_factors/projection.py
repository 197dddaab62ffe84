"""Apply a fit's weights to new rows. Nothing here refers to the training data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.checks import LabelledArray, as_table, is_readable, readable
from factorindex._base.labels import Names, column_order
from factorindex._base.types import Flags, Floats, Integers
from factorindex._factors.categories import Categories
from factorindex._factors.factor_model import FactorModel

# From some rows of X, their rows of the covariates' basis, and which values were filled.
RowFunction: TypeAlias = Callable[[NDArray[Any], Floats, Flags | None], Floats]


@dataclass(frozen=True, eq=False)
class LinearMap:
    """Takes rows x to ``(x - mean - remainder) @ weights``."""

    names: Names | None
    mean: Floats
    remainder: Floats
    weights: Floats

    def order(self, table: LabelledArray) -> Integers | None:
        """Where each of the map's columns is in `table`; None if nothing has to move."""
        order, count = column_order(table.names, self.names, table.name), table.values.shape[1]
        if order is None and count != len(self.mean):
            raise ValueError(
                f"{table.name} has {count} columns, but the fit used {len(self.mean)}; "
                "pass the same variables, with one row for each sample"
            )
        return order

    def apply(self, table: LabelledArray, threads: int) -> Floats:
        def product(values: NDArray[Any], _: slice) -> Floats:
            return _core.centred_product(values, self.mean, self.remainder, self.weights, threads)

        order = self.order(table)
        return _finite(_by_blocks(table, order, product), table, order, allow_nan=False)


@dataclass(frozen=True, eq=False)
class Projection:
    """Takes new rows to their indices, and to the covariates' part of their response."""

    x: LinearMap
    # Gives the covariates' part of each index and, in its last column, of the response.
    covariates: LinearMap | None
    categories: Categories | None = None
    # What fills missing values, and takes covariates to their basis. Version 1 had neither.
    factors: FactorModel | None = None
    basis: LinearMap | None = None
    # Fills in the place of `factors`, if the training X was filled from more factors than those.
    filler: FactorModel | None = None

    def apply(self, X: Any, covariates: Any, threads: int) -> tuple[Floats, Floats]:
        """Return the (m, k) indices, and the (m,) part to add to a prediction of y."""
        x, z = self.tables(X, covariates)
        if self.factors is None:
            indices = self.x.apply(x, threads)
        else:
            terms = self.x.mean, self.x.remainder, self.x.weights, threads
            indices = self.evaluate(x, z, lambda x, *_: _core.centred_product(x, *terms), threads)
        if self.covariates is None or z is None:
            return indices, np.zeros(len(indices))
        parts = self.covariates.apply(z, threads)
        return indices - parts[:, :-1], parts[:, -1]

    def tables(self, X: Any, covariates: Any) -> tuple[LabelledArray, LabelledArray | None]:
        """X, and the covariates as numbers in the order of its rows."""
        x = as_table(X, "X", allow_missing=self.factors is not None)
        if covariates is None:
            if self.covariates is not None:
                raise ValueError(
                    "the fit used covariates; pass those of the new rows as covariates="
                )
            return x, None
        if self.covariates is None:
            if np.shape(covariates)[1:] != (0,):
                raise ValueError("the fit used no covariates; leave covariates= out")
            return x, None
        return x, as_covariates(covariates, self.categories).aligned(len(x.values), x.rows)

    def evaluate(
        self, x: LabelledArray, z: LabelledArray | None, function: RowFunction, threads: int
    ) -> Floats:
        """`function` of each row, with its missing values filled."""
        model, order = self.filler or self.factors, self.x.order(x)
        assert model is not None
        basis = np.empty((len(x.values), 0))
        if self.basis is not None and z is not None:
            basis = self.basis.apply(z, threads)

        def each(values: NDArray[Any], block: slice) -> Floats:
            own = basis[block]
            with np.errstate(invalid="ignore", over="ignore"):
                out = function(values, own, None)
                # A missing value spoils its row's result, so X needs no search for one.
                spoiled = np.flatnonzero(~np.isfinite(out).all(axis=1))
                step = x.block_height
                for rows in (spoiled[k : k + step] for k in range(0, len(spoiled), step)):
                    copy = np.array(values[rows], dtype=np.float64, order="C")
                    model.fill(copy, missing := np.isnan(copy), own[rows], threads)
                    out[rows] = function(copy, own[rows], missing)
            return out

        return _finite(_by_blocks(x, order, each), x, order, allow_nan=True)


def as_covariates(data: Any, categories: Categories | None) -> LabelledArray:
    return categories.code(data) if categories else as_table(data, "covariates", allow_vector=True)


def _by_blocks(
    table: LabelledArray, order: Integers | None, function: Callable[[NDArray[Any], slice], Floats]
) -> Floats:
    """`function` of the table's rows, which are copied a block at a time if they have to be."""
    values = table.values
    if order is None and is_readable(values):
        return function(values, slice(None))
    columns = slice(None) if order is None else order
    blocks = list(table.blocks()) or [slice(None)]
    return np.concatenate([function(readable(values[rows][:, columns]), rows) for rows in blocks])


def _finite(out: Floats, table: LabelledArray, order: Integers | None, allow_nan: bool) -> Floats:
    if np.isfinite(out).all():
        return out
    values = table.values
    if order is not None:
        # Columns that the fit did not use may hold anything.
        values = np.where(np.isin(np.arange(values.shape[1]), order), values, 0)
    LabelledArray(table.name, values, table.names, table.rows).require_finite(allow_nan)
    row = np.argwhere(~np.isfinite(out))[0, 0]
    raise ValueError(f"row {row} of {table.name} is too large to use; check its units")
