"""A context as the model sees it: its terms, its strata, and the shapes that spread may take."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex._stats.adjustment import adjust
from factorindex.eqtl._analyses.transform import inverse_normal

_DEGREE = 3
_MOST_STRATA = 4
_SAMPLES_FOR_EACH_CURVE = 15


@dataclass(frozen=True)
class Context:
    """Numbers, or each sample's place in `levels`. Samples that are left out hold NaN."""

    name: str
    values: Floats
    levels: list[str] | None
    #: (n, c): a basis of the covariates beside it.
    others: Floats
    #: (2, shapes): the mean and the variance of each one's coefficient over the study's genes.
    spread_prior: Floats | None = None

    def among(self, present: Flags) -> Self:
        return (
            self if present.all() else replace(self, values=np.where(present, self.values, np.nan))
        )

    @property
    def present(self) -> Flags:
        return np.asarray(~np.isnan(self.values))

    @property
    def distinct(self) -> Floats:
        return np.unique(self.values[self.present])

    @property
    def level_names(self) -> list[str]:
        """The levels that some sample has. The first is the reference."""
        return [self.levels[int(code)] for code in self.distinct] if self.levels else []

    @property
    def terms(self) -> Floats:
        """(q, n): the numbers, or an indicator of each level but the first."""
        if self.levels is None:
            return np.nan_to_num(self.values)[None]
        return np.asarray(self.values == self.distinct[1:, None], dtype=np.float64)

    @functools.cached_property
    def shapes(self) -> Floats:
        """(f, n) uncorrelated rows of variance 1: the levels, or polynomials in the normal scores.

        Scores make a skewed context even, so that no single sample decides a curve.
        """
        present = self.present
        if self.levels is None:
            scores = inverse_normal(self.values[None, present])
            raw = scores ** np.arange(1, min(_DEGREE, len(self.distinct) - 1) + 1)[:, None]
        else:
            raw = self.terms[:, present]
        shapes = np.zeros((len(raw), len(present)))
        # One at a time, so that a shape keeps its meaning for a gene with missing samples.
        for k, row in enumerate(raw):
            left = adjust(raw[:k].T).residuals(row)
            shapes[k, present] = left / left.std()
        return shapes

    def curves(self, dimension: int) -> Floats:
        """The shapes that the mean may follow too, as many as this many samples can bear."""
        return self.shapes[: 0 if self.levels else dimension // _SAMPLES_FOR_EACH_CURVE]

    def strata(self, count: int = _MOST_STRATA) -> Integers:
        """Each sample's level, or its place among `count` ranges of about equal size; or −1.

        Equal values stay together.
        """
        present, strata = self.present, np.full(len(self.values), -1)
        _, codes, sizes = np.unique(self.values[present], return_inverse=True, return_counts=True)
        if self.levels is None and len(sizes) > count:
            below = np.cumsum(sizes)[:-1] / len(codes)
            cuts = np.abs(below - np.arange(1, count)[:, None] / count).argmin(axis=1)
            codes = np.searchsorted(np.unique(cuts), codes)
        strata[present] = codes
        return strata
