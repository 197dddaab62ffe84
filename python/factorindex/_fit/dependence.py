"""Which rows depend on each other: given groups, copies of a row, and neighbours in a series."""

import math
from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._factors.design import Design
from factorindex._fit.copies import find_originals
from factorindex._fit.response import Response
from factorindex._stats.groups import group_sums
from factorindex._stats.serial import blocks, lag_correlations

# Neighbours matter only if they are alike in both X and y. X has to show that beyond doubt, so
# that rows in random order are left alone. The more alike they are in X, the more a missed
# correlation in y would cost, so its z-score need only reach from 3 down to 1.5.
_X_SCORE = 3.5
_Y_SCORES = ((0.0, 0.5), (3.0, 1.5))
# A y that turns back no more often than this was sorted, perhaps within a few sets.
_SORTED_TURNS = 3
_FEWEST_BLOCKS = 20
_BIN = 10


@dataclass(frozen=True, eq=False)
class Dependence:
    # Each row's group, from 0; None if every row stands alone.
    labels: Integers | None = None
    # Any of "given", "copies" and "serial".
    sources: tuple[str, ...] = ()
    # The rows that are no copy of an earlier one; None if all are.
    distinct: Integers | None = None
    # How many times larger the variance of a regression's slope is than for independent rows.
    design_effect: float = 1.0
    # The same for a covariance between columns of X.
    x_design_effect: float = 1.0
    # Makes up for the covariance between neighbouring blocks.
    inflation: float = 1.0

    @property
    def count(self) -> int | None:
        return None if self.labels is None else int(self.labels.max()) + 1


INDEPENDENT = Dependence()


def find_dependence(
    design: Design, factors: Floats, response: Response, groups: Integers | None
) -> Dependence:
    """`factors` is (q, n), and `groups` holds the user's labels as 0, 1, ..."""
    n, labels, inflation = factors.shape[1], groups, 1.0
    if groups is not None and groups.max() == 0:
        raise ValueError(
            "groups has one label for all the rows; give at least two, or leave it out"
        )
    sources = [] if groups is None else ["given"]
    distinct = None
    if (originals := find_originals(design, factors, response)) is not None:
        copies = np.unique(originals, return_inverse=True)[1]
        joined = copies if groups is None else _join(groups, originals)
        if joined.max() > 0:
            labels, distinct = joined, np.flatnonzero(originals == np.arange(n))
            sources.append("copies")
    if groups is None:
        rows = slice(None) if distinct is None else distinct
        scores = response.scores[rows]
        if (correlation := _serial_correlation(factors[:, rows], scores)) > 0:
            count, inflation = _block_count(len(scores), correlation)
            labels = blocks(factors[:, rows], count)[slice(None) if labels is None else labels]
            sources.append("serial")
    if labels is None or (labels.max() == n - 1 and "serial" not in sources):
        return Dependence(None, tuple(sources))
    effect = _design_effect(factors, response.scores, labels)
    return Dependence(
        labels, tuple(sources), distinct, effect, _x_design_effect(factors, labels), inflation
    )


def _join(groups: Integers, originals: Integers) -> Integers:
    """Groups that share copies of a row become one."""
    if (groups == groups[originals]).all():
        return groups
    # Imported here, since it would double the time of `import factorindex`.
    from scipy.sparse import coo_matrix, csgraph

    size = int(groups.max()) + 1
    links = coo_matrix((np.ones(len(groups)), (groups, groups[originals])), (size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][groups], np.int64)


def _serial_correlation(factors: Floats, scores: Floats) -> float:
    """That of the products of the factors and y's errors; 0 unless neighbours are alike in both."""
    q, n = factors.shape
    if n < _FEWEST_BLOCKS or _clearest(factors) < _X_SCORE:
        return 0.0
    # Sorting by y makes neighbours alike in X, and sorting by X in y, yet the rows are independent.
    # So each is judged by what the other does not explain.
    rest, steps = _given(factors, scores), np.diff(scores)
    turns = min((steps < 0).sum(), (steps > 0).sum())
    if turns <= _SORTED_TURNS or _clearest(rest) < _X_SCORE:
        return 0.0
    errors = _errors(factors, scores)
    sizes = np.abs(errors)
    in_y = float(lag_correlations(np.array([errors, sizes - sizes.mean()])).max())
    # Each factor that is removed takes some of the correlation with it.
    in_x = float(np.maximum(lag_correlations(rest), 0).mean())
    in_y += (1 + q * in_x) / n
    return in_x * min(in_y, 1.0) if in_y * math.sqrt(n) > np.interp(in_x, *_Y_SCORES) else 0.0


def _clearest(factors: Floats) -> float:
    """The z-score of the neighbours' correlation, over all the factors or in a single one."""
    # Bounded, so that two far rows side by side do not make a series.
    bounded = factors.clip(-2.5, 2.5)
    z = lag_correlations(bounded - bounded.mean(axis=1, keepdims=True)) * math.sqrt(
        bounded.shape[1]
    )
    return max(float(z.sum()) / math.sqrt(len(z)), float(z.max()) - math.log(len(z)) / 4)


def _given(factors: Floats, scores: Floats) -> Floats:
    """The factors, less their means among rows of about the same y."""
    n = len(scores)
    _, places, counts = np.unique(scores, return_inverse=True, return_counts=True)
    bins = np.unique((np.cumsum(counts) - counts / 2) * (n // _BIN) // n, return_inverse=True)[1]
    bins = bins[places]
    return np.asarray(factors - (group_sums(factors, bins) / np.bincount(bins))[:, bins])


def _errors(factors: Floats, scores: Floats) -> Floats:
    """The scores, less a line in the factors."""
    slopes = np.einsum("qn,n->q", factors, scores) / len(scores)
    errors: Floats = scores - np.einsum("q,qn->n", slopes, factors)
    return np.asarray(errors - errors.mean())


def _block_count(n: int, correlation: float) -> tuple[int, float]:
    """How many blocks to cut a series into, and what restores the variance lost at their ends."""
    reach = 2 * correlation / (1 - correlation**2)
    # The length at which that loss and the noise of too few blocks balance.
    length = max((reach**2 * n) ** (1 / 3), 1.0)
    count = max(round(n / length), _FEWEST_BLOCKS)
    length = n / count
    return count, 1 / (1 - reach * (1 - correlation**length) / length)


def _design_effect(factors: Floats, scores: Floats, labels: Integers) -> float:
    terms = factors * _errors(factors, scores)
    return max(
        float(np.square(group_sums(terms, labels)).sum() / (np.square(terms).sum() + 1e-300)), 1
    )


def _x_design_effect(factors: Floats, labels: Integers) -> float:
    n = len(labels)
    pairs = float(np.square(np.bincount(labels)).sum()) - n
    shared = float(np.square(group_sums(factors, labels)).sum()) / len(factors) - n
    return 1 + pairs / n * min(max(shared / max(pairs, 1), 0), 1) ** 2
