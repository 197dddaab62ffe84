"""A start from the local slopes of y's mean, for links that the moment estimators miss."""

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats

# Among more factors than this, no sample has near neighbours.
_MOST_FACTORS, _SAMPLES_PER_FACTOR = 12, 10
# The time grows with the square of the samples.
_MOST_SAMPLES = 600


def steepest(factors: Floats, scores: Floats, d: int) -> Floats | None:
    """(q, d) directions, or None where they would be of no use."""
    q, n = factors.shape
    if not d < q <= min(_MOST_FACTORS, n // _SAMPLES_PER_FACTOR):
        return None
    rows = np.lexsort((factors[0].round(6), scores))[:: -(-n // _MOST_SAMPLES)]
    return np.ascontiguousarray(_core.steepest_directions(factors[:, rows], scores[rows])[:, :d])
