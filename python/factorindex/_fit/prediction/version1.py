"""Prediction by a model that was saved in version 1, which has the index model alone."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorindex import _core
from factorindex._base.records import Curves
from factorindex._base.types import Floats
from factorindex._factors.projection import Projection
from factorindex._fit.prediction.curves import REACH, location_and_spread
from factorindex._fit.prediction.version1_distribution import Distribution


class Version1Rows(NamedTuple):
    indices: Floats
    # The covariates' part of y.
    offset: Floats

    @property
    def size(self) -> int:
        return len(self.offset)


@dataclass(frozen=True, eq=False)
class Version1Link:
    """Holds each training sample's indices and y, on the scale of `Response.values`."""

    centre: float
    unit: float
    # (d, n), signed as the solver found them; `signs` takes the fit's indices to these.
    indices: Floats
    signs: Floats
    values: Floats
    is_discrete: bool
    mean_bandwidths: Floats
    # The share of the fitted curve's departure from the mean of y that a prediction keeps.
    shrinkage: float
    # The share of the local line that is kept: all of it, unless it only corrects the curves.
    correction: float
    # With curves, the local line and the distribution are those of the standardised errors.
    curves: Curves | None
    # For the density of y's scores given the indices; empty where the indices play no part.
    smoothing: tuple[float, ...]
    # Residuals of the training samples are too small by this factor.
    inflation: float

    # Version 1 kept no held-out score.
    cv_r2 = math.nan
    scores = ()

    def read(
        self, projection: Projection, X: Any, covariates: Any, whole: bool, threads: int
    ) -> Version1Rows:
        return Version1Rows(*projection.apply(X, covariates, threads))

    def along(self, projection: Projection, indices: Floats) -> Version1Rows:
        return Version1Rows(indices, np.zeros(len(indices)))

    def outlier_pvalues(self, rows: Version1Rows) -> Floats:
        raise ValueError(
            "this model was saved in version 1, which kept nothing of the training rows' "
            "distances; fit it again"
        )

    def predict(self, rows: Version1Rows, threads: int) -> Floats:
        indices = rows.indices
        targets, near = self._within(indices, REACH), self._within(indices, 0.0)
        errors, level = self._errors, float(self.values.mean())
        fitted = _core.local_linear(self.indices, errors, near, self.mean_bandwidths, threads)
        if self.curves is None:
            slopes = np.einsum("dn,n->d", self.indices, errors - level) / len(errors)
            fitted += np.einsum("dm,d->m", targets - near, slopes)
        location, spread = location_and_spread(self.curves, targets, threads)
        fitted = level + self.shrinkage * (location + spread * self.correction * fitted - level)
        if self.is_discrete:
            low, high = self.values.min(), self.values.max()
            # A probability stays one, and a count stays above the least count.
            binary = ((self.values == low) | (self.values == high)).all()
            fitted = fitted.clip(low, high if binary else None)
        return np.asarray(self.centre + self.unit * fitted + rows.offset)

    def quantiles(self, rows: Version1Rows, levels: Floats, threads: int) -> Floats:
        targets, location, spread = self._placed(rows.indices, threads)
        errors = self._distribution.quantiles(targets, levels, threads)
        values = self.centre + self.unit * (location[:, None] + spread[:, None] * errors)
        return np.asarray(values + rows.offset[:, None])

    def density(self, rows: Version1Rows, y: Floats, threads: int) -> Floats:
        targets, location, spread = self._placed(rows.indices, threads)
        with np.errstate(over="ignore"):
            errors = ((y - rows.offset - self.centre) / self.unit - location) / spread
        density = self._distribution.density(targets, errors, threads)
        return density / spread / self.unit

    def _placed(self, indices: Floats, threads: int) -> tuple[Floats, Floats, Floats]:
        """Where to read the distribution, and y's location and spread there."""
        targets = self._within(indices, REACH if self.curves else 0.0)
        return targets, *location_and_spread(self.curves, targets, threads)

    def _within(self, indices: Floats, reach: float) -> Floats:
        """The fit's (m, d) indices as (d, m) columns, at most `reach` beyond the training range."""
        low, high = self.indices.min(axis=1) - reach, self.indices.max(axis=1) + reach
        return np.ascontiguousarray((indices * self.signs).clip(low, high).T)

    @cached_property
    def _errors(self) -> Floats:
        location, spread = location_and_spread(self.curves, self.indices, 1)
        return (self.values - location) / spread

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(self.indices, self._errors * self.inflation, self.smoothing)
