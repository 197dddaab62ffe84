"""`fit`: from X and y to a result, one stage after another."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from factorindex._base.checks import check_groups
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Integers
from factorindex._factors.analysis import FactorAnalysis, FactorCount
from factorindex._factors.design import Design, Scale, make_design
from factorindex._factors.factor_model import FactorModel, factor_model
from factorindex._factors.outliers import bounded_factors
from factorindex._factors.units import units_blur_factors
from factorindex._fit.bandwidths import Bandwidth
from factorindex._fit.estimate import estimate
from factorindex._fit.options import (
    MIN_SAMPLES,
    FitOptions,
    IndexCount,
    Method,
    Supervision,
    check_options,
)
from factorindex._fit.prediction.evidence import gather
from factorindex._fit.result import Fit


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached a solution; its `converged` is False."""


def fit(
    X: Any,
    y: Any,
    *,
    n_factors: FactorCount = "auto",
    n_indices: IndexCount = "auto",
    method: Method = "likelihood",
    covariates: Any = None,
    groups: Any = None,
    scale: Scale = "auto",
    bandwidth: Bandwidth = "cv",
    supervision: Supervision = "auto",
    n_slices: int = 10,
    n_threads: int | None = None,
) -> Fit:
    """Regress y on the few combinations of X's factors that it depends on, through any link.

    Parameters
    ----------
    X : (n, p) array or data frame
        One row for each sample. float64, float32 and int8 arrays are not copied, unless they hold
        missing values (NaN), which are filled through the factors.
    y : (n,) array or series
        Continuous, binary, counts or heavily tied.
    n_factors : int, float, "auto", "ic2" or "ratio"
        q, or the rule that chooses it; see `factor_analysis`.
    n_indices : int or "auto"
        d, at most 6. "auto" adds indices while the penalised likelihood rises.
    method : str
        "likelihood", the leave-one-out kernel likelihood; "paper", the equations of Liu et al.
        (2023); or a comparator: "sir", "save", "phd", "dr" or "sfadr".
    covariates : (n,) or (n, c) array or data frame, optional
        Numbers, text or categories, which are projected out of X and y. Predictions then need
        those of the new rows.
    groups : (n,) array or series, optional
        A label for each row, shared by rows that depend on each other, such as one person's visits.
        Tests, errors and held-out scores then go by group.
    scale : bool or "auto"
        Whether to give each column of X unit variance before the factors are found. "auto" does
        if the columns' sizes, or their noise, show that they are in different units.
    bandwidth : "cv", "rule", float or sequence of floats
        Cross-validated; the paper's rates; or given in standard deviations, as one number, as
        (indices, response), or as one for each index and then the response's. "paper" and "sfadr"
        leave no sample out, so for them "cv" means "rule".
    supervision : float or "auto"
        How far y may move the factors, as a multiple of the strength that X's noise calls for;
        0 keeps the principal components. "auto" is 1, or 0 where that does not settle.
    n_slices : int
        The slices of y for "sir", "save" and "dr".
    n_threads : int, optional
        By default, as many as the process may use. Every count gives the same bits.

    Examples
    --------
    >>> import factorindex as fi
    >>> data = fi.datasets.paper_design(rng=0)
    >>> result = fi.fit(data.X, data.y)
    >>> result.n_factors, result.n_indices, result.converged
    (6, 1, True)
    """
    options = check_options(method, n_indices, bandwidth, supervision, n_slices)
    threads = thread_count(n_threads)
    design = make_design(X, covariates, scale, threads, MIN_SAMPLES, fill=True)
    options.check_size(len(design.x))
    values, codes = design.response(y), check_groups(groups, len(design.x), design.rows)
    shared = shared_part(design, n_factors, scale, codes, threads)
    result = fit_response(shared, values, options, threads)
    warn_unless_converged(result, "The fit")
    return result


def warn_unless_converged(result: Fit, subject: str) -> None:
    if not result.converged:
        advice = "fewer indices or factors, wider bandwidths, or less supervision"
        message = f"{subject} did not converge, so its estimates are not reliable; try {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


@dataclass(frozen=True, eq=False)
class Shared:
    """All of a fit that does not depend on y."""

    design: Design
    analysis: FactorAnalysis
    model: FactorModel
    outliers: tuple[int, ...]
    groups: Integers | None


def shared_part(
    design: Design, n_factors: FactorCount, scale: Scale, groups: Integers | None, threads: int
) -> Shared:
    bounded, analysis, outliers = bounded_factors(design, n_factors, threads)
    model = factor_model(bounded, analysis.loadings)
    if scale == "auto" and units_blur_factors(model, analysis):
        standardized = design.measured(design.x, True, threads)
        return shared_part(standardized, n_factors, True, groups, threads)
    return Shared(bounded, analysis, model, outliers, groups)


def fit_response(
    shared: Shared, y: Floats, options: FitOptions, threads: int, name: str = "y"
) -> Fit:
    """All of a fit that follows the factor step. `y` comes from `Design.response`."""
    design, analysis = shared.design, shared.analysis
    found = estimate(
        design,
        analysis,
        y,
        options,
        threads,
        groups=shared.groups,
        outliers=shared.outliers,
        name=name,
    )
    # Rows that depend on each other support fewer factors.
    model, kept = shared.model, np.s_[:, : found.model.n_factors]
    if found.model.n_factors < analysis.n_factors:
        model = factor_model(design, analysis.loadings[kept])
    evidence = gather(design, model, analysis.factors[kept], y, found, threads)
    effects, inclusion = np.zeros((2, len(design.mean)))
    if remainder := evidence.remainder:
        effects, inclusion = evidence.unit * remainder.effects, remainder.inclusion
    projection = replace(found.model._projection, factors=model, basis=design.covariates)
    if design.filler and design.filler.loadings.shape[1] > found.model.n_factors:
        projection = replace(projection, filler=design.filler)
    fields: dict[str, Any] = vars(found.model) | {"_projection": projection}
    return Fit(
        **fields,
        remainder_pvalue=evidence.remainder_pvalue,
        direct_effects=effects,
        inclusion=inclusion,
        _source=evidence,
    )
