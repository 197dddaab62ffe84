"""The adjusted model's curves, at any indices."""

import numpy as np

from factorindex import _core
from factorindex._base.records import Curves
from factorindex._base.types import Floats

# How far past the training indices a mean goes on as a line, in standard deviations.
REACH = 4.0


def location_and_spread(
    curves: Curves | None, indices: Floats, threads: int
) -> tuple[Floats, Floats]:
    """Of y at each column of the (d, m) indices."""
    if curves is None:
        return np.zeros(indices.shape[1]), np.ones(indices.shape[1])
    # Carried on as a line, the log spread would soon overflow.
    inside = indices.clip(curves.ends[:, :1], curves.ends[:, 1:])
    beyond, m = (inside != indices).any(axis=0), indices.shape[1]
    values = _core.curve_values(curves, np.concatenate([inside, indices[:, beyond]], 1), threads)
    location, log_spread = values[:, :m]
    location[beyond] = values[0, m:]
    return location, np.exp(log_spread)
