"""One gene in one context: the model with no interaction, and each variant's departure from it."""

import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._analyses.gene_test import Association
from factorindex.eqtl._analyses.interactions import regression, spread
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.interactions.families import family_dispersion
from factorindex.eqtl._analyses.interactions.regression import Estimates, Moments, Products
from factorindex.eqtl._analyses.interactions.scale import additive_scores, scale_errors
from factorindex.eqtl._analyses.noise import normal_noise, normalized
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.null.space import Space, products
from factorindex.eqtl._analyses.transform import binary_unit
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._inputs.genotypes.base import Dosages
from factorindex.eqtl._options import Options

_MOST_SIGNALS = 4
_SIGNAL_PVALUE = 1e-4
_SAMPLES_FOR_EACH_SIGNAL = 20


@dataclass(frozen=True)
class Design:
    """A context's terms, centred and scaled if they are numbers: `(given - origin) / unit`."""

    terms: Floats
    origin: float
    unit: float
    others: Floats

    @classmethod
    def of(cls, context: Context) -> Self:
        if context.levels:
            return cls(context.terms, 0.0, 1.0, context.others)
        values = context.values[context.present]
        origin, unit = float(values.mean()), float(np.ptp(values))
        return cls((context.terms - origin) / unit * context.present, origin, unit, context.others)


@dataclass(frozen=True)
class Fit:
    """Some variants' interactions, and what their main effects are worked out from."""

    estimates: Estimates
    design: Design
    space: Space
    #: Whitened, and free of the covariates.
    residual: Floats
    context_rows: Floats
    #: The context's coefficients with no variant in the model.
    context_slopes: Floats
    #: Their products are with `residual`, and then `context_rows`.
    moments: Moments
    alone: Products
    is_estimable: Flags
    #: What expression was divided by, so that its squares are safe.
    unit: float = 1.0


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


def plain_fit(found: Association, context: Context, dosages: Dosages) -> Fit:
    """Least squares, in the gene's own space."""
    unit = binary_unit(found.response)
    response = found.response / unit
    fit, _ = _fit(found.space, response, found.space.adjust(response), Design.of(context), dosages)
    return replace(fit, unit=unit)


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
    # Where ties are many, their draws give a gene a spread of its own.
    prior = None if found.is_tied else context.spread_prior
    slopes, covariance = spread.fit_spread(
        response, space.with_covariates(extras.T), shapes, prior, options.normalize
    )
    deviations = spread.deviations(slopes, shapes)
    if found.is_tied:
        # Where nearly all values are equal the spread is that of their draws, which can collapse
        # and pass for precision. So no sample outweighs a typical one with a value of its own.
        untied = _least_tied(found, space)
        deviations = np.maximum(deviations, np.median(deviations[untied]))
    space = space.rescaled(deviations)
    inner, present = space.with_covariates(extras.T), space.present
    residual, noise = space.adjust(response), inner.adjust(response)
    if options.normalize:
        residual -= noise
        noise[present] = normal_noise(noise[present], np.sqrt(spread.room_of(inner)))
        residual += noise
        noise, residual = inner.project(noise), space.project(residual)

    bends = scale_errors(response, noise, inner) if options.normalize else extras[:0]
    # An orthonormal basis of what the extras add to the covariates.
    added = np.linalg.svd(space.adjust(extras), False)[2][: space.dimension - inner.dimension]
    fit, more = _fit(space, response, residual, design, dosages, np.vstack([noise, bends, added]))
    scores, of_bends, of_added = np.split(more, [1, 1 + len(bends)], axis=2)
    gram = fit.moments.gram - np.einsum("vak,vbk->vab", of_added, of_added)
    given = regression.beyond_main_effect(
        gram, fit.moments.squares, scores[..., 0], noise, inner.dimension
    )
    turn, doubt = family_dispersion(noise, inner, design.terms, dosages, model.families)
    estimates = regression.least_squares(given, turn)
    weights, factor = _test_weights(design, space), _by_genotype(dosages, noise, inner)
    if found.is_tied:
        # Ties hide much of the scale and the spread. So the error of the first grows as fewer
        # values show it, and the samples that weigh most in the test can widen the second.
        of_bends = of_bends * (1 + present.sum() / len(untied))
        room = spread.room_of(inner)
        own = weights @ noise**2 / (weights[present] @ room)
        factor *= max(own * room.sum() / (noise @ noise), 1)
    else:
        # The spread was fitted with each interaction still in the noise, which makes large
        # statistics too small by twice what its own error makes them too large.
        doubt += float(shapes @ weights @ covariance @ (shapes @ weights))
        factor /= 1 + np.clip((estimates.statistics - len(design.terms) - 2) * doubt / 4, 0, 0.5)
    shifts = regression.slopes_of(of_bends, given)
    total = estimates.covariance * factor[:, None, None] + np.einsum("vak,vbk->vab", shifts, shifts)
    return replace(
        fit,
        estimates=replace(estimates, covariance=total),
        is_estimable=fit.is_estimable & given.is_estimable,
        unit=1.0 if options.normalize else binary_unit(found.gene.expression),
    )


def coefficients(fit: Fit, rows: Integers) -> tuple[dict[str, Floats], Integers]:
    """In the context's own units, and which term they are for: the one with the largest |t|."""
    slopes, covariance = fit.estimates.slopes[rows], fit.estimates.covariance[rows]
    length, sums = fit.moments.gram[rows, 0, 0], fit.moments.products[rows]
    overlap, design = fit.alone.overlap[rows], fit.design
    explained = np.einsum("va,va->v", slopes, fit.alone.scores[rows]) * 2 - np.einsum(
        "va,vab,vb->v", slopes, fit.alone.information[rows], slopes
    )
    left = np.maximum(fit.alone.left[rows] - explained, 0)
    variance = left / (fit.alone.free[rows] - slopes.shape[1])
    errors = np.sqrt(np.einsum("vaa->va", covariance))
    each, term = np.arange(len(rows)), np.abs(slopes / errors).argmax(axis=1)

    def shifted(value: Floats, share: Floats, shift: Floats) -> tuple[Floats, Floats]:
        added = np.einsum("va,vab,vb->v", shift, covariance, shift)
        return value - np.einsum("va,va->v", shift, slopes), np.sqrt(variance * share + added)

    main = sums[:, 0, 0] / length
    b_g, b_g_se = shifted(main, 1 / length, overlap + design.origin / design.unit)
    moved = sums[each, :, 1 + term]
    b_i, b_i_se = shifted(
        fit.context_slopes[term] - moved[:, 0] * main,
        np.square(fit.context_rows).sum(axis=1)[term] + moved[:, 0] ** 2 / length,
        moved[:, 1:] - moved[:, :1] * overlap,
    )
    scaled = {
        "b_i": b_i,
        "b_i_se": b_i_se,
        "b_gi": slopes[each, term],
        "b_gi_se": errors[each, term],
    }
    columns = {name: values / design.unit for name, values in scaled.items()}
    columns |= {"b_g": b_g, "b_g_se": b_g_se}
    return {name: values * fit.unit for name, values in columns.items()}, term


def slopes_by_stratum(fit: Fit, dosage: Floats, strata: Integers) -> tuple[Floats, Floats]:
    """A variant's slope within each stratum, and its error; NaN where it does not vary."""
    members = 1.0 * (strata == np.arange(strata.max() + 1)[:, None])
    _, sizes, means = np.linalg.svd(fit.space.adjust(members), full_matrices=False)
    means = means[sizes > 1e-6 * np.linalg.norm(fit.space.whiten(members))]
    columns = fit.space.adjust(members * dosage)
    columns, left = (x - x @ means.T @ means for x in (columns, fit.residual))
    varies = np.square(columns).sum(axis=1) > 1e-9 * np.square(fit.space.whiten(dosage)).sum()
    inverse = np.linalg.pinv(columns[varies].T)
    slopes, errors = np.full((2, len(members)), np.nan)
    slopes[varies] = inverse @ left
    if (free := fit.space.dimension - len(means) - varies.sum()) > 0:
        variance = np.square(left - slopes[varies] @ columns[varies]).sum() / free
        errors[varies] = np.sqrt(variance * np.square(inverse).sum(axis=1))
    return slopes * fit.unit, errors * fit.unit


def _fit(
    space: Space,
    response: Floats,
    residual: Floats,
    design: Design,
    dosages: Dosages,
    more: Floats | None = None,
) -> tuple[Fit, Floats]:
    """The fit by least squares, and the variants' products with `more` rows."""
    duals = regression.context_rows(space, design.terms, design.others)
    rows = np.vstack([residual, duals] if more is None else [residual, duals, more])
    moments = regression.moments(dosages, design.terms, space, rows)
    alone = regression.beyond_main_effect(
        moments.gram,
        moments.squares,
        moments.products[..., 0],
        residual,
        space.dimension,
    )
    fit = Fit(
        estimates=regression.least_squares(alone),
        design=design,
        space=space,
        residual=residual,
        context_rows=duals,
        context_slopes=duals @ space.whiten(response),
        moments=moments,
        alone=alone,
        is_estimable=alone.is_estimable & (alone.free < space.dimension),
    )
    return fit, moments.products[..., 1 + len(duals) :]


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
    effects = np.zeros(len(values))
    if len(signals):
        own = model.space.without(~present)
        effects = (
            np.linalg.lstsq(own.adjust(signals).T, own.adjust(values), rcond=None)[0] @ signals
        )
    fitted = model.fit(gene._replace(expression=values - effects), False)
    return fitted.response + effects, fitted.space


def _least_tied(found: Association, space: Space) -> Integers:
    """The samples that do not have the commonest value."""
    rows = np.flatnonzero(space.present)
    values, counts = np.unique(found.gene.expression[rows], return_counts=True)
    others = rows[found.gene.expression[rows] != values[counts.argmax()]]
    return others if len(others) else rows


def _test_weights(design: Design, space: Space) -> Floats:
    """Each sample's share in the variance of a typical variant's interaction."""
    white = space.whiten(np.vstack([np.ones(len(space.present)), design.terms]))
    return np.asarray(np.square(np.linalg.qr(white.T)[0][:, 1:]).mean(axis=1))


def _by_genotype(dosages: Dosages, noise: Floats, space: Space) -> Floats:
    """A sample weighs in a variant's test by its squared distance from the mean dosage."""
    present, room = space.present, spread.room_of(space)
    squares = noise[present] ** 2
    columns = np.array([squares / squares.sum(), room / room.sum()], np.float32).T
    count, n = len(dosages), len(room)
    sums, fourth = np.empty((count, 2), np.float32), np.empty(count, np.float32)
    size = max(regression.SLAB_CELLS // n, 64)
    for first in range(0, count, size):
        part = slice(first, first + size)
        slab = dosages[part] if n == len(present) else dosages[part][:, present]
        slab = slab - (slab @ columns[:, 1])[:, None]
        sums[part] = np.square(slab, out=slab) @ columns
        fourth[part] = np.square(slab, out=slab) @ columns[:, 1]
    observed, expected = np.maximum(sums.astype(np.float64), 1e-30).T
    errors = 2 * np.maximum(fourth / expected**2 - 1, 1e-3) / room.sum()
    return spread.genotype_inflation(observed / expected, errors)
