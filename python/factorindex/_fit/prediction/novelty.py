"""How unlike the training rows a row is: along the factors and covariates, and away from them."""

import math
from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Floats


@dataclass(frozen=True, eq=False)
class Novelty:
    """The training rows' squared distances, in order, as each would be if it were new."""

    along: Floats
    # None where the factors hold all of X.
    away: Floats | None

    @property
    def n_samples(self) -> int:
        return len(self.along)

    def pvalues(self, along: Floats, away: Floats) -> Floats:
        pvalues = _tail(self.along, along)
        if self.away is None:
            return pvalues
        least = np.minimum(pvalues, _tail(self.away, away))
        return np.asarray(least * (2 - least))

    def excess(self, along: Floats, away: Floats) -> Floats:
        """How far each row lies beyond all the training rows, in a typical row's distance."""
        excess = _beyond(self.along, along)
        return excess if self.away is None else np.maximum(excess, _beyond(self.away, away))


def fit_novelty(factors: Floats, z: Floats, squares: Floats | None) -> Novelty:
    n = len(factors)
    along = squared_distance(factors, z)
    # A row draws the factors towards itself, by its leverage.
    rest = np.maximum(1 - (1 + along) / n, 1 / n)
    return Novelty(np.sort(along / rest), None if squares is None else np.sort(squares / rest**2))


def squared_distance(factors: Floats, z: Floats) -> Floats:
    """From the centre, for factors and covariates of unit variance."""
    return np.asarray(np.einsum("iq,iq->i", factors, factors) + np.einsum("ic,ic->i", z, z))


def _tail(ordered: Floats, values: Floats) -> Floats:
    """The share that is as large; and past the largest, a power law by Hill's estimate."""
    n, largest = len(ordered), ordered[-1]
    top = np.log(ordered[-math.isqrt(n) - 1 :] + 1e-300)
    power = 1 / max(float(top[1:].mean() - top[0]), 1e-3)
    shares = (n + 1 - ordered.searchsorted(values * (1 - 1e-9))) / (n + 1)
    return np.asarray(np.maximum(shares * (largest / np.maximum(values, largest)) ** power, 1e-300))


def _beyond(ordered: Floats, values: Floats) -> Floats:
    gap = np.sqrt(np.maximum(values, ordered[-1])) - math.sqrt(ordered[-1])
    return np.asarray(gap / math.sqrt(ordered.mean()))
