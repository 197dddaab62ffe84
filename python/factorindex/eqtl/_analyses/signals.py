"""The size of each of a gene's signals, given the others: its slope and its fold change."""

import math

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.regression import from_correlations
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.null.space import products

#: Fold changes stop at 100 either way.
MAX_LOG_FOLD = math.log(100)
# A lead is a signal of its own if the others leave this share of its length.
_LEAST_LEFT = 0.01
_STEPS, _TOLERANCE = 50, 1e-7


def dosages_of(gene: Association, places: Integers) -> Floats:
    return gene.variants.dosages[gene.first + places].astype(np.float64)


def unit_rows(gene: Association, places: Integers) -> Floats:
    """Variants of the window as the statistics see them: adjusted, and at length one."""
    rows = gene.space.adjust(dosages_of(gene, places))
    return np.asarray(rows / np.sqrt(np.einsum("ji,ji->j", rows, rows))[:, None])


def correlations_with(gene: Association, adjusted: Floats) -> Floats:
    """Those of every variant of the window with one adjusted vector."""
    vector = gene.space.pull_back(adjusted / np.linalg.norm(adjusted))
    dosages = gene.variants.dosages[gene.first : gene.end]
    return np.asarray(np.clip(products(dosages, vector) * gene.scales, -1, 1))


def independent(gene: Association, leads: Integers) -> bool:
    """Whether the leads can be fitted together."""
    if len(leads) >= gene.space.dimension:
        return False
    rows = unit_rows(gene, leads)
    return bool(np.linalg.eigvalsh(rows @ rows.T)[0] > _LEAST_LEFT**2)


def signal_columns(gene: Association, leads: Integers) -> dict[str, Floats]:
    dosages = dosages_of(gene, leads)
    rows = gene.space.adjust(dosages)
    inverse = np.linalg.inv(rows @ rows.T)
    slopes = inverse @ (rows @ gene.residual)
    left = np.sum((gene.residual - slopes @ rows) ** 2)
    # The lengths of the response and of each lead, once the other leads are taken out.
    of_leads = inverse.diagonal() ** -0.5
    of_response = np.sqrt(left + (slopes * of_leads) ** 2)
    fits = from_correlations(
        slopes * of_leads / of_response,
        gene.length * of_response / of_leads,
        gene.space.dimension - len(leads),
    )
    folds, errors = fold_changes(gene, dosages)
    return {
        "slope": fits.slopes,
        "slope_se": fits.slopes_se,
        "pval": fits.pvalues,
        "log10_pval": fits.log10_pvalues,
        "log2_afc": folds / math.log(2),
        "log2_afc_se": errors / math.log(2),
    }


def fold_changes(gene: Association, dosages: Floats) -> tuple[Floats, Floats]:
    """ln k and its standard error for each row g of dosages, where y ∝ Π (2 − g + k g).

    The k are those that leave ln(y / Π) unrelated to the genotypes, given the covariates. Where y
    has zeros, y / Π itself is used: a pseudocount would shrink them.
    """
    unknown = np.full(len(dosages), np.nan)
    if (values := gene.gene.abundance) is None:
        return unknown, unknown
    space = gene.space
    if (absent := space.present & ~np.isfinite(values)).any():
        if space.dimension - absent.sum() <= len(dosages):
            return unknown, unknown
        space = space.without(absent)
    if not np.ptp(values[space.present]):
        return unknown, unknown
    values = np.where(space.present, values / values[space.present].max(), 1.0)
    dosages, has_zeros = dosages.clip(0, 2), not values.all()

    folds = np.zeros(len(dosages))
    for _ in range(_STEPS):
        of_alt = np.exp(folds)[:, None] * dosages
        totals = 2 - dosages + of_alt
        left, slopes = values / totals.prod(axis=0), of_alt / totals
        if has_zeros:
            left /= left[space.present].mean()
            adjusted = space.adjust(np.vstack([left, slopes, slopes * left]))
        else:
            adjusted = space.adjust(np.vstack([np.log(left), slopes]))
        residual, slopes, pull = adjusted[0], adjusted[1 : 1 + len(folds)], adjusted[-len(folds) :]
        influence = np.linalg.pinv(slopes @ pull.T) @ slopes
        step = influence @ residual
        # A fold change at its cap stays there, and the others are fitted without it.
        if (stuck := (np.abs(folds) == MAX_LOG_FOLD) & (step * folds > 0)).any():
            free, step = slopes[~stuck], np.zeros(len(folds))
            step[~stuck] = np.linalg.pinv(free @ pull[~stuck].T) @ free @ residual
        if np.abs(step).max() < _TOLERANCE:
            return folds, _standard_errors(influence, residual, space.dimension - len(folds))
        folds = (folds + step / max(np.abs(step).max(), 1)).clip(-MAX_LOG_FOLD, MAX_LOG_FOLD)
    return unknown, unknown


def _standard_errors(influence: Floats, residual: Floats, degrees_of_freedom: int) -> Floats:
    """The larger of two: counts have unequal noise, and a few carriers cannot measure their own."""
    plain = np.sum(influence**2, axis=1) * np.sum(residual**2)
    robust = influence**2 @ residual**2 * np.count_nonzero(residual)
    return np.asarray(np.sqrt(np.maximum(plain, robust) / degrees_of_freedom))
