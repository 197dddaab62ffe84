"""The last stage of a fit: solve the chosen model, and say how sure its effects are."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from factorindex import _core
from factorindex._base.records import Fitted, Limits, Model, Plan
from factorindex._base.types import Floats, Integers
from factorindex._factors.analysis import FactorAnalysis
from factorindex._factors.design import Design
from factorindex._fit import shrinkage
from factorindex._fit.errors import standard_errors, tested
from factorindex._fit.options import MOMENT_METHODS
from factorindex._fit.response import Response
from factorindex._fit.search import Draft, Search

_JACKKNIFE_FOLDS = 20


class Pulls(NamedTuple):
    """What each sample adds to the error of the solver's directions, and the factors they weigh."""

    # (d, q, n) and (n, q), with the factors that took part.
    influence: Floats
    factors: Floats
    # Each sample's, if a jackknife gave the influences.
    folds: list[int]


@dataclass(frozen=True, eq=False)
class Solution:
    """`Fit` and `Choices` describe the fields that they share with this."""

    factors: Floats
    loadings: Floats
    directions: Floats
    directions_cov: Floats
    effects: Floats
    effects_se: Floats
    pvalues: Floats
    df: float
    converged: bool
    n_iterations: int
    supervision: float
    # The share of each factor that the directions keep; None if none is weak.
    shrinkage: Floats | None
    # The likelihood's own peak, before that. The (d, n) `indices` are signed as the solver found
    # them; `signs` takes them to `index_weights`, which give the indices of new rows.
    pulls: Pulls
    indices: Floats
    signs: Floats
    index_weights: Floats
    model: Model


def solve(
    design: Design,
    analysis: FactorAnalysis,
    search: Search,
    draft: Draft,
    association_pvalue: float,
    counts: Integers | None = None,
) -> Solution:
    """`counts` says how many identical variables each column stands for."""
    (n, c), q, options = design.basis.shape, analysis.n_factors, search.options
    # The supervised step goes by the noise of a variable, and a column holds that of its copies.
    share = 1.0 if counts is None else len(counts) / float(counts.sum())
    # The step turns the factors, which shrinkage goes by, and seldom settles among weak ones.
    weak = shrinkage.has_weak_factors(search, analysis)
    plan = _plan(search, draft, 0.0 if weak else _noise_variance(design, analysis) * share)
    used, sample = len(search.factors), search.sample(plan.model.kind)
    found = _core.estimate(design, analysis.loadings[:, :used], sample, plan, search.threads)

    model, d = plan.model, draft.candidate.n_indices
    if model.curves is not None and found["coefficients"] is not None:
        model = replace(model, curves=replace(model.curves, coefficients=found["coefficients"]))
    signs = np.where((found["indices"] * search.response.scores).sum(axis=1) < 0, -1.0, 1.0)
    # Factors that were shrunk to nothing took no part.
    fitted = Fitted(
        factors=found["factors"] if used == q else analysis.factors,
        loadings=found["loadings"] if used == q else analysis.loadings,
        directions=_padded(found["directions"].T, q).T * signs,
        indices=found["indices"] * signs[:, None],
        influence=(
            _padded(found["influence"].reshape(d, used, n), q) * signs[:, None, None]
        ).reshape(-1, n),
    )
    effects, kept = found["effects"] * signs, None
    index_weights = effects / design.scale[:, None]
    if weak:
        fitted = shrinkage.steadied(fitted, search)
        kept = shrinkage.for_effects(fitted, analysis)
        fitted = shrinkage.shrink(fitted, kept)
        sizes = np.square(fitted.loadings).sum(axis=0)
        effects = np.einsum("pq,qd->pd", fitted.loadings, fitted.directions / sizes[:, None])
    spent = (
        0.0
        if options.method == "paper"
        else c + 1 + draft.freedom * search.dependence.design_effect
    )
    inflation = n / max(n - spent, n / 4)
    errors = standard_errors(design, fitted, inflation, search.dependence, search.threads)
    if plan.folds:
        errors = replace(errors, df=min(errors.df, max(plan.folds)))
    se, pvalues = tested(effects, errors, association_pvalue)
    return Solution(
        factors=fitted.factors,
        loadings=fitted.loadings,
        directions=fitted.directions,
        directions_cov=errors.covariance,
        effects=effects / design.scale[:, None],
        effects_se=se / design.scale[:, None],
        pvalues=pvalues,
        df=float(errors.df),
        converged=found["converged"] and (found["settled"] or options.supervision is None),
        n_iterations=found["steps"],
        supervision=options.strength if plan.strength > 0 and found["settled"] else 0.0,
        indices=found["indices"],
        signs=signs,
        model=model,
        shrinkage=kept,
        pulls=Pulls(found["influence"].reshape(d, used, n), found["factors"], plan.folds),
        index_weights=index_weights,
    )


def _padded(values: Floats, q: int) -> Floats:
    """With zeros up to length q along the second axis."""
    out = np.zeros((len(values), q, *values.shape[2:]))
    out[:, : values.shape[1]] = values
    return out


def _plan(search: Search, draft: Draft, noise: float) -> Plan:
    options, start = search.options, (draft.model, draft.directions)
    if options.method in (*MOMENT_METHODS, "sfadr"):
        folds = _folds(search.response, search.factors, search.dependence.labels)
        return Plan(*start, Limits(1e-3, 200), 0.0, Limits(0.0, 0), folds)
    strength = noise * options.strength
    if options.method == "paper":
        return Plan(*start, Limits(1e-7, 200), strength, Limits(1e-9, 200), [])
    steps = 25 if options.supervision is None else 200
    return Plan(*start, Limits(1e-3, 100), strength, Limits(4e-4, steps), [])


def _noise_variance(design: Design, analysis: FactorAnalysis) -> float:
    """The variance of X's residuals, which is zero when the factors hold all of X."""
    rest = analysis.total_variance - float(analysis.eigenvalues.sum())
    if rest < 1e-12 * analysis.total_variance:
        return 0.0
    return rest * len(design.deviation) / int(np.count_nonzero(design.deviation))


def _folds(response: Response, factors: Floats, groups: Integers | None) -> list[int]:
    """Folds that are random to the estimators, yet the same for any order of the rows."""
    keys = [factors[0], response.scores]
    if groups is not None:
        keys = [np.bincount(groups, key).round(9) for key in keys]
    count = len(keys[0])
    folds = np.empty(count, dtype=np.int64)
    order = np.lexsort((keys[0].round(6), keys[1]))
    folds[order] = np.random.default_rng(0).permutation(count) % _JACKKNIFE_FOLDS
    return list((folds if groups is None else folds[groups]).tolist())
