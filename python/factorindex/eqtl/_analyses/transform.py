"""Normal scores, and the removal of covariates."""

import functools

import numpy as np
from scipy import special

from factorindex import _core
from factorindex._base.types import Floats
from factorindex._stats.adjustment import adjust


@functools.lru_cache(maxsize=8)
def score_table(n: int) -> Floats:
    """Φ⁻¹(rank / (n + 1)) for the ranks 1, 1½, 2, … n."""
    return np.asarray(special.ndtri(np.arange(2, 2 * n + 1) / (2 * n + 2)))


def inverse_normal(rows: Floats) -> Floats:
    """The normal scores of each row. Ties share the score of their mean rank."""
    return _core.score_rows(rows, score_table(rows.shape[1]))


def covariate_basis(covariates: Floats) -> Floats:
    """Orthonormal rows that span the intercept, which comes first, and the (n, c) covariates."""
    return adjust(covariates).rows
