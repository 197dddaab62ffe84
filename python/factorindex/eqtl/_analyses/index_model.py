"""The index model of one eGene, fitted in the window that holds its signal."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.adjustment import on_rows
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.gene_test import NARROW_WINDOWS
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.transform import binary_unit
from factorindex.eqtl._analyses.variants import Variants

if TYPE_CHECKING:
    from factorindex._fit.index_model import IndexModel

# A second index costs several fits, so it is sought only where the spread test hints at one.
_SPREAD_HINT = 0.01
# Factors beyond this share belong to rare variants, and their noise would swamp every effect.
_VARIANCE_SHARE = 0.8
_MOST_FACTORS = 10


def index_models(tested: TestedGenes) -> list[Findings]:
    def model_of(gene: Association) -> Findings:
        if not tested.may_be_egene(gene):
            return Findings()
        row, effects = fit_model(gene, tested.variants, tested.options.window)
        return Findings(row, {"effects": Listing(*effects)} if effects else {})

    return tested.each(model_of)


def fit_model(
    found: Association, variants: Variants, window: int
) -> tuple[dict[str, Any], tuple[Integers, dict[str, Floats]] | None]:
    """The gene's columns about its model, and the variants of the model with their effects."""
    (start, end), choices = choose_window(found, variants, window)
    first, last = variants.between(start, end)
    places = first + np.flatnonzero(found.scales[first - found.first : last - found.first])
    rows, owners, copies = _distinct(found, variants, places)
    # A variant stands for all its copies, each at unit length, and they share its effect.
    sizes = found.scales[rows - found.first] * np.sqrt(copies)
    shares = (sizes / copies)[owners]
    try:
        model = _fit(variants.dosages[rows] * sizes[:, None], copies, found)
    except (ValueError, ArithmeticError) as error:
        return {"model": f"failed: {error}"}, None

    row = {
        "model": "ok" if model.converged else "not converged",
        "n_factors": model.n_factors,
        "n_indices": model.n_indices,
        "model_start": start,
        "model_end": end,
    }
    # The window was chosen by the same data, and no variant is surer than its gene.
    columns = {"pval": np.clip(choices * model.pvalues[owners], found.pvalue, 1)}
    absent = np.full(len(places), np.nan)
    for k, name in enumerate(["effect", "effect2"]):
        has_index = k < model.n_indices
        columns[name] = shares * model.effects[owners, k] if has_index else absent
        columns[f"{name}_se"] = shares * model.effects_se[owners, k] if has_index else absent
    return row, (places, columns)


def _distinct(
    found: Association, variants: Variants, places: Integers
) -> tuple[Integers, Integers, Integers]:
    """The variants without their exact copies, each variant's place among those, and the counts."""
    # Copies have the same correlation to the last bit, and other variants almost never do.
    keys = found.correlations[places - found.first]
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    dosages, originals = variants.dosages[places], firsts[groups]
    is_copy = (dosages[originals] == dosages).all(axis=1)
    originals = np.where(is_copy, originals, np.arange(len(places)))
    rows, owners, copies = np.unique(originals, return_inverse=True, return_counts=True)
    return places[rows], owners, copies


@functools.lru_cache(maxsize=16)
def _covariates(space: Space) -> Floats:
    """The fit implies a constant, so a whitened intercept is one more covariate."""
    return on_rows(space.basis.T, space.present).basis


def _fit(variants: Floats, copies: Integers, found: Association) -> "IndexModel":
    # Every command knows this table, and few of them need the time that these take to load.
    from factorindex._factors.analysis import analyse, factor_cap
    from factorindex._factors.design import design_on_basis
    from factorindex._fit.estimate import estimate
    from factorindex._fit.options import MIN_SAMPLES, FitOptions

    space, basis = found.space, _covariates(found.space)
    X, y = space.whiten(variants).T[space.present], space.whiten(found.response)[space.present]
    design = design_on_basis(X, basis, MIN_SAMPLES)
    cap = min(_MOST_FACTORS, factor_cap(len(X) - 1 - basis.shape[1]))
    analysis = analyse(design, _VARIANCE_SHARE, 1, max_factors=cap)
    n_indices = None if found.spread_pvalue <= _SPREAD_HINT else 1
    options = FitOptions(n_indices=n_indices, max_indices=2)
    return estimate(design, analysis, y / binary_unit(y), options, 1, counts=copies).model


def choose_window(
    found: Association, variants: Variants, window: int
) -> tuple[tuple[int, int], int]:
    """The window to fit, and the number of windows that it was in effect chosen from.

    It is the narrow window with the smaller p-value, unless single variants give stronger
    evidence and the lead lies outside. Then it is the one that holds the lead, or else a
    window of the narrowest width around the lead.
    """
    narrow = {
        found.gene.window(min(width, window)): p
        for width, p in zip(NARROW_WINDOWS, found.parts, strict=False)
        if not math.isnan(p)
    }
    lead = int(variants.pos[found.first + found.lead])
    ranked = sorted(narrow, key=narrow.__getitem__)
    if ranked and found.parts[-1] < narrow[ranked[0]]:
        ranked = [(start, end) for start, end in ranked if start <= lead <= end]
    if ranked:
        return ranked[0], len(narrow)
    (start, end), reach = found.gene.window(window), NARROW_WINDOWS[0]
    around = (max(lead - reach, start), min(lead + reach, end))
    return around, len(narrow) + math.ceil((end - start + 1) / (2 * reach + 1))
