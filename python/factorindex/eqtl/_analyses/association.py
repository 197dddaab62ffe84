"""A gene that was tested, as later analyses get it."""

import functools
from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.regression import MarginalRegression, from_correlations
from factorindex.eqtl._analyses.evidence import NullLaw
from factorindex.eqtl._analyses.null.heritability import Heritabilities
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.variants import Variants
from factorindex.eqtl._inputs.batches import Gene

# Among relatives, a variant with a larger z² gets a heritability of its own.
_REFITTED_FROM = 8.0
_CONTENDERS = 24


@dataclass(frozen=True, eq=False)
class Association:
    """Arrays over variants are for the window `variants[first:end]`.

    A variant that is too rare among the gene's own samples has a scale, a prior and a correlation
    of 0.
    """

    gene: Gene
    variants: Variants
    first: int
    end: int
    space: Space
    #: On the samples' scale, without the hidden factors, and NaN where missing.
    response: Floats
    #: The adjusted response at length one, and its former length.
    residual: Floats
    length: float
    #: One over each variant's adjusted length.
    scales: Floats
    correlations: Floats
    prior: Floats
    #: The variant with the highest posterior.
    lead: int
    #: The logarithm of the gene's statistic, its law under the null, and its p-value.
    statistic: float
    law: NullLaw
    pvalue: float
    #: Rough p-values: of each window under a flat prior, or NaN; then that under the gene's prior.
    parts: Floats
    is_tied: bool
    spread_pvalue: float
    heritabilities: Heritabilities | None

    @property
    def degrees_of_freedom(self) -> int:
        return self.space.dimension - 1

    @property
    def smallest_null(self) -> tuple[float, float]:
        """The shapes of the Beta law of the window's smallest p-value."""
        return self.law.smallest

    @functools.cached_property
    def strongest(self) -> int:
        """The variant with the smallest p-value; among equals, the nearest."""
        strength = np.abs(self.correlations)
        if self.heritabilities:
            rows = np.flatnonzero(self.scales)
            rows = rows[np.argsort(-strength[rows], kind="stable")[:_CONTENDERS]]
        else:
            rows = np.flatnonzero(strength >= strength.max() / 2)
        strength = np.abs(self._refitted(rows)[0])
        best = rows[strength >= strength.max() * (1 - 1e-12)]
        return int(best[self.prior[best].argmax()])

    def regressions(self, rows: slice | Integers) -> MarginalRegression:
        return from_correlations(*self._refitted(rows), self.degrees_of_freedom)

    def _refitted(self, rows: slice | Integers) -> tuple[Floats, Floats]:
        """The correlations, and the ratios of the response's length to the variants'."""
        correlations, ratios = self.correlations[rows].copy(), self.length * self.scales[rows]
        if self.heritabilities and self.space.present.all():
            strong = np.flatnonzero(correlations**2 * self.space.dimension > _REFITTED_FROM)
            if len(strong):
                dosages = self.variants.dosages[np.arange(self.first, self.end)[rows][strong]]
                response = self.space.unwhiten(self.residual)
                correlations[strong], relative = self.heritabilities.refit(dosages, response)
                ratios[strong] = self.length * relative
        return correlations, ratios
