"""Version 1's distribution of a value given the indices: kernel-weighted training values.

One more observation, spread over all the samples, keeps it defined where there are no neighbours.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._fit.prediction.histogram import Histogram

_BINS_AT_ONCE = 16
# The power with which the density falls beyond the training values.
_TAIL = 4.0


class Distribution:
    def __init__(self, indices: Floats, values: Floats, bandwidths: tuple[float, ...]) -> None:
        """`bandwidths` ends with that of the values' normal scores; if empty, all weigh alike."""
        self._histogram = Histogram(values)
        self._ranking, self._sorted = self._histogram.ranking, self._histogram.sorted
        self._scales = np.array(bandwidths[:-1]).reshape(-1, 1)
        self._sources = indices[: len(self._scales), self._ranking.order] / self._scales
        # Scores are close to normal, so their own density can take a wide kernel.
        self._bandwidth = bandwidths[-1] if bandwidths else 1.5 * len(values) ** -0.2

    def quantiles(self, indices: Floats, levels: Floats, threads: int) -> Floats:
        return self._histogram.quantiles(
            lambda rows: self._masses(indices[:, rows], threads), indices.shape[1], levels
        )

    def density(self, indices: Floats, values: Floats, threads: int) -> Floats:
        if self._ranking.is_discrete:
            return self._histogram.density(
                lambda rows: self._masses(indices[:, rows], threads), values
            )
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

    def _masses(self, indices: Floats, threads: int) -> Floats:
        """Each bin's probability (rows) at each of the indices."""
        targets, starts, ends = self._targets(indices), self._histogram.starts, self._histogram.ends
        masses = np.empty((len(ends), targets.shape[1]))
        for first in range(0, len(ends), _BINS_AT_ONCE):
            bins = slice(first, first + _BINS_AT_ONCE)
            at = np.arange(starts[bins][0], ends[bins][-1])
            members = (starts[bins, None] <= at) & (at < ends[bins, None])
            masses[bins] = _sums(self._sources[:, at], targets, members.astype(float), threads)
        masses += ((ends - starts) / ends[-1])[:, None]
        return np.asarray(masses / masses.sum(axis=0))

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
