"""Normal scores, and other changes of scale."""

import functools
import math

import numpy as np
from scipy import special

from factorindex import _core
from factorindex._base.types import Floats

# Where one value holds more than this share of the samples, no scale makes expression normal.
_MOST_TIED = 0.1


@functools.lru_cache(maxsize=64)
def score_table(n: int) -> Floats:
    """Φ⁻¹(rank / (n + 1)) for the ranks 1, 1½, 2, … n."""
    return np.asarray(special.ndtri(np.arange(2, 2 * n + 1) / (2 * n + 2)))


def inverse_normal(rows: Floats) -> Floats:
    """The normal scores of each row. Ties share the score of their mean rank."""
    return _core.score_rows(rows, score_table(rows.shape[1]))


def normal_scores(values: Floats) -> Floats:
    """Of one gene, among the samples that have a value."""
    present = ~np.isnan(values)
    if present.all():
        return np.asarray(inverse_normal(values[None])[0])
    scores = np.full(len(values), np.nan)
    scores[present] = inverse_normal(values[None, present])[0]
    return scores


def binary_unit(values: Floats) -> float:
    """A power of two near the largest size. Dividing by it is exact, and makes squares safe."""
    return math.ldexp(0.5, math.frexp(np.fmax.reduce(np.abs(values)))[1])


def has_ties(values: Floats, share: float = _MOST_TIED) -> bool:
    """Whether one value fills more than this share of the samples that have any."""
    ordered = np.sort(values[~np.isnan(values)])
    reach = max(int(share * len(ordered)), 1)
    return bool((ordered[reach:] == ordered[:-reach]).any())
