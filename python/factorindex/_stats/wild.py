"""Values so far from all the others that they would decide a least-squares fit alone."""

import numpy as np

from factorindex._base.types import Floats


def winsorize_wild(values: Floats) -> Floats:
    """Bring each wild value in to the nearest one that is not. With none, return `values` itself.

    Up to one value in fifty at each end is wild, if a gap wider than the span of all the ordinary
    values sets it apart. That assumes no shape, so a long tail stays as it is.
    """
    ordered, most = np.sort(values), max(len(values) // 50, 1)
    low, high = -_last_ordinary(-ordered[::-1], most), _last_ordinary(ordered, most)
    return values if (low, high) == (ordered[0], ordered[-1]) else values.clip(low, high)


def _last_ordinary(ordered: Floats, most: int) -> float:
    top = ordered[-most - 1 :]
    spans = top[:-1] - ordered[most]
    # Where nearly all values are one, as for a rare event, the others are the whole signal.
    gaps = np.flatnonzero((np.diff(top) > spans) & (spans > 0))
    return float(top[gaps[0]] if len(gaps) else top[-1])
