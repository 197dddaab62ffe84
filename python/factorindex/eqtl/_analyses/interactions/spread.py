"""How a gene's noise widens along a context, and with a genotype."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from factorindex._base.types import Floats
from factorindex.eqtl._analyses.noise import normal_noise
from factorindex.eqtl._analyses.null.space import Space

# The variance of a coefficient of log variance, where nothing is known of it.
_WIDE_PRIOR = 1.0
# The chance that a gene's spread is unlike that of the study's other genes.
_ODD_GENE = 0.1
# The chance that a variant changes the spread, and the variance of the log ratio if it does.
_SPREAD_VARIANT, _SPREAD_SIZE = 0.25, 0.25
# No sample's variance is taken to be under this share of the geometric mean.
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Noise:
    """A gene's residuals in the samples that it has, and the shapes of log variance there."""

    values: Floats
    #: One less each sample's leverage.
    room: Floats
    shapes: Floats
    #: Whether the standardised values are given normal scores, as they are in the test.
    is_ranked: bool

    @classmethod
    def of(cls, response: Floats, space: Space, shapes: Floats, slopes: Floats, rank: bool) -> Self:
        """From a fit weighted by `slopes`, as an unweighted one leaks into the narrow samples."""
        widths = deviations(slopes, shapes)
        weighted, present = space.rescaled(widths) if slopes.any() else space, space.present
        values = (weighted.adjust(response) * widths)[present]
        return cls(values, room_of(weighted), shapes[:, present], rank)

    @functools.cached_property
    def centred(self) -> Floats:
        return np.asarray(self.shapes - (self.shapes @ self.room / self.room.sum())[:, None])

    @functools.cached_property
    def information(self) -> Floats:
        return np.asarray((self.centred * self.room) @ self.centred.T / 2)

    def score(self, slopes: Floats) -> Floats:
        standard = self.values / deviations(slopes, self.shapes)
        squares = (normal_noise(standard, np.sqrt(self.room)) if self.is_ranked else standard) ** 2
        return np.asarray(self.centred @ squares * (self.room.sum() / squares.sum() / 2))

    def fit(
        self, start: Floats, prior: Floats | None = None, steps: int = 5
    ) -> tuple[Floats, Floats]:
        """Slopes and their covariance, by Fisher scoring. `prior` has means and variances."""
        mean, variances = (0.0, np.full(len(start), _WIDE_PRIOR)) if prior is None else prior
        covariance, slopes = np.linalg.inv(self.information + np.diag(1 / variances)), start
        for _ in range(steps):
            step = covariance @ (self.score(slopes) - (slopes - mean) / variances)
            slopes = slopes + _shortened(step, self.shapes)
        return slopes, covariance


def room_of(space: Space) -> Floats:
    return np.asarray(np.maximum(1 - np.square(space.basis).sum(axis=0), 1e-12)[space.present])


def learn_prior(genes: Sequence[tuple[Floats, Space]], shapes: Floats, rank: bool) -> Floats:
    """Each slope's mean over genes, and its variance less the errors, erring on the large side.

    The mean is fitted to all genes at once, as each one's own is too low where samples are few.
    """
    mean = np.zeros(len(shapes))
    for steps in (4, 3):
        noises = [Noise.of(response, space, shapes, mean, rank) for response, space in genes]
        inverse = np.linalg.inv(
            sum(x.information for x in noises) + np.eye(len(mean)) / _WIDE_PRIOR
        )
        for _ in range(steps):
            mean = mean + _shortened(inverse @ sum(x.score(mean) for x in noises), shapes)
    slopes, covariances = zip(*(noise.fit(mean, steps=3) for noise in noises), strict=True)
    errors = np.diag(np.mean(covariances, axis=0))
    excess = np.maximum(np.mean((slopes - mean) ** 2, axis=0) - errors, 0)
    return np.array([mean, excess + errors * np.sqrt(2 / len(genes))])


def fit_spread(
    response: Floats, space: Space, shapes: Floats, prior: Floats | None, rank: bool
) -> tuple[Floats, Floats]:
    """A gene's slopes and their covariance, drawn towards the others' as far as genes are alike.

    A test leans on the ends of the context, where a curve is least sure, so this saves much power.
    """
    if prior is not None and prior.shape[1] != len(shapes):
        prior = None
    start = np.zeros(len(shapes)) if prior is None else prior[0]
    noise = Noise.of(response, space, shapes, start, rank)
    slopes, covariance = noise.fit(start)
    if (slopes - start) @ noise.information @ (slopes - start) > 3 * len(slopes) + 5:
        noise = Noise.of(response, space, shapes, slopes, rank)
        slopes, covariance = noise.fit(slopes)
    if prior is None:
        return slopes, covariance
    total = covariance + np.diag(prior[1])
    wide = total + _WIDE_PRIOR * np.eye(len(slopes))
    odds = _log_density(slopes - start, wide) - _log_density(slopes - start, total)
    odd = special.expit(odds + special.logit(_ODD_GENE))
    near = start + prior[1] * np.linalg.solve(total, slopes - start)
    like, narrow = noise.fit(near, prior, steps=2)
    return odd * slopes + (1 - odd) * like, odd * covariance + (1 - odd) * narrow


def genotype_inflation(ratios: Floats, errors: Floats) -> Floats:
    """By how much to raise each variant's variance, as a posterior mean.

    `ratios` compare the noise's squares in the samples that weigh in its test with those in all,
    and `errors` are the variances of their logarithms if the spread is even.
    """
    logs, total = np.log(np.maximum(ratios, 1)), errors + _SPREAD_SIZE
    odds = (logs**2 / errors - logs**2 / total + np.log(errors / total)) / 2
    chance = special.expit(odds + special.logit(_SPREAD_VARIANT))
    return np.asarray(1 + chance * np.expm1(logs))


def deviations(slopes: Floats, shapes: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(np.exp(slopes @ shapes), _LEAST_VARIANCE)))


def _shortened(step: Floats, shapes: Floats) -> Floats:
    """Far from the answer, one outlying square would throw the curve past it."""
    return np.asarray(step / max(1, np.abs(step @ shapes).max() / 2))


def _log_density(x: Floats, covariance: Floats) -> float:
    return float(-(x @ np.linalg.solve(covariance, x) + np.linalg.slogdet(covariance)[1]) / 2)
