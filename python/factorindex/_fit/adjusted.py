"""Drafts of the adjusted model, ``y = m(v) + exp(g(v)) * e``."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from factorindex import _core
from factorindex._base.records import Curves, Model, Sample
from factorindex._base.types import Floats
from factorindex._fit.response import Response
from factorindex._fit.slopes import steepest
from factorindex._stats.ranks import rank

_MOST_ROUNDS = 8
# A second index that gains this many nats is no chance pattern.
_CLEAR_GAIN = 30.0


@dataclass(frozen=True, eq=False)
class Adjusted:
    directions: Floats
    curves: Curves
    residuals: Floats
    # The log likelihood over no dependence, and the degrees of freedom of the curves.
    gain: float
    freedom: float

    @property
    def model(self) -> Model:
        return Model("adjusted", curves=self.curves, residuals=self.residuals)


def applies(response: Response, q: int, d: int) -> bool:
    enough = len(response.values) >= 15 * d + 2 * q
    return d <= 2 and enough and not response.ranking.is_discrete


def draft(sample: Sample, response: Response, start: Floats, threads: int) -> Adjusted:
    """The best draft from `start`, whose first direction is the best determined."""
    best = _from_start(sample, response, start, threads)
    if start.shape[1] == 2 < len(start):
        single = _from_start(sample, response, start[:, :1], threads)
        for other in _other_starts(sample, response, single, threads):
            if best.gain >= single.gain + _CLEAR_GAIN:
                break
            best = max(best, _from_start(sample, response, other, threads), key=lambda x: x.gain)
    return best


def _other_starts(
    sample: Sample, response: Response, single: Adjusted, threads: int
) -> Iterator[Floats]:
    yield _with_modulator(sample, single, threads)
    if (start := steepest(replace(sample, response=response.scores), 2)) is not None:
        yield start


def _from_start(sample: Sample, response: Response, start: Floats, threads: int) -> Adjusted:
    n, d = len(response.values), start.shape[1]
    segments = min(round(5 * n**0.2), 48) if d == 1 else min(round(2.7 * n ** (1 / 6)), 12)
    found = _core.draft_curves(sample, start, segments, _MOST_ROUNDS, threads)
    residuals, freedom = found["residuals"], found["freedom"]
    # Both entropies come from one estimator, so that its bias cancels.
    gain = response.ranking.entropy - rank(residuals[0]).entropy - found["log_spread"]
    # Hurvich and Tsai's correction for fitting the curves to the same samples.
    gain -= (freedom - 2) * n / max(n - freedom - start.size - 1, 1)
    curves = Curves(found["ends"], segments, found["coefficients"], found["penalties"])
    return Adjusted(found["directions"], curves, residuals, gain, freedom)


def _with_modulator(sample: Sample, single: Adjusted, threads: int) -> Floats:
    """One index, and the direction along which its effect on the mean grows or shrinks.

    This weighs each sample by its signal over its noise, which no moment estimator does.
    """
    index = np.einsum("qd,qn->dn", single.directions, sample.factors)
    mean, log_spread = _core.curve_values(single.curves, index, threads)
    errors = single.residuals[0]
    weights = mean * np.exp(-log_spread) * errors / (4 + errors * errors)
    second = np.einsum("qn,n->q", sample.factors, weights)
    return np.linalg.qr(np.column_stack([single.directions, second]))[0]
