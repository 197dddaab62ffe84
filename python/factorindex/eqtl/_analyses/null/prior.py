"""The prior chance that a variant acts on a gene, by their distance, learned from other genes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.null.hidden import Places

#: The weight is a mixture of exponential decays over these distances.
_SCALES = np.array([2e3, 8e3, 3e4, 1e5, 4e5, np.inf])
#: The shares of the eQTLs that are expected of each, and how many genes that belief is worth.
_EXPECTED, _BELIEF = np.array([0.2, 0.25, 0.25, 0.14, 0.08, 0.08]), 15.0
#: A flat component spreads its share over this distance.
_REACH = 1e6
KNOTS = np.concatenate([[0], np.geomspace(250, 4e6, 57)])
_DECAYS = np.exp(-KNOTS / _SCALES[:, None]) / np.minimum(_SCALES, _REACH)[:, None]
_MIDDLES = (KNOTS[1:] + KNOTS[:-1]) / 2
_NEIGHBOURHOOD = 1_000_000


def distances(pos: Integers, start: int, end: int) -> Integers:
    """From a gene, whose `start` and `end` are as in the BED."""
    return np.asarray(np.maximum(np.maximum(start + 1 - pos, pos - end), 0))


def by_component(distance: Integers, values: Floats) -> tuple[Floats, Floats]:
    """The sum of the variants' values, and their number, under each component's weights."""
    knots = _MIDDLES.searchsorted(distance)
    sums, sizes = (_DECAYS @ np.bincount(knots, each, len(KNOTS)) for each in (values, None))
    return sums, sizes


class GeneEvidence(NamedTuple):
    chrom: str
    pos: int
    #: `by_component` of the Bayes factors, which are over e to the `offset`.
    factors: Floats
    offset: float
    sizes: Floats


@dataclass(frozen=True, eq=False)
class DistancePrior:
    """The genes that were learned from, each with its expected number of eQTLs by component."""

    places: Places = field(default_factory=lambda: Places(np.array([], str), np.array([], int)))
    counts: Floats = field(default_factory=lambda: np.zeros((0, len(_SCALES))))
    #: What those numbers would be, for each unit of a component's weight, if the data were silent.
    exposures: Floats = field(default_factory=lambda: np.zeros((0, len(_SCALES))))

    @classmethod
    def learn(cls, genes: Sequence[GeneEvidence]) -> Self:
        """Expectation-maximisation, in a model where a gene has one eQTL or none."""
        if not genes:
            return cls()
        chrom, pos, factors, offsets, sizes = map(np.array, zip(*genes, strict=True))
        weights, share = _EXPECTED, 0.5
        counts = exposures = np.zeros_like(sizes)
        for _ in range(60):
            evidence, size = factors @ weights, sizes @ weights
            chance = 1 / (1 + (1 - share) / share * size / evidence * np.exp(-offsets))
            share = (chance.sum() + 1) / (len(chance) + 2)
            counts = factors * weights * (chance / evidence)[:, None]
            exposures = sizes * (chance / size)[:, None]
            weights = _mixture(counts, exposures)
        return cls(Places(chrom, pos), counts, exposures)

    def curve(self) -> Floats:
        """The weight at each of `KNOTS`, as a share of that at the gene."""
        weights = _mixture(self.counts, self.exposures) @ _DECAYS
        return np.asarray(weights / weights[0])

    def describe(self, window: int) -> str:
        """Where the eQTLs would lie among evenly spaced variants."""
        edges = np.minimum(KNOTS, max(window, 1))
        shares = np.cumsum(np.diff(edges) * np.interp(_MIDDLES, KNOTS, self.curve()))
        half, most = np.interp([0.5, 0.9], shares / shares[-1], edges[1:]) / 1000
        return f"half of its weight lies within {half:.0f} kb, and nine tenths within {most:.0f} kb"

    def weights(self, chrom: str, pos: int, distance: Integers) -> Floats:
        """For a gene at this place, whose own evidence and its neighbours' are left out."""
        others = (self.places.chrom != chrom) | (np.abs(self.places.pos - pos) > _NEIGHBOURHOOD)
        curve = _mixture(self.counts[others], self.exposures[others]) @ _DECAYS
        return np.asarray(np.interp(distance, KNOTS, curve))


def _mixture(counts: Floats, exposures: Floats) -> Floats:
    return np.asarray((counts.sum(0) + _BELIEF * _EXPECTED) / (exposures.sum(0) + _BELIEF))
