"""Rows that were entered more than once."""

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex._factors.design import Design
from factorindex._fit.response import Response
from factorindex._stats.ranks import rank

_BLOCK_VALUES = 2**21


def find_originals(design: Design, factors: Floats, response: Response) -> Integers | None:
    """For each row, the first with the same X, y and covariates; None if no row is a copy.

    `factors` is (q, n). Rows of a few discrete variables also match by chance, which is no copy.
    """
    n, y = len(response.values), response.values
    if len(response.ranking.levels) == n:
        return None
    # Equal rows have equal factors, up to rounding, so only those need be compared in full.
    alike = rank(np.einsum("q,qn->n", np.cos(np.arange(len(factors))), factors), 1e-9)
    if len(alike.levels) == n:
        return None
    cells = alike.spread_out(np.arange(len(alike.levels), dtype=float))
    order = np.lexsort((y, cells))
    repeats = np.r_[False, (np.diff(cells[order]) == 0) & (np.diff(y[order]) == 0)]
    if not _beyond_chance(_pairs(alike.counts), repeats, response):
        return None
    places = np.flatnonzero(repeats)
    step = max(1, _BLOCK_VALUES // design.x.shape[1])
    for block in np.split(places, range(step, len(places), step)):
        repeats[block] = (design.x[order[block]] == design.x[order[block - 1]]).all(axis=1)
    # With so few distinct rows, they are the cells of an experiment whose y has no noise.
    if not repeats.any() or n - repeats.sum() < len(factors) + design.basis.shape[1] + 10:
        return None
    originals = np.empty(n, dtype=np.int64)
    originals[order] = order[~repeats][np.cumsum(~repeats) - 1]
    return originals


def _beyond_chance(same_x: float, repeats: Flags, response: Response) -> bool:
    """Whether, of the pairs with the same X, nearly all share y, or ten times as many as chance."""
    n = len(repeats)
    same_row = _pairs(np.diff(np.flatnonzero(np.r_[~repeats, True])))
    expected = same_x * _pairs(response.ranking.counts) / (n * (n - 1) / 2)
    return same_row - expected > 0.9 * (same_x - expected) or same_row > 10 * expected


def _pairs(counts: Integers) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)
