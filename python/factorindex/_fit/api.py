"""`fit`: from X and y to a result, one stage after another."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from factorindex import _core
from factorindex._base.records import Limits, Model
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorAnalysis, FactorCount, analyse
from factorindex._factors.design import Design, make_design
from factorindex._fit.association import association_pvalue
from factorindex._fit.bandwidths import Bandwidth
from factorindex._fit.index_model import Choices, Training
from factorindex._fit.options import (
    MIN_SAMPLES,
    MOMENT_METHODS,
    IndexCount,
    Method,
    Options,
    Supervision,
    check_options,
)
from factorindex._fit.prediction.link import make_link
from factorindex._fit.result import Fit
from factorindex._fit.search import Draft, Search
from factorindex._stats.ranks import Response, prepare

_JACKKNIFE_GROUPS = 20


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
    scale: bool = False,
    bandwidth: Bandwidth = "cv",
    supervision: Supervision = "auto",
    n_slices: int = 10,
    n_threads: int | None = None,
) -> Fit:
    """Regress y on the few combinations of X's factors that it depends on, through any link.

    Parameters
    ----------
    X : (n, p) array or data frame
        One row for each sample. float64, float32 and int8 arrays are never copied.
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
        Projected out of X and y. Predictions then need those of the new rows.
    scale : bool
        Whether to give each column of X unit variance before the factors are found.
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
    design = make_design(X, covariates, scale, threads, MIN_SAMPLES)
    options.check_size(len(design.x))
    values = design.response(y)
    result = fit_response(design, analyse(design, n_factors, threads), values, options, threads)
    warn_unless_converged(result, "The fit")
    return result


def warn_unless_converged(result: Fit, subject: str) -> None:
    if not result.converged:
        advice = "fewer indices or factors, wider bandwidths, or less supervision"
        message = f"{subject} did not converge, so its estimates are not reliable; try {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


@dataclass(frozen=True, eq=False)
class Plan:
    """The last stage's instructions."""

    model: Model
    start: Floats
    limits: Limits
    # 1/(2w), and the limits of the supervised step.
    strength: float
    joint_limits: Limits
    # Each sample's jackknife group, for the methods that have no likelihood.
    groups: list[int]
    # Of the variances, for the degrees of freedom spent.
    inflation: float


def fit_response(
    design: Design,
    analysis: FactorAnalysis,
    y: Floats,
    options: Options,
    threads: int,
    name: str = "y",
) -> Fit:
    """All of a fit that follows the factor step. `y` comes from `Design.response`."""
    (n, c), q = design.basis.shape, analysis.n_factors
    options.check_factors(n - c, q)
    residuals, covariates_part = design.remove_covariates(y, name)
    response = prepare(residuals, c > 0)
    factors = np.ascontiguousarray(analysis.factors.T)
    pvalue = association_pvalue(factors, design.basis, y, response, threads)
    search = Search(factors, response, options, threads)
    draft, candidates = search.run()
    plan = _plan(design, analysis, search, draft)
    found = _core.estimate(design, analysis.loadings, search.sample(plan.model.kind), plan, threads)

    model, d = plan.model, draft.candidate.n_indices
    if model.curves is not None and found["coefficients"] is not None:
        model = replace(model, curves=replace(model.curves, coefficients=found["coefficients"]))
    signs = np.where((found["indices"] * response.scores).sum(axis=1) < 0, -1.0, 1.0)
    effects = found["effects"] * signs / design.scale[:, None]
    # With no directions to estimate, the first term is NaN.
    freedom = np.fmin(found["freedom"], len(set(plan.groups)) - 1 if plan.groups else n - c - q - 1)
    freedom = max(float(freedom), d + 2.0)
    # Hotelling's distribution, since the covariance is itself an estimate.
    spare = freedom - d + 1
    pvalues = fdtrc(d, spare, found["statistics"] * (spare / (freedom * d)))
    flips = signs.repeat(q)
    return Fit(
        method=options.method,
        factors=found["factors"],
        loadings=found["loadings"],
        directions=found["directions"] * signs,
        directions_cov=found["covariance"] * flips * flips[:, None],
        effects=effects,
        effects_se=found["errors"] / design.scale[:, None],
        # Without association the directions are arbitrary, and Wald's test would reject at will.
        pvalues=np.maximum(pvalues, pvalue),
        df=freedom,
        association_pvalue=pvalue,
        log_likelihood=draft.candidate.log_likelihood,
        converged=found["converged"] and (found["settled"] or options.supervision is None),
        n_iterations=found["steps"],
        choices=Choices(
            factor_rule=analysis.rule,
            spectrum=analysis.spectrum,
            total_variance=analysis.total_variance,
            factor_criterion=analysis.criterion,
            candidates=candidates,
            density=draft.candidate.density,
            bandwidths=model.bandwidths,
            bandwidth_search=draft.search,
            supervision=options.strength if plan.strength > 0 and found["settled"] else 0.0,
            scale=design.scaled,
            n_covariates=c,
        ),
        feature_names=design.names,
        _training=Training(
            found["indices"], signs, response.centre, response.unit, response.values
        ),
        _projection=design.projection(effects, covariates_part),
        _link=make_link(found["indices"], signs, response, draft, model.curves, pvalue, threads),
        _model=model,
    )


def _plan(design: Design, analysis: FactorAnalysis, search: Search, draft: Draft) -> Plan:
    (n, c), options = design.basis.shape, search.options
    inflation = n / max(n - c - 1 - draft.freedom, n / 4)
    if options.method in (*MOMENT_METHODS, "sfadr"):
        groups = _groups(search.response, search.factors)
        return Plan(draft.model, draft.directions, (1e-3, 200), 0.0, (0.0, 0), groups, inflation)
    strength = _noise_variance(design, analysis) * options.strength
    if options.method == "paper":
        return Plan(draft.model, draft.directions, (1e-7, 200), strength, (1e-9, 200), [], 1.0)
    steps = 25 if options.supervision is None else 200
    return Plan(draft.model, draft.directions, (1e-3, 100), strength, (4e-4, steps), [], inflation)


def _noise_variance(design: Design, analysis: FactorAnalysis) -> float:
    """The variance of X's residuals, which is zero when the factors hold all of X."""
    rest = analysis.total_variance - float(analysis.eigenvalues.sum())
    if rest < 1e-12 * analysis.total_variance:
        return 0.0
    return rest * len(design.deviation) / int(np.count_nonzero(design.deviation))


def _groups(response: Response, factors: Floats) -> list[int]:
    """Groups that are random to the estimators, yet the same for any order of the rows."""
    n = len(response.values)
    groups = np.empty(n, dtype=np.int64)
    order = np.lexsort((factors[0].round(6), response.scores))
    groups[order] = np.random.default_rng(0).permutation(n) % min(_JACKKNIFE_GROUPS, n)
    return list(groups.tolist())
