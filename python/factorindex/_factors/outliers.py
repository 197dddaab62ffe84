"""Rows of X so far out that one of them would set a factor."""

from dataclasses import replace

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex._factors.analysis import FactorAnalysis, FactorCount, analyse
from factorindex._factors.design import Design
from factorindex._stats import adjustment

# Such a row holds this share of the variance along some direction among the factors, and is this
# many times as far from the centre as nine rows in ten.
_LEVERAGE, _DISTANCE = 1 / 3, 2.0
# It is pulled in to this many of the other rows' standard deviations along each factor.
_REACH = 3.0
# One such row can hide another.
_ROUNDS = 6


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
        columns = _core.measure_design(x, "X", design.basis, design.scaled, threads)
        design = replace(design, x=x, **columns)
        analysis = analyse(design, n_factors, threads)
        moved.update(rows[excess.any(axis=1)].tolist())
    return design, analysis, tuple(sorted(moved))


def _far_rows(design: Design, analysis: FactorAnalysis) -> Integers:
    (n, q), factors = analysis.factors.shape, analysis.factors
    leverage = np.einsum("nq,nq->n", factors, factors) / n
    # Among few rows, every one has a high leverage.
    high = leverage > min(max(_LEVERAGE, 4 * (q + 3) / n), 0.8)
    if not high.any() or n - design.basis.shape[1] < 2 * q + 10:
        return np.empty(0, dtype=np.int64)
    shares = analysis.variance_shares
    squares = np.einsum("nq,nq,q->n", factors, factors, shares) + max(1 - shares.sum(), 0)
    return np.flatnonzero(high & (squares > _DISTANCE**2 * np.quantile(squares, 0.9)))


def _excess(design: Design, analysis: FactorAnalysis, rows: Integers) -> Floats:
    """How far each of the rows lies beyond the reach of the others, along each factor."""
    factors, others = analysis.factors, np.ones(len(design.x), dtype=bool)
    others[rows] = False
    without = adjustment.on_rows(design.basis, others)
    slopes = adjustment.coordinates(without.basis, factors[others].T)
    expected = np.einsum("rc,qc->rq", without.extend(design.basis[rows]), slopes)
    gaps = factors[rows] - factors[others].mean(axis=0) - expected
    rest = without.residuals(factors[others].T)
    reach = _REACH * rest.std(axis=1)
    excess: Floats = gaps - gaps.clip(-reach, reach)
    # A row that alone has some variable, such as a rare category, is all that is known of it.
    spreads = np.linalg.svd(rest * np.sqrt(analysis.eigenvalues)[:, None], compute_uv=False)
    return excess if spreads[-1] > 1e-12 * spreads[0] else np.zeros_like(excess)
