"""Where an effect lies, allowing for a second one in LD that is too weak to be found.

Such a partner makes a variant that tags both fit better than the causal one. The sum of single
effects takes the effects' places to be independent, so it cannot see that, and its sets are too
sure. Here the partner is summed over exactly.
"""

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.signals import correlations_with, unit_rows

_LIKELIEST, _NEIGHBOURS = 40, 56
# The prior mean of a partner's z²: about the largest that goes unfound.
_PARTNER_SIZE = 16


def allow_for_partner(
    gene: Association, probabilities: Floats, others: Integers, prior: Floats, copies: Integers
) -> Floats:
    """An effect's probabilities, reweighed given the leads of the gene's `others`."""
    leads = unit_rows(gene, np.append(probabilities.argmax(), others))
    example = np.empty(copies.max() + 1, np.int64)
    example[copies] = np.arange(len(copies))
    after, before = (np.asarray(np.bincount(copies, x), float) for x in (probabilities, prior))
    ld = correlations_with(gene, leads[0])[example]
    chosen = np.union1d(_largest(after, _LIKELIEST), _largest(before * ld * ld, _NEIGHBOURS))

    rows = np.vstack([gene.residual, leads[0], unit_rows(gene, example[chosen])])
    if len(others):
        known = leads[1:]
        rows -= rows @ known.T @ np.linalg.pinv(known @ known.T, 1e-8, hermitian=True) @ known
    gram = rows @ rows.T
    left = gram[0, 0] - gram[0, 1] ** 2 / max(gram[1, 1], 1e-10)
    noise = max(left, 1e-10) / max(gene.space.dimension - len(leads), 1)
    products, gram = gram[0, 2:] / np.sqrt(noise), gram[2:, 2:]

    # Entry (j, k) is for the partner k of an effect at j.
    squares = gram.diagonal() + 1e-10
    slopes = gram / squares[:, None]
    spreads = 1 + _PARTNER_SIZE * np.maximum(squares - slopes * gram, 0)
    scores = products - slopes * products[:, None]
    factors = (_PARTNER_SIZE * scores**2 / spreads - np.log(spreads)) / 2
    # A pair belongs to its stronger member, and could have been drawn in either order.
    strength = products**2 / squares
    factors[strength >= strength[:, None]] = -np.inf
    top = factors.max(axis=1, initial=0)
    factors = top + np.log(np.exp(-top) + np.exp(factors - top[:, None]) @ (2 * before[chosen]))

    logs = np.zeros(len(after))
    logs[chosen] = factors
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(probabilities > 1e-100, probabilities, 0)) + logs[copies]
    odds = np.exp(logs - logs.max())
    return np.asarray(odds / odds.sum())


def _largest(values: Floats, count: int) -> Integers:
    top = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return top[values[top] > 0]
