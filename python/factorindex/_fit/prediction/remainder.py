"""What X says of y beyond the index model: a dense part, and a sparse one."""

import math
from dataclasses import dataclass

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._factors.design import Design
from factorindex._factors.factor_model import FactorModel
from factorindex._fit.prediction.folds import Folds
from factorindex._fit.prediction.remainder_test import RemainderTest
from factorindex._fit.prediction.sparse import SparseFits, sparse_fits
from factorindex._stats.adjustment import coordinates, on_rows
from factorindex._stats.single_effects import single_effects

# With the largest partial correlation as usual as this, no direct effect would be found.
_HINT = 0.5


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

    def solve(self, errors: Floats, has_gap: bool, test: RemainderTest) -> Remainder:
        """`errors` is y less the covariates' part and the index model's mean."""
        design, model, threads = self.design, self.model, self.threads
        effects, inclusion = np.zeros((2, len(design.mean)))
        if test.sparse <= _HINT:
            found = single_effects(design, errors, remove=self.factors, threads=threads)
            effects, inclusion = found.coefficients / design.scale, found.inclusion
        if has_gap:
            known = np.hstack([design.basis, self.factors / math.sqrt(len(errors))])
            fits = sparse_fits(design, errors, known, model.noise, self.folds, threads)
        else:
            # Where factors shade into single variables, holding them fixed hides most of an effect.
            fits = sparse_fits(design, self.y, design.basis, design.deviation, self.folds, threads)
        sparse = self._sparse(fits) if fits and not has_gap else None
        return Remainder(self._dense(), sparse, fits and self._direct(fits), effects, inclusion)

    def _line(self, coefficients: Floats, held_out: Floats) -> Line:
        slopes = coordinates(self.design.basis, self.y) / math.sqrt(len(self.y))
        return Line(float(self.y.mean()), coefficients / self.design.scale, slopes, held_out)

    def _dense(self) -> Line:
        design, folds = self.design, self.folds
        found = _core.fit_ridge(
            design, design.basis, self.y, folds.listed, folds.independent, self.threads
        )
        return self._line(found["coefficients"], self.y - found["errors"])

    def _sparse(self, fits: SparseFits) -> Line:
        basis, held_out = self.design.basis, np.empty(len(self.y))
        for fold, rows in enumerate(self.folds.trainings):
            own, rest = self.folds.labels == fold, (self.y - fits.fitted[fold])[rows]
            held_out[own] = fits.fitted[fold, own] + rest.mean()
            if basis.size:
                seen = on_rows(basis, rows)
                slopes = coordinates(seen.basis, rest)
                held_out[own] += np.einsum("ic,c->i", seen.extend(basis[own]), slopes)
        return self._line(self._coefficients(fits), held_out)

    def _direct(self, fits: SparseFits) -> Direct:
        model = self.model
        along = np.einsum("jq,fj->fq", model.loadings[fits.columns], fits.coefficients)
        values = fits.fitted - np.einsum("iq,fq->fi", self.factors, along)
        shared = np.einsum("jq,q->j", model.weights, along[-1])
        held_out = values[self.folds.labels, np.arange(len(self.y))]
        return Direct(self._coefficients(fits) / model.scale - shared, values[-1], held_out)

    def _coefficients(self, fits: SparseFits) -> Floats:
        out = np.zeros(len(self.design.mean))
        out[fits.columns] = fits.coefficients[-1]
        return out
