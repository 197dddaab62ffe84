"""Does y depend on X beyond the fitted factors?

The index model's residuals are tested against what the factors leave of X: by the sum of their
squared products, which sees many small effects, and by the largest, which sees a single one.
"""

import functools
import math

import numpy as np
from scipy.special import betainc, fdtrc

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._factors.design import Design
from factorindex._factors.factor_model import FactorModel
from factorindex._fit.prediction.folds import Folds
from factorindex._stats.adjustment import residuals
from factorindex._stats.ranks import normal_scores, rank

# Copies of the residuals with each group's sign drawn at random, which show the null.
_DRAWS = 7


def remainder_pvalue(
    design: Design, model: FactorModel, factors: Floats, errors: Floats, folds: Folds, threads: int
) -> float:
    n = len(errors)
    known = np.column_stack([design.basis, factors / math.sqrt(n)])
    free = n - 1 - known.shape[1]
    if not model.has_noise or free < 3:
        return 1.0
    scores = residuals(known, normal_scores(rank(errors, 1e-11).ranks()))
    if (length := math.sqrt(np.square(scores).sum())) < 1e-6:
        return 1.0
    scores, signs = scores / length, _signs(folds.independent)
    draws = residuals(known, signs[:, folds.groups] * scores)
    # Since the draws are free of the factors, their products with X are those with its remainder.
    products = _core.design_product(design, draws.T / model.unit, True, threads)
    images = _core.design_product(design, products / model.unit, False, threads).T
    # The mean eigenvalue is the same for any signs, and would swamp the variance.
    lengths = np.square(model.noise / model.scale / model.unit) * n
    terms = (residuals(known, images) - lengths.sum() / free * draws) * scores
    if folds.independent < n:
        terms = np.array([np.bincount(folds.groups, row) for row in terms])
    else:
        signs = signs[:, folds.groups]
    pvalues = _dense_pvalue(terms, signs), _sparse_pvalue(products, lengths, free, folds, n)
    return max(-math.expm1(2 * math.log1p(-min(*pvalues, 1 - 1e-16))), 1e-300)


@functools.lru_cache(maxsize=4)
def _signs(count: int) -> Floats:
    signs = 2.0 * np.random.default_rng(0).integers(0, 2, (1 + _DRAWS, count)) - 1
    signs[0] = 1
    return signs


def _dense_pvalue(terms: Floats, signs: Floats) -> float:
    """The statistic is s'Ms, for the groups' signs s. Each row of `terms` is one Ms.

    If M had r equal eigenvalues, its ratio to the draws' mean would have an F distribution. The
    draws give r, and the size of M away from its diagonal, which no sign can change.
    """
    own = terms * signs
    statistics, diagonal = own.sum(axis=1), own[1:].mean(axis=0)
    varying = (own[1:] - diagonal) * signs[1:]
    inner = np.einsum("ag,bg->ab", varying, varying)
    if (squares := np.trace(inner) / (_DRAWS - 1)) < 1e-30:
        return 1.0
    fourths = (np.square(inner).sum() - np.square(inner.diagonal()).sum()) / (_DRAWS**2 - _DRAWS)
    rank = max(squares**2 / max(fourths, 1e-300), 1.0)
    excess = (statistics[0] - statistics[1:].mean()) / math.sqrt(rank * squares)
    return float(fdtrc(rank, rank * _DRAWS, max(1 + excess, 0.0)))


def _sparse_pvalue(products: Floats, lengths: Floats, free: int, folds: Folds, n: int) -> float:
    """Šidák's rule for the largest partial correlation."""
    live = lengths > 0
    shares = np.square(products[live]) / lengths[live, None]
    largest = float(shares[:, 0].max())
    if folds.independent < n:
        # Rows that depend on each other count as fewer.
        effect = max(float(shares[:, 1:].mean()) * free, 1.0)
        free = max(round(free / effect), 2)
    single = float(betainc((free - 1) / 2, 0.5, max(1 - largest, 0.0)))
    return -math.expm1(int(live.sum()) * math.log1p(-min(single, 1 - 1e-16)))
