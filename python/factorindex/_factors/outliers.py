"""Rows of X so far out that one of them would set a factor."""

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex._factors.analysis import FactorAnalysis, FactorCount, analyse
from factorindex._factors.design import Design
from factorindex._stats import adjustment

# Such a row holds this share of the variance along some direction among the factors, and is this
# many times as far from the centre as nine rows in ten.
_LEVERAGE, _DISTANCE = 0.3, 2.0
# Or, however near, it holds this share of a factor; or the second share with two other rows.
_OWN_FACTOR, _SHARED_FACTOR = 0.6, 0.85
# It is pulled in to this many of the other rows' standard deviations along each factor. A row
# that was ten times as far out as that is taken for an error, and is pulled in to one.
_REACH = 3.0
# One such row can hide another.
_ROUNDS = 8


def bounded_factors(
    design: Design, n_factors: FactorCount, threads: int
) -> tuple[Design, FactorAnalysis, tuple[int, ...]]:
    """The design with such rows pulled in, its factors, and those rows. With any, X is copied."""
    analysis = analyse(design, n_factors, threads)
    given, moved = design.x, set[int]()
    for _ in range(_ROUNDS):
        rows = _far_rows(design, analysis)
        if not len(rows) or not (excess := _excess(design, analysis, rows)).any():
            break
        x = design.x
        if x is given:
            x = given.astype(np.float32 if given.dtype.kind == "i" else given.dtype, order="K")
        x[rows] -= np.einsum("rq,pq->rp", excess, analysis.loadings) * design.scale
        design = design.measured(x, design.scaled, threads)
        analysis = analyse(design, n_factors, threads)
        moved.update(rows[excess.any(axis=1)].tolist())
    return design, analysis, tuple(sorted(moved))


def _far_rows(design: Design, analysis: FactorAnalysis) -> Integers:
    (n, q), factors = analysis.factors.shape, analysis.factors
    leverage = np.einsum("nq,nq->n", factors, factors) / n
    # Among few rows, every one has a high leverage.
    high = leverage > min(max(_LEVERAGE, 4 * (q + 3) / n), 0.8)
    if leverage.max() < _SHARED_FACTOR / 3 or n - design.basis.shape[1] < 2 * q + 10:
        return np.empty(0, dtype=np.int64)
    shares = analysis.variance_shares
    squares = np.einsum("nq,nq,q->n", factors, factors, shares) + max(1 - shares.sum(), 0)
    # `np.quantile`, at a fraction of its cost.
    far = squares > _DISTANCE**2 * np.interp(0.9 * (n - 1), np.arange(n), np.sort(squares))
    # Where every column is kept, a factor is only a column, and a rare value no outlier.
    return np.flatnonzero((high & far) | (analysis.rule != "all" and _owners(factors)))


def _owners(factors: Floats) -> Flags:
    shares = np.square(factors) / len(factors)
    top = np.partition(shares, -3, axis=0)[-3:]
    shared = (top.sum(axis=0) > _SHARED_FACTOR) & (shares >= top.min(axis=0).clip(0.1))
    return np.asarray(((shares > _OWN_FACTOR) | (shared & (len(factors) >= 40))).any(axis=1))


def _excess(design: Design, analysis: FactorAnalysis, rows: Integers) -> Floats:
    """How far each of the rows lies beyond the reach of the others, along each factor."""
    factors, others = analysis.factors, np.ones(len(design.x), dtype=bool)
    others[rows] = False
    without = adjustment.on_rows(design.basis, others)
    slopes = adjustment.coordinates(without.basis, factors[others].T)
    expected = np.einsum("rc,qc->rq", without.extend(design.basis[rows]), slopes)
    gaps = factors[rows] - factors[others].mean(axis=0) - expected
    rest = without.residuals(factors[others].T)
    spread = rest.std(axis=1)
    absurd = (np.abs(gaps) > 10 * _REACH * spread).any(axis=1, keepdims=True)
    reach = np.where(absurd, 1.0, _REACH) * spread
    excess: Floats = gaps - gaps.clip(-reach, reach)
    # A row that alone has some variable, such as a rare category, is all that is known of it.
    return excess if _has_full_rank(rest, analysis.eigenvalues) else np.zeros_like(excess)


def _has_full_rank(factors: Floats, eigenvalues: Floats) -> bool:
    """Whether (q, n) factors, each at its size in X, span q dimensions beyond X's rounding."""
    # An SVD of the whole would wake BLAS's threads.
    square = adjustment.coordinates(adjustment.adjust(factors.T).basis, factors)
    spreads = np.linalg.svd(square * np.sqrt(eigenvalues)[:, None], compute_uv=False)
    return len(spreads) == len(factors) and bool(spreads[-1] > 1e-12 * spreads[0])
