"""The contexts of `cis --interaction`: checked, and told how spread follows them in this study."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from factorindex._base.messages import log, refuse_repeats, some
from factorindex._base.types import Floats
from factorindex._stats.adjustment import adjust, residuals
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.interactions.model import additive_response, main_signals
from factorindex.eqtl._analyses.interactions.spread import learn_prior
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.transform import has_ties
from factorindex.eqtl._analyses.variants import filter_variants
from factorindex.eqtl._inputs.batches import Batch, Gene
from factorindex.eqtl._inputs.cohort import MIN_FREE_SAMPLES, Cohort
from factorindex.eqtl._inputs.covariates import Covariates
from factorindex.eqtl._inputs.genotypes import Block
from factorindex.eqtl._options import Options

MAX_CONTEXTS, MAX_LEVELS = 100, 64
_LEAST_SAMPLES = 5
_GENES_LEARNED_FROM = 100


def check_contexts(table: Covariates | None, cohort: Cohort) -> list[Context]:
    if table is None:
        return []
    names = [each.name for each in table.covariates]
    if not 0 < len(names) <= MAX_CONTEXTS:
        raise ValueError(
            f"{table.source} has {len(names):,} contexts; give a table with the sample IDs and "
            f"from 1 to {MAX_CONTEXTS} contexts"
        )
    refuse_repeats(names, "context", table.source)
    contexts = []
    for each in table.of(cohort.samples):
        context = Context(each.name, each.values, each.levels, cohort.covariates)
        if fault := _fault(context, len(cohort.samples) - len(cohort.basis)):
            raise ValueError(f"{table.source}: the context {context.name!r} {fault}")
        contexts.append(context)
    return contexts


def learn_contexts(
    contexts: list[Context],
    pilots: Sequence[Batch],
    blocks: Iterable[Block],
    model: NullModel,
    options: Options,
) -> tuple[Context, ...]:
    """`pilots` sample the whole study's genes, even in a chunk; `blocks` are their variants."""
    if not contexts:
        return ()
    step, genes = max(sum(batch.size for batch in pilots) // _GENES_LEARNED_FROM, 1), []
    # BLAS's last bits vary with its threads.
    with threadpool_limits(1, "blas"):
        for batch, block in zip(pilots, blocks, strict=True):
            variants, _ = filter_variants(block, model.space.lengths, options, 1)
            for gene in batch.genes[::step]:
                if _is_usable(gene.expression, model.space.dimension):
                    # As in the test, since a main effect that stays in the noise evens it out.
                    near = slice(*variants.between(*gene.window(options.window)))
                    fitted = model.fit(gene, options.normalize)
                    window = variants.dosages[near], variants.scales[near]
                    genes.append((gene, main_signals(*window, fitted.response, fitted.space)))
        return tuple(_learn(context, genes, model, options) for context in contexts)


def _learn(
    context: Context, genes: list[tuple[Gene, Floats]], model: NullModel, options: Options
) -> Context:
    kind = f"has the levels {some(context.level_names)}" if context.levels else "is numeric"
    log.info(f"Context {context.name!r} {kind}, and is fitted once among the covariates")
    responses = []
    for gene, signals in genes:
        own = context.among(~np.isnan(gene.expression))
        if len(own.distinct) > len(context.shapes):
            response, space = additive_response(gene, own, signals, model, options)
            # A true interaction would pass for spread, and the likeliest is at the first signal.
            products = signals[:1] * own.terms if len(signals) else signals
            extras = np.vstack([signals, products, own.curves(space.dimension)])
            responses.append((response, space.with_covariates(extras.T)))
    prior = learn_prior(responses, context.shapes, options.normalize) if responses else None
    others = _beside(context, model.space.covariates)
    return dataclasses.replace(context, others=others, spread_prior=prior)


def _fault(context: Context, free: int) -> str | None:
    count = len(context.distinct)
    if count == 1:
        return "is the same in every sample that is used, so no effect can change with it"
    if context.levels and count > MAX_LEVELS:
        return f"has {count:,} levels, above the limit of {MAX_LEVELS}; join some of them"
    sizes = np.bincount(context.strata(2))
    if sizes.min() < _LEAST_SAMPLES:
        if not context.levels:
            return (
                f"sets only {sizes.min()} of the samples apart from the rest, and a test needs "
                f"{_LEAST_SAMPLES}"
            )
        return (
            f"has {sizes.min()} samples at the level {context.level_names[sizes.argmin()]!r}, and "
            f"a test needs {_LEAST_SAMPLES}; join it to another level, or write NA"
        )
    if free < len(context.terms) + 2 * MIN_FREE_SAMPLES:
        return "leaves too few samples for a test; add samples or drop covariates"
    return None


def _is_usable(values: Floats, dimension: int) -> bool:
    """A gene with many ties has a model of its own, which takes no prior."""
    is_complete = np.isnan(values).sum() < dimension / 2 and not np.isinf(values).any()
    return bool(is_complete) and not has_ties(values)


def _beside(context: Context, modelled: Floats) -> Floats:
    """The covariates that do not repeat the context, and those that the null model added."""
    together = np.hstack([context.terms.T, context.others])
    whole = adjust(together)
    kept = np.setdiff1d(np.arange(len(context.terms), together.shape[1]), whole.spare)
    added = np.linalg.svd(residuals(whole.basis, modelled.T), full_matrices=False)[2]
    return adjust(
        np.hstack([together[:, kept], added[: max(modelled.shape[1] - whole.rank, 0)].T])
    ).basis
