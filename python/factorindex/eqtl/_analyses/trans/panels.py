"""Genes as rows whose products with dosages are their correlations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.noise import normalized
from factorindex.eqtl._analyses.null.space import Singles, Space
from factorindex.eqtl._analyses.trans.expression import Expression, slabs

#: So few that their correlations with a tile stay in the cache.
GENES_AT_ONCE = 256


@dataclass(frozen=True)
class Panel:
    """The genes of one heritability, under one set of covariates."""

    genes: Integers
    space: Space
    rows: Singles
    #: Of each gene's residual, in its own units.
    lengths: Floats
    degrees_of_freedom: Integers
    #: The space of each row that lacks some samples.
    gapped: dict[int, Space]

    @classmethod
    def of(cls, expression: Expression, genes: Integers, space: Space) -> Self:
        rows = np.empty((len(genes), len(space.present)), np.float32)
        lengths, free = np.empty(len(genes)), np.empty(len(genes), np.int64)
        place = np.full(len(expression.values), -1)
        place[genes] = np.arange(len(genes))

        def fill(own: Integers, within: Space) -> None:
            for part in slabs(own):
                residuals = within.adjust(expression.values[genes[part]])
                lengths[part] = np.linalg.norm(residuals, axis=1)
                rows[part] = within.pull_back(normalized(residuals))
            free[own] = within.dimension - 1

        gapped: dict[int, Space] = {}
        for members, absent in expression.gaps:
            if len(own := place[members][place[members] >= 0]):
                fill(own, space.without(absent))
                # A new one, since that one now holds a whole basis.
                gapped |= dict.fromkeys(own.tolist(), space.without(absent))
        fill(np.setdiff1d(np.arange(len(genes)), list(gapped)), space)
        return cls(genes, space, rows, lengths * expression.units[genes], free, gapped)

    def scales(self, dosages: Singles, are_units: bool = False) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, with one over the variants' adjusted lengths, or 0 if none is left.

        That is one row for all, unless some lack samples. `are_units` says that the lengths are 1.
        """
        parts = self.space.parts(dosages) if self.gapped or not are_units else None
        shared = np.ones((1, len(dosages))) if parts is None else _inverse(parts.lengths()[None])
        for first in range(0, len(self.genes), GENES_AT_ONCE):
            part = slice(first, min(first + GENES_AT_ONCE, len(self.genes)))
            spaces = [self.gapped.get(row) for row in range(part.start, part.stop)]
            if parts is None or not any(spaces):
                yield part, shared
                continue
            known: dict[Space | None, Floats] = {None: shared[0]}
            for own in filter(None, dict.fromkeys(spaces)):
                lengths = (
                    own.downdate(parts, dosages).lengths() if own.parent else own.lengths(dosages)
                )
                known[own] = _inverse(lengths)
            yield part, np.array([known[own] for own in spaces])

    def regress(self, dosages: Singles) -> tuple[Floats, Floats]:
        """(genes, variants) correlations, and ratios of the genes' lengths to the variants'."""
        scales = np.empty((len(self.genes), len(dosages)))
        for part, own in self.scales(dosages):
            scales[part] = own
        return self.rows @ dosages.T * scales, self.lengths[:, None] * scales


def _inverse(lengths: Floats) -> Floats:
    # Dosages come at length 1 and in single precision, so less than this is rounding.
    is_left = lengths > 1e-4
    return np.asarray(is_left / np.where(is_left, lengths, 1))
