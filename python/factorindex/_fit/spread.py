"""Whether the covariates set the spread of both X and y, which would pass for an association."""

import numpy as np

from factorindex._base.types import Floats
from factorindex._stats import adjustment
from factorindex._stats.ranks import standardize
from factorindex._stats.tails import beta_tail

# Acting on a false alarm costs little, so a hint is enough.
_LEVEL = 0.04


def shared_spread(factors: Floats, basis: Floats, scores: Floats) -> Floats | None:
    """Rows that follow the spreads along the covariates; None if there is no sign of a change."""
    n, c = basis.shape
    if n - c - len(factors) < 20:
        return None
    leverage = adjustment.leverage(basis)
    kept = np.maximum(1 - leverage - 1 / n, 0.01)
    squares = np.einsum("qn,qn->n", factors, factors), adjustment.residuals(basis, scores) ** 2
    # A cube root makes a sum of squares about normal.
    sizes = np.array([standardize(np.cbrt(each / kept)) for each in squares])
    # The leverage follows a spread that is largest at both ends of a covariate.
    ends = adjustment.residuals(basis, np.sqrt(leverage))
    ends = standardize(ends) * (np.ptp(ends) > 1e-6 * np.sqrt(leverage.max()))
    on_ends = np.einsum("sn,n->s", sizes, ends)[:, None] / n
    trends = sizes - adjustment.residuals(basis, sizes) + on_ends * ends
    in_x, in_y = (beta_tail(float(np.square(each).mean()), c + 1, n - 1) for each in trends)
    # X has many columns to show where the spread changes, and so where to look in y.
    along = float((standardize(trends[0]) * sizes[1]).mean())
    shared = beta_tail(along**2, 1, n - 1)
    if min(in_y, shared) > _LEVEL and (in_x > _LEVEL or shared > 10 * _LEVEL):
        return None
    trends = np.array([standardize(each) for each in trends])
    return np.vstack([ends, trends**2])
