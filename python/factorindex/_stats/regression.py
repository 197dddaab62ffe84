"""Simple linear regressions and their tests, from correlations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from factorindex._base.checks import read_only
from factorindex._base.types import Floats

_SMALLEST_PVALUE = 1e-300


@dataclass(frozen=True, eq=False, repr=False)
class MarginalRegression:
    """The least-squares fit of y on each column of X alone, with an intercept and the covariates.

    A column that is constant, or that the covariates explain, has NaN throughout.

    Attributes
    ----------
    slopes, slopes_se : (p,) array
        In the units of y and of the column.
    pvalues : (p,) array
        Two-sided, from Student's t. They stop at 1e-300, so that none is 0.
    log10_pvalues : (p,) array
        Finite, and exact beyond that.
    degrees_of_freedom : int
        n - 2, less the rank of the covariates.
    feature_names : tuple of str, or None
        The names of X's columns, if it had any.
    """

    slopes: Floats
    slopes_se: Floats
    pvalues: Floats
    log10_pvalues: Floats
    degrees_of_freedom: int
    feature_names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        read_only(self.slopes, self.slopes_se, self.pvalues, self.log10_pvalues)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        return (
            f"<MarginalRegression: {len(self.slopes)} variables, "
            f"{self.degrees_of_freedom} degrees of freedom>"
        )


def from_correlations(
    correlations: Floats,
    ratios: Floats,
    degrees_of_freedom: int,
    names: tuple[str, ...] | None = None,
) -> MarginalRegression:
    """The regressions, from partial correlations and the ratios of y's length to each column's."""
    # Below this, what is left of y is rounding error.
    left = np.maximum((1 - correlations) * (1 + correlations), np.finfo(np.float64).eps)
    errors = np.sqrt(left / degrees_of_freedom)
    pvalues = 2 * special.stdtr(degrees_of_freedom, -np.abs(correlations) / errors)
    beyond = pvalues < _SMALLEST_PVALUE
    pvalues[beyond] = _SMALLEST_PVALUE
    logs = np.log10(pvalues)
    if beyond.any():
        logs[beyond] = _log_tail(left[beyond], degrees_of_freedom / 2) / math.log(10)
    slopes, slopes_se = correlations * ratios, errors * np.abs(ratios)
    return MarginalRegression(slopes, slopes_se, pvalues, logs, degrees_of_freedom, names)


def _log_tail(x: Floats, a: float) -> Floats:
    """ln of the incomplete beta ratio Iₓ(a, ½), by a series in about 1/t², where it underflows."""
    odds = x / (1 - x)
    series = -0.5 * odds / (a + 1) * (1 - 1.5 * odds / (a + 2))
    leading = a * np.log(x) - 0.5 * np.log1p(-x) - math.log(a) - special.betaln(a, 0.5)
    return np.asarray(leading + np.log1p(series))
