"""The test of each gene in each context, and its rows of the tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.evidence import Evidence, NullLaw, Window, calibrate, null_laws
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.interactions.fit import (
    Fit,
    coefficients,
    plain_fit,
    slopes_by_stratum,
)
from factorindex.eqtl._analyses.interactions.model import main_signals, robust_fit
from factorindex.eqtl._analyses.interactions.spread import deviations
from factorindex.eqtl._analyses.interactions.ties import tied_fit
from factorindex.eqtl._analyses.null.space import products
from factorindex.eqtl._analyses.side_by_side import side_by_side
from factorindex.eqtl._analyses.windows import allele_counts
from factorindex.eqtl._inputs.cohort import MIN_FREE_SAMPLES
from factorindex.eqtl._inputs.genotypes.base import Dosages

# In each level, or each half of a numeric context, the minor allele needs this frequency or count.
_LEAST_FREQUENCY, _LEAST_COPIES = 0.05, 10
# Beside a weight of 1 that follows distance: the even one, and the most that follows main effects.
_EVEN, _MOST_MAIN = 8.0, 4.0


class _Tested(NamedTuple):
    """One gene in one context. Both arrays are over its window."""

    pvalues: Floats
    window: Window
    listings: dict[str, Listing]


def interactions(tested: TestedGenes) -> list[Findings]:
    # Exact copies of a variant, and no others, have the same product with a random vector.
    dosages = tested.variants.dosages
    marks = products(dosages, np.random.default_rng(0).standard_normal(dosages.shape[1:]))

    def analyse(found: Association) -> list[_Tested | None]:
        window, own = dosages[found.first : found.end], marks[found.first : found.end]
        signals = main_signals(window, found.scales, found.response, found.space)
        contexts = (context.among(found.space.present) for context in tested.contexts)
        return [_in_context(found, context, signals, own, tested) for context in contexts]

    genes = side_by_side(analyse, tested.genes, tested.threads)
    for k, context in enumerate(tested.contexts):
        if done := [each for own in genes if (each := own[k])]:
            for each, law in zip(done, _laws(done, context, tested), strict=True):
                pvalue = calibrate(law, each.pvalues, each.window.prior)
                row = {"status": "ok", "pval_gene": pvalue, "qval": np.nan}
                each.listings["interactions"].columns.update(_repeated(row, 1))
    return [Findings({}, _joined([each.listings for each in own if each])) for own in genes]


def _laws(genes: list[_Tested], context: Context, tested: TestedGenes) -> list[NullLaw]:
    """From the products, not the dosages: a skewed context makes all its tests lean on few samples.

    Of a context's levels, the smallest stands for all, which errs on the large side.
    """
    space, term = tested.model.space, context.terms[0]
    if context.levels:
        strata = context.strata()
        term = 1.0 * (strata == np.bincount(strata).argmin())
    if context.spread_prior is not None:
        space = space.rescaled(deviations(context.spread_prior[0], context.shapes))
    term = term - np.average(term, weights=space.weights**2)
    crossed = tested.variants.dosages - 2 * tested.variants.counts["af"][:, None].astype(np.float32)
    crossed *= (term / np.abs(term).max()).astype(np.float32)
    variants, windows = replace(tested.variants, dosages=crossed), [each.window for each in genes]
    return null_laws(variants, space, windows, tested.options.seed, tested.threads)


def _in_context(
    found: Association, context: Context, signals: Floats, marks: Floats, tested: TestedGenes
) -> _Tested | None:
    free = found.space.dimension - len(context.terms) - len(signals)
    if len(context.distinct) < 2 or free < MIN_FREE_SAMPLES:
        return None
    window, options = found.variants.dosages[found.first : found.end], tested.options
    places = np.flatnonzero(_varies_throughout(window, context) & (found.scales > 0))
    if not len(places):
        return None
    _, firsts, rows = np.unique(marks[places], return_index=True, return_inverse=True)
    dosages = window[places[firsts]]
    fit = (tied_fit if found.is_tied else robust_fit)(
        found, context, dosages, signals, tested.model, options
    )
    places, rows = places[fit.is_estimable[rows]], rows[fit.is_estimable[rows]]
    if not len(rows):
        return None
    pvalues, weights = np.full(len(window), np.nan), np.zeros(len(window))
    pvalues[places], prior = fit.estimates.pvalues[rows], found.prior[places]
    weights[places] = _weights(found, places)
    strength = fit.estimates.statistics[rows]
    equals = np.flatnonzero(strength >= strength.max() * (1 - 1e-5))
    lead, count = equals[[prior[equals].argmax()]], np.array([len(rows)])

    # The lead is always worked out alone, so that its bits do not depend on `nominal`.
    def pairs(chosen: Integers | slice) -> tuple[Fit, Listing]:
        own, at = fit, rows[chosen]
        if options.null_model == "linear":
            own, at = plain_fit(found, context, dosages[at]), np.arange(len(at))
        return own, _pairs(own, at, found, found.first + places[chosen], context)

    own, best = pairs(lead)
    listings = {
        "interactions": Listing(best.places, best.columns | {"num_var": count}),
        "interaction_slopes": _slopes(own, found, int(best.places[0]), context),
    }
    if options.nominal:
        listings["interaction_nominal"] = pairs(slice(None))[1]
    return _Tested(pvalues, Window(found.first, weights), listings)


def _weights(found: Association, places: Integers) -> Floats:
    """Each variant's share in the gene's statistic.

    An element that answers only to a context may lie anywhere. But many interactions are at a
    variant with a main effect, whose test is independent of theirs.
    """
    prior = found.prior[places] / found.prior[places].sum()
    evidence = Evidence.of(found.correlations[places], found.space.dimension)
    posterior = prior * evidence.factors
    # The gene's Bayes factor for a main effect.
    odds = np.exp(min(evidence.statistic(prior) - np.log(2), np.log(_MOST_MAIN)))
    weights = _EVEN / len(places) + prior + odds * posterior / posterior.sum()
    return np.asarray(weights / weights.sum())


def _varies_throughout(dosages: Dosages, context: Context) -> Flags:
    """An allele that is seen only in one corner of the context says nothing of the rest."""
    strata = context.strata(2)
    members = 1.0 * (strata == np.arange(strata.max() + 1)[:, None])
    alleles, copies = 2 * members.sum(axis=1), products(dosages, members).T
    needed = np.minimum(_LEAST_FREQUENCY * alleles, _LEAST_COPIES) - 1e-3
    return np.asarray((np.minimum(copies, alleles - copies) >= needed).all(axis=1))


def _pairs(
    fit: Fit, rows: Integers, found: Association, places: Integers, context: Context
) -> Listing:
    numbers, terms = coefficients(fit, rows)
    levels = _level_names(context, 2)
    labels = _repeated({"context": context.name, "reference_level": levels[0]}, len(rows))
    numbers |= allele_counts(found.variants, found.space, places)
    pvalues = fit.estimates.pvalues[rows]
    return Listing(places, labels | numbers | {"level": levels[1 + terms], "pval_gi": pvalues})


def _slopes(fit: Fit, found: Association, place: int, context: Context) -> Listing:
    strata, dosage = context.strata(), found.variants.dosages[place].astype(np.float64)
    slopes, errors = slopes_by_stratum(fit, dosage, strata)
    count, sizes = len(slopes), np.bincount(strata[strata >= 0])
    means = np.bincount(strata[strata >= 0], context.values[strata >= 0]) / sizes
    columns = {
        "level": _level_names(context, count),
        "context_mean": np.full(count, np.nan) if context.levels else means,
        "n": sizes,
        "slope": slopes,
        "slope_se": errors,
    }
    return Listing(np.full(count, place), columns | _repeated({"context": context.name}, count))


def _level_names(context: Context, count: int) -> NDArray[Any]:
    return np.array(context.level_names, object) if context.levels else np.full(count, None)


def _repeated(values: dict[str, Any], count: int) -> dict[str, NDArray[Any]]:
    return {
        name: np.full(count, value, None if isinstance(value, int | float) else object)
        for name, value in values.items()
    }


def _joined(contexts: Sequence[dict[str, Listing]]) -> dict[str, Listing]:
    joined = {}
    for table in contexts[0] if contexts else ():
        places, columns = zip(*(each[table] for each in contexts), strict=True)
        whole = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        joined[table] = Listing(np.concatenate(places), whole)
    return joined
