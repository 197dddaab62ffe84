"""Whether variants change the spread of expression, once their effects on the mean are out.

A shift on one scale is a change of spread on any other, but only along the variants that shift it.
So those variants must show a change on every scale, and all else is tested on one, given them.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.evidence import SMALLEST_PVALUE, Evidence
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.null.space import Space, products
from factorindex.eqtl._analyses.transform import binary_unit, inverse_normal, normal_scores

_MEAN_VARIANTS = 5
# After the lead, a variant enters the mean when z²/2, plus the log of its relative prior, passes.
_ENTRY = 4.0
_FAR_SHARE, _BESIDE_LEAD = 0.02, 150
_RANK_STEPS = 2
# The shares of the level for the variants of the mean, and for the others. What is left is for
# shifts that are too weak to enter the mean.
_MEAN_SHARE, _OTHER_SHARE = 0.1, 0.8
# A gene with a larger p-value has no shift that could pass for spread, so one scale is enough.
_NO_SHIFT = 0.2


class _Mean:
    """The dosages and squared dosages of variants chosen one at a time."""

    def __init__(self, found: Association) -> None:
        self._found = found
        #: Orthonormal and adjusted; and which of them are dosages.
        self.directions = np.zeros((0, len(found.residual)))
        self.is_linear: list[bool] = []
        #: The share of each variant's square that they leave.
        self.left = np.ones(len(found.prior))

        # Only variants that the prior or the lead favours are looked at, as that costs a pass each.
        first, last = np.cumsum(found.prior).searchsorted([_FAR_SHARE, 1 - _FAR_SHARE])
        first = max(min(first, found.lead - _BESIDE_LEAD), 0)
        near = slice(first, max(last, found.lead + _BESIDE_LEAD) + 1)
        correlations, unexplained, j = found.correlations[near], 1.0, found.lead
        log_prior = np.log(found.prior[near] / found.prior.max() + SMALLEST_PVALUE)
        for _ in range(min(_MEAN_VARIANTS, max(found.space.dimension // 16, 1))):
            new = self._add(j)
            overlaps, parts = self.correlations(new, near), new @ found.residual
            self.left[near] -= np.square(overlaps).sum(axis=0)
            correlations = correlations - parts @ overlaps
            unexplained -= float(parts @ parts)
            merits = correlations**2 * (found.space.dimension / 2 / max(unexplained, 1e-12))
            # A near copy of a chosen variant has little left, and is judged by that little.
            merits = merits / np.maximum(self.left[near], 1e-6) + log_prior
            if merits[j := int(merits.argmax())] < _ENTRY:
                break
            j += first

    def correlations(self, vectors: Floats, rows: slice = slice(None)) -> Floats:
        found = self._found
        dosages = found.variants.dosages[found.first : found.end][rows]
        return products(dosages, found.space.pull_back(vectors)) * found.scales[rows]

    def _add(self, j: int) -> Floats:
        dosage = self._found.variants.dosages[self._found.first + j].astype(np.float64)
        before = len(self.directions)
        for power, term in enumerate(self._found.space.adjust(np.array([dosage, dosage**2])), 1):
            term -= self.directions @ term @ self.directions
            if (length := math.sqrt(term @ term)) > 1e-3 / self._found.scales[j]:
                self.directions = np.vstack([self.directions, term / length])
                self.is_linear.append(power == 1)
        return self.directions[before:]


def spread_pvalue(found: Association, model: NullModel, is_normalized: bool) -> float:
    space, mean = found.space, _Mean(found)
    left = 1 - np.einsum("ki,ki->i", space.basis, space.basis) - (mean.directions**2).sum(axis=0)
    # A sample that the mean fits exactly says nothing of the spread.
    used = space.present & (left > 1e-6)
    dimension = space.dimension - len(mean.directions)
    if dimension < 3:
        return math.nan
    sizes = (
        _size_scores(found, values, mean.directions, used, np.sqrt(left[used]))
        for values in _scales(found, model, is_normalized)
    )
    first = next(sizes)

    rest = first - mean.directions @ first @ mean.directions
    scales = np.where(mean.left > 1e-6, np.maximum(mean.left, 1e-6) ** -0.5, 0)
    if not (prior := found.prior * (scales > 0)).any():
        along = (_along(each, mean, space) for each in (first, *sizes))
        return max(along)
    rest /= math.sqrt(rest @ rest)
    correlations = mean.correlations(rest) * (scales / math.sqrt(space.inflation(rest)))
    evidence = Evidence.of(correlations * (prior > 0), dimension)
    elsewhere = _share(found.law.pvalue(evidence.statistic(prior / prior.sum())), _OTHER_SHARE)

    largest = _share(_along(first, mean, space), _MEAN_SHARE)
    while largest < elsewhere and (scores := next(sizes, None)) is not None:
        largest = max(largest, _share(_along(scores, mean, space), _MEAN_SHARE))
    return min(largest, elsewhere)


def _scales(found: Association, model: NullModel, is_normalized: bool) -> Iterator[Floats]:
    """Normal scores, expression as given and its logarithm, each without the hidden factors."""
    gene, values = found.gene, found.gene.expression
    yield found.response if is_normalized else model.without_factors(gene, normal_scores(values))
    if found.pvalue > _NO_SHIFT:
        return
    yield model.without_factors(gene, values / binary_unit(values))
    if np.nanmin(values) > 0:
        yield model.without_factors(gene, np.log(values))


def _size_scores(
    found: Association, values: Floats, directions: Floats, used: Flags, deviations: Floats
) -> Floats:
    """The adjusted normal scores of the residuals' sizes, about a rank-based fit of the mean.

    Under skewed noise, the error of least squares would pass for a change of spread.
    """
    residual = found.space.adjust(values)
    residual, own = (residual - directions @ residual @ directions)[used], directions[:, used]
    ordered, n = np.sort(residual), len(residual)
    # A little under the standard deviation of normal values with these quartiles.
    step = 0.6 * (ordered[3 * n // 4] - ordered[n // 4])
    for _ in range(_RANK_STEPS):
        residual -= step * (own @ inverse_normal(residual[None])[0] @ own)
    ordered = residual[order := np.argsort(residual)]
    sizes = np.abs(residual - (ordered[n // 2] + ordered[(n - 1) // 2]) / 2) / deviations
    # Sizes that are equal but for rounding share their rank.
    of_size, of_value = inverse_normal(np.array([sizes, residual], np.float32).astype(np.float64))
    # The sizes of skewed noise still follow a shift, so the fit's own error adds to their variance.
    # Both curves at once, as the parts of complex numbers.
    both = (of_size + 1j * of_value)[order]
    up, down = np.interp(np.add.outer([step / 2, -step / 2], ordered), ordered, both).sum(axis=1)
    following = (up - down).real / (up - down).imag if up.imag > down.imag else 0.0
    scores = np.zeros(len(used))
    scores[used] = of_size - following * of_value
    return found.space.project(scores)


def _along(scores: Floats, mean: _Mean, space: Space) -> float:
    """The F test of the dosages in the mean."""
    if not scores.any():
        return 1.0
    scores = scores / math.sqrt(scores @ scores)
    parts = mean.directions[mean.is_linear] @ scores
    left = 1 - float(parts @ parts) / space.inflation(scores)
    pvalue = special.betainc((space.dimension - len(parts)) / 2, len(parts) / 2, max(left, 0))
    return max(float(pvalue), SMALLEST_PVALUE)


def _share(pvalue: float, share: float) -> float:
    """Šidák's adjustment, for one of two independent tests that has this share of the level."""
    return -math.expm1(math.log1p(-pvalue) / share) if pvalue < 1 else 1.0
