"""A gene's statistic, the prior mean of its variants' Bayes factors, and its law under the null.

With u = z²/2, a variant's Bayes factor is (eᵘ - 1) / 2u, under Strawderman and Berger's prior on
the size of an effect. Its tail is so heavy that, far out, a mean of such factors is as likely to be
large as one of them is, whatever their LD. So draws give the body of the law, and that its tail.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from factorindex import _core
from factorindex._base.types import Floats
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.variants import Variants

SMALLEST_PVALUE = 1e-300
# The tail starts from this many of the largest draws.
_TAIL_DRAWS = 40


class Evidence(NamedTuple):
    """Twice each variant's Bayes factor is its entry of `factors` times e to the `offset`."""

    factors: Floats
    offset: float

    @classmethod
    def of(cls, correlations: Floats, dimension: int) -> "Evidence":
        return cls(**_core.bayes_factors(correlations, dimension))

    def statistic(self, prior: Floats) -> float:
        """The logarithm of their mean, under weights that sum to one."""
        return self.offset + math.log(prior @ self.factors)


class Window(NamedTuple):
    first: int
    prior: Floats


@dataclass(frozen=True, eq=False)
class NullLaw:
    """The statistic under the null, from its draws in increasing order."""

    draws: NDArray[np.float32]
    #: The shapes of the Beta law of the window's smallest p-value.
    smallest: tuple[float, float] = (1.0, 1.0)
    #: Whether the window has one variant, whose law needs no draws.
    is_single: bool = False

    def pvalue(self, statistic: float) -> float:
        if self.is_single:
            return single_pvalue(statistic)
        count = len(self.draws)
        start = math.log(self.draws[-_TAIL_DRAWS])
        if statistic < start:
            value = math.exp(statistic)
            below = int(self.draws.searchsorted(np.float32(value), "right"))
            below = min(below, count - _TAIL_DRAWS)
            low, high = float(self.draws[below - 1]) if below else 1.0, float(self.draws[below])
            between = min(max((value - low) / (high - low), 0), 1) if high > low else 0
            return (count + 1 - below - between) / (count + 1)
        # The law's tail over one variant's tends to 1 as fast as 1/u falls.
        ratio = _TAIL_DRAWS / (count + 1) / single_pvalue(start)
        if ratio < 1:
            ratio = max(ratio, 1 - (1 - ratio) * 2 * _half_square(start) / _half_square(statistic))
        return max(ratio * single_pvalue(statistic), SMALLEST_PVALUE)

    @classmethod
    def of_mean(cls, laws: Sequence[Self], correlations: Floats) -> Self:
        """The law of the mean statistic of responses with these correlations.

        Squared z scores have the squared correlation, which joins the draws in a normal copula.
        """
        values, vectors = np.linalg.eigh(correlations**2)
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        count = len(laws[0].draws)
        order = np.argsort(root @ np.random.default_rng(0).standard_normal((len(laws), count)))
        total = np.zeros(count, np.float32)
        for law, places in zip(laws, order, strict=True):
            total[places] += law.draws / len(laws)
        return cls(np.sort(total))


def single_pvalue(statistic: float) -> float:
    """The chance that one variant alone gives so large a statistic."""
    return max(math.erfc(math.sqrt(_half_square(statistic))), SMALLEST_PVALUE)


def _half_square(statistic: float) -> float:
    """The u at which ln((eᵘ - 1) / u) is the statistic, by Newton's method."""
    if statistic < 1e-4:
        return max(2 * statistic, 0.0)
    u = min(2 * statistic, statistic + math.log1p(2 * statistic))
    for _ in range(3):
        lost = -math.expm1(-u)
        u -= (u + math.log(lost / u) - statistic) / (1 / lost - 1 / u)
    return u


def calibrate(law: NullLaw, pvalues: Floats, prior: Floats) -> float:
    """One p-value from those of any test of each variant, with NaN for one that was skipped.

    `law` is that of the same window and prior.
    """
    used = ~np.isnan(pvalues) & (prior > 0)
    u = special.erfcinv(pvalues[used].clip(SMALLEST_PVALUE, 1)) ** 2 + 1e-12
    factors = np.exp(u - u.max()) * -np.expm1(-u) / u
    return law.pvalue(Evidence(factors, u.max()).statistic(prior[used] / prior[used].sum()))


@dataclass(frozen=True, eq=False)
class _Directions:
    bases: Floats
    pulled: Floats
    dimension: int


@functools.lru_cache(maxsize=1)
def _directions(space: Space, seed: int) -> _Directions:
    # Not the stream of `default_rng(seed)`, from which a simulation may have drawn expression.
    random = np.random.default_rng([seed, *b"null draws"])
    bases = space.project(random.standard_normal((_core.NULL_BASES, len(space.present))))
    bases /= np.linalg.norm(bases, axis=1, keepdims=True)
    return _Directions(bases, space.pull_back(bases), space.dimension)


def null_laws(
    variants: Variants, space: Space, windows: Sequence[Window], seed: int, threads: int
) -> list[NullLaw]:
    """From one set of responses, uniform on the sphere of a `space` that has every sample."""
    directions = _directions(space, seed)
    found = _core.null_draws(variants, directions, windows, threads)
    found["statistics"].sort(axis=1)
    squares = -(space.dimension - 1.5) * np.log1p(-found["maxima"].astype(np.float64))
    shapes = _fit_beta(special.erfc(np.sqrt(squares / 2)).clip(1e-30, 1 - 1e-9))
    return [
        NullLaw(draws, (1.0, 1.0), True) if np.count_nonzero(each.prior) == 1 else NullLaw(draws, b)
        for each, draws, b in zip(windows, found["statistics"], shapes, strict=True)
    ]


def _fit_beta(pvalues: Floats) -> list[tuple[float, float]]:
    """Each row's shapes by maximum likelihood, with Newton's steps from the moments."""
    mean = pvalues.mean(axis=1)
    shapes = np.array([mean, 1 - mean]) * (mean * (1 - mean) / pvalues.var(axis=1) - 1)
    logs = np.array([np.log(pvalues).mean(axis=1), np.log1p(-pvalues).mean(axis=1)])
    for _ in range(8):
        slopes = logs - special.digamma(shapes) + special.digamma(shapes.sum(axis=0))
        own, shared = special.zeta(2, shapes), special.zeta(2, shapes.sum(axis=0))
        common = (slopes / own).sum(axis=0) / (1 / shared - (1 / own).sum(axis=0))
        shapes = np.maximum(shapes + (slopes + common) / own, shapes / 2)
    return list(zip(*shapes.tolist(), strict=True))
