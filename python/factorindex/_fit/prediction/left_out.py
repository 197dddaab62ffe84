"""The index model at each training row, as it would be without that row or its group.

The influences that give the standard errors also give this, so nothing is fitted again.
"""

import math

import numpy as np

from factorindex._base.records import Model
from factorindex._base.types import Floats, Integers
from factorindex._fit.errors import MOST_LEVERAGE
from factorindex._fit.inference import Pulls
from factorindex._fit.prediction.curves import location_and_spread
from factorindex._fit.prediction.folds import Folds
from factorindex._stats.groups import group_sums

# Of the Student errors under which the curves are drafted.
_FREEDOM = 4.0


def left_out_indices(pulls: Pulls, indices: Floats, folds: Folds) -> Floats:
    """(d, n), from the solver's `indices`."""
    influence = pulls.influence
    if folds.independent < indices.shape[1]:
        influence = _with_its_group(influence, folds.groups)
    if pulls.folds:
        # A jackknife shares each fold's pull among its members, so that the squares add up.
        influence = influence * math.sqrt(folds.independent / max(pulls.folds))
    return np.asarray(indices - np.einsum("dqn,nq->dn", influence, pulls.factors))


def left_out_means(
    model: Model, y: Floats, indices: Floats, left_out: Floats, folds: Folds, threads: int
) -> tuple[Floats, Floats]:
    """The curve m at the `left_out` indices, less each row's own pull on it; and the spread."""
    assert model.residuals is not None
    mean, spread = location_and_spread(model.curves, indices, threads)
    weights = (_FREEDOM + 1) / (_FREEDOM * spread**2 + (y - mean) ** 2)
    leverage = model.residuals[1] * weights
    pull, total = _with_its_group(np.array([leverage * (y - mean), leverage]), folds.groups)
    pull *= np.minimum(MOST_LEVERAGE / np.maximum(total, 1e-300), 1)
    mean, spread = location_and_spread(model.curves, left_out, threads)
    return mean - pull / (1 - total.clip(max=MOST_LEVERAGE)), spread


def _with_its_group(values: Floats, groups: Integers) -> Floats:
    """Along the last axis, each row's entry becomes the sum of its group's."""
    sums = group_sums(values.reshape(-1, len(groups)), groups)
    return sums.take(groups, axis=1).reshape(values.shape)
