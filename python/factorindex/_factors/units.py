"""Whether columns of like sizes are in different units all the same, as their factors show it.

A unit multiplies a column's signal and its noise alike. In one unit, the two are unrelated.
"""

import math

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorAnalysis
from factorindex._factors.design import Design

# Units count once they add half again to the noise in the factors.
_INFLATION = 1.5
# An eigenvalue this many times the next marks the end of the factors.
_GAP = 4.0


def has_gap(spectrum: Floats, q: int) -> bool:
    """Without one, signal is as likely to lie in the next factors as in the last."""
    return len(spectrum) <= q or bool(spectrum[q - 1] >= _GAP * spectrum[q])


def units_blur_factors(design: Design, analysis: FactorAnalysis) -> bool:
    """Whether X is a few clear factors, whose largest columns are also the noisiest.

    Where factors shade into single variables, as in expression, a column's size says how much it
    is worth, and so has to stay.
    """
    if design.scaled or analysis.rule == "all":
        return False
    unit = design.deviation.max()
    squares, variances = np.square(analysis.loadings / unit), np.square(design.deviation / unit)
    # A large column can be a factor by itself, so its noise is what the others leave of it.
    leverage = np.einsum("pq,q->p", squares, 1 / np.einsum("pq->q", squares))
    rest = np.maximum(variances - np.einsum("pq->p", squares), 0)
    noise = np.minimum(rest / np.maximum(1 - leverage, 1e-9) ** 2, variances)
    signal, p = variances - noise, int(np.count_nonzero(variances))
    if p * (signal * noise).sum() <= _INFLATION * signal.sum() * noise.sum():
        return False
    # The factors' sizes among standardised columns, beside the largest that noise would give.
    weights = 1 / np.where(variances > 0, variances, np.inf)
    standard, none = analysis.loadings * (np.sqrt(weights) / unit)[:, None], np.zeros(len(weights))
    gram = _core.centred_product(standard.T, none, none, standard, 1)
    sizes = np.asarray(np.linalg.eigvalsh(gram)[::-1], np.float64)
    edge = (noise * weights).sum() / p * (1 + math.sqrt(p / len(design.x))) ** 2
    strong = max(int((sizes > 2 * edge).sum()), 1)
    return has_gap(analysis.spectrum if strong == len(sizes) else sizes, strong)
