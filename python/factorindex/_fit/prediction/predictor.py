"""The distribution of y for new rows: its mean, quantiles and density."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Flags, Floats
from factorindex._factors.factor_model import FactorModel
from factorindex._factors.projection import Projection
from factorindex._fit.prediction.discrete import Discrete
from factorindex._fit.prediction.errors import Errors
from factorindex._fit.prediction.local import Local, Targets
from factorindex._fit.prediction.mean import Features, Mean
from factorindex._fit.prediction.novelty import Novelty, squared_distance
from factorindex._fit.prediction.surface import Inputs, Surface

# The largest feature that is used as it is, so that no square overflows.
_FAR = 1e100


class Rows(NamedTuple):
    features: Features
    # (m, 2): the squared distances along the factors and away from them. The mean needs neither.
    distances: Floats

    @property
    def size(self) -> int:
        return len(self.distances)


@dataclass(frozen=True)
class Score:
    """One part's own held-out R², and its weight in the mean."""

    name: str
    cv_r2: float
    weight: float


@dataclass(frozen=True, eq=False)
class Continuous:
    """y is its mean plus an error, whose spread depends on the mean, indices and covariates."""

    spread: Surface
    errors: Errors
    # No quantile is lower, in y's own units: 0 for counts.
    least: float
    # Takes the place of those errors, if its held-out density is higher.
    local: Local | None


@dataclass(frozen=True, eq=False)
class Predictor:
    """Works on ``(y - centre) / unit``."""

    centre: float
    unit: float
    # (p, k), from X to the indices, the best line and any direct effects' own sum.
    weights: Floats
    # How far from its column's mean a value can count, so that no slip of one value decides.
    limits: Floats
    # That line's intercept and slopes for the covariates; and the least and most that it can be.
    line: Floats
    line_bounds: Floats
    mean: Mean
    # One of these two.
    continuous: Continuous | None
    discrete: Discrete | None
    novelty: Novelty
    cv_r2: float
    scores: tuple[Score, ...]

    def read(
        self, projection: Projection, X: Any, covariates: Any, whole: bool, threads: int
    ) -> Rows:
        """The mean alone needs less than the `whole`."""
        model = projection.factors
        assert model is not None
        measure = partial(self._measure, model, whole, threads)
        measured = projection.evaluate(*projection.tables(X, covariates), measure, threads)
        return self._rows(measured, model.loadings.shape[1])

    def along(self, projection: Projection, indices: Floats) -> Rows:
        """The likeliest rows with these indices: with no noise, and the mean covariates."""
        model = projection.factors
        assert model is not None
        effects = np.einsum("jq,jd->qd", model.raw_loadings, projection.x.weights)
        factors = np.einsum("id,dq->iq", indices, np.linalg.pinv(effects))
        own = np.einsum(
            "iq,qk->ik", factors, np.einsum("jq,jk->qk", model.raw_loadings, self.weights)
        )
        z = np.zeros((len(indices), len(self.line) - 1))
        columns = [z, own, *[factors] * bool(self.mean.kernel), np.zeros((len(z), 2))]
        return self._rows(np.hstack(columns), factors.shape[1])

    def _measure(
        self,
        model: FactorModel,
        whole: bool,
        threads: int,
        x: NDArray[Any],
        z: Floats,
        missing: Flags | None,
    ) -> Floats:
        """All that is read of some rows, in one matrix."""
        weights = np.hstack([self.weights, model.weights]) if self.mean.kernel else self.weights
        columns = [z, model.project(x, z, weights, self.limits, threads)]
        if whole:
            factors, away = model.project(x, z, model.weights, None, threads), np.zeros(len(z))
            if self.novelty.away is not None:
                away = model.residual_squares(x, z, factors, missing, threads)
            along = squared_distance(factors, z * math.sqrt(self.novelty.n_samples))
            # A row that is too far out to square is still a row; one with NaN shows in the rest.
            columns.append(np.fmin(np.column_stack([along, away]), _FAR))
        return np.hstack(columns)

    def _rows(self, measured: Floats, q: int) -> Rows:
        (c, d), k = self.mean.restored.shape, self.weights.shape[1]
        end = c + k + q * bool(self.mean.kernel)
        measured = measured.clip(-_FAR, _FAR)
        z, own = measured[:, :c] * math.sqrt(self.novelty.n_samples), measured[:, c : c + k]
        linear = own[:, d] + self.line[0] + np.einsum("ic,c->i", z, self.line[1:])
        factors, direct = measured[:, c + k : end], own[:, d + 1 :]
        features = Features(own[:, :d], factors, z, linear.clip(*self.line_bounds), direct)
        return Rows(features, measured[:, end:])

    def predict(self, rows: Rows, threads: int) -> Floats:
        return self.centre + self.unit * self.mean(rows.features, threads)

    def quantiles(self, rows: Rows, levels: Floats, threads: int) -> Floats:
        if self.discrete:
            return self.discrete.quantiles(self.predict(rows, threads), levels)
        shape, targets, spread = self._placed(rows, threads)
        if shape.local:
            found = shape.local.quantiles(targets, levels, threads)
        else:
            errors = shape.errors.quantiles(levels)
            found = targets.means[:, None] + (spread * targets.widening)[:, None] * errors
        return np.maximum(self.centre + self.unit * found, shape.least)

    def density(self, rows: Rows, y: Floats, threads: int) -> Floats:
        if self.discrete:
            return self.discrete.density(self.predict(rows, threads), y)
        shape, targets, spread = self._placed(rows, threads)
        with np.errstate(over="ignore"):
            y, spread = (y - self.centre) / self.unit, spread * targets.widening
            if shape.local:
                return shape.local.density(targets, y, threads) / self.unit
            return shape.errors.density((y - targets.means) / spread) / spread / self.unit

    def outlier_pvalues(self, rows: Rows) -> Floats:
        return self.novelty.pvalues(*rows.distances.T)

    def _placed(self, rows: Rows, threads: int) -> tuple[Continuous, Targets, Floats]:
        """Where the rows lie, and the spread that y would have if nothing were in doubt."""
        shape, features, n = self.continuous, rows.features, self.novelty.n_samples
        assert shape is not None
        mean = self.mean(features, threads)
        spread = shape.spread(spread_inputs(self.mean, features, mean, threads), threads)
        leverage = np.einsum("ic,ic->i", features.covariates, features.covariates) / n
        # Beyond all the training rows nothing is known of y, whose own spread is one.
        widening = np.hypot(np.sqrt(1 + leverage), self.novelty.excess(*rows.distances.T) / spread)
        return shape, Targets(features.indices, mean, widening), spread


def spread_inputs(mean: Mean, rows: Features, values: Floats, threads: int) -> Inputs:
    """The spread may follow the mean's `values`, the indices, the covariates and the curve g."""
    terms = rows.covariates.clip(-4, 4) / math.sqrt(max(rows.covariates.shape[1], 1))
    if mean.curve:
        terms = np.column_stack([terms, np.log(mean.curve.curves_at(rows.indices, threads)[1])])
    return Inputs(np.column_stack([values, rows.indices]), terms)
