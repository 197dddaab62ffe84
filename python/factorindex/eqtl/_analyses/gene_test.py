"""The test of a gene against all the variants of its window."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from factorindex import _core
from factorindex._base.types import Floats
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.evidence import Evidence, NullLaw, Window, null_laws, single_pvalue
from factorindex.eqtl._analyses.null.model import Fitted, NullModel
from factorindex.eqtl._analyses.null.panel import is_informative
from factorindex.eqtl._analyses.null.prior import GeneEvidence, by_component, distances
from factorindex.eqtl._analyses.null.space import products
from factorindex.eqtl._analyses.side_by_side import side_by_side
from factorindex.eqtl._analyses.spread_test import spread_pvalue
from factorindex.eqtl._analyses.transform import binary_unit, has_ties, normal_scores
from factorindex.eqtl._analyses.variants import Variants
from factorindex.eqtl._analyses.windows import Lengths, Request, is_common, window_prior
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.cohort import MIN_FREE_SAMPLES
from factorindex.eqtl._options import Options

#: The half-widths of the windows inside the whole one.
NARROW_WINDOWS = (20_000, 100_000)
# Beside a variant with a larger z²/2, the Bayes factors of the rest are lost.
_UNDERFLOW = 250


@dataclass(frozen=True)
class Untested:
    """Why a gene's own data allow no test."""

    status: str
    n_variants: int


@dataclass(frozen=True, eq=False)
class _Ready:
    gene: Gene
    first: int
    end: int
    is_tied: bool
    #: For the slopes, and for the gene test.
    fitted: Fitted
    tested: Fitted
    #: The response of `fitted`, adjusted and at length one, and its former length.
    residual: Floats
    length: float
    prior: Floats

    def request(self, fitted: Fitted) -> Request:
        return Request(fitted.space, self.first, self.end)


def associate(
    genes: Sequence[Gene], variants: Variants, model: NullModel, options: Options, threads: int
) -> list[Association | Untested]:
    prepared = side_by_side(lambda gene: _prepare(gene, variants, model, options), genes, threads)
    if not (ready := [each for each in prepared if isinstance(each, _Ready)]):
        return [each for each in prepared if isinstance(each, Untested)]
    requests = (each.request(fitted) for each in ready for fitted in (each.fitted, each.tested))
    lengths = Lengths(variants, model, requests, threads)
    # The law hardly depends on a gene's heritability or its absent samples, so all share draws.
    space = model.test_spaces[model.typical_level]
    windows = [Window(each.first, each.prior) for each in ready]
    laws = dict(zip(ready, null_laws(variants, space, windows, options.seed, threads), strict=True))

    def test(each: _Ready | Untested) -> Association | Untested:
        if isinstance(each, Untested):
            return each
        return _test(each, variants, lengths.scales, laws[each], model, options)

    return side_by_side(test, prepared, threads)


def evidence_by_distance(
    genes: Sequence[Gene], variants: Variants, model: NullModel, options: Options
) -> Iterator[GeneEvidence]:
    """What the prior is learned from. It can be rough, so every gene takes the typical space."""
    space = model.space
    for gene in genes:
        first, end = variants.between(*gene.window(options.window))
        if first == end or not is_informative(gene.expression):
            continue
        response = model.fit(gene, True).response
        residual = space.adjust(np.where(np.isnan(response), np.nanmean(response), response))
        scores = space.project(normal_scores(residual))
        scores /= math.sqrt(scores @ scores)
        correlations = products(variants.dosages[first:end], space.pull_back(scores))
        factors, offset = Evidence.of(correlations * variants.scales[first:end], space.dimension)
        distance = distances(variants.pos[first:end], gene.start, gene.end)
        sums, sizes = by_component(distance, factors / 2)
        yield GeneEvidence(plain_chromosome(gene.chrom), gene.start, sums, offset, sizes)


def group_pvalue(members: Sequence[Association]) -> float:
    """One test of several phenotypes: that of the mean of their statistics."""
    if len(members) == 1:
        return members[0].pvalue
    residuals = np.array([member.residual for member in members])
    law = NullLaw.of_mean([member.law for member in members], residuals @ residuals.T)
    statistics = [member.statistic for member in members]
    return law.pvalue(float(special.logsumexp(statistics)) - math.log(len(members)))


def _prepare(
    gene: Gene, variants: Variants, model: NullModel, options: Options
) -> _Ready | Untested:
    values = gene.expression[~np.isnan(gene.expression)]
    first, end = variants.between(*gene.window(options.window))
    if len(values) <= MIN_FREE_SAMPLES:
        return Untested("too few samples", 0)
    if np.isinf(values).any():
        return Untested("infinite expression", end - first)
    if (values == values[0]).all():
        return Untested("constant expression", end - first)
    if first == end:
        return Untested("no variants", 0)

    fitted = model.fit(gene, options.normalize)
    if fitted.space.dimension < MIN_FREE_SAMPLES:
        return Untested("too few samples", 0)
    prior = window_prior(model, gene, variants.pos[first:end])
    if len(values) < len(gene.expression):
        prior *= is_common(variants, Request(fitted.space, first, end), options.maf_threshold)
        if not prior.any():
            return Untested("no variants", 0)
    residual, length = direction(fitted)
    if not length:
        return Untested("explained by the covariates", int(np.count_nonzero(prior)))
    is_tied = has_ties(values)
    tested = model.fit(gene, True) if is_tied and not options.normalize else fitted
    tested, prior = model.for_gene_test(tested), prior / prior.sum()
    return _Ready(gene, first, end, is_tied, fitted, tested, residual, length, prior)


def direction(fitted: Fitted) -> tuple[Floats, float]:
    """The adjusted response at length one, and its former length, which is 0 if nothing is left."""
    space, unit = fitted.space, binary_unit(fitted.response)
    scaled = fitted.response / unit
    centred = space.whiten(scaled - scaled[space.present].mean())
    # The second pass removes the rounding error of the first, which raw dosages would magnify.
    residual = space.project(space.project(centred))
    length = math.sqrt(residual @ residual)
    if length <= 1e-7 * math.sqrt(centred @ centred):
        return residual, 0.0
    return residual / length, length * unit


def _scores(ready: _Ready) -> Floats:
    """What the gene test correlates with the variants: adjusted, and of length one."""
    space = ready.tested.space
    scores = ready.residual if ready.tested is ready.fitted else direction(ready.tested)[0]
    if ready.is_tied:
        return scores
    # Covariates can leave heavy tails in a normal response, so the residual is ranked again.
    scores = space.project(np.nan_to_num(normal_scores(np.where(space.present, scores, np.nan))))
    return np.asarray(scores / math.sqrt(scores @ scores))


def _test(
    ready: _Ready,
    variants: Variants,
    scales_of: Callable[[Request], Floats],
    law: NullLaw,
    model: NullModel,
    options: Options,
) -> Association | Untested:
    space, test_space, prior = ready.fitted.space, ready.tested.space, ready.prior
    dosages, scores = variants.dosages[ready.first : ready.end], _scores(ready)
    scales = test_scales = scales_of(ready.request(ready.fitted)) * (prior > 0)
    if not scales.any():
        return Untested("no variants", 0)
    if not scales.all():
        prior = prior * (scales > 0) / (prior @ (scales > 0))
    if test_space is not space:
        test_scales = scales_of(ready.request(ready.tested)) * (scales > 0)
    vectors = np.array([space.pull_back(ready.residual), test_space.pull_back(scores)])
    correlations, tested = products(dosages, vectors) * [scales, test_scales]
    tested /= math.sqrt(test_space.inflation(scores))
    if ready.is_tied:
        # Each variant gets the tail that it has when the genotypes are permuted.
        skewness, response = variants.skewness[ready.first : ready.end], vectors[1, space.present]
        tested = _core.normal_equivalents(skewness, tested, response, test_space.dimension)

    evidence = Evidence.of(tested, test_space.dimension)
    statistic = evidence.statistic(prior)
    posterior = (
        prior * (evidence if ready.is_tied else Evidence.of(correlations, space.dimension))[0]
    )
    parts = [*_window_pvalues(ready, variants, tested, evidence, options), single_pvalue(statistic)]
    found = Association(
        gene=ready.gene,
        variants=variants,
        first=ready.first,
        end=ready.end,
        space=space,
        response=ready.fitted.response,
        residual=ready.residual,
        length=ready.length,
        scales=scales,
        correlations=correlations,
        prior=prior,
        lead=int(np.argmax(posterior >= posterior.max() * (1 - 1e-9))),
        statistic=statistic,
        law=law,
        pvalue=law.pvalue(statistic),
        parts=np.array(parts),
        is_tied=ready.is_tied,
        spread_pvalue=math.nan,
        heritabilities=model.heritabilities,
    )
    if ready.is_tied:
        return found
    return replace(found, spread_pvalue=spread_pvalue(found, model, options.normalize))


def _window_pvalues(
    ready: _Ready, variants: Variants, correlations: Floats, whole: Evidence, options: Options
) -> list[float]:
    """NaN for a window that holds no more than the one inside it."""
    pvalues, before = [], 0
    for width in (*NARROW_WINDOWS, options.window):
        first, end = variants.between(*ready.gene.window(min(width, options.window)))
        pvalue = math.nan
        if end - first > before:
            own = slice(first - ready.first, end - ready.first)
            factors, offset = whole.factors[own], whole.offset
            if offset > _UNDERFLOW:
                factors, offset = Evidence.of(correlations[own], ready.tested.space.dimension)
            pvalue = single_pvalue(offset + math.log(factors.sum() / len(factors)))
        pvalues.append(pvalue)
        before = end - first
    return pvalues
