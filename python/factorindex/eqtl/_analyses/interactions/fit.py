"""Some variants' interactions by least squares in a space, and their coefficients as reported."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.interactions import regression
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.interactions.regression import Estimates, Moments, Products
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.transform import binary_unit
from factorindex.eqtl._inputs.genotypes.base import Dosages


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


def plain_fit(found: Association, context: Context, dosages: Dosages) -> Fit:
    """Least squares, in the gene's own space."""
    unit = binary_unit(found.response)
    response = found.response / unit
    fit, _ = fit_products(
        found.space, response, found.space.adjust(response), Design.of(context), dosages
    )
    return replace(fit, unit=unit)


def fit_products(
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


def added_rows(space: Space, inner: Space, extras: Floats) -> Floats:
    """An orthonormal basis of what the `extras`, which `inner` has, add to the covariates."""
    return np.linalg.svd(space.adjust(extras), False)[2][: space.dimension - inner.dimension]


def given_rows(fit: Fit, scores: Floats, of_rows: Floats, noise: Floats, free: int) -> Products:
    """Once some rows are covariates too, from the variants' products with them and the noise."""
    gram = fit.moments.gram - np.einsum("vak,vbk->vab", of_rows, of_rows)
    return regression.beyond_main_effect(gram, fit.moments.squares, scores[..., 0], noise, free)


def contrasts(design: Design, space: Space) -> Floats:
    """(q, n): the whitened terms, each free of the mean and of those before it, at length one."""
    white = space.whiten(np.vstack([np.ones(len(space.present)), design.terms]))
    axes, triangle = np.linalg.qr(white.T)
    return np.asarray((axes * np.sign(triangle.diagonal())).T[1:])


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
