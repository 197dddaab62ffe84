"""X as the core sees it: centred, perhaps scaled, and free of the covariates, without a copy."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.checks import as_table, check_response, check_samples, readable
from factorindex._base.labels import Names, RowLabels
from factorindex._base.records import DesignFields
from factorindex._base.types import Flags, Floats
from factorindex._factors.categories import Categories, find_categories
from factorindex._factors.factor_model import FactorModel
from factorindex._factors.missing import filled
from factorindex._factors.projection import LinearMap, Projection, as_covariates
from factorindex._stats.adjustment import adjust, coordinates, residuals
from factorindex._stats.wild import winsorize_wild

Scale: TypeAlias = bool | Literal["auto"]

MAX_COVARIATES = 2000
# Columns in one unit, such as spectra, log expression and genotypes, spread less than this many
# times as widely as their lower quartile. Their sizes then say which are worth more.
_ONE_UNIT = 16.0


@dataclass(frozen=True, eq=False)
class Design(DesignFields):
    """What the core reads, and what it takes to match y and new rows to it."""

    # Takes rows of covariates, once their categories are coded, to rows of `basis`.
    covariates: LinearMap | None = None
    categories: Categories | None = None
    names: Names | None = None
    rows: RowLabels | None = None
    # The values of `x` that were filled in, and the model that did it.
    missing: Flags | None = None
    filler: FactorModel | None = None

    def measured(self, x: NDArray[Any], scaled: bool, threads: int) -> "Design":
        """The same samples and variables, with these values or this scaling."""
        columns = _core.measure_design(x, "X", self.basis, scaled, threads)
        return replace(self, x=x, scaled=scaled, **columns)

    def response(self, y: Any, name: str = "y") -> Floats:
        """Check y, and return a copy in the order of X's rows."""
        return check_response(y, len(self.x), self.rows, name)

    def residuals(self, y: Floats, name: str = "y") -> Floats:
        """Return y less its mean and the covariates' part, by least squares."""
        rest = residuals(self.basis, y)
        if self.basis.size and np.ptp(rest) <= 1e-10 * np.ptp(y) + 4 * np.spacing(np.abs(y).max()):
            raise ValueError(
                f"the covariates explain all of {name}, so nothing is left to fit; "
                f"check that {name} is not among them"
            )
        return rest

    def remove_covariates(self, y: Floats, name: str = "y") -> tuple[Floats, Floats]:
        """Return y less the covariates' part, with its mean kept, and that part's coordinates.

        That is least squares, but a wild value counts as the nearest ordinary one.
        """
        if self.basis.shape[1] == 0:
            return y, np.zeros(0)
        rest = self.residuals(y, name)
        ordinary, is_binary = y, ((y == y.min()) | (y == y.max())).all()
        # Each round takes out what the wild values added to the others' residuals.
        for _ in range(0 if is_binary else 8):
            if (within := winsorize_wild(rest)) is rest:
                break
            ordinary = ordinary - (rest - within)
            rest = residuals(self.basis, ordinary)
        return rest + ordinary.mean() + (y - ordinary), coordinates(self.basis, ordinary)

    def projection(self, weights: Floats, response_part: Floats) -> Projection:
        """Return what applies (p, k) weights, in X's own units, to new rows.

        `response_part` is the second result of `remove_covariates`.
        """
        x = LinearMap(self.names, self.mean, self.remainder, weights)
        if (z := self.covariates) is None:
            return Projection(x, None)
        parts = np.column_stack([np.einsum("jc,jk->ck", self.explained, weights), response_part])
        parts = np.einsum("zc,ck->zk", z.weights, parts)
        return Projection(x, replace(z, weights=parts), self.categories)


def make_design(
    X: Any, covariates: Any, scale: Scale, threads: int, min_samples: int = 2, *, fill: bool = False
) -> Design:
    """Check X and the covariates. X needs `min_samples` rows, and one more for each covariate.

    With `fill`, X may have missing values.
    """
    if not isinstance(scale, bool | np.bool_) and not (isinstance(scale, str) and scale == "auto"):
        raise TypeError(f'scale must be True or False, or "auto", not {scale!r}')
    x = as_table(X, "X", allow_missing=fill)
    n, p = x.values.shape
    check_samples(n, min_samples)
    if p == 0:
        raise ValueError(f"X has no columns: its shape is {(n, p)}; pass at least one variable")
    basis, to_basis, categories = _covariate_basis(covariates, n, x.rows)
    check_samples(n, min_samples, basis.shape[1])
    values, missing, filler = readable(x.values), None, None
    try:
        design = _measure(values, basis, scale, threads)
    except ValueError:
        # Only now is it worth a pass to find the cause.
        x.require_finite(allow_nan=fill)
        if not (missing := np.isnan(values)).any():
            raise
        values, filler = filled(
            values, missing, lambda x: _measure(x, basis, scale, threads), threads
        )
        design = _measure(values, basis, scale, threads)
    labels: dict[str, Any] = {"names": x.names, "rows": x.rows, "categories": categories}
    return replace(design, covariates=to_basis, missing=missing, filler=filler, **labels)


def design_on_basis(x: Floats, basis: Floats, min_samples: int) -> Design:
    """For many designs with one orthonormal, centred basis of covariates. These cannot predict."""
    check_samples(len(x), min_samples, basis.shape[1])
    return _measure(readable(x), np.ascontiguousarray(basis), False, 1)


def _measure(x: NDArray[Any], basis: Floats, scale: Scale, threads: int) -> Design:
    scaled = scale != "auto" and bool(scale)
    columns = _core.measure_design(x, "X", basis, scaled, threads)
    design = Design(x, **columns, scaled=scaled, basis=basis)
    if scale == "auto" and _in_mixed_units(design.deviation):
        return design.measured(x, True, threads)
    return design


def _in_mixed_units(deviation: Floats) -> bool:
    sizes = np.sort(deviation[deviation > 0])
    return len(sizes) > 0 and bool(sizes[-1] > _ONE_UNIT * sizes[(len(sizes) - 1) // 4])


def _covariate_basis(
    covariates: Any, n: int, rows: RowLabels | None
) -> tuple[Floats, LinearMap | None, Categories | None]:
    if covariates is None:
        return np.empty((n, 0)), None, None
    categories = find_categories(covariates)
    count = sum(max(len(each) - 1, 1) for each in categories.levels) if categories else 0
    if count <= MAX_COVARIATES:
        z = as_covariates(covariates, categories)
        z.require_finite()
        z, count = z.aligned(n, rows), z.values.shape[1]
    if count > MAX_COVARIATES:
        raise ValueError(
            f"covariates has {count:,} columns{' or categories' * bool(categories)}, above the "
            f"limit of {MAX_COVARIATES:,}; pass their leading factors instead"
        )
    if count == 0 and not categories:
        return np.empty((n, 0)), None, None
    found = adjust(z.values)
    return found.basis, LinearMap(z.names, found.mean, found.remainder, found.weights), categories
