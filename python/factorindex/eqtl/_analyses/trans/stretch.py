"""What the variants of one stretch of the genome share: a factor model without its own genes."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.trans.expression import GENES_FOR_EACH_FACTOR, Expression
from factorindex.eqtl._analyses.trans.factors import FactorModel, Singles, orthonormalizer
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

    def broad_effects(self, dosages: Singles) -> tuple[Floats, Floats]:
        """(genes, variants) correlations and ratios of lengths, for variants that move a factor.

        Removing that factor would erase their effects. It is left in, and the others are made
        orthogonal to the variant. They then still carry their chance correlation with it into every
        slope, in proportion to the loadings, so that part is found by a robust regression over the
        genes and taken off, as in CATE and RUV-4.
        """
        shape = len(self.is_far), len(dosages)
        marginal, ratios = np.empty(shape), np.empty(shape)
        for panel, _, _ in self._with_factors_in:
            marginal[panel.genes], ratios[panel.genes] = panel.regress(dosages)
        others = np.empty((shape[0], len(self.factors)))
        for j, dosage in enumerate(dosages):
            for panel, loadings, axes in self._with_factors_in:
                moved = axes @ dosage
                others[panel.genes] = loadings - np.outer(loadings @ moved, moved / (moved @ moved))
            left = np.maximum(1 - marginal[:, j] ** 2 - np.square(others).sum(axis=1), 1e-12)
            used = self.is_far & (ratios[:, j] > 0)
            weights = left[used] ** -0.5
            chance = _robust_slopes(others[used] * weights[:, None], marginal[used, j] * weights)
            effects = marginal[:, j] - others @ chance
            lengths = np.sqrt(effects**2 + left)
            marginal[:, j], ratios[:, j] = (
                effects / lengths * (ratios[:, j] > 0),
                ratios[:, j] * lengths,
            )
        return marginal, ratios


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
