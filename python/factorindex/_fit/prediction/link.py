"""The link from the indices to y: its mean, quantiles and density."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from factorindex import _core
from factorindex._base.records import Curves
from factorindex._base.types import Floats
from factorindex._fit import bandwidths
from factorindex._fit.prediction.distribution import Distribution
from factorindex._fit.response import Response
from factorindex._fit.search import Draft
from factorindex._stats.ranks import standardize

# How far past the training indices the mean goes on as a line, in standard deviations.
_REACH = 4.0


@dataclass(frozen=True, eq=False)
class Link:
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
    trust: float
    # The share of the local line that is kept: all of it, unless it only corrects the curves.
    correction: float
    # With curves, the local line and the distribution are those of the standardised errors.
    curves: Curves | None
    # For the density of y's scores given the indices; empty where the indices play no part.
    smoothing: tuple[float, ...]
    # Residuals of the training samples are too small by this factor.
    inflation: float

    def mean(self, indices: Floats, threads: int) -> Floats:
        targets, near = self._within(indices, _REACH), self._within(indices, 0.0)
        errors, level = self._errors, float(self.values.mean())
        fitted = _core.local_linear(self.indices, errors, near, self.mean_bandwidths, threads)
        if self.curves is None:
            slopes = np.einsum("dn,n->d", self.indices, errors - level) / len(errors)
            fitted += np.einsum("dm,d->m", targets - near, slopes)
        location, spread = _adjustment(self.curves, targets, threads)
        fitted = level + self.trust * (location + spread * self.correction * fitted - level)
        if self.is_discrete:
            low, high = self.values.min(), self.values.max()
            # A probability stays one, and a count stays above the least count.
            binary = ((self.values == low) | (self.values == high)).all()
            fitted = fitted.clip(low, high if binary else None)
        return np.asarray(self.centre + self.unit * fitted)

    def quantiles(self, indices: Floats, levels: Floats, threads: int) -> Floats:
        targets, location, spread = self._placed(indices, threads)
        errors = self._distribution.quantiles(targets, levels, threads)
        return np.asarray(self.centre + self.unit * (location[:, None] + spread[:, None] * errors))

    def density(self, indices: Floats, y: Floats, threads: int) -> Floats:
        targets, location, spread = self._placed(indices, threads)
        with np.errstate(over="ignore"):
            errors = ((y - self.centre) / self.unit - location) / spread
        density = self._distribution.density(targets, errors, threads)
        return density / spread / self.unit

    def _placed(self, indices: Floats, threads: int) -> tuple[Floats, Floats, Floats]:
        """Where to read the distribution, and y's location and spread there."""
        targets = self._within(indices, _REACH if self.curves else 0.0)
        return targets, *_adjustment(self.curves, targets, threads)

    def _within(self, indices: Floats, reach: float) -> Floats:
        """The fit's (m, d) indices as (d, m) columns, at most `reach` beyond the training range."""
        low, high = self.indices.min(axis=1) - reach, self.indices.max(axis=1) + reach
        return np.ascontiguousarray((indices * self.signs).clip(low, high).T)

    # Prediction alone needs these, so they are neither made with the fit nor saved.
    @cached_property
    def _errors(self) -> Floats:
        return _errors(self.curves, self.indices, self.values, 1)

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(self.indices, self._errors * self.inflation, self.smoothing)


def _adjustment(curves: Curves | None, indices: Floats, threads: int) -> tuple[Floats, Floats]:
    """The location and the spread of y at each of the indices."""
    if curves is None:
        return np.zeros(indices.shape[1]), np.ones(indices.shape[1])
    # Carried on as a line, the log spread would soon overflow.
    inside = indices.clip(curves.ends[:, :1], curves.ends[:, 1:])
    beyond, m = (inside != indices).any(axis=0), indices.shape[1]
    values = _core.curve_values(curves, np.concatenate([inside, indices[:, beyond]], 1), threads)
    location, log_spread = values[:, :m]
    location[beyond] = values[0, m:]
    return location, np.exp(log_spread)


def _errors(curves: Curves | None, indices: Floats, values: Floats, threads: int) -> Floats:
    location, spread = _adjustment(curves, indices, threads)
    return (values - location) / spread


def make_link(
    indices: Floats,
    signs: Floats,
    response: Response,
    draft: Draft,
    curves: Curves | None,
    association_pvalue: float,
    threads: int,
) -> Link:
    n, spent = indices.shape[1], draft.directions.size
    evidence = _evidence(association_pvalue, draft.candidate.criterion, spent)
    smoothing, inflation = draft.smoothing, 1.0
    if evidence < 0.5:
        curves, smoothing = None, ()
    errors = _errors(curves, indices, response.values, threads)
    search = bandwidths.for_mean(indices, standardize(errors), curves is not None, threads)
    # The directions were fitted to the same samples, so James and Stein's rule shrinks the curve.
    explained = 2 * (search.value if curves is None else draft.candidate.log_likelihood)
    trust, correction = _shrinkage(spent, n * math.expm1(min(explained / n, 100))), 1.0
    if curves is not None:
        # Skewed errors have a mean, and a misfit leaves a trend; all else is noise to shrink away.
        signal = n * float(errors.mean() ** 2 / max(errors.var(), 1e-300)) + 2 * search.value
        correction = _shrinkage(2 * len(indices) + 2, signal)
        spent_in_all = min(spent + draft.freedom - 2, n / 2)
        inflation = math.sqrt((n + spent_in_all) / (n - spent_in_all))
    return Link(
        centre=response.centre,
        unit=response.unit,
        indices=indices,
        signs=signs,
        values=response.values,
        is_discrete=response.ranking.is_discrete,
        mean_bandwidths=np.array(search.best),
        trust=trust * evidence,
        correction=correction,
        curves=curves,
        smoothing=smoothing,
        inflation=inflation,
    )


def _shrinkage(freedom: int, statistic: float) -> float:
    return 1 - freedom / max(statistic, freedom)


def _evidence(pvalue: float, criterion: float, spent: int) -> float:
    """The chance that y depends on X, from prior odds of one to ten.

    The Bayes factor is the larger of Sellke, Bayarri and Berger's bound from the association test,
    and that of the likelihood, which sees links that the test does not.
    """
    pvalue = min(pvalue, 1 / math.e)
    log_factor = max(-math.log(-math.e * pvalue * math.log(pvalue)), criterion - spent)
    return 1 / (1 + 10 * math.exp(-log_factor))
