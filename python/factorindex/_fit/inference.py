"""The last stage of a fit: solve the chosen model, and say how sure its effects are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from factorindex import _core
from factorindex._base.records import Limits, Model, Plan
from factorindex._base.types import Floats, Integers
from factorindex._factors.analysis import FactorAnalysis
from factorindex._factors.design import Design
from factorindex._fit.options import MOMENT_METHODS
from factorindex._fit.response import Response
from factorindex._fit.search import Draft, Search

_JACKKNIFE_FOLDS = 20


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
    # (d, n), signed as the solver found them; `signs` takes them to those of `directions`.
    indices: Floats
    signs: Floats
    model: Model
    # (n, q, d): ``directions - influence[i]`` is about the estimate without sample i. None for the
    # methods that have no likelihood.
    influence: Floats | None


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
    plan = _plan(design, search, draft, _noise_variance(design, analysis) * share)
    sample = search.sample(plan.model.kind)
    found = _core.estimate(design, analysis.loadings, sample, plan, search.threads)

    model, d = plan.model, draft.candidate.n_indices
    if model.curves is not None and found["coefficients"] is not None:
        model = replace(model, curves=replace(model.curves, coefficients=found["coefficients"]))
    signs = np.where((found["indices"] * search.response.scores).sum(axis=1) < 0, -1.0, 1.0)
    # With no directions to estimate, the first term is NaN.
    df = np.fmin(found["freedom"], len(set(plan.folds)) - 1 if plan.folds else n - c - q - 1)
    df = max(float(df), d + 2.0)
    # Hotelling's distribution, since the covariance is itself an estimate.
    spare = df - d + 1
    pvalues = fdtrc(d, spare, found["statistics"] * (spare / (df * d)))
    if not (np.isfinite(found["errors"]).all() and np.isfinite(found["statistics"]).all()):
        raise RuntimeError(
            "internal error in factorindex, please report it: an error is not finite"
        )
    flips = signs.repeat(q)
    return Solution(
        factors=found["factors"],
        loadings=found["loadings"],
        directions=found["directions"] * signs,
        directions_cov=found["covariance"] * flips * flips[:, None],
        effects=found["effects"] * signs / design.scale[:, None],
        effects_se=found["errors"] / design.scale[:, None],
        # Without association the directions are arbitrary, and Wald's test would reject at will.
        pvalues=np.maximum(pvalues, association_pvalue),
        df=df,
        converged=found["converged"] and (found["settled"] or options.supervision is None),
        n_iterations=found["steps"],
        supervision=options.strength if plan.strength > 0 and found["settled"] else 0.0,
        indices=found["indices"],
        signs=signs,
        model=model,
        influence=None if plan.folds else found["influence"].reshape(d, q, n).T * signs,
    )


def _plan(design: Design, search: Search, draft: Draft, noise: float) -> Plan:
    (n, c), options = design.basis.shape, search.options
    inflation = n / max(n - c - 1 - draft.freedom, n / 4)
    if options.method in (*MOMENT_METHODS, "sfadr"):
        folds = _folds(search.response, search.factors)
        return Plan(
            draft.model, draft.directions, Limits(1e-3, 200), 0.0, Limits(0.0, 0), folds, inflation
        )
    strength = noise * options.strength
    if options.method == "paper":
        return Plan(
            draft.model, draft.directions, Limits(1e-7, 200), strength, Limits(1e-9, 200), [], 1.0
        )
    steps = 25 if options.supervision is None else 200
    return Plan(
        draft.model,
        draft.directions,
        Limits(1e-3, 100),
        strength,
        Limits(4e-4, steps),
        [],
        inflation,
    )


def _noise_variance(design: Design, analysis: FactorAnalysis) -> float:
    """The variance of X's residuals, which is zero when the factors hold all of X."""
    rest = analysis.total_variance - float(analysis.eigenvalues.sum())
    if rest < 1e-12 * analysis.total_variance:
        return 0.0
    return rest * len(design.deviation) / int(np.count_nonzero(design.deviation))


def _folds(response: Response, factors: Floats) -> list[int]:
    """Folds that are random to the estimators, yet the same for any order of the rows."""
    n = len(response.values)
    folds = np.empty(n, dtype=np.int64)
    order = np.lexsort((factors[0].round(6), response.scores))
    folds[order] = np.random.default_rng(0).permutation(n) % min(_JACKKNIFE_FOLDS, n)
    return list(folds.tolist())
