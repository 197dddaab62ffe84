"""The distribution of a value given the indices: the training values, weighted by a kernel.

One more observation, spread over all the samples, keeps it defined where there are no neighbours.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex._stats.ranks import rank

# Quantiles are found to a bin exactly, and within it by the unweighted values.
_BINS = 128
_BINS_AT_ONCE = 16
_ROWS_AT_ONCE = 1 << 17
# The power with which the density falls beyond the training values.
_TAIL = 4.0


class Distribution:
    def __init__(self, indices: Floats, values: Floats, bandwidths: tuple[float, ...]) -> None:
        """`bandwidths` ends with that of the values' normal scores; if empty, all weigh alike."""
        self._ranking = rank(values)
        self._sorted = values[self._ranking.order]
        self._scales = np.array(bandwidths[:-1]).reshape(-1, 1)
        self._sources = indices[: len(self._scales), self._ranking.order] / self._scales
        # Scores are close to normal, so their own density can take a wide kernel.
        self._bandwidth = bandwidths[-1] if bandwidths else 1.5 * len(values) ** -0.2

    def quantiles(self, indices: Floats, levels: Floats, threads: int) -> Floats:
        n = len(self._sorted)
        ends = self._bins()
        starts, out = np.r_[0, ends[:-1]], np.empty((indices.shape[1], len(levels)))
        for first in range(0, len(out), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            masses = self._masses(indices[:, rows], ends, threads)
            below, at = masses.cumsum(axis=0), np.arange(masses.shape[1])
            for k, level in enumerate(levels):
                bins = np.minimum((below < level).sum(axis=0), len(ends) - 1)
                share = 1 - (below[bins, at] - level) / masses[bins, at]
                places = starts[bins] + share * (ends - starts)[bins]
                if self._ranking.is_discrete:
                    out[rows, k] = self._sorted[
                        places.astype(int).clip(starts[bins], ends[bins] - 1)
                    ]
                else:
                    out[rows, k] = np.interp(places, np.arange(n) + 0.5, self._sorted)
        return out

    def density(self, indices: Floats, values: Floats, threads: int) -> Floats:
        if self._ranking.is_discrete:
            return self._histogram(indices, values, threads)
        scores, slopes = self._to_scores(values)
        # Drawing the kernels' centres in keeps the variance of the scores at one.
        width, at = self._bandwidth / math.hypot(1, self._bandwidth), scores.clip(-40, 40)
        targets, ones = self._targets(indices), np.ones((1, len(self._sorted)))
        joint = _sums(self._points, np.concatenate([targets, at[None] / width]), ones, threads)[0]
        total = _sums(self._sources, targets, ones, threads)[0] + 1
        density = (joint / width + np.exp(-0.5 * at * at)) / total
        return np.asarray(density * slopes / math.sqrt(2 * math.pi))

    @cached_property
    def _points(self) -> Floats:
        return np.vstack([self._sources, self._to_scores(self._sorted)[0] / self._bandwidth])

    def _targets(self, indices: Floats) -> Floats:
        return np.asarray(indices[: len(self._scales)] / self._scales)

    def _bins(self) -> Integers:
        """Where each bin ends among the sorted values. A common value has a bin to itself."""
        counts = self._ranking.counts
        ends = counts.cumsum()
        if len(ends) <= _BINS:
            return ends
        even = ends[np.searchsorted(ends, np.arange(1, _BINS + 1) * ends[-1] // _BINS)]
        return np.union1d(even, (ends - counts)[1:][counts[1:] > ends[-1] / _BINS])

    def _masses(self, indices: Floats, ends: Integers, threads: int) -> Floats:
        """Each bin's probability (rows) at each of the indices."""
        targets, starts = self._targets(indices), np.r_[0, ends[:-1]]
        masses = np.empty((len(ends), targets.shape[1]))
        for first in range(0, len(ends), _BINS_AT_ONCE):
            bins = slice(first, first + _BINS_AT_ONCE)
            at = np.arange(starts[bins][0], ends[bins][-1])
            members = (starts[bins, None] <= at) & (at < ends[bins, None])
            masses[bins] = _sums(self._sources[:, at], targets, members.astype(float), threads)
        masses += ((ends - starts) / ends[-1])[:, None]
        return np.asarray(masses / masses.sum(axis=0))

    def _histogram(self, indices: Floats, values: Floats, threads: int) -> Floats:
        """Each value stands for the gap round it, so whole numbers get their probabilities."""
        ends, levels = self._bins(), self._ranking.levels
        step, below = np.diff(levels).min(), self._sorted[ends[:-1] - 1]
        # Edges lie half way between steps, even where a count was never seen.
        skipped = np.floor((self._sorted[ends[:-1]] - below) / step / 2 - 0.25)
        edges = np.r_[levels[0] - step, below + step * skipped, levels[-1]] + step / 2
        bins = (np.searchsorted(edges, values) - 1).clip(0, len(ends) - 1)
        out = np.empty(len(values))
        for first in range(0, len(out), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            masses = self._masses(indices[:, rows], ends, threads)
            out[rows] = masses[bins[rows], np.arange(masses.shape[1])]
        out = np.where(values < edges[0], 0, out / np.diff(edges)[bins])
        # One more sample's mass lies above the highest value, unless y is binary.
        tail, width = (len(levels) > 2) / (ends[-1] + 1), edges[-1] - edges[-2]
        above = tail / width * 0.5 ** ((values - edges[-1]).clip(0) / width + 0.5)
        return np.asarray(np.where(values > edges[-1], above, (1 - tail) * out))

    @cached_property
    def _cubic(self) -> tuple[Floats, Floats]:
        """The knots and pieces of a smooth map from values to their normal scores."""
        n, counts = len(self._sorted), self._ranking.counts
        scores = ndtri((counts.cumsum() - counts / 2) / n)
        steps = np.linspace(scores[0], scores[-1], round(1.2 * n**0.3) + 1)
        knots = np.interp(steps, scores, self._ranking.levels)
        widths = np.diff(knots)
        gaps = widths / (steps[1] - steps[0])
        # With harmonic means as slopes, the cubic never turns back.
        slopes = 2 / (np.r_[gaps[0], gaps] + np.r_[gaps, gaps[-1]])
        left, right = slopes[:-1], slopes[1:]
        powers = left, 3 / gaps - 2 * left - right, left + right - 2 / gaps
        return knots, np.array([knots[:-1], widths, steps[:-1], *powers])

    def _to_scores(self, values: Floats) -> tuple[Floats, Floats]:
        """The scores, and their slopes."""
        knots, pieces = self._cubic
        inside = values.clip(knots[0], knots[-1])
        start, width, base, first, second, third = pieces[:, knots[1:-1].searchsorted(inside)]
        t = (inside - start) / width
        slope = first + t * (2 * second + 3 * t * third)
        score = base + width * t * (first + t * (second + t * third))
        # Past the last knot the score grows slowly enough to leave a tail like Student's.
        pull = np.abs(score) * slope * np.abs(values - inside).clip(max=1e100) / _TAIL
        far = np.sign(score) * np.sqrt(score**2 + 2 * _TAIL * np.log1p(pull))
        slope *= np.divide(score, far * (1 + pull), where=pull > 0, out=np.ones(len(far)))
        return far, slope


def _sums(sources: Floats, targets: Floats, weights: Floats, threads: int) -> Floats:
    if len(sources) == 0:
        return np.full((len(weights), targets.shape[1]), weights.sum(axis=1)[:, None])
    sums = _core.kernel_sums(sources, targets, weights, (0, 0), "cheaper", threads)
    return np.maximum(sums[:, 0], 0)
