"""A smooth function of a few coordinates, plus a line in some other terms."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._fit.prediction.curves import REACH
from factorindex._fit.prediction.folds import Folds


class Inputs(NamedTuple):
    """(m, d) and (m, k)."""

    points: Floats
    terms: Floats


@dataclass(frozen=True)
class Prior:
    # With no knots, the surface is a plane.
    knots: int
    # The kernel's, over the root mean square of the points' distances from their centre.
    length: float = 1.0
    # How far past the training points the kernels are read, in standard deviations.
    margin: float = 0.25
    # Whether the lines in the terms, and in the points, escape the penalty.
    free_terms: bool = True
    free_line: bool = True


@dataclass(frozen=True, eq=False)
class Surface:
    # "normal" for a mean, "logistic" for a probability, or "gamma" for a positive size.
    family: str
    # Points are held between the two rows of `bounds`, and then centred and scaled.
    bounds: Floats
    centre: Floats
    scale: Floats
    length: float
    knots: Floats
    # Of the intercept, the terms, the points and the knots.
    coefficients: Floats
    # Past the bounds, the surface goes on with these slopes, as far as `reach`.
    slopes: Floats
    reach: Floats

    def __call__(self, inputs: Inputs, threads: int) -> Floats:
        values = _core.surface_values(self.placed(inputs), self.knots, self.coefficients, threads)
        return self.finished(values, inputs)

    def placed(self, inputs: Inputs) -> Inputs:
        points = (inputs.points.clip(*self.bounds) - self.centre) * self.scale
        return Inputs(points / self.length, np.concatenate([inputs.terms, points], axis=1))

    def finished(self, values: Floats, inputs: Inputs) -> Floats:
        """From what the core gives at the placed inputs."""
        if self.family == "logistic":
            return np.asarray(expit(values))
        if self.family == "gamma":
            return np.asarray(np.exp(values.clip(-300, 300)))
        beyond = (inputs.points - inputs.points.clip(*self.bounds)).clip(-self.reach, self.reach)
        return np.asarray(values + np.einsum("id,d->i", beyond, self.slopes))


class _Problem(NamedTuple):
    inputs: Inputs
    held_out: Inputs
    knots: Floats
    free: int
    response: Floats
    family: str


def fit_surface(
    inputs: Inputs,
    held_out: Inputs,
    y: Floats,
    family: str,
    prior: Prior,
    folds: Folds,
    threads: int,
    weights: Floats | None = None,
) -> tuple[Surface, Floats]:
    """Return the surface, and its values at `held_out` when each fold is left out.

    `weights` says how much each of the points' coordinates counts; by default, all alike.
    """
    points, (n, d) = inputs.points, inputs.points.shape
    centre = points.sum(axis=0) / n
    centred = points - centre
    spread = np.sqrt(np.einsum("id,id->d", centred, centred) / n)
    weights = np.where(spread > 1e-9, 1.0 if weights is None else weights, 0.0)
    scale = weights / np.maximum(spread * np.sqrt(np.square(weights).sum()), 1e-300)
    margin = prior.margin * spread if prior.knots else np.inf
    # Samples that are evenly spaced along the first coordinate, and so as dense as the data.
    chosen = np.linspace(0, n - 1, min(prior.knots, n // 2)).round().astype(np.int64)
    if prior.knots:
        chosen = np.lexsort((folds.groups, (centred[:, 0] * scale[0]).round(6)))[chosen]
    surface = Surface(
        family=family,
        bounds=np.array([points.min(axis=0) - margin, points.max(axis=0) + margin]),
        centre=centre,
        scale=scale,
        length=prior.length,
        knots=centred[chosen] * scale / prior.length,
        coefficients=np.zeros(0),
        slopes=np.einsum("id,i->d", centred, y) / n / np.where(weights > 0, spread**2, np.inf),
        reach=REACH * spread,
    )
    free = inputs.terms.shape[1] * prior.free_terms + d * prior.free_line
    placed = surface.placed(inputs)
    unseen = placed if held_out is inputs else surface.placed(held_out)
    problem = _Problem(placed, unseen, surface.knots, free, y, family)
    found = _core.fit_surface(problem, folds.listed, threads)
    surface = replace(surface, coefficients=found["coefficients"])
    return surface, surface.finished(found["held_out"], held_out)
