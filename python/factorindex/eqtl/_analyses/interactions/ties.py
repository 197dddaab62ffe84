"""The test of a gene with many equal values: the score test of its ordinal model.

Each sample counts by what its class can tell of its level, so one that could only be zero counts
for nothing. What the model's spread, cuts, bend or dropouts could explain is no interaction.
"""

from dataclasses import replace

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.interactions import regression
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
from factorindex.eqtl._analyses.interactions.latent import Latent, fit_latent
from factorindex.eqtl._analyses.interactions.model import main_signals, without_signals
from factorindex.eqtl._analyses.interactions.regression import Estimates
from factorindex.eqtl._analyses.interactions.spread import room_of
from factorindex.eqtl._analyses.noise import normalized
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.null.space import Space, reciprocals
from factorindex.eqtl._analyses.transform import binary_unit, normal_scores
from factorindex.eqtl._inputs.genotypes.base import Dosages
from factorindex.eqtl._options import Options


def tied_fit(
    found: Association,
    context: Context,
    dosages: Dosages,
    signals: Floats,
    model: NullModel,
    options: Options,
) -> Fit:
    """On the scale of the unseen variable, which has a variance of 1 or else expression's own."""
    design, present, values = Design.of(context), context.present, found.gene.expression
    latent, response, space, extras = _null_fit(found, context, signals, model)
    inner = space.with_covariates(extras.T)
    # Normal scores understate a main effect among many ties, so this model may find more.
    if len(new := main_signals(dosages, reciprocals(inner.lengths(dosages)), response, inner)):
        signals = np.vstack([signals, new])
        latent, response, space, extras = _null_fit(found, context, signals, model)
        inner = space.with_covariates(extras.T)
    noise, others = _beyond_others(latent, inner, inner.adjust(response))
    rows = np.vstack([noise, others, added_rows(space, inner, extras)])
    fit, more = fit_products(space, response, space.adjust(response), design, dosages, rows)
    given = given_rows(fit, more[..., :1], more[..., 1:], noise, inner.dimension)

    # The noise is measured in the samples that weigh in the test. Less than the model's is overfit.
    axes = contrasts(design, space)
    variance = np.square(axes * noise).sum() / (np.square(axes[:, present]) @ room_of(inner)).sum()
    variance = max(variance, 1)
    turn, _ = family_dispersion(noise, variance, inner, design.terms, dosages, model.families)
    known = replace(given, left=variance * (given.free - len(axes)))
    estimates = regression.least_squares(known, np.eye(len(axes)) if turn is None else turn)
    # The other parameters' fit errs at second order, by this share of what they take of a score.
    shifts = regression.slopes_of(more[..., 1 : 1 + len(others)], given)
    added = latent.crowding * np.einsum("vak,vbk->vab", shifts, shifts)
    estimates = replace(estimates, covariance=estimates.covariance + added)
    unit = binary_unit(values)
    return replace(
        fit,
        estimates=_with_permuted_tails(estimates, dosages, (axes * noise)[:, present]),
        is_estimable=fit.is_estimable & given.is_estimable,
        unit=1.0 if options.normalize else unit * float(np.nanstd(values / unit)),
    )


def _null_fit(
    found: Association, context: Context, signals: Floats, model: NullModel
) -> tuple[Latent, Floats, Space, Floats]:
    """The model with no interaction; its regression's response and space; and its added rows."""
    present, scores = context.present, normal_scores(found.gene.expression)
    fitted, effects = without_signals(found.gene, scores, signals, model)
    extras = np.vstack([signals, context.curves(found.space.dimension)])
    if model.hidden:
        extras = np.vstack([extras, np.nan_to_num(scores - effects - fitted.response)])
    latent = fit_latent(
        found.gene.expression[present],
        _standard(np.vstack([Design.of(context).terms, extras])[:, present]),
        _standard(model.space.covariates.T[:, present]),
        np.vstack([context.shapes[:, present], _standard(signals[:, present])]),
    )
    response, deviations = np.zeros((2, len(present)))
    response[present] = latent.index + latent.deviations * latent.noise
    deviations[present] = latent.deviations
    return latent, response, fitted.space.rescaled(deviations * fitted.space.weights), extras


def _standard(rows: Floats) -> Floats:
    return np.asarray(normalized(rows - rows.mean(axis=1, keepdims=True)) * np.sqrt(rows.shape[1]))


def _beyond_others(latent: Latent, space: Space, noise: Floats) -> tuple[Floats, Floats]:
    """The noise once the parameters beside the mean are fitted again, and the rows that they take.

    Those are shorter than a covariate's, as far as the data tell them apart from the mean.
    """
    moves = np.zeros((len(latent.others), len(noise)))
    moves[:, space.present] = latent.others
    left = space.project(moves)
    root = np.linalg.cholesky(latent.information - moves @ moves.T + left @ left.T)
    rows = np.linalg.solve(root, left)
    # The covariates' slopes were shrunk in the fit, and are not in `space`.
    scores = latent.scores - (moves - left)[:, space.present] @ latent.noise
    return noise - np.linalg.solve(root, scores) @ rows, rows


def _with_permuted_tails(estimates: Estimates, dosages: Dosages, parts: Floats) -> Estimates:
    """Widened to the tail that each contrast's sum of `parts` has when genotypes are permuted."""
    free = float(estimates.free.min())
    roots = np.linalg.cholesky(np.linalg.inv(estimates.covariance))
    given = np.einsum("vab,va->bv", roots, estimates.slopes) / np.sqrt(free)
    skewness = _core.dosage_shapes(dosages)[0]
    equivalents = [
        _core.normal_equivalents(skewness, each.copy(), part.copy(), free)
        for each, part in zip(given.clip(-0.99, 0.99), parts, strict=True)
    ]
    squares = np.square(equivalents)
    statistics = (free * squares / (1 - squares)).sum(axis=0)
    factors = np.maximum(estimates.statistics / (statistics + 1e-9), 1)
    return replace(estimates, covariance=estimates.covariance * factors[:, None, None])
