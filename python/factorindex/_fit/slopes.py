"""A start from the local slopes of y's mean, for links that the moment estimators miss."""

import numpy as np

from factorindex import _core
from factorindex._base.records import Sample
from factorindex._base.types import Floats
from factorindex._fit.thinning import thinned

# Among more factors than this, no sample has near neighbours.
_MOST_FACTORS, _SAMPLES_PER_FACTOR = 12, 10
# The time grows with the square of the samples.
_MOST_SAMPLES = 600


def steepest(sample: Sample, d: int) -> Floats | None:
    """(q, d) directions, or None where they would be of no use. The response is y's scores."""
    q, n = sample.factors.shape
    # Slopes weigh all the factors alike, so weak ones would swamp them.
    if sample.precisions is not None or not d < q <= min(_MOST_FACTORS, n // _SAMPLES_PER_FACTOR):
        return None
    part = thinned(sample, _MOST_SAMPLES)
    return np.ascontiguousarray(_core.steepest_directions(part.factors, part.response)[:, :d])
