"""Whether columns of like sizes are in different units all the same, as their factors show it.

A unit multiplies a column's signal and its noise alike. In one unit, the two are unrelated.
"""

import math

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorAnalysis
from factorindex._factors.factor_model import FactorModel

# Units count once they add half again to the noise in the factors.
_INFLATION = 1.5
# An eigenvalue this many times the next marks the end of the strong factors, whatever follows.
CLEAR_GAP = 4.0


def has_gap(spectrum: Floats, q: int) -> bool:
    """Without one, signal is as likely to lie in the next factors as in the last."""
    return len(spectrum) <= q or bool(spectrum[q - 1] >= CLEAR_GAP * spectrum[q])


def units_blur_factors(model: FactorModel, analysis: FactorAnalysis) -> bool:
    """Whether X is a few clear factors, whose largest columns are also the noisiest.

    Where factors shade into single variables, as in expression, a column's size says how much it
    is worth, and so has to stay.
    """
    if model.scaled or analysis.rule == "all":
        return False
    variances = np.square(model.deviation / model.unit)
    noise, p = np.square(model.new_noise / model.unit), int(np.count_nonzero(variances))
    signal = variances - noise
    if p * (signal * noise).sum() <= _INFLATION * signal.sum() * noise.sum():
        return False
    # The factors' sizes among standardised columns, beside the largest that noise would give.
    standard, none = model.correlations, np.zeros(len(noise))
    gram = _core.centred_product(standard.T, none, none, standard, 1)
    sizes = np.asarray(np.linalg.eigvalsh(gram)[::-1], np.float64)
    shares = noise / np.where(variances > 0, variances, np.inf)
    edge = shares.sum() / p * (1 + math.sqrt(p / len(analysis.factors))) ** 2
    strong = max(int((sizes > 2 * edge).sum()), 1)
    return has_gap(analysis.spectrum if strong == len(sizes) else sizes, strong)
