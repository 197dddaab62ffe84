"""Ranks, ties and normal scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from factorindex._base.types import Floats, Integers

# With one value this common, or as few values as this, y has no density to adjust.
_COMMON_SHARE = 0.15
_FEW_VALUES = 12


@dataclass(frozen=True, eq=False)
class Ranking:
    """Values in order, with ties grouped."""

    # The samples, from the lowest value to the highest.
    order: Integers
    # Each distinct value, and how many samples have it.
    levels: Floats
    counts: Integers

    @property
    def is_discrete(self) -> bool:
        n = len(self.order)
        few = len(self.levels) <= min(_FEW_VALUES, n // 2)
        return few or int(self.counts.max()) > max(2, _COMMON_SHARE * n)

    def spread_out(self, values: Floats) -> Floats:
        """Give each sample the entry of `values` that belongs to its level."""
        out = np.empty(len(self.order))
        out[self.order] = values.repeat(self.counts)
        return out

    def ranks(self) -> Floats:
        """Each sample's mid-rank less the mean one, exact so that opposite ranks cancel."""
        return self.spread_out(self.counts.cumsum() - (self.counts + len(self.order)) / 2)

    @cached_property
    def entropy(self) -> float:
        """n times the differential entropy, by spacings, up to a constant that depends on n."""
        n, values = len(self.order), self.levels
        if len(values) < n:
            # Rounded values are spread evenly over the gaps that they stand for.
            middles = (values[1:] + values[:-1]) / 2
            edges = np.r_[2 * values[0] - middles[0], middles, 2 * values[-1] - middles[-1]]
            values = np.interp(np.arange(n) + 0.5, np.r_[0, self.counts.cumsum()], edges)
        # The window narrows towards the ends, where a wide one would span a whole tail.
        at = np.arange(n)
        reach = np.clip(np.minimum(at, n - 1 - at) // 2, 1, round(n**0.5))
        spacings = values[np.minimum(at + reach, n - 1)] - values[np.maximum(at - reach, 0)]
        return float(np.log(spacings + 1e-12).sum())


def rank(values: Floats, tolerance: float = 0.0) -> Ranking:
    """Values no more than `tolerance` apart are tied."""
    order = values.argsort()
    ordered = values[order]
    edges = np.ones(len(values) + 1, dtype=bool)
    np.greater(ordered[1:] - ordered[:-1], tolerance, out=edges[1:-1])
    starts = edges.nonzero()[0]
    return Ranking(order, ordered[starts[:-1]], starts[1:] - starts[:-1])


def normal_scores(ranks: Floats) -> Floats:
    """From `Ranking.ranks`, with mean zero and variance one."""
    return standardize(ndtri(0.5 + ranks / len(ranks)))


def standardize(values: Floats) -> Floats:
    centred: Floats = values - values.sum() / len(values)
    size = float(np.abs(centred).max())
    if size == 0:
        return centred
    centred /= size
    return centred / math.sqrt(np.square(centred).sum() / len(values))
