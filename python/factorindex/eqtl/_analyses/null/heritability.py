"""Each gene's heritability, by restricted likelihood on a grid, so that genes can share work."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._analyses.null.space import Space, column_squares, identity_rows, products

_ODDS = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.6, 1, 1.7, 3, 6, 14, 35, 100])
LEVELS = _ODDS / (1 + _ODDS)


@dataclass(frozen=True, eq=False)
class Heritabilities:
    """A space's likelihood at every level, in the coordinates of the kinship's eigenvectors."""

    space: Space
    #: (levels, n).
    precisions: Floats
    #: (k, n): the intercept and the covariates; and (levels, k, k), what makes them orthonormal.
    covariates: Floats
    normalizers: Floats
    log_determinants: Floats

    @classmethod
    def of(cls, space: Space) -> Self:
        assert space.kinship is not None
        precisions = 1 / space.kinship.variances(LEVELS)
        rows = space.kinship.rotation.multiply(
            replace(space, heritability=0.0).basis, np.ones(len(space.weights))
        )
        roots = np.linalg.cholesky([(rows * each) @ rows.T for each in precisions])
        logs = 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum(1) - np.log(precisions).sum(1)
        return cls(space, precisions, rows, np.linalg.inv(roots), logs)

    def log_likelihoods(self, rows: Floats) -> Floats:
        """(levels, genes), for complete rows."""
        rotated = self._rotate(rows)
        squares = self.precisions @ rotated.T**2
        for level, (each, normalizer) in enumerate(
            zip(self.precisions, self.normalizers, strict=True)
        ):
            squares[level] -= np.square(normalizer @ (self.covariates @ (rotated * each).T)).sum(0)
        return self._profile(squares, self.space.dimension)

    def level(self, response: Floats, absent: Flags | None = None) -> int:
        """For one gene. Each of a few `absent` samples, whatever its value, gets a covariate."""
        rotated = self._rotate(response)
        weighted = self.precisions * rotated
        explained = self.normalizers @ (weighted @ self.covariates.T)[:, :, None]
        squares = weighted @ rotated - np.square(explained).sum(axis=(1, 2))
        if absent is None:
            return int(self._profile(squares[:, None], self.space.dimension).argmax())
        marks = self._rotate(identity_rows(absent) / self.space.weights)
        near = np.flatnonzero(marks.any(axis=0))
        marks, weighted_marks = marks[:, near], marks[:, near] * self.precisions[:, None, near]
        crossed = weighted_marks @ self.covariates[:, near].T @ self.normalizers.transpose(0, 2, 1)
        grams = weighted_marks @ marks.T - crossed @ crossed.transpose(0, 2, 1)
        # The ridge is for a mark that the covariates already hold.
        roots = np.linalg.cholesky(grams + 1e-9 * np.eye(len(marks)))
        parts = np.linalg.solve(roots, weighted_marks @ rotated[near, None] - crossed @ explained)
        squares -= np.square(parts).sum(axis=(1, 2))
        heights = self._profile(squares[:, None], self.space.dimension - len(marks))[:, 0]
        return int(np.argmax(heights - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)))

    def refit(self, dosages: NDArray[Any], response: Floats) -> tuple[Floats, Floats]:
        """Each variant's correlation, and the ratio of lengths, at its own best heritability.

        This is GEMMA's Wald test. Between the levels it follows a parabola.
        """
        x, y = self._rotate(dosages), self._rotate(response)
        xx = products(x, self.precisions, squared=True)
        xy, yy = products(x, self.precisions * y), self.precisions @ y**2
        for level, (each, normalizer) in enumerate(
            zip(self.precisions, self.normalizers, strict=True)
        ):
            weighted = self.covariates * each
            of_x = products(products(x, weighted).T, normalizer)
            of_y = normalizer @ (weighted @ y)
            xx[level] -= column_squares(of_x)
            xy[level] -= products(of_x.T, of_y)
            yy[level] -= of_y @ of_y
        left = np.maximum(yy[:, None] - xy**2 / xx, np.finfo(float).eps * yy[:, None])
        levels, weights = _peak(self._profile(left, self.space.dimension - 1) - np.log(xx) / 2)

        def at_peak(values: Floats) -> Floats:
            first, second, third = weights * np.take_along_axis(values, levels, 0)
            return np.asarray(first + second + third)

        slopes, errors = at_peak(xy / xx), np.exp(at_peak(np.log(left / xx)) / 2)
        ratios = np.hypot(slopes, errors)
        return slopes / ratios, ratios

    def _rotate(self, rows: NDArray[Any]) -> Floats:
        assert self.space.kinship is not None
        return self.space.kinship.rotation.multiply(rows, self.space.weights * self.space.present)

    def _profile(self, squares: Floats, dimension: int) -> Floats:
        logs = np.log(np.maximum(squares, np.finfo(float).tiny))
        return np.asarray(-(dimension * logs + self.log_determinants[:, None]) / 2)


def _peak(heights: Floats) -> tuple[Integers, Floats]:
    """Three levels about each column's highest, and Lagrange's weights at their parabola's top."""
    best = heights.argmax(axis=0)
    levels = best.clip(1, len(LEVELS) - 2) + np.array([[-1], [0], [1]])
    knots = np.log(_ODDS + 2 * _ODDS[1])
    (a, b, c), (ha, hb, hc) = knots[levels], np.take_along_axis(heights, levels, 0)
    slope = (hb - ha) / (b - a)
    bend = ((hc - hb) / (c - b) - slope) / (c - a)
    top = np.where(bend < 0, (a + b) / 2 - slope / (2 * np.minimum(bend, -1e-12)), knots[best])
    top = top.clip(a, c)
    weights = [
        (top - b) * (top - c) / ((a - b) * (a - c)),
        (top - a) * (top - c) / ((b - a) * (b - c)),
        (top - a) * (top - b) / ((c - a) * (c - b)),
    ]
    return levels, np.array(weights)
