"""Null distributions of the sum of squares that some features explain."""

import math
from collections.abc import Mapping
from typing import Any

from scipy.special import betaincc, chdtrc, fdtrc


def beta_tail(share: float, k: float, free: int) -> float:
    """The chance that k of `free` dimensions explain this share of a normal score."""
    return float(betaincc(k / 2, (free - k) / 2, min(max(share, 0.0), 1.0)))


def skewed_tail(share: float, k: int, free: int, sums: list[float], skew: float) -> float:
    """The same for any score, whose `share` has lost the part that is due to leverage alone.

    The beta distribution is matched to the first three cumulants of what is left.
    """
    (squares, cubes, cross_cubes), normal = sums, k * (1 - k / free)
    variance = max(1 - squares / normal, 0.05)
    third = 1 + (2 * cubes - 3 * squares + skew * cross_cubes / 2) / normal
    shown = k / max(max(third, 0) ** 2 / variance**3, 1)
    width = math.sqrt(shown * (free - shown) / (k * (free - k) * variance))
    return beta_tail(shown / free + (share - k / free) * width, shown, free)


def grouped_tail(
    flips: Mapping[str, Any],
    residual_flips: Mapping[str, Any],
    kept: float,
    k: int,
    groups: int,
    far: float,
) -> float:
    """The same when only groups are independent, from `flips` of the score and of its residual.

    Random signs hold the level, but take a strong signal for variance, so their p-value soon stops
    falling. Below `far` it therefore gives way to an F test on the residual's variance.
    """
    tail = _sign_flip_tail(**flips, kept=kept)
    own, variance = residual_flips["own"], residual_flips["variance"]
    if tail >= far or variance <= 0 or groups <= k + 1:
        return tail
    ratio = (flips["observed"] + flips["own"]) * kept * (1 - k / groups) / own
    wald = float(fdtrc(min(2 * own**2 / variance, k), groups - 1, ratio))
    return min(tail, max(wald, tail * (tail / far) ** 6))


def _sign_flip_tail(
    observed: float, own: float, variance: float, third_cumulant: float, kept: float
) -> float:
    """The chance under a random sign for each group.

    `observed` sums the products of different groups, and `own` those of each with itself. The
    latter keeps only the share `kept` of what it would be had no covariates been removed.
    """
    if variance <= 1e-12 * own**2 or kept <= 0:
        return 1.0
    z = (observed * kept - own * (1 - kept)) / math.sqrt(variance)
    # The chi-squared distribution with the same three cumulants.
    df = 8 / max(third_cumulant**2 / variance**3, 1e-4) if third_cumulant > 0 else 8e4
    return float(chdtrc(df, max(df + z * math.sqrt(2 * df), 0.0)))
