"""All that a predictor is trained on, gathered while X is at hand."""

import math
from dataclasses import dataclass

import numpy as np

from factorindex import _core
from factorindex._base.records import Model
from factorindex._base.types import Floats
from factorindex._factors.design import Design
from factorindex._factors.factor_model import FactorModel
from factorindex._factors.units import has_gap
from factorindex._fit.estimate import Estimate
from factorindex._fit.inference import Pulls
from factorindex._fit.prediction.curves import location_and_spread
from factorindex._fit.prediction.folds import Folds, make_folds
from factorindex._fit.prediction.remainder import Remainder, RemainderProblem
from factorindex._fit.prediction.remainder_test import remainder_test
from factorindex._stats.ranks import rank
from factorindex._stats.wild import winsorize_wild

# A remainder is sought at the usual level, and the held-out errors then judge it. They cannot judge
# the indices so well, which were sought on all the rows; so those have to be beyond doubt.
_LEVEL, CLEAR = 0.05, 0.01
# A far value of y is no error if it is within this many spreads of the curve.
_FAR = 6.0


@dataclass(frozen=True, eq=False)
class IndexFit:
    """The index model, as far as it takes to leave rows out of it."""

    model: Model
    pulls: Pulls
    # y as that model saw it; and the (d, n) indices that new rows like these would have, which
    # owe nothing to the supervised step, signed as the solver's.
    response: Floats
    plain_indices: Floats
    # (n, d) and (p, d), signed as the fit's; `signs` takes them to the solver's.
    indices: Floats
    weights: Floats
    signs: Floats
    # The curve m, times the second and plus the first, is on the scale of `Evidence.y`.
    to_y: tuple[float, float]
    # Whether the association test, or the likelihood, shows that y depends on the indices.
    is_found: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    # y as given; and less `centre`, over `unit`, with any wild value brought in.
    values: Floats
    y: Floats
    centre: float
    unit: float
    # "binary", "discrete" or "continuous".
    kind: str
    folds: Folds
    # (n, c) and (n, q), with unit variance; and each row's squared distance from the factors.
    covariates: Floats
    factors: Floats
    squares: Floats | None
    factor_model: FactorModel
    limits: Floats
    index: IndexFit
    remainder_pvalue: float
    remainder: Remainder | None
    threads: int


def gather(
    design: Design, model: FactorModel, factors: Floats, y: Floats, found: Estimate, threads: int
) -> Evidence:
    response, kind = found.response, _kind(y)
    folds, errors = (
        make_folds(factors[:, 0], response.scores, found.labels),
        _index_errors(found, threads),
    )
    excess = (response.values - winsorize_wild(response.values)) * (kind != "binary")
    if found.solution.model.kind == "adjusted":
        excess[np.abs(errors) < _FAR] = 0
    ordinary = y - response.unit * excess
    centre, unit = _scale(ordinary, kind)
    scaled = (ordinary - centre) / unit
    test = remainder_test(design, model, factors, errors, folds, threads)
    remainder = squares = None
    if model.has_noise:
        squares = model.residual_squares(design.x, design.basis, factors, design.missing, threads)
        is_clear = has_gap(found.model.choices.spectrum, factors.shape[1])
        if test.pvalue <= _LEVEL or not is_clear:
            problem = RemainderProblem(design, model, factors, scaled, folds, threads)
            left = _unexplained(found, response.values - excess, threads)
            remainder = problem.solve(left * (response.unit / unit), is_clear, test)
    return Evidence(
        values=y,
        y=scaled,
        centre=centre,
        unit=unit,
        kind=kind,
        folds=folds,
        covariates=design.basis * math.sqrt(len(y)),
        factors=factors,
        squares=squares,
        factor_model=model,
        # No training value can be more than √n standard deviations out.
        limits=design.spread * math.sqrt(max(len(y), 100)),
        index=_index_fit(found, folds, ((response.centre - centre) / unit, response.unit / unit)),
        remainder_pvalue=test.pvalue,
        remainder=remainder,
        threads=threads,
    )


def _index_fit(found: Estimate, folds: Folds, to_y: tuple[float, float]) -> IndexFit:
    solution, factors = found.solution, found.sample.factors
    directions = np.einsum("dn,qn->dq", solution.indices, factors) / factors.shape[1]
    # The likelihood sees links that the test does not, but counts every row of a group.
    gain = found.draft.candidate.criterion * folds.independent / len(folds.groups)
    is_clear = gain - found.draft.directions.size > -math.log(CLEAR)
    return IndexFit(
        model=solution.model,
        pulls=solution.pulls,
        response=found.sample.response,
        plain_indices=np.einsum("dq,qn->dn", directions, factors),
        indices=solution.indices.T * solution.signs,
        weights=solution.index_weights,
        signs=solution.signs,
        to_y=to_y,
        is_found=found.model.association_pvalue <= CLEAR or is_clear,
    )


def _kind(y: Floats) -> str:
    ranking = rank(y)
    if len(ranking.levels) == 2:
        return "binary"
    return "discrete" if ranking.is_discrete else "continuous"


def is_count(y: Floats) -> bool:
    return bool(y.min() >= 0 and y.max() < 2**50 and (y == y.round()).all())


def _scale(y: Floats, kind: str) -> tuple[float, float]:
    low, width = float(y.min()), float(np.ptp(y))
    if kind == "binary":
        return low, width
    shares = (y - low) / width
    return low + width * float(shares.mean()), width * float(shares.std())


def _index_errors(found: Estimate, threads: int) -> Floats:
    """What the index model leaves of y, with about the same spread everywhere."""
    if (residuals := found.solution.model.residuals) is not None:
        return np.asarray(residuals[0])
    return found.response.scores - _smoothed(found, found.response.scores, threads)


def _unexplained(found: Estimate, values: Floats, threads: int) -> Floats:
    """The same on the scale of the response's values."""
    solution = found.solution
    if solution.model.kind == "adjusted":
        return values - location_and_spread(solution.model.curves, solution.indices, threads)[0]
    return values - _smoothed(found, values, threads)


def _smoothed(found: Estimate, values: Floats, threads: int) -> Floats:
    indices, widths = found.solution.indices, np.array(found.draft.smoothing[:-1])
    return _core.local_linear(indices, values, indices, widths, threads)
