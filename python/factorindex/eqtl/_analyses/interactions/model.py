"""One gene in one context: the model with no interaction, and each variant's departure from it."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import special

from factorindex import _core
from factorindex._base.types import Floats
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.interactions import regression, spread
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.interactions.families import family_dispersion
from factorindex.eqtl._analyses.interactions.fit import (
    Design,
    Fit,
    added_rows,
    contrasts,
    fit_products,
    given_rows,
)
from factorindex.eqtl._analyses.interactions.scale import additive_scores, scale_errors
from factorindex.eqtl._analyses.noise import normal_noise, normalized
from factorindex.eqtl._analyses.null.model import Fitted, NullModel
from factorindex.eqtl._analyses.null.space import Space, products
from factorindex.eqtl._analyses.transform import binary_unit
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._inputs.genotypes.base import Dosages
from factorindex.eqtl._options import Options

_MOST_SIGNALS = 4
_SIGNAL_PVALUE = 1e-4
_SAMPLES_FOR_EACH_SIGNAL = 20


def main_signals(window: Dosages, scales: Floats, response: Floats, space: Space) -> Floats:
    """(k, n) dosages of the variants with clear main effects, chosen one at a time."""
    chosen: list[int] = []
    left = space.adjust(response / binary_unit(response))
    axes, least = np.zeros((0, len(left))), 1e-6 * np.linalg.norm(left)
    for free in range(space.dimension - 1, 0, -1)[:_MOST_SIGNALS]:
        if free < _SAMPLES_FOR_EACH_SIGNAL * len(chosen) or np.linalg.norm(left) <= least:
            break
        shares = (products(window, space.pull_back(normalized(left))) * scales) ** 2
        if special.betaincc(0.5, free / 2, min(shares.max(initial=0), 1)) > _SIGNAL_PVALUE:
            break
        chosen.append(int(shares.argmax()))
        new = space.adjust(window[chosen[-1]])
        axes = np.vstack([axes, normalized(new - axes @ new @ axes)])
        left -= (axes[-1] @ left) * axes[-1]
    return window[chosen].astype(np.float64)


def robust_fit(
    found: Association,
    context: Context,
    dosages: Dosages,
    signals: Floats,
    model: NullModel,
    options: Options,
) -> Fit:
    """Weighted for the spread along the context, and given the gene's main effects."""
    shapes, design = context.shapes, Design.of(context)
    extras = np.vstack([signals, context.curves(found.space.dimension)])
    response, space = additive_response(found.gene, context, signals, model, options)
    slopes, covariance = spread.fit_spread(
        response, space.with_covariates(extras.T), shapes, context.spread_prior, options.normalize
    )
    space = space.rescaled(spread.deviations(slopes, shapes))
    inner, present = space.with_covariates(extras.T), space.present
    residual, noise = space.adjust(response), inner.adjust(response)
    if options.normalize:
        residual -= noise
        noise[present] = normal_noise(noise[present], np.sqrt(spread.room_of(inner)))
        residual += noise
        noise, residual = inner.project(noise), space.project(residual)

    bends = scale_errors(response, noise, signals, inner) if options.normalize else extras[:0]
    rows = np.vstack([noise, bends, added_rows(space, inner, extras)])
    fit, more = fit_products(space, response, residual, design, dosages, rows)
    scores, of_bends, of_added = np.split(more, [1, 1 + len(bends)], axis=2)
    given = given_rows(fit, scores, of_added, noise, inner.dimension)
    variance = float(noise @ noise) / inner.dimension
    turn, doubt = family_dispersion(noise, variance, inner, design.terms, dosages, model.families)
    estimates = regression.least_squares(given, turn)
    # The spread was fitted with each interaction still in the noise, which makes large
    # statistics too small by twice what its own error makes them too large.
    leaning = shapes @ np.square(contrasts(design, space)).mean(axis=0)
    doubt += float(leaning @ covariance @ leaning)
    factor = _by_genotype(dosages, noise, inner)
    factor /= 1 + np.clip((estimates.statistics - len(design.terms) - 2) * doubt / 4, 0, 0.5)
    shifts = regression.slopes_of(of_bends, given)
    total = estimates.covariance * factor[:, None, None] + np.einsum("vak,vbk->vab", shifts, shifts)
    return replace(
        fit,
        estimates=replace(estimates, covariance=total),
        is_estimable=fit.is_estimable & given.is_estimable,
        unit=1.0 if options.normalize else binary_unit(found.gene.expression),
    )


def additive_response(
    gene: Gene, context: Context, signals: Floats, model: NullModel, options: Options
) -> tuple[Floats, Space]:
    """Expression on its additive scale, with the null model fitted to what `signals` leave."""
    values, present = gene.expression / binary_unit(gene.expression), context.present
    covariates = model.space.covariates[present]
    if options.normalize:
        extras = np.vstack([signals, context.curves(len(covariates) - covariates.shape[1])])
        space = Space.plain(np.hstack([covariates, extras.T[present]]))
        random = np.random.default_rng([zlib.crc32(gene.name.encode()), options.seed])
        # A signal that widens the noise would otherwise be taken for a skewed scale.
        dosages = signals[:, present] - signals[:, present].mean(axis=1, keepdims=True)
        shapes = np.vstack([context.shapes[:, present], dosages])
        values[present] = additive_scores(values[present], space, shapes, random)
    fitted, effects = without_signals(gene, values, signals, model)
    return fitted.response + effects, fitted.space


def without_signals(
    gene: Gene, values: Floats, signals: Floats, model: NullModel
) -> tuple[Fitted, Floats]:
    """The null model of what the signals leave of the gene's values, and what they take."""
    effects = np.zeros(len(values))
    if len(signals):
        own = model.space.without(np.isnan(values))
        slopes = np.linalg.lstsq(own.adjust(signals).T, own.adjust(values), rcond=None)[0]
        effects = slopes @ signals
    return model.fit(gene._replace(expression=values - effects), False), effects


def _by_genotype(dosages: Dosages, noise: Floats, space: Space) -> Floats:
    """A sample weighs in a variant's test by its squared distance from the mean dosage."""
    present, room = space.present, spread.room_of(space)
    shares = np.zeros((2, len(present)))
    shares[:, present] = noise[present] ** 2 / (noise @ noise), room / room.sum()
    means, squares = products(dosages, shares), products(dosages, shares, squared=True)
    observed, expected = np.maximum(squares - means[1] * (2 * means - means[1]), 1e-12)
    errors = 2 * np.maximum(_core.dosage_shapes(dosages)[1] - 1, 1e-3) / room.sum()
    return spread.genotype_inflation(observed / expected, errors)
