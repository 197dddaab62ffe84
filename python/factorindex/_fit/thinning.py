"""A part of the samples, for the steps that gain little from more."""

import numpy as np

from factorindex._base.records import Sample


def thinned(sample: Sample, most: int) -> Sample:
    """At most so many samples, evenly spaced in y and the same for any order of the rows."""
    n, groups = len(sample.response), sample.groups
    if n <= most:
        return sample
    rows = np.lexsort((sample.factors[0].round(6), sample.response))[:: -(-n // most)]
    if groups is not None:
        groups = np.unique(groups[rows], return_inverse=True)[1]
    return Sample(
        sample.factors.take(rows, axis=1), sample.response[rows], groups, sample.precisions
    )
