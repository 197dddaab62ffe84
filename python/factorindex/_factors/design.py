"""X as the core sees it: centred, perhaps scaled, and free of the covariates, without a copy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from factorindex import _core
from factorindex._base.checks import (
    LabelledArray,
    as_table,
    check_flag,
    check_response,
    check_samples,
    readable,
)
from factorindex._base.labels import Names, RowLabels
from factorindex._base.records import DesignFields
from factorindex._base.types import Floats
from factorindex._factors.projection import LinearMap, Projection
from factorindex._stats.adjustment import adjust, coordinates, residuals

MAX_COVARIATES = 2000


@dataclass(frozen=True, eq=False)
class Design(DesignFields):
    """What the core reads, and what it takes to match y and new rows to it."""

    # Takes rows of covariates to rows of `basis`.
    covariates: LinearMap | None
    names: Names | None
    rows: RowLabels | None

    def response(self, y: Any, name: str = "y") -> Floats:
        """Check y, and return a copy in the order of X's rows."""
        return check_response(y, len(self.x), self.rows, name)

    def remove_covariates(self, y: Floats, name: str = "y") -> tuple[Floats, Floats]:
        """Return y less the covariates' part, with its mean kept, and that part's coordinates."""
        if self.basis.shape[1] == 0:
            return y, np.zeros(0)
        rest = residuals(self.basis, y)
        noise = 1e-10 * np.ptp(y) + 4 * np.spacing(np.abs(y).max())
        if np.ptp(rest) <= noise:
            raise ValueError(
                f"the covariates explain all of {name}, so nothing is left to fit; "
                f"check that {name} is not among them"
            )
        return rest + y.mean(), coordinates(self.basis, y)

    def projection(self, weights: Floats, response_part: Floats) -> Projection:
        """Return what applies (p, k) weights, in X's own units, to new rows.

        `response_part` is the second result of `remove_covariates`.
        """
        x = LinearMap(self.names, self.mean, self.remainder, weights)
        if (z := self.covariates) is None:
            return Projection(x, None)
        parts = np.column_stack([np.einsum("jc,jk->ck", self.explained, weights), response_part])
        parts = np.einsum("zc,ck->zk", z.weights, parts)
        return Projection(x, LinearMap(z.names, z.mean, z.remainder, parts))


def make_design(X: Any, covariates: Any, scale: bool, threads: int, min_samples: int = 2) -> Design:
    """Check X and the covariates. X needs `min_samples` rows, and one more for each covariate."""
    scale = check_flag(scale, "scale")
    x = as_table(X, "X")
    n, p = x.values.shape
    check_samples(n, min_samples)
    if p == 0:
        raise ValueError(f"X has no columns: its shape is {(n, p)}; pass at least one variable")
    basis, to_basis = np.empty((n, 0)), None
    if covariates is not None:
        z = as_table(covariates, "covariates", allow_vector=True)
        z.require_finite()
        basis, to_basis = _covariate_basis(z.aligned(n, x.rows))
        check_samples(n, min_samples, basis.shape[1])
    return _measure(x, basis, to_basis, scale, threads)


def design_on_basis(x: Floats, basis: Floats, min_samples: int) -> Design:
    """For many designs with one orthonormal, centred basis of covariates. These cannot predict."""
    check_samples(len(x), min_samples, basis.shape[1])
    return _measure(as_table(x, "X"), np.ascontiguousarray(basis), None, False, 1)


def _measure(
    x: LabelledArray, basis: Floats, to_basis: LinearMap | None, scaled: bool, threads: int
) -> Design:
    values = readable(x.values)
    try:
        columns = _core.measure_design(values, x.name, basis, scaled, threads)
    except ValueError:
        # Only now is it worth a pass to find the place.
        x.require_finite()
        raise
    return Design(
        values,
        **columns,
        scaled=scaled,
        basis=basis,
        covariates=to_basis,
        names=x.names,
        rows=x.rows,
    )


def _covariate_basis(z: LabelledArray) -> tuple[Floats, LinearMap | None]:
    n, count = z.values.shape
    if count == 0:
        return np.empty((n, 0)), None
    if count > MAX_COVARIATES:
        raise ValueError(
            f"covariates has {count:,} columns, above the limit of {MAX_COVARIATES:,}; "
            "pass their leading factors instead"
        )
    found = adjust(z.values)
    return found.basis, LinearMap(z.names, found.mean, found.remainder, found.weights)
