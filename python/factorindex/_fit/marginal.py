"""One linear regression for each variable: the paper's UR."""

import math
from typing import Any

import numpy as np

from factorindex import _core
from factorindex._base.threads import thread_count
from factorindex._factors.design import make_design
from factorindex._stats.regression import MarginalRegression, from_correlations


def marginal_regression(
    X: Any, y: Any, covariates: Any = None, *, n_threads: int | None = None
) -> MarginalRegression:
    """Regress y on each column of X in turn.

    Parameters
    ----------
    X : (n, p) array or data frame
        One row for each sample. float64, float32 and int8 arrays are never copied.
    y : (n,) array or series
    covariates : (n,) or (n, c) array or data frame, optional
        Included in every regression, as is an intercept.
    n_threads : int, optional
        By default, as many as the process may use. Every count gives the same bits.

    Examples
    --------
    >>> import factorindex as fi
    >>> fi.marginal_regression([[0], [1], [2], [3]], [1, 3, 4, 8]).slopes.round(6)
    array([2.2])
    """
    threads = thread_count(n_threads)
    design = make_design(X, covariates, False, threads, min_samples=3)
    residual = design.residuals(design.response(y))
    # Dividing first keeps the squares of very large or small values in range.
    size = np.abs(residual).max()
    unit = residual / size
    norm = math.sqrt((unit * unit).sum())
    along = _core.measure_design(design.x, "X", (unit / norm)[:, None], False, threads)
    n, rank = design.basis.shape
    lengths = math.sqrt(n) * np.where(design.deviation > 0, design.deviation, np.nan)
    return from_correlations(
        along["explained"][:, 0] / lengths, size * norm / lengths, n - rank - 2, design.names
    )
