"""Weak factors: those that no gap in the spectrum sets apart, or that are tiny beside the first.

An effect divides each entry of the directions by its factor's size, so the noise of a small factor
can swamp every effect, and which of two like factors comes last is chance. Both steps here weigh a
factor by a smooth function of its eigenvalue, so neither matters.
"""

import math
from dataclasses import replace

import numpy as np

from factorindex._base.records import Fitted
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorAnalysis, factor_cap
from factorindex._factors.units import CLEAR_GAP
from factorindex._fit.search import Search

# Eigenvalues of noise are within a few per cent of the next. Those of smooth data, on which a rule
# runs into its cap, fall by up to five times.
_GAP, _GAP_AT_CAP = 1.5, 10.0
# The range of eigenvalues at which the smallest factor's noise is five times the largest's.
_WIDE_RANGE = 25.0
# A factor that keeps less than this is left out.
_LEAST_KEPT = 0.02
# The share of an index's variance that may be given up for clearer effects, beyond its own error.
_SPARE_VARIANCE = 0.01
# Shrinking stops once the effects are this near to their clearest.
_CLEAR_ENOUGH = 0.9


def has_weak_factors(search: Search, analysis: FactorAnalysis) -> bool:
    """Only the default fit shrinks: a given q, supervision or method is followed to the letter."""
    options, values = search.options, analysis.eigenvalues
    default = options.method == "likelihood" and options.supervision is None
    if (
        not default
        or analysis.rule not in ("ic2", "ratio")
        or len(values) <= (options.n_indices or 1)
    ):
        return False
    return _ends_in_no_gap(analysis) or values[0] > _WIDE_RANGE * values[-1]


def _ends_in_no_gap(analysis: FactorAnalysis) -> bool:
    (n, q), spectrum = analysis.factors.shape, analysis.spectrum
    gap = _GAP_AT_CAP if q >= factor_cap(n) else _GAP
    return len(spectrum) > q and bool(spectrum[q - 1] < gap * spectrum[q])


def with_prior(search: Search, analysis: FactorAnalysis) -> Search:
    """The search, with a normal prior on the directions whose variance falls with the eigenvalue.

    It falls below a cut, which has the best marginal likelihood for a pilot estimate; and again to
    zero at the first eigenvalue that was left out, so that it matters little where q fell.
    """
    if not _ends_in_no_gap(analysis):
        return search
    values, edge = analysis.eigenvalues, analysis.spectrum[analysis.n_factors]
    pilot, information = _pilot(search)
    gaps = np.flatnonzero(values[:-1] >= CLEAR_GAP * values[1:])
    cuts = _geometric(edge, values[gaps[-1] + 1 if len(gaps) else 0], 24)
    shapes = _kept(cuts[:, None], values)
    totals = shapes.sum(axis=1)
    variances = shapes / totals[:, None] + 1 / information
    evidence = -0.5 * (np.log(variances) + pilot**2 / variances).sum(axis=1)
    posterior = np.exp(evidence - evidence.max())
    posterior /= posterior.sum()
    cut = math.exp((np.log(cuts) * posterior).sum())
    precisions = (totals * posterior).sum() * (cut / values) ** 2
    precisions += information / np.maximum((values / edge) ** 2 - 1, 1e-3)
    # Directions have length one, so only differences between the precisions count.
    precisions -= precisions[0]
    used = int((information / (information + precisions) > _LEAST_KEPT).sum())
    used = max(used, search.options.n_indices or 1)
    return replace(search, factors=search.factors[:used], precisions=precisions[:used])


def _pilot(search: Search) -> tuple[Floats, float]:
    """A first direction, and the inverse of the variance of each of its entries."""
    q, n = search.factors.shape
    pilot = np.einsum("qn,n->q", search.factors, search.response.scores) / n
    explained = min(max(float(np.square(pilot).sum()), 1 / n), 1 - 1e-6)
    pilot, gain = pilot / math.sqrt(explained), -n / 2 * math.log1p(-explained)
    if explained < 0.5:
        # A line is blind to a symmetric link.
        curved, its_gain = search.next_index(np.empty((q, 0)))
        if its_gain > gain + q:
            pilot, gain = curved[:, 0], its_gain
    return pilot, (n - q) * math.expm1(2 * gain / n) / search.dependence.design_effect


def steadied(fitted: Fitted, search: Search) -> Fitted:
    """Average the first direction with that of a line in y's scores, each by its precision.

    With many weak factors the likelihood has several peaks, and one row can decide between them.
    The line has one, and gets little weight where the link is far from a line.
    """
    if search.precisions is None:
        return fitted
    (used, n), q = search.factors.shape, len(fitted.directions)
    slopes = np.einsum("qn,n->q", search.factors, search.response.scores) / n
    errors = search.response.scores - np.einsum("q,qn->n", slopes, search.factors)
    leverage = np.einsum("qn,qn->n", search.factors, search.factors) / n
    information = (n - used) * np.square(slopes).sum() / (np.square(errors).mean() + 1e-12)
    kept = information / (information + search.precisions + 1e-300)
    length = math.sqrt(np.square(kept * slopes).sum()) + 1e-300
    line = kept * slopes / length
    parts = (
        search.factors * (kept / (n * length))[:, None] * (errors / (1 - leverage.clip(max=0.7)))
    )
    parts -= line[:, None] * np.einsum("q,qn->n", line, parts)
    own, others = np.square(fitted.influence[:q]).sum(), np.square(parts).sum()
    share = own / (own + others + 1e-300) * min(max(1 - others, 0), 1)
    sign = math.copysign(1, (line * fitted.directions[:used, 0]).sum())
    directions, influence = fitted.directions.copy(), fitted.influence.copy()
    directions[:used, 0] += share * (sign * line - directions[:used, 0])
    influence[:used] += share * (sign * parts - influence[:used])
    return replace(fitted, directions=directions, influence=influence)


def for_effects(fitted: Fitted, analysis: FactorAnalysis) -> Floats:
    """The share of each factor to keep: the most that leaves the effects near their clearest."""
    (n, q), values = fitted.factors.shape, analysis.eigenvalues
    squares, variances = fitted.directions[:, 0] ** 2, np.square(fitted.influence[:q]).sum(axis=1)
    cuts = _geometric(values[-1] / 10, _highest_cut(analysis), 200)
    kept = _kept(cuts[:, None], values)

    def total(terms: Floats) -> Floats:
        return np.asarray(terms.sum(axis=1))

    if _ends_in_no_gap(analysis):
        lost = 1 - total(kept * squares) ** 2 / total(kept**2 * squares) / squares.sum()
        allowed = lost <= _SPARE_VARIANCE + variances.sum()
    else:
        # Every factor is real, so only what is within two standard errors of zero may go.
        allowed = total((1 - kept) ** 2 * (squares - 4 * variances)) <= 0
        if not allowed[0]:
            return np.ones(q)
    # The effects' summed squares, over the noise in them from the directions and the loadings.
    rest = max(analysis.total_variance - float(values.sum()), 0.0)
    weights = kept**2 * (values[0] / values)
    noise = total(weights * (variances + squares * rest / (n * values))) + 1e-300
    clarity = (total(weights * squares) / noise)[: max(np.logical_and.accumulate(allowed).sum(), 1)]
    return np.asarray(kept[np.argmax(clarity >= _CLEAR_ENOUGH * clarity.max())])


def _highest_cut(analysis: FactorAnalysis) -> float:
    """Factors above a clear gap stay whole, if the spectrum below it is flat like noise."""
    values, spectrum, q = analysis.eigenvalues, analysis.spectrum, analysis.n_factors
    steps = len(spectrum) - np.arange(2, q + 1)
    flat = (steps >= 3) & (values[1:] / spectrum[-1] < np.minimum(_GAP**steps, CLEAR_GAP))
    strong = np.flatnonzero(flat & (values[:-1] >= CLEAR_GAP * values[1:]))
    return float(values[strong[-1]] / 6 if len(strong) else values[0])


def shrink(fitted: Fitted, kept: Floats) -> Fitted:
    """The directions times `kept`, made orthonormal again in their order."""
    (q, d), n = fitted.directions.shape, len(fitted.factors)
    directions, triangle = np.linalg.qr(kept[:, None] * fitted.directions)
    signs = np.sign(triangle.diagonal())
    directions, inverse = directions * signs, np.linalg.inv(triangle) * signs
    influence = np.einsum("aqn,ab->bqn", fitted.influence.reshape(d, q, n), inverse) * kept[:, None]
    along = np.einsum("qb,aqn->abn", directions, influence)
    influence -= np.einsum("qb,abn->aqn", directions, along)
    indices = np.einsum("qd,nq->dn", directions, fitted.factors)
    return replace(
        fitted, directions=directions, indices=indices, influence=influence.reshape(-1, n)
    )


def _geometric(first: float, last: float, count: int) -> Floats:
    """`np.geomspace`, at a tenth of its cost."""
    return np.asarray(first * (last / first) ** (np.arange(count) / (count - 1)))


def _kept(cut: Floats, values: Floats) -> Floats:
    return 1 / (1 + (cut / values) ** 2)
