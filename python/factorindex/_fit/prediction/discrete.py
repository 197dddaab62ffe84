"""The distribution of a discrete y, given its mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._fit.prediction.folds import Folds
from factorindex._fit.prediction.histogram import Histogram


@dataclass(frozen=True, eq=False)
class Discrete:
    """Some distributions over the training values. Two neighbours mix to give any mean between."""

    # In y's own units.
    values: Floats
    # (k,) increasing, and (bins, k).
    means: Floats
    masses: Floats

    @cached_property
    def _histogram(self) -> Histogram:
        return Histogram(self.values)

    def quantiles(self, means: Floats, levels: Floats) -> Floats:
        return self._histogram.quantiles(lambda rows: self._mix(means[rows]), len(means), levels)

    def density(self, means: Floats, y: Floats) -> Floats:
        return self._histogram.density(lambda rows: self._mix(means[rows]), y)

    def _mix(self, means: Floats) -> Floats:
        places = np.interp(means, self.means, np.arange(len(self.means)))
        left = np.minimum(places.astype(np.int64), len(self.means) - 2)
        low, high = self.masses[:, left], self.masses[:, left + 1]
        return np.asarray(low * (left + 1 - places) + high * (places - left))


def fit_discrete(y: Floats, held_out: Floats, folds: Folds) -> Discrete:
    """The distributions are those of y among samples with about the same held-out mean."""
    histogram, n = Histogram(y), len(y)
    sizes = histogram.ends - histogram.starts
    bins = np.empty(n, dtype=np.int64)
    bins[histogram.ranking.order] = np.repeat(np.arange(len(sizes)), sizes)
    places = np.empty(n)
    places[np.lexsort((folds.groups, held_out.round(9)))] = np.arange(n) / n
    tables = (_table(bins, places, count, sizes / n) for count in (2, 3, 5, 9, 17, 33))
    masses = max(tables, key=lambda table: table[1])[0]
    # The lowest and the highest are tilted further, to reach any mean within the range of y.
    levels = np.add.reduceat(histogram.sorted - histogram.sorted[0], histogram.starts) / sizes
    ranks = (histogram.starts + sizes / 2)[:, None] / n
    masses = masses[:, np.einsum("b,bk->k", levels, masses).argsort()]
    tilts = 2.0 ** np.arange(8)
    lower, higher = np.exp((ranks[0] - ranks) * tilts[::-1]), np.exp((ranks - ranks[-1]) * tilts)
    masses = np.hstack([masses[:, :1] * lower, masses, masses[:, -1:] * higher]) + 1e-300
    masses /= masses.sum(axis=0)
    means = histogram.sorted[0] + np.einsum("b,bk->k", levels, masses)
    return Discrete(histogram.sorted, np.maximum.accumulate(means), masses)


def _table(bins: Integers, places: Floats, count: int, overall: Floats) -> tuple[Floats, float]:
    """Each bin's share near `count` even places; and the leave-one-out log likelihood."""
    left, shares = np.divmod(places * (count - 1), 1)
    columns, shares = np.array([left, left + 1], dtype=np.int64), np.array([1 - shares, shares])
    cells = (bins * count + columns).ravel()
    # One more sample at each place, spread over all the bins, keeps every value possible.
    counts = np.bincount(cells, shares.ravel(), len(overall) * count).reshape(-1, count)
    table = counts + overall[:, None]
    totals = table.sum(axis=0)
    chances = shares * (table[bins, columns] - shares) / (totals[columns] - shares)
    return table / totals, float(np.log(chances.sum(axis=0)).sum())
