"""The products of a tile's variants with every gene, and the few pairs that are kept of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from factorindex._base.types import Flags, Floats, Integers
from factorindex._stats.regression import from_correlations
from factorindex.eqtl._analyses.null.space import Singles
from factorindex.eqtl._analyses.trans.panels import GENES_AT_ONCE, Panel
from factorindex.eqtl._analyses.trans.stretch import Stretch

_BROAD_AT_ONCE = 64
# More than single precision can lose of a correlation.
_SLACK = 1e-5


class Pairs(NamedTuple):
    """Places among the tested genes and the tile's variants, and what their regressions need."""

    genes: Integers
    variants: Integers
    correlations: Floats
    ratios: Floats
    degrees_of_freedom: Integers

    def take(self, rows: Integers | Flags) -> "Pairs":
        return Pairs._make(column[rows] for column in self)

    @staticmethod
    def join(parts: list["Pairs"]) -> "Pairs":
        return Pairs._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def strength(self) -> Floats:
        """Rises as the p-value falls."""
        left = np.maximum(1 - self.correlations**2, np.finfo(np.float64).eps)
        return np.asarray(-self.degrees_of_freedom * np.log(left))

    def strongest(self) -> "Pairs":
        """One for each gene; among equals, the first variant."""
        order = np.lexsort((self.variants, -self.strength, self.genes))
        return self.take(order[np.unique(self.genes[order], return_index=True)[1]])

    def columns(self) -> dict[str, Floats]:
        names = {"pval_nominal": "pvalues", "slope": "slopes", "slope_se": "slopes_se"}
        names |= {"log10_pval_nominal": "log10_pvalues"}
        columns = {name: np.empty(len(self.genes)) for name in names}
        for free in np.unique(self.degrees_of_freedom).tolist():
            rows = self.degrees_of_freedom == free
            fits = from_correlations(self.correlations[rows], self.ratios[rows], free)
            for name, field in names.items():
                columns[name][rows] = getattr(fits, field)
        return columns


@dataclass(frozen=True)
class PairScan:
    stretch: Stretch
    #: Standardised, and what they were multiplied by.
    dosages: Singles
    scales: Floats
    #: (genes, 2): the first variant of each gene's cis region, and the one after its last.
    near: Integers
    #: As in `FactorTests`, if the factors are covariates.
    is_broad: Flags
    moves_factors: Flags
    threshold: float

    def run(self) -> tuple[Pairs, Pairs, Integers]:
        """The pairs that pass, each gene's strongest, and how many variants each was tested for."""
        counts = np.zeros(len(self.near), np.int64)
        found = [each for panel in self.stretch.panels for each in self._screen(panel, counts)]
        broad = np.flatnonzero(self.is_broad)
        for first in range(0, len(broad), _BROAD_AT_ONCE):
            pairs = self.every_gene(broad[first : first + _BROAD_AT_ONCE])
            counts += np.bincount(pairs.genes, minlength=len(counts))
            found.append((self._passing(pairs), pairs.strongest()))
        hits = self._passing(Pairs.join([hits for hits, _ in found]))
        best = Pairs.join([best for _, best in found]).strongest()
        return hits.take(np.lexsort((hits.genes, hits.variants))), best, counts

    def every_gene(self, chosen: Integers) -> Pairs:
        """All the pairs of a few variants, which are all broad or all not."""
        if self.is_broad[chosen[0]]:
            correlations, ratios = self.stretch.broad_effects(
                self.dosages[chosen], self.moves_factors[chosen]
            )
        else:
            correlations, ratios = np.empty((2, len(self.near), len(chosen)))
            for panel in self.stretch.panels:
                correlations[panel.genes], ratios[panel.genes] = panel.regress(self.dosages[chosen])
        free = np.empty(len(self.near), np.int64)
        for panel in self.stretch.panels:
            free[panel.genes] = panel.degrees_of_freedom
        is_far = (chosen < self.near[:, :1]) | (chosen >= self.near[:, 1:])
        i, j = np.nonzero(is_far & (ratios > 0))
        return Pairs(
            i, chosen[j], correlations[i, j], ratios[i, j] * self.scales[chosen[j]], free[i]
        )

    def _screen(self, panel: Panel, counts: Integers) -> Iterator[tuple[Pairs, Pairs]]:
        """Single precision finds the pairs that matter, and those are done again in double."""
        limits = self._limits(panel.degrees_of_freedom) - _SLACK
        room = np.empty((GENES_AT_ONCE, len(self.dosages)), np.float32)
        for part, inverses in panel.scales(
            self.dosages, panel.space is self.stretch.expression.space
        ):
            genes, rows, scales = panel.genes[part], panel.rows[part], inverses * ~self.is_broad
            sizes = np.matmul(rows, self.dosages.T, out=room[: len(rows)])
            sizes *= scales.astype(np.float32)
            np.abs(sizes, out=sizes)
            counts[genes] = np.count_nonzero(scales, axis=1)
            scales = np.broadcast_to(scales, sizes.shape)
            for row in np.flatnonzero(self.near[genes, 0] < self.near[genes, 1]):
                near = slice(*self.near[genes[row]])
                sizes[row, near] = -1
                counts[genes[row]] -= np.count_nonzero(scales[row, near])
            each, top = np.arange(len(genes)), sizes.argmax(axis=1)
            passing = np.flatnonzero(sizes[each, top] >= limits[part])
            k, j = np.nonzero(sizes[passing] >= limits[part][passing, None])
            kept = []
            for a, b in [(passing[k], j), (each, top)]:
                ratios = panel.lengths[part][a] * scales[a, b] * self.scales[b]
                correlations = _products(rows, self.dosages, a, b) * scales[a, b]
                pairs = Pairs(genes[a], b, correlations, ratios, panel.degrees_of_freedom[part][a])
                kept.append(pairs.take((ratios > 0) & (sizes[a, b] >= 0)))
            yield kept[0], kept[1]

    def _passing(self, pairs: Pairs) -> Pairs:
        return pairs.take(np.abs(pairs.correlations) >= self._limits(pairs.degrees_of_freedom))

    def _limits(self, degrees_of_freedom: Integers) -> Floats:
        """The least correlation that passes."""
        distinct, places = np.unique(degrees_of_freedom, return_inverse=True)
        return np.asarray(np.sqrt(special.betainccinv(0.5, distinct / 2, self.threshold))[places])


def _products(rows: Singles, columns: Singles, i: Integers, j: Integers) -> Floats:
    if len(i) > 8 * len(rows):
        return np.asarray((rows.astype(np.float64) @ columns.astype(np.float64).T)[i, j])
    return np.asarray(np.einsum("kn,kn->k", rows[i], columns[j], dtype=np.float64))
