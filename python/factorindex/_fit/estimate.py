"""The one stage from factors and a response to an index model. Every caller goes through it."""

from dataclasses import dataclass

import numpy as np

from factorindex._base.records import Sample
from factorindex._base.types import Floats, Integers
from factorindex._factors.analysis import FactorAnalysis, for_fewer_samples
from factorindex._factors.design import Design
from factorindex._fit.association import association_pvalue
from factorindex._fit.dependence import find_dependence
from factorindex._fit.index_model import Choices, IndexModel, Training
from factorindex._fit.inference import Solution, solve
from factorindex._fit.options import FitOptions
from factorindex._fit.response import Response, prepare
from factorindex._fit.search import Draft, Search
from factorindex._fit.shrinkage import has_weak_factors, with_prior

# With a smaller design effect, the rule for q hardly changes.
_MUCH_SHARED = 1.5


@dataclass(frozen=True, eq=False)
class Estimate:
    """The model, and the workings that prediction goes on from."""

    model: IndexModel
    response: Response
    draft: Draft
    solution: Solution
    # What the chosen model was solved on.
    sample: Sample

    @property
    def labels(self) -> Integers | None:
        """The groups of rows that a held-out score has to leave out together."""
        return self.sample.groups


def estimate(
    design: Design,
    analysis: FactorAnalysis,
    y: Floats,
    options: FitOptions,
    threads: int,
    *,
    counts: Integers | None = None,
    groups: Integers | None = None,
    outliers: tuple[int, ...] = (),
    name: str = "y",
) -> Estimate:
    """`y` is finite and in the order of X; `counts` is how many variables each column stands for.

    `analyse` takes the cap on q, and `options.max_indices` is that on d. `groups` numbers each
    row's group from 0, and `outliers` are the rows that `bounded_factors` pulled in.
    """
    n, c = design.basis.shape
    options.check_size(n)
    options.check_factors(n - c, analysis.n_factors)
    residuals, covariates_part = design.remove_covariates(y, name)
    response = prepare(residuals, c > 0)
    factors = np.ascontiguousarray(analysis.factors.T)
    dependence = find_dependence(design, factors, response, groups)
    if dependence.x_design_effect > _MUCH_SHARED:
        fewer = for_fewer_samples(analysis, n / dependence.x_design_effect)
        analysis = fewer if fewer.n_factors >= (options.n_indices or 1) else analysis
        factors = factors[: analysis.n_factors]
    pvalue = association_pvalue(factors, design.basis, y, response, threads, dependence)
    search = Search(factors, response, options, threads, dependence, design.basis)
    if has_weak_factors(search, analysis):
        search = with_prior(search, analysis)
    draft, candidates = search.run()
    found = solve(design, analysis, search, draft, pvalue, counts)
    model = IndexModel(
        method=options.method,
        factors=found.factors,
        loadings=found.loadings,
        directions=found.directions,
        directions_cov=found.directions_cov,
        effects=found.effects,
        effects_se=found.effects_se,
        pvalues=found.pvalues,
        df=found.df,
        association_pvalue=pvalue,
        log_likelihood=draft.candidate.log_likelihood,
        converged=found.converged,
        n_iterations=found.n_iterations,
        choices=Choices(
            factor_rule=analysis.rule,
            spectrum=analysis.spectrum,
            total_variance=analysis.total_variance,
            factor_criterion=analysis.criterion,
            candidates=candidates,
            density=draft.candidate.density,
            bandwidths=found.model.bandwidths,
            bandwidth_search=draft.search,
            supervision=found.supervision,
            scale=design.scaled,
            n_covariates=c,
            dependence=dependence.sources,
            n_groups=dependence.count or (None if groups is None else n),
            outliers=outliers,
            shrinkage=found.shrinkage,
        ),
        feature_names=design.names,
        _training=Training(
            found.indices,
            found.signs,
            response.centre,
            response.unit,
            response.values,
            dependence.labels,
            search.precisions,
        ),
        _projection=design.projection(found.effects, covariates_part),
        _model=found.model,
    )
    return Estimate(model, response, draft, found, search.sample(found.model.kind))
