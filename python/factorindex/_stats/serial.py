"""Series in which a value depends on those just before it."""

import math

import numpy as np

from factorindex._base.types import Floats, Integers


def lag_correlations(rows: Floats) -> Floats:
    """The correlation of neighbours in each centred row."""
    squares = np.einsum("kn,kn->k", rows, rows)
    return np.asarray(np.einsum("kn,kn->k", rows[:, 1:], rows[:, :-1]) / (squares + 1e-300))


def innovations(series: Floats) -> Floats:
    """What an autoregression leaves of a centred series, by Burg's method; AIC sets its order."""
    n = len(series)
    forward, backward, first = series, series, list[float]()
    best, least, criterion = series, 0.0, 0.0
    for order in range(1, min(round(4 * math.log10(n)), n // 5) + 1):
        # The first values have fewer before them, so they keep the errors of lower orders.
        first.append(float(forward[0]))
        later, earlier = forward[1:], backward[:-1]
        size = float((later * later + earlier * earlier).sum())
        partial = 2 * float((later * earlier).sum()) / (size + 1e-300)
        if (left := 1 - partial**2) < 1e-9:
            break
        first = [value * math.sqrt(left) for value in first]
        forward, backward = later - partial * earlier, earlier - partial * later
        criterion += n * math.log(left) + 2
        if criterion < least or order == 1:
            best, least = np.r_[first, forward], criterion
    return best


def blocks(rows: Floats, count: int) -> Integers:
    """Cut the n columns into at most `count` runs, where neighbours differ most.

    A batch or a person's visits then tend to stay whole.
    """
    n = rows.shape[1]
    jumps = np.square(np.diff(rows)).sum(axis=0)
    # Each cut is the largest jump near its even place. The ends of the series stand for two more.
    windows = (np.arange(1, n) * 2 * count + n) // (2 * n)
    order = np.lexsort((-jumps, windows))
    cuts = order[np.r_[True, np.diff(windows[order]) > 0]]
    starts = np.zeros(n, dtype=np.int64)
    starts[cuts[(windows[cuts] > 0) & (windows[cuts] < count)] + 1] = 1
    return starts.cumsum()
