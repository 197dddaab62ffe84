"""The null model of a cohort, and a gene's expression under it."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._analyses.null.covariate_factors import CovariateFactors
from factorindex.eqtl._analyses.null.heritability import LEVELS, Heritabilities
from factorindex.eqtl._analyses.null.hidden import HiddenFactors
from factorindex.eqtl._analyses.null.prior import KNOTS, DistancePrior
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.transform import binary_unit, normal_scores
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._inputs.chromosomes import plain_chromosome

_FILLING_STEPS = 3


@dataclass(frozen=True)
class Discoveries:
    """What the log and the run's record say of a model."""

    kind: str = "linear"
    summary: tuple[str, ...] = ("Least squares, as asked",)
    kinship: str = "none"
    repeated_samples: int = 0
    ancestry_components: int = 0


@dataclass(frozen=True, eq=False)
class Fitted:
    #: On the samples' own scale, and NaN where missing.
    response: Floats
    space: Space
    #: The place of the heritability in `LEVELS`.
    level: int


@dataclass(frozen=True, eq=False)
class NullModel:
    #: At the heritability of a typical gene.
    space: Space
    #: A label for each sample, which close relatives share.
    families: Integers
    hidden: HiddenFactors | None = None
    covariate_factors: CovariateFactors | None = None
    prior: DistancePrior = field(default_factory=DistancePrior)
    discoveries: Discoveries = field(default_factory=Discoveries)

    @classmethod
    def linear(cls, covariates: Floats) -> Self:
        return cls(Space.plain(covariates), np.arange(len(covariates)))

    def __post_init__(self) -> None:
        # Made now, so that all threads get the same objects.
        _ = self.spaces, self.test_spaces

    @functools.cached_property
    def spaces(self) -> list[Space]:
        """One for each level of heritability."""
        return _at_each_level(self.space)

    @functools.cached_property
    def test_spaces(self) -> list[Space]:
        """The gene test's, which keep what the covariates that are factors leave of a variant."""
        if self.covariate_factors is None:
            return self.spaces
        return _at_each_level(replace(self.space, covariates=self.covariate_factors.others))

    @property
    def typical_level(self) -> int:
        return int(LEVELS.searchsorted(self.space.heritability))

    @functools.cached_property
    def heritabilities(self) -> Heritabilities | None:
        return Heritabilities.of(self.space) if self.space.kinship else None

    def fit(self, gene: Gene, normalize: bool, hidden: bool = True) -> Fitted:
        """Genes of one heritability, with nothing missing, get the very same space."""
        response = normal_scores(gene.expression) if normalize else gene.expression
        if hidden:
            response = self.without_factors(gene, response)
        absent = np.isnan(response)
        level = self._level(response, absent)
        return Fitted(response, self.spaces[level].without(absent), level)

    def without_factors(self, gene: Gene, values: Floats) -> Floats:
        """The gene's values on any scale, less what the hidden factors predict."""
        if self.hidden is None:
            return values
        absent, chrom, unit = np.isnan(values), plain_chromosome(gene.chrom), binary_unit(values)
        centre = np.mean(values[~absent] / unit)
        filled = np.where(absent, 0, values / unit - centre)
        for steps_left in range(_FILLING_STEPS if absent.any() else 0, -1, -1):
            residual = self.space.adjust(filled)
            predicted, share = self.hidden.predict(chrom, gene.start, residual)
            # Each step moves the missing values towards what the model predicts of them.
            if steps_left:
                filled -= absent * self.space.unwhiten(residual - predicted)
        # Dividing by the share keeps a variant's slope in the units of expression.
        filled += self.space.unwhiten((residual - predicted) / share - residual)
        return np.where(absent, np.nan, (filled + centre) * unit)

    def _level(self, response: Floats, absent: Flags) -> int:
        if self.heritabilities is None:
            return 0
        scaled = response / binary_unit(response)
        centred = np.where(absent, 0, scaled - scaled[~absent].mean())
        if not absent.any():
            return self.heritabilities.level(centred)
        if (own := self.space.without(absent)).parent:
            return self.heritabilities.level(centred, absent)
        return Heritabilities.of(own).level(centred)

    def for_gene_test(self, fitted: Fitted) -> Fitted:
        if self.covariate_factors is None:
            return fitted
        unit, own = binary_unit(fitted.response), fitted.space
        # Covariates are removed here by their fit to the present samples, whatever is absent.
        residual = own.adjust(fitted.response / unit)
        explained = np.where(own.present, fitted.response / unit - own.unwhiten(residual), 0)
        deviation = float(np.sqrt(residual @ residual / own.dimension))
        kept = self.covariate_factors.shrink(self.space.whiten(explained), deviation)
        response = own.unwhiten(residual) + self.space.unwhiten(kept)
        return Fitted(response, self.test_spaces[fitted.level].without(~own.present), fitted.level)

    def describe(self) -> dict[str, Any]:
        sizes, weights = np.bincount(self.families), self.space.weights
        shown = slice(0, int(KNOTS.searchsorted(1.01e6)), 4)
        return vars(self.discoveries) | {
            "summary": list(self.discoveries.summary),
            "families": int((sizes > 1).sum()),
            "related_samples": int(sizes[sizes > 1].sum()),
            "largest_family": int(sizes.max()),
            "heritability": round(self.space.heritability, 3),
            "spread_ratio": round(float(weights.max() / weights.min()), 2),
            "hidden_factors": self.hidden.count if self.hidden else 0,
            "covariate_factors": len(self.covariate_factors or ()),
            "prior": {
                "distance": KNOTS[shown].round().tolist(),
                "weight": [float(f"{x:.3g}") for x in self.prior.curve()[shown]],
            },
        }


def _at_each_level(space: Space) -> list[Space]:
    if space.kinship is None:
        return [space]
    return [space if h == space.heritability else replace(space, heritability=h) for h in LEVELS]
