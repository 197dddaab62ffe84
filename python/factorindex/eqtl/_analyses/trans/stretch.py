"""What the variants of one stretch of the genome share: a factor model without its own genes."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.null.space import Singles
from factorindex.eqtl._analyses.trans.expression import GENES_FOR_EACH_FACTOR, Expression
from factorindex.eqtl._analyses.trans.factors import FactorModel, orthonormalizer
from factorindex.eqtl._analyses.trans.panels import Panel

_ROUNDS = 12
# Tukey's constant, in robust standard deviations.
_BISQUARE = 4.685


@dataclass(frozen=True)
class Stretch:
    expression: Expression
    #: None where every gene is near the stretch.
    model: FactorModel | None
    is_far: Flags
    #: (q, n) the factors that are covariates, on the samples' own scale.
    factors: Floats
    panels: list[Panel]

    @classmethod
    def of(cls, expression: Expression, is_far: Flags, markers: Singles) -> Self:
        """A factor that held a variant's cis gene would pass that effect on to other genes."""
        model, factors, levels = None, expression.axes[:0], expression.levels
        if far := int(is_far.sum()):
            genes = expression.whitened if is_far.all() else expression.whitened[is_far]
            model = FactorModel.fit(genes, len(expression.axes), expression.space, markers)
            count = min(len(model.axes), round(far / GENES_FOR_EACH_FACTOR))
            if expression.removes_factors and count:
                weights = np.zeros((count, len(is_far)), np.float32)
                weights[:, is_far] = model.weights[:count]
                factors = (weights @ expression.values).astype(np.float64)
                levels = [(genes, space.with_covariates(factors.T)) for genes, space in levels]
        panels = [Panel.of(expression, *level) for level in levels]
        return cls(expression, model, is_far, factors, panels)

    @functools.cached_property
    def _with_factors_in(self) -> list[tuple[Panel, Floats, Floats]]:
        """Each level's panel, its genes' loadings, and the rows that give a variant's."""
        found = []
        for genes, space in self.expression.levels:
            panel, adjusted = Panel.of(self.expression, genes, space), space.adjust(self.factors)
            turn = orthonormalizer(adjusted)
            found.append(
                (panel, panel.rows @ (turn @ self.factors).T, space.pull_back(turn @ adjusted))
            )
        return found

    def broad_effects(self, dosages: Singles, moves_factors: Flags) -> tuple[Floats, Floats]:
        """(genes, variants) correlations and ratios of lengths, for variants with broad effects.

        Such a variant is part of the factors, so as covariates they would erase its effects and
        pass them to other genes. Its chance correlation with the true factors shows in every slope,
        in proportion to the loadings. That is found by a robust regression over the genes and taken
        off, as in CATE and RUV-4, except along a direction that it surely moves.
        """
        correlations, ratios = np.empty((2, len(self.is_far), len(dosages)))
        for panel, _, _ in self._with_factors_in:
            correlations[panel.genes], ratios[panel.genes] = panel.regress(dosages)
        others, left = np.empty((len(self.is_far), len(self.factors))), np.empty(len(self.is_far))
        for j, dosage in enumerate(dosages):
            marginal = correlations[:, j]
            for panel, loadings, axes in self._with_factors_in:
                moved, own = axes @ dosage, marginal[panel.genes]
                length = np.linalg.norm(panel.space.adjust(dosage))
                moved /= max(length, 1e-12)
                if moves_factors[j]:
                    loadings = loadings - np.outer(loadings @ moved, moved / (moved @ moved))
                else:
                    own = (own - loadings @ moved) / np.sqrt(max(1 - moved @ moved, 1e-12))
                others[panel.genes] = loadings
                left[panel.genes] = np.maximum(1 - own**2 - np.square(loadings).sum(axis=1), 1e-12)
            used = self.is_far & (ratios[:, j] > 0)
            weights = left[used] ** -0.5
            # With an intercept, effects of one sign do not pass for loadings of one sign.
            design = np.column_stack([others[used] * weights[:, None], np.ones(len(weights))])
            effects = marginal - others @ _robust_slopes(design, marginal[used] * weights)[:-1]
            lengths = np.sqrt(effects**2 + left)
            correlations[:, j] = effects / lengths
            ratios[:, j] *= lengths
        return correlations, ratios


def _robust_slopes(x: Floats, y: Floats) -> Floats:
    """Least absolute deviations to start from, and then Tukey's bisquare."""
    slopes: Floats = np.zeros(x.shape[1])
    for step in range(_ROUNDS * bool(len(y))):
        sizes = np.abs(y - x @ slopes)
        spread = max(float(np.median(sizes)) / 0.6745, 1e-12)
        if step < _ROUNDS // 2:
            weights = 1 / np.maximum(sizes, spread / 2)
        else:
            weights = np.maximum(1 - (sizes / (_BISQUARE * spread)) ** 2, 0) ** 2
        weighted = x.T * weights
        slopes = np.asarray(np.linalg.lstsq(weighted @ x, weighted @ y, rcond=1e-8)[0])
    return slopes
