"""A test of any dependence of y on the factors, which needs no fit.

Two scores of y, for its level and its spread, are each regressed on the factors and on their
products. The four tests are nearly independent, so Šidák's rule combines them.
"""

import math

import numpy as np
from scipy.special import betaincc

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._fit.response import Response
from factorindex._stats import adjustment
from factorindex._stats.ranks import Ranking, normal_scores, rank, standardize

_MAX_PRODUCTS = 96
# Each test's share of the level: the factors on y's level and spread, then their products.
_SHARES = ((0.4, 0.2), (0.2, 0.2))
# Scores whose third and fourth cumulants are this small, beside n, are as good as normal.
_NEARLY_NORMAL = 1e-4


def association_pvalue(
    factors: Floats, basis: Floats, y: Floats, response: Response, threads: int
) -> float:
    """`factors` is (q, n), `basis` spans the covariates, and `y` still has their part."""
    residual_scale, ranking, level = np.ones(len(y)), response.ranking, response.scores
    if basis.size:
        # A sample with high leverage has small residuals in both X and y, which is no association.
        residual_scale = np.maximum(1 - adjustment.leverage(basis), 0.01) ** -0.5
        # Among tied values, the order of the residuals would be that of the covariates alone.
        if not (ranking := rank(y)).is_discrete:
            residuals = (response.values - response.values.mean()) * residual_scale
            ranking = rank(residuals, 1e-11 * float(np.ptp(residuals)))
        level = normal_scores(ranking.ranks())
    return _combined(factors, basis, residual_scale, ranking, level, threads)


def residual_pvalue(factors: Floats, directions: Floats, residuals: Floats, threads: int) -> float:
    """The same test of a model's residuals, against all that is not a function of its indices."""
    rotation = np.linalg.qr(directions, mode="complete")[0]
    n, ranking = len(residuals), rank(residuals)
    rotated, level = np.einsum("qk,qn->kn", rotation, factors), normal_scores(ranking.ranks())
    return _combined(
        rotated, np.empty((n, 0)), np.ones(n), ranking, level, threads, directions.shape[1]
    )


def _combined(
    factors: Floats,
    basis: Floats,
    residual_scale: Floats,
    ranking: Ranking,
    level: Floats,
    threads: int,
    known: int = 0,
) -> float:
    """The first `known` factors count only in their products with the others."""
    (q, n), free = factors.shape, len(basis) - basis.shape[1] - 1
    # With two values, y's spread says nothing that its level does not.
    binary = len(ranking.levels) <= 2
    spread = [] if binary else [normal_scores(rank(np.abs(ranking.ranks())).ranks())]
    scores = _orthonormal([level, *spread], basis)
    plain = len(ranking.levels) == n and not basis.size
    skews = [None if plain else _skew(score) for score in scores]
    pairs = _pairs(q, min(_MAX_PRODUCTS, (free - q) // 3), known)
    with_shape = any(skew is not None for skew in skews)
    regressions = _core.regress_scores(
        factors, basis, residual_scale, pairs, scores, with_shape, threads
    )
    tests, unexplained = [], [1.0] * len(scores)
    if known:
        by_known = np.square(np.einsum("kn,sn->sk", factors[:known], scores)).sum(axis=1) / n
        regressions[0]["rank"] -= known
        regressions[0]["explained"] = list(regressions[0]["explained"] - by_known)
        unexplained, free = list(1 - by_known), free - known
    for found, shares in zip(regressions, _SHARES, strict=True):
        k, explained, own, sums = found["rank"], found["explained"], found["own"], found["sums"]
        for s, skew in enumerate(skews):
            if 0 < k < free and (left := unexplained[s]) > 1e-10:
                if skew is None:
                    tail = _tail(explained[s] / left, k, free)
                else:
                    tail = _skewed_tail((explained[s] - own[s]) / left, k, free, sums, skew)
                tests.append((tail, shares[s]))
            unexplained[s] -= explained[s]
        free -= k
    total = sum(share for _, share in tests)
    # The chance that some test is as small, for its share, as the smallest.
    smallest = max(
        (math.log1p(-min(p, 1 - 1e-16)) * total / share for p, share in tests), default=-99
    )
    return max(-math.expm1(smallest), 1e-300)


def _orthonormal(scores: list[Floats], basis: Floats) -> Floats:
    """Unit scores free of the covariates and of each other."""
    kept: list[Floats] = []
    for score in scores:
        if basis.size:
            score = adjustment.residuals(basis, score)
        for other in kept:
            score = score - other * (other * score).sum()
        if (square := np.square(score).sum()) > 1e-6 * len(score):
            kept.append(score / math.sqrt(square))
    return np.array(kept).reshape(len(kept), len(basis))


def _pairs(q: int, most: int, known: int) -> list[tuple[int, int]]:
    """The squares, the products with the first factor, and those of the next few."""
    pairs = [(a, a) for a in range(q)] + [(a, 0) for a in range(1, q)]
    pairs += [(a, b) for a in range(min(q, 16)) for b in range(1, a)]
    return [pair for pair in pairs if pair[0] >= known][: max(most, 0)]


def _skew(score: Floats) -> float | None:
    """The squared skewness; None where the score is as good as normal."""
    z = standardize(score)
    squares = z * z
    third, fourth = float((squares * z).mean()) ** 2, float((squares * squares).mean()) - 3
    return third if max(4 * third, fourth) > max(0.4, _NEARLY_NORMAL * len(z)) else None


def _tail(share: float, k: float, free: int) -> float:
    """The chance that k of `free` dimensions explain this share of a normal score."""
    return float(betaincc(k / 2, (free - k) / 2, min(max(share, 0.0), 1.0)))


def _skewed_tail(share: float, k: int, free: int, sums: list[float], skew: float) -> float:
    """The same for any score, whose `share` has lost the part that is due to leverage alone.

    The beta distribution is matched to the first three cumulants of what is left.
    """
    (squares, cubes, cross_cubes), normal = sums, k * (1 - k / free)
    variance = max(1 - squares / normal, 0.05)
    third = 1 + (2 * cubes - 3 * squares + skew * cross_cubes / 2) / normal
    shown = k / max(max(third, 0) ** 2 / variance**3, 1)
    width = math.sqrt(shown * (free - shown) / (k * (free - k) * variance))
    return _tail(shown / free + (share - k / free) * width, shown, free)
