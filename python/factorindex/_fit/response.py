"""The scales on which the estimators see y. None of them depends on y's units or offset."""

from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Floats
from factorindex._stats.ranks import Ranking, normal_scores, rank, standardize


@dataclass(frozen=True, eq=False)
class Response:
    """y, once any covariates are removed."""

    # y is ``centre + unit * values``, with the median at 0 and the quartiles about 1 apart.
    centre: float
    unit: float
    values: Floats
    ranking: Ranking
    scores: Floats

    def seen_by(self, kind: str) -> Floats:
        """The scale that one kind of model works on."""
        if kind in ("paper", "sfadr", "phd"):
            return standardize(self.values)
        return self.values if kind == "adjusted" else self.scores


def prepare(y: Floats, has_covariates: bool) -> Response:
    # Removing covariates leaves equal values unequal by rounding, which varies with the row order.
    ranking = rank(y, 1e-11 * float(np.ptp(y)) if has_covariates else 0.0)
    low, centre, high = map(float, y[ranking.order[[len(y) // 4, len(y) // 2, ~(len(y) // 4)]]])
    width = float(ranking.levels[-1] - ranking.levels[0])
    if not np.isfinite(width):
        raise ValueError("the range of y is above 1e308; use larger units")
    unit = max(high - low, 1e-30 * width) if high - low > 0 and not ranking.is_discrete else width
    ranking = Ranking(ranking.order, (ranking.levels - centre) / unit, ranking.counts)
    values = ranking.spread_out(ranking.levels)
    return Response(centre, unit, values, ranking, normal_scores(ranking.ranks()))
