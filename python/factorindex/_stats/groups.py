"""Sums within groups of samples."""

import numpy as np

from factorindex._base.types import Floats, Integers


def group_sums(rows: Floats, labels: Integers) -> Floats:
    """(k, groups), from (k, n) rows. `labels` numbers each sample's group from 0."""
    return np.array([np.bincount(labels, row) for row in rows], np.float64)
