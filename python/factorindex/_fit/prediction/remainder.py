"""What X says of y beyond the index model: a dense part, and a sparse one."""

import math
from dataclasses import dataclass

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._factors.design import Design
from factorindex._factors.factor_model import FactorModel
from factorindex._fit.prediction.folds import Folds
from factorindex._stats.adjustment import coordinates, on_rows
from factorindex._stats.single_effects import SparseFit, single_effects


@dataclass(frozen=True, eq=False)
class Line:
    """A line in X and the covariates, and its value at each training row that is held out."""

    intercept: float
    # In X's own units; and for the covariates' basis, scaled to unit variance.
    coefficients: Floats
    slopes: Floats
    held_out: Floats


@dataclass(frozen=True, eq=False)
class Direct:
    """The direct effects' sum over what the factors leave of X, which adds to the index model."""

    coefficients: Floats
    values: Floats
    held_out: Floats


@dataclass(frozen=True, eq=False)
class Remainder:
    # Ridge regression on all of X, and a sum of single effects if any are found.
    dense: Line
    sparse: Line | None
    direct: Direct | None
    effects: Floats
    inclusion: Floats


@dataclass(frozen=True, eq=False)
class RemainderProblem:
    design: Design
    model: FactorModel
    factors: Floats
    y: Floats
    folds: Folds
    threads: int

    def solve(self, errors: Floats, has_gap: bool) -> Remainder:
        """`errors` is y less the covariates' part and the index model's mean."""
        found = single_effects(self.design, errors, remove=self.factors, threads=self.threads)
        whole, response = found, errors
        remove = self.factors if has_gap else None
        if not has_gap:
            # Where factors shade into single variables, holding them fixed hides most of an effect.
            response = self.y
            whole = single_effects(self.design, response, threads=self.threads)
        sparse = direct = None
        if len(whole.log_bayes_factors):
            fits = [
                single_effects(
                    self.design, response, rows=rows, remove=remove, threads=self.threads
                )
                for rows in self.folds.trainings
            ]
            sparse = None if has_gap else self._line(whole.coefficients, self._held_out(fits))
            direct = self._direct(whole, fits)
        effects = found.coefficients / self.design.scale
        return Remainder(self._dense(), sparse, direct, effects, found.inclusion)

    def _line(self, coefficients: Floats, held_out: Floats) -> Line:
        slopes = coordinates(self.design.basis, self.y) / math.sqrt(len(self.y))
        return Line(float(self.y.mean()), coefficients / self.design.scale, slopes, held_out)

    def _dense(self) -> Line:
        design, folds = self.design, self.folds
        responses = np.tile(self.y, (folds.count + 1, 1))
        found = _core.fit_ridge(
            design, design.basis, responses, folds.listed, folds.independent, self.threads
        )
        return self._line(found["coefficients"], self.y - found["errors"])

    def _held_out(self, fits: list[SparseFit]) -> Floats:
        """Each fold's values under the effects, and the covariates' slopes, of the other folds."""
        basis, out = self.design.basis, np.empty(len(self.y))
        for fold, (fit, rows) in enumerate(zip(fits, self.folds.trainings, strict=True)):
            own, rest = self.folds.labels == fold, (self.y - fit.fitted)[rows]
            out[own] = fit.fitted[own] + rest.mean()
            if basis.size:
                seen = on_rows(basis, rows)
                slopes = coordinates(seen.basis, rest)
                out[own] += np.einsum("ic,c->i", seen.extend(basis[own]), slopes)
        return out

    def _direct(self, whole: SparseFit, fits: list[SparseFit]) -> Direct:
        model, n = self.model, len(self.y)
        along = np.einsum("jq,fj->fq", model.loadings, [fit.coefficients for fit in (*fits, whole)])
        values = [fit.fitted for fit in (*fits, whole)] - np.einsum(
            "iq,fq->fi", self.factors, along
        )
        weights = whole.coefficients / model.scale - np.einsum("jq,q->j", model.weights, along[-1])
        return Direct(weights, values[-1], values[self.folds.labels, np.arange(n)])
