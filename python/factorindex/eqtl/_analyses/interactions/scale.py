"""The scale on which a gene is tested for interactions.

Plain normal scores make the total normal. If the context shifts or widens expression, they squeeze
it more at one end of the context, and a constant effect then looks as if it changed. These scores
depend on the ranks alone too, but they make the noise normal.
"""

import numpy as np
from scipy import special

from factorindex._base.types import Floats
from factorindex.eqtl._analyses.interactions.spread import Noise, deviations, room_of
from factorindex.eqtl._analyses.noise import even_scores
from factorindex.eqtl._analyses.null.space import Space

_MOST_ROUNDS = 30
_TOLERANCE = 0.003
# The mean is fitted with new weights once the slopes of log variance have moved this far.
_NEW_WEIGHTS = 0.3
_KNOTS = 25
# The error allowed in the scale's quadratic and cubic terms: a skew of 0.18, or a kurtosis of 0.7.
_BEND = 0.03


def additive_scores(
    values: Floats, space: Space, shapes: Floats, random: np.random.Generator
) -> Floats:
    """The rising function of `values`, of variance 1, that leaves normal noise in `space`.

    The noise's log variance is a sum of `shapes`. Equal values, which must be few, each get a
    draw from their own distribution within their range.
    """
    n = len(values)
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    tied, draws = sizes[groups] > 1, random.random(n)
    ranks, ends = np.lexsort((draws, groups)), np.cumsum(sizes)
    evenly = even_scores(n)
    edges = special.ndtri(np.array([ends - sizes, ends]) / n)[:, groups[tied]]
    scores = np.empty(n)
    scores[ranks] = evenly
    slopes = weighted_by = np.zeros(len(shapes))
    weighted, room = space, room_of(space)
    for _ in range(_MOST_ROUNDS):
        if np.linalg.norm(slopes - weighted_by) > _NEW_WEIGHTS:
            weighted, weighted_by = space.rescaled(deviations(slopes, shapes)), slopes
            room = room_of(weighted)
        noise = weighted.unwhiten(weighted.adjust(scores))
        slopes, _ = Noise(noise, room, shapes, False).fit(slopes, steps=1)
        means, spreads = scores - noise, deviations(slopes, shapes)
        spreads *= np.sqrt(np.mean((noise / spreads) ** 2))
        curve = _quantile_curve(scores, means, spreads)
        if tied.any():
            bounds = special.ndtr((_at(edges, *curve) - means[tied]) / spreads[tied])
            shares = bounds[0] + draws[tied] * (bounds[1] - bounds[0])
            latent = np.zeros(n)
            latent[tied] = means[tied] + spreads[tied] * special.ndtri(
                shares.clip(1e-12, 1 - 1e-12)
            )
            ranks = np.lexsort((latent, groups))
        before, scores = scores, np.empty(n)
        scores[ranks] = _at(evenly, *curve)
        scores = (scores - scores.mean()) / scores.std()
        if np.std(scores - before) < _TOLERANCE:
            break
    return np.asarray(scores)


def scale_errors(response: Floats, noise: Floats, signals: Floats, space: Space) -> Floats:
    """Two adjusted rows: how the expected response would move if the scale were a little bent.

    The scale is known only as well as the noise is normal. A variant's error includes what these
    would add to its interaction, which matters just where its main effect is strong.
    """
    means = np.where(space.present, response - space.unwhiten(noise), 0)
    means -= means[space.present].mean()
    variances = noise @ noise / space.dimension / space.weights**2
    unit = np.sqrt(np.mean((means**2 + variances)[space.present]))
    bent = [(means**2 + variances) / unit, means * (means**2 + 3 * variances) / unit**2]
    quadratic = np.sqrt(_BEND**2 + _evening_bend(means / unit, noise, signals, space))
    return np.asarray(np.array([[quadratic], [_BEND]]) * space.adjust(np.array(bent)))


def _evening_bend(means: Floats, noise: Floats, signals: Floats, space: Space) -> float:
    """The square of the bend that would make the spread even along the signals, less its error.

    Skewed noise is made normal by a scale on which effects do not add, and that leaves this mark.
    """
    present, room = space.present, room_of(space)
    centred = signals[:, present] - signals[:, present].mean(axis=1, keepdims=True)
    effects = np.linalg.lstsq(centred.T, means[present], rcond=None)[0] @ centred
    along = Noise(noise[present], room, effects[None], False)
    if not (information := along.information.item()) > 0:
        return 0.0
    # A term b y² adds 4 b y to the log variance.
    return max(along.score(np.zeros(1)).item() ** 2 / information - 1, 0) / information / 16


def _quantile_curve(scores: Floats, means: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """Knots of the mixture of the samples' normal distributions: probits, and their quantiles."""
    least, greatest = (means - 2.5 * spreads).min(), (means + 2.5 * spreads).max()
    places = special.ndtr(np.linspace(-1, 1, _KNOTS) * special.ndtri(1 - 1 / len(scores)))
    inner = np.sort(scores)[(places * len(scores)).astype(np.int64)]
    outer = np.outer([least - inner[0], greatest - inner[-1]], [0.5, 1]) + inner[[0, -1], None]
    knots = np.unique(np.concatenate([inner, outer.ravel()]))
    shares = special.ndtr((knots[:, None] - means) / spreads).mean(axis=1)
    return special.ndtri(shares.clip(1e-15, 1 - 1e-15)), knots


def _at(probits: Floats, known: Floats, knots: Floats) -> Floats:
    return np.where(np.isinf(probits), probits, np.interp(probits, known, knots))
