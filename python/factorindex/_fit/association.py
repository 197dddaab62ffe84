"""A test of any dependence of y on the factors, which needs no fit.

Two scores of y, for its level and its spread, are each regressed on the factors and on their
products. The four tests are nearly independent, so Šidák's rule combines them.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex._fit.dependence import INDEPENDENT, Dependence
from factorindex._fit.response import Response
from factorindex._fit.spread import shared_spread
from factorindex._stats import adjustment
from factorindex._stats.ranks import Ranking, normal_scores, rank, standardize
from factorindex._stats.serial import blocks, innovations
from factorindex._stats.tails import beta_tail, grouped_tail, skewed_tail

_MAX_PRODUCTS = 96
# Each test's share of the level: the factors on y's level and spread, then their products.
_SHARES = ((0.4, 0.2), (0.2, 0.2))
# Scores whose third and fourth cumulants are this small, beside n, are as good as normal.
_NEARLY_NORMAL = 1e-4
# A series is cut into at least this many, for what its autoregression leaves of the dependence.
_SERIES_BLOCKS = 40
# Where random signs give way to an F test. An autoregression has already done most of their work,
# so the first test of a series needs them less.
_FAR, _FAR_IN_SERIES = 1e-3, 0.02


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows that a test runs on, which are those that are no copies."""

    factors: Floats
    basis: Floats
    # Undoes the shrinking of each residual by the covariates' projection.
    residual_scale: Floats
    # With these, the null distribution needs only that the groups be independent.
    groups: Integers | None
    is_series: bool


def association_pvalue(
    factors: Floats,
    basis: Floats,
    y: Floats,
    response: Response,
    threads: int,
    dependence: Dependence = INDEPENDENT,
) -> float:
    """`factors` is (q, n), `basis` spans the covariates, and `y` still has their part."""
    rows, values = _rows(factors, basis, dependence), response.values
    ranking, level = response.ranking, response.scores
    if dependence.distinct is not None:
        y, values = y[dependence.distinct], values[dependence.distinct]
    if rows.basis.size or dependence.distinct is not None:
        # Among tied values, the order of the residuals would be that of the covariates alone.
        if not (ranking := rank(y)).is_discrete:
            residuals = adjustment.residuals(rows.basis, values) * rows.residual_scale
            ranking = rank(residuals, 1e-11 * float(np.ptp(residuals)))
        level = normal_scores(ranking.ranks())
    rows = _with_unequal_spread(rows, level)
    return max(_combined(rows, ranking, level, threads), _smallest_pvalue(rows.groups))


def residual_pvalue(
    factors: Floats,
    directions: Floats,
    residuals: Floats,
    threads: int,
    dependence: Dependence,
    basis: Floats | None,
) -> float:
    """The same test of a model's residuals, against all that is not a function of its indices."""
    rotation = np.linalg.qr(directions, mode="complete")[0]
    rotated, none = np.einsum("qk,qn->kn", rotation, factors), np.empty((len(residuals), 0))
    rows = _rows(rotated, none if basis is None else basis, dependence)
    ranking = rank(residuals if dependence.distinct is None else residuals[dependence.distinct])
    level = normal_scores(ranking.ranks())
    return _combined(
        _with_unequal_spread(rows, level), ranking, level, threads, directions.shape[1]
    )


def _with_unequal_spread(rows: _Rows, level: Floats) -> _Rows:
    """Where the covariates set the spread, each row gets a variance of its own."""
    if not rows.basis.size or (trends := shared_spread(rows.factors, rows.basis, level)) is None:
        return rows
    wider = adjustment.adjust(np.column_stack([rows.basis, trends.T])).basis
    groups = np.arange(len(level)) if rows.groups is None else rows.groups
    return replace(rows, factors=_whitened(rows.factors, wider), basis=wider, groups=groups)


def _smallest_pvalue(groups: Integers | None) -> float:
    """Groups can do no more than all agree in sign."""
    return 1e-300 if groups is None else max(0.5 ** int(groups.max()), 1e-300)


def _rows(factors: Floats, basis: Floats, dependence: Dependence) -> _Rows:
    groups = dependence.labels if "given" in dependence.sources else None
    if (distinct := dependence.distinct) is not None:
        basis = adjustment.on_rows(basis, distinct).basis
        factors = _whitened(factors[:, distinct], basis)
        groups = None if groups is None else groups[distinct]
    is_series = "serial" in dependence.sources
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1] if distinct is not None else groups
    elif is_series:
        groups = blocks(factors, min(len(basis), max(dependence.count or 0, _SERIES_BLOCKS)))
    # A sample with high leverage has small residuals in both X and y, which is no association.
    scale = np.maximum(1 - adjustment.leverage(basis), 0.01) ** -0.5
    return _Rows(factors, basis, scale, groups, is_series)


def _whitened(factors: Floats, basis: Floats) -> Floats:
    """The nearest whitened factors that are free of the covariates."""
    rest = adjustment.residuals(basis, factors)
    values, vectors = np.linalg.eigh(np.einsum("kn,ln->kl", rest, rest) / rest.shape[1])
    whitening = np.einsum("ka,la->kl", vectors / np.sqrt(np.maximum(values, 1e-6)), vectors)
    return np.asarray(np.einsum("kl,ln->kn", whitening, rest))


def _combined(rows: _Rows, ranking: Ranking, level: Floats, threads: int, known: int = 0) -> float:
    """The first `known` factors count only in their products with the others."""
    factors, basis, groups = rows.factors, rows.basis, rows.groups
    (q, n), free = factors.shape, len(basis) - basis.shape[1] - 1
    # With two values, y's spread says nothing that its level does not.
    binary = len(ranking.levels) <= 2
    raw = [level] if binary else [level, normal_scores(rank(np.abs(ranking.ranks())).ranks())]
    if rows.is_series:
        raw = [standardize(innovations(adjustment.residuals(basis, score))) for score in raw]
    scores = _orthonormal(raw, basis)
    if known and groups is not None:
        scores = adjustment.residuals(factors[:known].T / math.sqrt(n), scores)
    plain = groups is not None or (len(ranking.levels) == n and not basis.size)
    skews = [None if plain else _skew(score) for score in scores]
    pairs = _pairs(q, min(_MAX_PRODUCTS, (free - q) // 3), known)
    with_shape = any(skew is not None for skew in skews)
    regressions = _core.regress_scores(
        factors, basis, rows.residual_scale, pairs, scores, with_shape, groups, threads
    )
    kept = 1.0 if groups is None else _kept(basis, groups)
    tests, unexplained = list[tuple[float, float]](), [1.0] * len(scores)
    if known:
        by_known = np.square(np.einsum("kn,sn->sk", factors[:known], scores)).sum(axis=1) / n
        regressions[0]["rank"] -= known
        regressions[0]["explained"] = list(regressions[0]["explained"] - by_known)
        unexplained, free = list(1 - by_known), free - known
    for found, shares in zip(regressions, _SHARES, strict=True):
        k, explained, own, sums = found["rank"], found["explained"], found["own"], found["sums"]
        for s, skew in enumerate(skews):
            if 0 < k < free and (left := unexplained[s]) > 1e-10:
                if groups is not None:
                    far = _FAR_IN_SERIES if rows.is_series and not tests else _FAR
                    tail = grouped_tail(
                        found["flips"][s],
                        found["residual_flips"][s],
                        kept,
                        k,
                        int(groups.max()) + 1,
                        far,
                    )
                elif skew is None:
                    tail = beta_tail(explained[s] / left, k, free)
                else:
                    tail = skewed_tail((explained[s] - own[s]) / left, k, free, sums, skew)
                tests.append((tail, shares[s]))
            unexplained[s] -= explained[s]
        free -= k
    total = sum(share for _, share in tests)
    # The chance that some test is as small, for its share, as the smallest.
    smallest = max(
        (math.log1p(-min(p, 1 - 1e-16)) * total / share for p, share in tests), default=-99
    )
    return -math.expm1(smallest)


def _kept(basis: Floats, groups: Integers) -> float:
    """The share of a group's variance that removing the intercept and covariates leaves to it."""
    n, sizes = len(groups), np.bincount(groups)
    absorbed = sum(np.square(np.bincount(groups, column)).sum() for column in basis.T)
    return float(1 - (np.square(sizes).sum() / n + absorbed) / n)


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


@functools.lru_cache(256)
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
