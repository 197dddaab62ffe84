"""Drafts of the adjusted model, ``y = m(v) + exp(g(v)) * e``."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from factorindex import _core
from factorindex._base.records import Curves, Model, Sample
from factorindex._base.types import Floats
from factorindex._fit.response import Response
from factorindex._fit.slopes import steepest
from factorindex._stats.ranks import rank, standardize

_MOST_ROUNDS = 8
# A second index that gains this many nats is no chance pattern.
_CLEAR_GAIN = 30.0


@dataclass(frozen=True, eq=False)
class Adjusted:
    # "adjusted" for curves in y, or "scores" for curves in its normal scores.
    kind: str
    directions: Floats
    curves: Curves
    residuals: Floats
    # The log likelihood over no dependence, and the degrees of freedom of the curves.
    gain: float
    freedom: float

    @property
    def model(self) -> Model:
        return Model(self.kind, curves=self.curves, residuals=self.residuals)


def applies(response: Response, q: int, d: int) -> bool:
    enough = len(response.values) >= 15 * d + 2 * q
    return d <= 2 and enough and not response.ranking.is_discrete


def draft(ranks: Sample, response: Response, start: Floats, rival: float, threads: int) -> Adjusted:
    """The best draft, of y or of its scores. The first direction of `start` is the best determined.

    `ranks` is the sample that the density of ranks saw, and `rival` is that density's gain.
    """
    sample = replace(ranks, response=response.values)
    best = _Problem("adjusted", sample, ranks, response.ranking.entropy, threads).best(start)
    # Where y is a bent scale of something plainer, as a log-normal y is, its errors are skewed or
    # the ranks do better. Curves in y itself then lose precision, and overstate what they keep.
    if (rival > best.gain or _is_skewed(best.residuals[0])) and not _is_normal(response):
        # The scores are fitted to these samples too: they lack the chance spacings of any errors.
        entropy = rank(ranks.response).entropy - math.sqrt(len(ranks.response)) / 4
        other = _Problem("scores", ranks, ranks, entropy, threads).best(start)
        return other if other.gain > best.gain else best
    return best


def _is_skewed(errors: Floats) -> bool:
    """By 2.5 standard errors of a measure from three quantiles, which heavy tails do not move."""
    n = len(errors)
    low, middle, high = np.sort(errors)[[n // 10, n // 2, ~(n // 10)]]
    return bool(abs(high + low - 2 * middle) * math.sqrt(n) > 2.5 * (high - low))


def _is_normal(response: Response) -> bool:
    return bool((standardize(response.values) * response.scores).mean() > 0.99)


@dataclass(frozen=True, eq=False)
class _Problem:
    kind: str
    sample: Sample
    ranks: Sample
    # Of the sample's response. That of the errors has the same bias, which cancels.
    entropy: float
    threads: int

    def best(self, start: Floats) -> Adjusted:
        best = self._from(start)
        if not start.shape[1] == 2 < len(start):
            return best
        single = self._from(start[:, :1])
        clear, gain = single.gain + _CLEAR_GAIN, attrgetter("gain")
        if best.gain < clear:
            other = _with_modulator(self.sample, single, self.threads)
            best = max(best, self._from(other), key=gain)
        if best.gain < clear and (slopes := steepest(self.ranks, 2)) is not None:
            best = max(best, self._from(slopes), key=gain)
        return best

    def _from(self, start: Floats) -> Adjusted:
        n, d = len(self.sample.response), start.shape[1]
        segments = min(round(5 * n**0.2), 48) if d == 1 else min(round(2.7 * n ** (1 / 6)), 12)
        found = _core.draft_curves(self.sample, start, segments, _MOST_ROUNDS, self.threads)
        residuals, freedom = found["residuals"], found["freedom"]
        gain = self.entropy - rank(residuals[0]).entropy - found["log_spread"]
        # Hurvich and Tsai's correction for fitting the curves to the same samples.
        gain -= (freedom - 2) * n / max(n - freedom - start.size - 1, 1)
        curves = Curves(found["ends"], segments, found["coefficients"], found["penalties"])
        return Adjusted(self.kind, found["directions"], curves, residuals, gain, freedom)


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
