"""A distribution of y whose shape changes with the indices, as where y has two branches.

It is the kernel density of y's normal scores among rows with like indices, on a grid, and is then
tilted to have the predicted mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from factorindex import _core
from factorindex._base.records import Sample
from factorindex._base.types import Floats
from factorindex._fit import bandwidths
from factorindex._fit.prediction.errors import SCORES, Errors, fit_errors
from factorindex._fit.prediction.folds import Folds
from factorindex._fit.thinning import thinned

# More rows than this would sharpen the shape little, and slow every prediction.
_MOST_ROWS = 5000
_ROWS_AT_ONCE = 4096
_TILTS = 8
# The grid's cells, as levels of the marginal distribution.
_EDGES = np.r_[0.0, ndtr(SCORES[1:-1]), 1.0]
_WIDTHS, _MIDDLES = np.diff(_EDGES), (SCORES[1:] + SCORES[:-1]) / 2


class Targets(NamedTuple):
    """New rows: their (m, d) indices, their means, and how much wider each has to be."""

    indices: Floats
    means: Floats
    widening: Floats


@dataclass(frozen=True, eq=False)
class Local:
    marginal: Errors
    # (d, k) and (k,), of the training rows that are kept.
    indices: Floats
    scores: Floats
    # One for each index, and then that of the scores.
    bandwidths: Floats

    def quantiles(self, targets: Targets, levels: Floats, threads: int) -> Floats:
        out = np.empty((len(targets.means), len(levels)))
        for rows, masses, centres in self._blocks(targets, threads):
            below, at = masses.cumsum(axis=0), np.arange(len(centres))
            for k, level in enumerate(levels):
                cells = np.minimum((below < level).sum(axis=0), len(masses) - 1)
                short = (below[cells, at] - level) / masses[cells, at]
                inner = (_EDGES[cells + 1] - short * _WIDTHS[cells]).clip(1e-300, 1 - 1e-16)
                out[rows, k] = self.marginal.quantiles(inner) - centres
        return targets.means[:, None] + targets.widening[:, None] * out

    def density(self, targets: Targets, y: Floats, threads: int) -> Floats:
        out = (y - targets.means) / targets.widening
        for rows, masses, centres in self._blocks(targets, threads):
            values = out[rows] + centres
            cells = SCORES[1:-1].searchsorted(self.marginal.scores(values)[0])
            ratios = masses[cells, np.arange(len(cells))] / _WIDTHS[cells]
            out[rows] = ratios * self.marginal.density(values)
        return out / targets.widening

    def _blocks(self, targets: Targets, threads: int) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some rows, each cell's probability (rows) for each of them, and the means of those."""
        scales = self.bandwidths[:-1, None]
        inside = targets.indices.clip(self.indices.min(axis=1), self.indices.max(axis=1))
        for first in range(0, len(inside), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            points = self.indices / scales, np.ascontiguousarray(inside[rows].T / scales)
            sums = _core.kernel_sums(*points, self._kernels, (0, 0), "cheaper", threads)[:, 0]
            # One more row, spread over all the values, keeps each of them possible.
            masses = np.maximum(sums, 0) + _WIDTHS[:, None]
            yield rows, *_tilted(masses, self._values, targets.means[rows])

    @cached_property
    def _kernels(self) -> Floats:
        """Each training row's share in each cell."""
        edges = np.r_[-np.inf, SCORES[1:-1], np.inf][:, None]
        # Drawing the kernels' centres in keeps the variance of the scores at one.
        stretch = np.hypot(1, self.bandwidths[-1])
        below: Floats = ndtr((edges * stretch - self.scores) / self.bandwidths[-1])
        return np.diff(below, axis=0)

    @cached_property
    def _values(self) -> Floats:
        """Of y in each cell. A tail beyond all the rows is a guess, and must not move a mean."""
        return self.marginal.quantiles(ndtr(_MIDDLES.clip(self.scores.min(), self.scores.max())))


def _tilted(masses: Floats, values: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Newton's method on an exponential tilt in the scores. Also return the means reached."""
    tilts = np.zeros(len(means))
    for _ in range(_TILTS):
        tilted = masses * np.exp(_MIDDLES[:, None] * tilts)
        tilted /= tilted.sum(axis=0)
        reached, score, product = np.einsum(
            "kg,gm->km", [values, _MIDDLES, values * _MIDDLES], tilted
        )
        steps = (means - reached) / np.maximum(product - reached * score, 1e-12)
        tilts = (tilts + steps.clip(-0.5, 0.5)).clip(-2, 2)
    return tilted, reached


def fit_local(indices: Floats, y: Floats, folds: Folds, threads: int) -> tuple[Local, float]:
    """From held-out (n, d) indices. Also return the leave-one-out log density of a row."""
    marginal = fit_errors(y, folds)
    groups = folds.groups if folds.independent < len(y) else None
    kept = thinned(
        Sample(np.ascontiguousarray(indices.T), marginal.scores(y)[0], groups), _MOST_ROWS
    )
    search = bandwidths.for_ranks(kept, np.eye(indices.shape[1]), threads)
    score = search.value / len(kept.response) + marginal.log_score(y)
    return Local(marginal, kept.factors, kept.response, np.array(search.best)), score
