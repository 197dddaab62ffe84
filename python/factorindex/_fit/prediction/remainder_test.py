"""Does y depend on X beyond the fitted factors?

The index model's residuals are tested against what the factors leave of X: by the sum of their
squared products, which sees many small effects, and by the largest, which sees a single one.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, fdtrc

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex._factors.design import Design
from factorindex._factors.factor_model import FactorModel
from factorindex._fit.prediction.folds import Folds
from factorindex._stats.pvalues import sidak
from factorindex._stats.ranks import normal_scores, rank

# Copies of the residuals with each group's sign drawn at random, which show the null.
_DRAWS = 7


class RemainderTest(NamedTuple):
    dense: float
    sparse: float

    @property
    def pvalue(self) -> float:
        return max(float(sidak(min(self), 2)), 1e-300)


class _Test(NamedTuple):
    known: Floats
    scores: Floats
    groups: Integers
    signs: Floats
    lengths: Floats
    unit: float


def remainder_test(
    design: Design, model: FactorModel, factors: Floats, errors: Floats, folds: Folds, threads: int
) -> RemainderTest:
    n = len(errors)
    known = np.concatenate([design.basis, factors / math.sqrt(n)], axis=1)
    free = n - 1 - known.shape[1]
    if not model.has_noise or free < 3:
        return RemainderTest(1.0, 1.0)
    scores, signs = normal_scores(rank(errors, 1e-11).ranks()), _signs(folds.independent)
    lengths = n * np.square(model.noise / (model.scale * model.unit))
    test = _Test(known, scores, folds.groups, signs, lengths, model.unit)
    if (sums := _core.remainder_sums(design, test, threads)) is None:
        return RemainderTest(1.0, 1.0)
    if folds.independent < n:
        # Rows that depend on each other count as fewer.
        free = max(round(free / max(sums["usual"] * free, 1.0)), 2)
    single = float(betainc((free - 1) / 2, 0.5, max(1 - sums["largest"], 0.0)))
    dense = _dense_pvalue(sums["excess"], sums["squares"], sums["fourths"])
    return RemainderTest(dense, float(sidak(single, int(np.count_nonzero(lengths)))))


@functools.lru_cache(maxsize=2)
def _signs(count: int) -> Floats:
    signs = 2.0 * np.random.default_rng(0).integers(0, 2, (count, 1 + _DRAWS)) - 1
    signs[:, 0] = 1
    return signs


def _dense_pvalue(excess: float, squares: float, fourths: float) -> float:
    """With r equal eigenvalues, a quadratic form over the draws' mean has an F distribution."""
    if squares < 1e-60:
        return 1.0
    r = max(squares**2 / max(fourths, 1e-150), 1.0)
    return float(fdtrc(r, r * _DRAWS, max(1 + excess / math.sqrt(r * squares), 0.0)))
