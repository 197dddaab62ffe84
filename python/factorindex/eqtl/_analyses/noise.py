"""Normal scores for residuals, whose tails decide whether a rare allele's p-value holds."""

import functools

import numpy as np
from scipy import special

from factorindex._base.types import Floats


@functools.lru_cache(maxsize=64)
def even_scores(n: int) -> Floats:
    """Φ⁻¹((rank − ½) / n), whose kurtosis is nearer the normal's than that of the usual scores."""
    return np.asarray(special.ndtri((np.arange(n) + 0.5) / n))


def normal_noise(noise: Floats, deviations: Floats | float = 1.0) -> Floats:
    """Each row with normal tails and its own sum of squares. Samples have these `deviations`."""
    scores = np.empty(noise.shape)
    np.put_along_axis(scores, (noise / deviations).argsort(), even_scores(noise.shape[-1]), -1)
    scores *= deviations
    return np.asarray(normalized(scores) * np.linalg.norm(noise, axis=-1, keepdims=True))


def normalized(rows: Floats) -> Floats:
    """A row of zeros stays so."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
