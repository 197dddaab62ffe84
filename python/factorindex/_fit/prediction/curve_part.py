"""The adjusted model's curve as a part of the mean."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from factorindex._base.types import Floats
from factorindex._fit.prediction.curves import REACH
from factorindex._fit.prediction.evidence import Evidence
from factorindex._fit.prediction.left_out import left_out_means
from factorindex._fit.prediction.mean import CurvePart, Features
from factorindex._fit.prediction.surface import Inputs, Prior, fit_surface

# In spreads: an error counts towards the mean up to the first, and as ordinary up to the second.
_FARTHEST, _ORDINARY = 30.0, 3.0
# No sample is taken to be more precise than this share of the median spread.
_LEAST_SPREAD = 0.3


class FittedCurve(NamedTuple):
    part: CurvePart
    held_out: Floats
    # The size of each sample's noise, which is larger where its error is far out.
    noise: Floats


def fit_curve(evidence: Evidence, rows: Features, unseen: Features) -> FittedCurve:
    index, folds, threads = evidence.index, evidence.folds, evidence.threads
    assert index.model.curves is not None
    bounds = np.array([rows.indices.min(axis=0) - REACH, rows.indices.max(axis=0) + REACH])
    part = CurvePart(index.model.curves, bounds, index.signs, np.array(index.to_y), None)
    left_out = np.ascontiguousarray((unseen.indices * index.signs).T)
    means, spread = left_out_means(
        index.model, index.response, index.plain_indices, left_out, folds, threads
    )
    errors = ((index.response - means) / spread).clip(-_FARTHEST, _FARTHEST)
    # The curve is robust, so it lies off the mean of skewed errors. James and Stein's rule keeps
    # as much of that as is no chance.
    skew, chance = float(errors.mean()), float(errors.var()) / folds.independent
    if skew**2 > chance:
        skew -= chance / skew
        part, means = replace(part, skew=skew), means + skew * spread
    noise = np.hypot(spread, _LEAST_SPREAD * np.median(spread))
    noise *= np.maximum(np.abs(errors) / _ORDINARY, 1)
    if not rows.terms.size:
        return FittedCurve(part, index.to_y[0] + index.to_y[1] * means, noise)
    seen = Inputs(part.curves_at(rows.indices, threads)[0][:, None], rows.terms)
    new = Inputs(means[:, None], unseen.terms)
    plane, held_out = fit_surface(seen, new, evidence.y, "normal", Prior(knots=0), folds, threads)
    line = plane.coefficients.copy()
    line[-1] *= plane.scale[0]
    line[0] -= line[-1] * plane.centre[0]
    return FittedCurve(replace(part, line=line), held_out, noise)
