"""The distribution of a continuous y's standardised errors, as one smooth quantile function."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from factorindex._base.types import Floats
from factorindex._fit.prediction.folds import Folds

# The normal scores at which the quantiles are kept. Beyond them the function goes on as a line.
SCORES = np.linspace(-6.0, 6.0, 241)
_STEP = float(SCORES[1] - SCORES[0])
# In normal scores, at one sample. Errors with an edge or a gap need less.
_SMOOTHINGS = (0.7, 0.35, 0.15)
# Of a tail. The first is half a normal one's slope, since a new error can pass an edge that is
# itself estimated. The second is as steep as Cauchy's tail is, one time in a million.
_FLATTEST, _STEEPEST = 0.25, 5.0


@dataclass(frozen=True, eq=False)
class Errors:
    """An error is ``shift + unit * sinh(t)``, where t rises through `curve` with a normal score.

    So heavy tails are nearly straight lines, which can be smoothed and carried on.
    """

    shift: float
    unit: float
    curve: Floats

    def quantiles(self, levels: Floats) -> Floats:
        return self.shift + self.unit * np.sinh(_along(ndtri(levels), SCORES, self.curve)[0])

    def scores(self, errors: Floats) -> tuple[Floats, Floats]:
        """The normal scores of the errors, and their slopes."""
        reduced = (errors - self.shift) / self.unit
        scores, slopes = _along(np.arcsinh(reduced.clip(-1e300, 1e300)), self.curve, SCORES)
        return scores, slopes / np.hypot(1, reduced) / self.unit

    def density(self, errors: Floats) -> Floats:
        scores, slopes = self.scores(errors)
        return np.asarray(
            np.exp(-0.5 * scores.clip(-40, 40) ** 2) / math.sqrt(2 * math.pi) * slopes
        )

    def log_score(self, errors: Floats) -> float:
        """The mean log density, with a floor so that no one error decides."""
        return float(np.log(self.density(errors) + 1e-4).mean())


def fit_errors(errors: Floats, folds: Folds) -> Errors:
    """From held-out errors. Each half of them scores the smoothing of the other half."""
    first = folds.groups % 2 == 0
    halves = (errors[first], errors[~first]), (errors[~first], errors[first])

    def score(smoothing: float) -> float:
        return sum(_smoothed(seen, smoothing, False).log_score(new) for seen, new in halves)

    enough = min(first.sum(), (~first).sum()) >= 30
    return _smoothed(errors, max(_SMOOTHINGS, key=score) if enough else _SMOOTHINGS[0], True)


def _smoothed(errors: Floats, smoothing: float, centred: bool) -> Errors:
    """If `centred`, the errors' mean is taken out, since it belongs to the prediction."""
    ordered, n = np.sort(errors), len(errors)
    middle = float(ordered[n // 2] + ordered[(n - 1) // 2]) / 2
    unit = 2 * max(float(ordered[~(n // 10)] - ordered[n // 10]) / 2.56, 1e-6)
    # A new error is as likely to fall in any of the n + 1 gaps.
    scores, values = ndtri(np.arange(1, n + 1) / (n + 1)), np.arcsinh((ordered - middle) / unit)
    # Each tail goes on with the slope of its last unit of score.
    inner = np.interp([scores[0] + 1, scores[-1] - 1], scores, values)
    low = values[0] - 9 * min(max(inner[0] - values[0], _FLATTEST), _STEEPEST)
    high = values[-1] + 9 * min(max(values[-1] - inner[1], _FLATTEST), _STEEPEST)
    width = smoothing * n**-0.2
    reach = math.ceil(4 * width / _STEP)
    grid = _STEP * np.arange(-reach, len(SCORES) + reach) + SCORES[0]
    rough = np.interp(grid, np.r_[scores[0] - 9, scores, scores[-1] + 9], np.r_[low, values, high])
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP / width) ** 2)
    # The slight tilt keeps the density finite where errors tie.
    curve = np.convolve(rough, kernel / kernel.sum(), "valid") + 1e-6 * SCORES
    chances = np.diff(ndtr(SCORES))
    mean = middle + unit * float((chances * np.sinh((curve[1:] + curve[:-1]) / 2)).sum())
    # With tails as heavy as Cauchy's a mean is mostly chance, and must not drag the bands along.
    most = centred * 3 * unit / math.sqrt(n)
    return Errors(middle - min(max(mean, -most), most), unit, curve)


def _along(at: Floats, knots: Floats, values: Floats) -> tuple[Floats, Floats]:
    """A broken line that goes on past its ends, and its slope."""
    piece = knots[1:-1].searchsorted(at)
    slopes = (np.diff(values) / np.diff(knots))[piece]
    return values[piece] + slopes * (at - knots[piece]), slopes
