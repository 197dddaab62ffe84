"""The training values in bins, whose probabilities give quantiles and a density."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.ranks import rank

# Quantiles are found to a bin exactly, and within it by the unweighted values.
_BINS = 128
_ROWS_AT_ONCE = 1 << 17


class Histogram:
    """A `masses` function gives each bin's probability (rows) for a slice of the new rows."""

    def __init__(self, values: Floats) -> None:
        self.ranking = rank(values)
        self.sorted = values[self.ranking.order]

    @cached_property
    def ends(self) -> Integers:
        """Where each bin ends among the sorted values. A common value has a bin to itself."""
        counts = self.ranking.counts
        ends = counts.cumsum()
        if len(ends) <= _BINS:
            return ends
        even = ends[np.searchsorted(ends, np.arange(1, _BINS + 1) * ends[-1] // _BINS)]
        return np.union1d(even, (ends - counts)[1:][counts[1:] > ends[-1] / _BINS])

    @property
    def starts(self) -> Integers:
        return np.asarray(np.r_[0, self.ends[:-1]])

    def quantiles(self, masses_of: Callable[[slice], Floats], m: int, levels: Floats) -> Floats:
        starts, ends, out = self.starts, self.ends, np.empty((m, len(levels)))
        for first in range(0, m, _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            masses = masses_of(rows)
            below, at = masses.cumsum(axis=0), np.arange(masses.shape[1])
            for k, level in enumerate(levels):
                bins = np.minimum((below < level).sum(axis=0), len(ends) - 1)
                share = 1 - (below[bins, at] - level) / masses[bins, at]
                places = starts[bins] + share * (ends - starts)[bins]
                if self.ranking.is_discrete:
                    out[rows, k] = self.sorted[
                        places.astype(int).clip(starts[bins], ends[bins] - 1)
                    ]
                else:
                    out[rows, k] = np.interp(places, np.arange(ends[-1]) + 0.5, self.sorted)
        return out

    def density(self, masses_of: Callable[[slice], Floats], values: Floats) -> Floats:
        """Each value stands for the gap round it, so whole numbers get their probabilities."""
        ends, levels = self.ends, self.ranking.levels
        step, below = np.diff(levels).min(), self.sorted[ends[:-1] - 1]
        # Edges lie half way between steps, even where a count was never seen.
        skipped = np.floor((self.sorted[ends[:-1]] - below) / step / 2 - 0.25)
        edges = np.r_[levels[0] - step, below + step * skipped, levels[-1]] + step / 2
        bins = (np.searchsorted(edges, values) - 1).clip(0, len(ends) - 1)
        out = np.empty(len(values))
        for first in range(0, len(out), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            masses = masses_of(rows)
            out[rows] = masses[bins[rows], np.arange(masses.shape[1])]
        out = np.where(values < edges[0], 0, out / np.diff(edges)[bins])
        # One more sample's mass lies above the highest value, unless y is binary.
        tail, width = (len(levels) > 2) / (ends[-1] + 1), edges[-1] - edges[-2]
        above = tail / width * 0.5 ** ((values - edges[-1]).clip(0, 2000 * width) / width + 0.5)
        return np.asarray(np.where(values > edges[-1], above, (1 - tail) * out))
