"""The fit of a gene's ordinal model, as the weighted regression that its test works in."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.interactions.ordinal import OrdinalModel, State

# Classes of this width, in normal scores, lose under 1% of the information.
_CLASS_WIDTH, _SMALLEST_CLASS = 0.3, 4
# Normal priors, as a mean and a deviation. The bend is 0 under a floor, and up to 1 for counts.
_SLOPE, _CUT, _BEND, _DROPOUT = (0.0, 1.0), (0.0, 5.0), (0.25, 0.35), (0.0, 0.2)
_MOST_STEPS, _TOLERANCE = 30, 0.03


@dataclass(frozen=True)
class Latent:
    """The weighted regression whose scores and information are the model's, at its fit.

    The unseen variable has a variance of 1.
    """

    index: Floats
    #: `index + deviations * noise` is the working response, and the noise has a variance of 1.
    deviations: Floats
    noise: Floats
    #: (k, n): how the noise moves with each of the other parameters. Then what is left of their
    #: scores, and their information, with the priors'.
    others: Floats
    scores: Floats
    information: Floats
    #: The parameters that were fitted, for each sample's worth of information.
    crowding: float


def fit_latent(values: Floats, effects: Floats, covariates: Floats, shapes: Floats) -> Latent:
    """The rows of `effects` and `covariates` make the mean, and those of `shapes` the log variance.

    All have a mean of 0 and a variance of about 1. The covariates may outnumber the values that
    are not tied, so the size of their slopes is learned.
    """
    model = OrdinalModel(_classes(values), np.vstack([covariates, effects]), shapes)
    shrunk, slopes, cuts = len(covariates), len(model.rows) + len(shapes), len(model.shares) - 1
    centre, deviations = np.repeat([_SLOPE, _CUT, _BEND, _DROPOUT], [slopes, cuts, 1, 1], axis=0).T
    point, precisions = centre.copy(), deviations**-2
    precisions[:shrunk] = shrunk
    point[slopes:-2] = special.ndtri(model.shares.cumsum()[:-1])
    point, state = _search(model, point, centre, precisions, shrunk)

    scores, information, by_index = model.derivatives(state)
    scores -= precisions * (point - centre)
    fitted = np.trace(np.linalg.solve(information + np.diag(precisions), information))
    # The regression has an intercept, which takes the place of a middle cut.
    middle = slopes + np.abs(point[slopes:-2]).argmin()
    others = np.setdiff1d(np.arange(len(model.rows), len(point)), middle)
    roots = np.sqrt(np.maximum(by_index.information, 1e-10))
    unit = np.sqrt(state.indices.var() + np.mean(state.spreads**2))
    return Latent(
        index=state.indices / unit,
        deviations=1 / roots / unit,
        noise=by_index.scores / roots,
        others=by_index.with_others[others - len(model.rows)] / roots,
        scores=scores[others],
        information=(information + np.diag(precisions))[np.ix_(others, others)],
        crowding=fitted / np.sum(by_index.information * (state.spreads / np.exp(state.bent)) ** 2),
    )


def _search(
    model: OrdinalModel, point: Floats, centre: Floats, precisions: Floats, shrunk: int
) -> tuple[Floats, State]:
    """Fisher scoring, damped as by Marquardt. It learns the first `shrunk` of the `precisions`."""
    state, identity, damping = model.at(point), np.eye(len(point)), 1.0
    for count in range(_MOST_STEPS):
        scores, information, _ = model.derivatives(state)
        if shrunk and count:
            # MacKay's update, with one slope's worth of belief that they explain about half.
            covariance = np.linalg.inv(information + np.diag(precisions))
            known = shrunk - precisions[0] * np.trace(covariance[:shrunk, :shrunk])
            precisions[:shrunk] = (known + 1) / (point[:shrunk] @ point[:shrunk] + 1 / shrunk)
        gradient = scores - precisions * (point - centre)
        before = state.likelihood - precisions @ (point - centre) ** 2 / 2
        while True:
            curvature = information + np.diag(precisions + damping)
            step, along = np.linalg.solve(curvature, np.array([gradient, identity[-1]]).T).T
            # The share of dropouts is never negative.
            step = step + along * max(-point[-1] - step[-1], 0) / along[-1]
            if not step @ gradient > _TOLERANCE:
                return point, state
            trial = model.at(point + step)
            if trial.likelihood - precisions @ (point + step - centre) ** 2 / 2 >= before:
                break
            damping *= 5
        point, state, damping = point + step, trial, max(damping / 5, 0.1)
    return point, state


def _classes(values: Floats) -> Integers:
    """Equal values stay together, and a large group of them stays alone."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    below = np.cumsum(sizes)
    starts, last, left = np.zeros(len(sizes), np.int64), 0, len(values) - below
    edges, edge = special.ndtri(below / len(values)), -np.inf
    for k in range(len(sizes) - 1):
        is_wide = edges[k + 1] - edge > _CLASS_WIDTH
        if is_wide and min(below[k] - last, left[k]) >= _SMALLEST_CLASS:
            starts[k + 1], last, edge = 1, below[k], edges[k]
    if not starts.any():
        starts[max(int(sizes.argmax()), 1)] = 1
    return np.asarray(np.cumsum(starts)[groups])
