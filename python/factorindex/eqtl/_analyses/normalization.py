"""Makes samples comparable: by their quantiles, or for counts by their sizes."""

import math

import numpy as np

from factorindex import _core
from factorindex._base.types import Flags, Floats

# edgeR's defaults: the shares of the log ratios and of the log abundances cut from each end.
_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05


def quantile_normalize(values: Floats) -> Floats:
    """Give each column the mean distribution of them all. Ties take that of their mean rank."""
    columns = np.ascontiguousarray(values.T)
    grid = np.linspace(0, 1, len(values))
    present = [column[~np.isnan(column)] for column in columns]
    curves = (np.interp(grid, np.linspace(0, 1, len(x)), np.sort(x)) for x in present if len(x))
    target = sum(curves, np.zeros(len(grid))) / sum(len(x) > 0 for x in present)
    for column, x in zip(columns, present, strict=True):
        if len(x):
            table = np.interp(np.linspace(0, 1, 2 * len(x) - 1), grid, target)
            column[~np.isnan(column)] = _core.score_rows(x[None], table)[0]
    return np.ascontiguousarray(columns.T)


def tmm_factors(counts: Floats) -> Floats:
    """The trimmed mean of M-values (Robinson and Oshlack 2010) of each column, as edgeR has it."""
    samples = np.ascontiguousarray(counts[(counts > 0).any(axis=1)].T)
    sizes = samples.sum(axis=1)
    upper = np.quantile(samples, 0.75, axis=1) / sizes
    if np.median(upper) < 1e-20:
        reference = np.sqrt(samples).sum(axis=1).argmax()
    else:
        reference = np.abs(upper - upper.mean()).argmin()
    logs = np.array([_trimmed_mean(sample, samples[reference]) for sample in samples])
    return np.asarray(2 ** (logs - logs.mean()))


def _trimmed_mean(sample: Floats, reference: Floats) -> float:
    size, reference_size = sample.sum(), reference.sum()
    both = (sample > 0) & (reference > 0)
    own, other = sample[both], reference[both]
    # Rounding breaks ties among the ranks, so each step is in edgeR's order, with C's logarithm.
    ratios = _log2((own / size) / (other / reference_size))
    abundances = (_log2(own / size) + _log2(other / reference_size)) / 2
    if not both.any() or np.abs(ratios).max() < 1e-6:
        return 0.0
    variances = (size - own) / size / own + (reference_size - other) / reference_size / other
    kept = _is_central(ratios, _RATIO_TRIM) & _is_central(abundances, _ABUNDANCE_TRIM)
    kept &= variances > 0
    return float(np.average(ratios[kept], weights=1 / variances[kept])) if kept.any() else 0.0


def _log2(values: Floats) -> Floats:
    distinct, places = np.unique(values, return_inverse=True)
    return np.fromiter(map(math.log2, distinct.tolist()), np.float64)[places]


def _is_central(values: Floats, trim: float) -> Flags:
    n = len(values)
    ranks = _core.score_rows(values[None], np.arange(2, 2 * n + 1) / 2)[0]
    return np.asarray((ranks > math.floor(n * trim) + 0.75) & (ranks <= n - math.floor(n * trim)))
