"""The link from the indices to y: its mean, quantiles and density."""

import math
from dataclasses import dataclass

import numpy as np

from factorindex import _core, bandwidths
from factorindex._distribution import Distribution
from factorindex._model import Curves
from factorindex._response import Response
from factorindex._search import Draft
from factorindex._types import Floats

# How far past the training indices the mean goes on as a line, in standard deviations.
_REACH = 10.0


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
    # With curves, the errors round them are taken to be alike at all indices.
    curves: Curves | None
    # For the density of y's scores given the indices; empty where the indices play no part.
    smoothing: tuple[float, ...]
    # Residuals of the training samples are too small by this factor.
    inflation: float

    def mean(self, indices: Floats, threads: int) -> Floats:
        targets, near = self._within(indices, _REACH), self._within(indices, 0.0)
        level = float(self.values.mean())
        y = self.values - level
        fitted = _core.local_linear(self.indices, y, near, self.mean_bandwidths, threads)
        slopes = np.einsum("dn,n->d", self.indices, y) / len(y)
        fitted = level + self.trust * (fitted + np.einsum("dm,d->m", targets - near, slopes))
        low, high = self.values.min(), self.values.max()
        if self.is_discrete:
            # A probability stays one, and a count stays above the least count.
            binary = ((self.values == low) | (self.values == high)).all()
            fitted = fitted.clip(low, high if binary else None)
        return np.asarray(self.centre + self.unit * fitted)

    def quantiles(self, indices: Floats, levels: Floats, threads: int) -> Floats:
        location, spread = self._adjustment(self._within(indices, _REACH), threads)
        errors = self._distribution(threads).quantiles(self._within(indices, 0.0), levels, threads)
        return np.asarray(self.centre + self.unit * (location[:, None] + spread[:, None] * errors))

    def density(self, indices: Floats, y: Floats, threads: int) -> Floats:
        location, spread = self._adjustment(self._within(indices, _REACH), threads)
        with np.errstate(over="ignore"):
            errors = ((y - self.centre) / self.unit - location) / spread
        density = self._distribution(threads).density(self._within(indices, 0.0), errors, threads)
        return density / spread / self.unit

    def _within(self, indices: Floats, reach: float) -> Floats:
        """The fit's (m, d) indices as (d, m) columns, at most `reach` beyond the training range."""
        low, high = self.indices.min(axis=1) - reach, self.indices.max(axis=1) + reach
        return np.ascontiguousarray((indices * self.signs).clip(low, high).T)

    def _adjustment(self, indices: Floats, threads: int) -> tuple[Floats, Floats]:
        if self.curves is None:
            return np.zeros(indices.shape[1]), np.ones(indices.shape[1])
        location = _core.curve_values(self.curves, indices, threads)[0]
        # Carried on as a line, the log spread would soon overflow.
        inside = indices.clip(self.curves.ends[:, :1], self.curves.ends[:, 1:])
        return location, np.exp(_core.curve_values(self.curves, inside, threads)[1])

    def _distribution(self, threads: int) -> Distribution:
        location, spread = self._adjustment(self.indices, threads)
        errors = (self.values - location) / spread
        return Distribution(self.indices, errors * self.inflation, self.smoothing)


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
    search = bandwidths.for_mean(indices, response.seen_by("paper"), threads)
    # The directions were fitted to the same samples, so James and Stein's rule shrinks the curve.
    error = math.exp(-2 * search.value / n)
    trust = max(1 - spent * error / max(n * (1 - error), 1e-9), 0.0)
    evidence = _evidence(association_pvalue, draft.candidate.criterion, spent)
    smoothing, inflation = draft.smoothing, 1.0
    if evidence < 0.5:
        curves, smoothing = None, ()
    elif curves is not None:
        spent_in_all = min(spent + draft.freedom - 2, n / 2)
        inflation = math.sqrt((n + spent_in_all) / (n - spent_in_all))
    parts = (
        indices,
        signs,
        response.values,
        response.ranking.is_discrete,
        np.array(search.best),
        trust * evidence,
    )
    return Link(response.centre, response.unit, *parts, curves, smoothing, inflation)


def _evidence(pvalue: float, criterion: float, spent: int) -> float:
    """The chance that y depends on X, from prior odds of one to ten.

    The Bayes factor is the larger of Sellke, Bayarri and Berger's bound from the association test,
    and that of the likelihood, which sees links that the test does not.
    """
    pvalue = min(pvalue, 1 / math.e)
    log_factor = max(-math.log(-math.e * pvalue * math.log(pvalue)), criterion - spent)
    return 1 / (1 + 10 * math.exp(-log_factor))
