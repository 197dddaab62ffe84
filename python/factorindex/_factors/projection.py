"""Apply a fit's weights to new rows. Nothing here refers to the training data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from factorindex import _core
from factorindex._base.checks import LabelledArray, as_table, is_readable, readable
from factorindex._base.labels import Names, column_order
from factorindex._base.types import Floats


@dataclass(frozen=True, eq=False)
class LinearMap:
    """Takes rows x to ``(x - mean - remainder) @ weights``."""

    names: Names | None
    mean: Floats
    remainder: Floats
    weights: Floats

    def apply(self, table: LabelledArray, threads: int) -> Floats:
        values, terms = table.values, (self.mean, self.remainder, self.weights)
        order = column_order(table.names, self.names, table.name)
        if order is None and values.shape[1] != len(self.mean):
            raise ValueError(
                f"{table.name} has {values.shape[1]} columns, but the fit used {len(self.mean)}; "
                "pass the same variables, with one row for each sample"
            )
        if order is None and is_readable(values):
            out = _core.centred_product(values, *terms, threads)
        else:
            out = np.empty((len(values), self.weights.shape[1]))
            for block in table.blocks():
                part = values[block] if order is None else values[block][:, order]
                out[block] = _core.centred_product(readable(part), *terms, threads)
        if not np.isfinite(out).all():
            if order is not None:
                # Columns that the fit did not use may hold anything.
                values = np.where(np.isin(np.arange(values.shape[1]), order), values, 0)
            LabelledArray(table.name, values, table.names, table.rows).require_finite()
            row = np.argwhere(~np.isfinite(out))[0, 0]
            raise ValueError(f"row {row} of {table.name} is too large to use; check its units")
        return out


@dataclass(frozen=True, eq=False)
class Projection:
    """Takes new rows to their indices, and to the covariates' part of their response."""

    x: LinearMap
    # Gives the covariates' part of each index and, in its last column, of the response.
    covariates: LinearMap | None

    def apply(self, X: Any, covariates: Any, threads: int) -> tuple[Floats, Floats]:
        """Return the (m, k) indices, and the (m,) part to add to a prediction of y."""
        x = as_table(X, "X")
        z = None if covariates is None else as_table(covariates, "covariates", allow_vector=True)
        if self.covariates is None:
            if z is not None and z.values.shape[1] > 0:
                raise ValueError("the fit used no covariates; leave covariates= out")
            return self.x.apply(x, threads), np.zeros(len(x.values))
        if z is None:
            raise ValueError("the fit used covariates; pass those of the new rows as covariates=")
        parts = self.covariates.apply(z.aligned(len(x.values), x.rows), threads)
        return self.x.apply(x, threads) - parts[:, :-1], parts[:, -1]
