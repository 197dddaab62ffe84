"""The upper tail of Σ λₖ xₖ², for x uniform on a sphere."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from factorindex._base.types import Floats

_KNOTS = 60
_HALVINGS = 40


@dataclass(frozen=True)
class QuadraticTail:
    mean: float
    deviation: float
    knots: Floats
    #: The normal deviate with the same tail as each knot.
    deviates: Floats

    @classmethod
    def of(cls, eigenvalues: Floats, dimension: int) -> Self | None:
        """By Barndorff-Nielsen's saddlepoint formula for Σ (λₖ − s) χ²ₖ > 0; None if it is flat."""
        values = np.r_[eigenvalues, 0.0]
        counts = np.r_[np.ones(len(eigenvalues)), max(dimension - len(eigenvalues), 0)]
        mean = counts @ values / counts.sum()
        deviation = np.sqrt(2 * counts @ (values - mean) ** 2 / counts.sum() / (counts.sum() + 2))
        if not deviation > 1e-6 * mean:
            return None
        reach = 0.99 * (values.max() - mean)
        knots = mean + np.geomspace(min(0.25 * deviation, reach / 10), reach, _KNOTS)
        gaps = values - knots[:, None]
        low, high = np.zeros(_KNOTS), 0.5 / gaps.max(axis=1)
        for _ in range(_HALVINGS):
            tilt = (low + high) / 2
            is_past = (gaps / (1 - 2 * tilt[:, None] * gaps)) @ counts > 0
            low, high = np.where(is_past, low, tilt), np.where(is_past, tilt, high)
        rest = 1 - 2 * tilt[:, None] * gaps
        root = np.sqrt(np.log(rest) @ counts)
        curved = tilt * np.sqrt(2 * (gaps / rest) ** 2 @ counts)
        deviates = root + np.log(curved / root) / root
        # Large p-values need no care, so the line is simply carried on to them.
        knots, deviates = np.r_[knots[0] - 6 * deviation, knots], np.r_[deviates[0] - 6, deviates]
        return cls(float(mean), float(deviation), knots, deviates)

    def pvalues(self, sums: Floats) -> Floats:
        return np.asarray(special.ndtr(-np.interp(sums, self.knots, self.deviates)))
