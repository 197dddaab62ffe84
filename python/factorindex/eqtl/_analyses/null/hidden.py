"""Hidden factors: the part of a gene's residual that distant genes predict.

The prediction is a blend of ridge regressions on the other genes. A gene's neighbours may share
its eQTLs, so they are left out, which takes only a small inverse for each stretch. The blend that
leaves the least noise for a given signal is found from those held-out predictions.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Floats, Integers

#: Ridge penalties, in units of an eigenvalue of pure noise.
_PENALTIES = np.array([0.5, 2.0, 8.0, 32.0])
_STRETCH = 400_000
# More genes than this in a stretch would make its inverses slow.
_MOST_IN_STRETCH = 24
_MARGIN = 1_000_000
_FEWEST_DISTANT = 30
_JUDGES = 400
# The factors are kept if they remove this share of the noise, by this many standard errors.
_LEAST_GAIN, _LEAST_Z = 0.01, 4.0
# What was worked out for the stretches is kept, up to about so many numbers.
_KEPT_CELLS = 2**22


class Places(NamedTuple):
    """The plain chromosome and the position of each gene or variant."""

    chrom: NDArray[np.str_]
    pos: Integers


class _Neighbours(NamedTuple):
    coordinates: Floats
    #: For each penalty, what undoes their part in the fit, and the trace of what the fit removes.
    inverses: Floats
    traces: Floats


@dataclass(frozen=True, eq=False)
class HiddenFactors:
    places: Places
    #: (r, n): the eigenvectors of the genes' adjusted expression; and (genes, r).
    vectors: Floats
    coordinates: Floats
    penalties: Floats
    #: (penalties, r): one over each eigenvalue plus the penalty.
    resolvents: Floats
    dimension: int
    blend: Floats
    #: The share of a typical gene's noise that is removed.
    gain: float = 0.0
    _stretches: dict[tuple[str, int], _Neighbours] = field(default_factory=dict)

    @classmethod
    def learn(cls, residuals: Floats, places: Places, dimension: int) -> Self | None:
        """`residuals` are scaled so that each gene's own noise has a variance of about one."""
        kept = _spaced_out(places)
        residuals, places = residuals[kept], Places(places.chrom[kept], places.pos[kept])
        count, n = residuals.shape
        gram = residuals.T @ residuals if n <= count else residuals @ residuals.T
        values, vectors = np.linalg.eigh(gram)
        real = values > 1e-9 * values[-1]
        values, vectors = values[real], np.ascontiguousarray(vectors[:, real].T)
        if n > count:
            vectors = (vectors / np.sqrt(values)[:, None]) @ residuals
        penalties = max(count, dimension) * _PENALTIES
        resolvents = 1 / (values + penalties[:, None])
        coordinates, no_blend = residuals @ vectors.T, np.zeros(len(penalties))
        whole = cls(places, vectors, coordinates, penalties, resolvents, dimension, no_blend)
        return whole._blended()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_stretches": {}}

    @property
    def count(self) -> int:
        """The number of directions of which the blend leaves under half as much as of most."""
        left = 1 - self.blend @ (1 - self.penalties[:, None] * self.resolvents)
        usual = np.median(np.append(left, np.ones(max(self.dimension - len(left), 0))))
        return max(int(np.sum(left < usual / 2)), 1)

    def predict(self, chrom: str, pos: int, residual: Floats) -> tuple[Floats, float]:
        """The factors' part, and the share of a variant's effect that removing it leaves."""
        near = self._neighbours(chrom, pos)
        predicted = self.blend @ self._ridges(near, self.vectors @ residual)
        return predicted @ self.vectors, 1 - float(self.blend @ near.traces) / self.dimension

    def _ridges(self, near: _Neighbours, coordinates: Floats) -> Floats:
        """(penalties, r): each ridge's prediction, by Woodbury's identity."""
        solved = (self.resolvents * coordinates) @ near.coordinates.T
        undone = (near.inverses @ solved[:, :, None])[:, :, 0] @ near.coordinates
        shrunk = self.penalties[:, None] * self.resolvents * (coordinates + undone)
        return np.asarray(coordinates - shrunk)

    def _neighbours(self, chrom: str, pos: int) -> _Neighbours:
        key = (chrom, pos // _STRETCH)
        if (found := self._stretches.get(key)) is None:
            is_near = np.abs(self.places.pos - (key[1] + 0.5) * _STRETCH) <= _MARGIN + _STRETCH / 2
            own = self.coordinates[is_near & (self.places.chrom == chrom)]
            solved = own * self.resolvents[:, None]
            inverses = np.linalg.inv(np.eye(len(own)) - solved @ own.T)
            undone = (inverses * (solved @ solved.transpose(0, 2, 1))).sum(axis=(1, 2))
            traces = own.shape[1] - self.penalties * (self.resolvents.sum(axis=1) + undone)
            if len(self._stretches) * (own.size + inverses.size + 1000) > _KEPT_CELLS:
                self._stretches.clear()
            found = self._stretches[key] = _Neighbours(own, inverses, traces)
        return found

    def _blended(self) -> Self | None:
        """Minimise the held-out noise over the square of the signal that is left."""
        count = len(self.coordinates)
        # In runs, as neighbours share their inverses.
        judges = np.flatnonzero(np.arange(count) // 20 % -(-count // _JUDGES) == 0)
        grams, traces = [], []
        for g in judges.tolist():
            near = self._neighbours(str(self.places.chrom[g]), int(self.places.pos[g]))
            if count - len(near.coordinates) >= _FEWEST_DISTANT:
                rows = np.vstack([self.coordinates[g], -self._ridges(near, self.coordinates[g])])
                grams.append(rows @ rows.T)
                traces.append([1, *(-near.traces / self.dimension)])
        if len(grams) < _FEWEST_DISTANT:
            return None
        gram, signal = np.mean(grams, axis=0), np.mean(traces, axis=0)
        # Similar penalties predict almost the same, and a small ridge keeps their weights sane.
        damping = np.diag([0, *(1e-4 * gram.diagonal()[1:] + 1e-9 * gram[0, 0])])
        weights = np.linalg.solve(gram + damping, signal)
        noise = np.array(grams) @ weights @ weights / (np.array(traces) @ weights) ** 2
        gains = np.log(np.array(grams)[:, 0, 0] / noise)
        if gains.mean() < max(_LEAST_GAIN, _LEAST_Z * gains.std() / np.sqrt(len(gains))):
            return None
        gain = -float(np.expm1(-gains.mean()))
        return replace(self, blend=weights[1:] / weights[0], gain=gain)


def _spaced_out(places: Places) -> Integers:
    """All genes but those of crowded stretches, which are thinned evenly."""
    cuts = (places.chrom[1:] != places.chrom[:-1]) | (np.diff(places.pos // _STRETCH) != 0)
    runs = np.split(np.arange(len(places.pos)), np.flatnonzero(cuts) + 1)
    return np.concatenate([run[:: -(-len(run) // _MOST_IN_STRETCH)] for run in runs])
