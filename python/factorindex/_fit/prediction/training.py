"""From the evidence to a predictor: the mean, and then the distribution of its held-out errors."""

import math

import numpy as np

from factorindex._base.types import Floats
from factorindex._fit.prediction.discrete import fit_discrete
from factorindex._fit.prediction.errors import fit_errors
from factorindex._fit.prediction.evidence import Evidence, is_count
from factorindex._fit.prediction.local import fit_local
from factorindex._fit.prediction.mean import Features, Mean
from factorindex._fit.prediction.novelty import fit_novelty
from factorindex._fit.prediction.parts import Parts, line_bounds, r_squared
from factorindex._fit.prediction.predictor import Continuous, Predictor, Score, spread_inputs
from factorindex._fit.prediction.surface import Prior, fit_surface

_SPREAD = Prior(knots=24, length=2.0, free_terms=False, free_line=False)


def train(evidence: Evidence) -> Predictor:
    parts, y = Parts(evidence), evidence.y
    line, lines = parts.best_line()
    rows, unseen = parts.features(line)
    mean, blend, held_out = parts.mean(rows, unseen)
    columns = [evidence.index.weights, line.coefficients]
    if evidence.remainder and evidence.remainder.direct:
        columns.append(evidence.remainder.direct.coefficients)
    is_discrete = evidence.kind != "continuous"
    return Predictor(
        centre=evidence.centre,
        unit=evidence.unit,
        weights=np.column_stack(columns),
        limits=evidence.limits,
        line=np.r_[line.intercept, line.slopes],
        line_bounds=line_bounds(y),
        mean=mean,
        continuous=None if is_discrete else _continuous(evidence, mean, unseen, blend),
        discrete=fit_discrete(evidence.values, blend, evidence.folds) if is_discrete else None,
        novelty=fit_novelty(evidence.factors, evidence.covariates, evidence.squares),
        cv_r2=r_squared(blend, y),
        scores=_scores(mean, held_out, lines, y, bool(rows.direct.size)),
    )


def _continuous(evidence: Evidence, mean: Mean, unseen: Features, blend: Floats) -> Continuous:
    leverage = np.einsum("ic,ic->i", unseen.covariates, unseen.covariates) / len(blend)
    # The errors as they would be with the covariates' slopes known. New rows add their own share.
    errors = (evidence.y - blend) * np.sqrt(np.maximum(1 - leverage, 0.05))
    inputs, sizes = spread_inputs(mean, unseen, blend, evidence.threads), np.abs(errors) + 1e-9
    spread, held_out = fit_surface(
        inputs, inputs, sizes, "gamma", _SPREAD, evidence.folds, evidence.threads
    )
    least = 0.0 if is_count(evidence.values) else -math.inf
    shape, local = fit_errors(errors / held_out, evidence.folds), None
    # The fit itself found no one shape of error in y, or did not look for one.
    if mean.index and evidence.index.model.kind != "adjusted":
        other, score = fit_local(unseen.indices, evidence.y, evidence.folds, evidence.threads)
        if score > shape.log_score(errors / held_out) - float(np.log(held_out).mean()):
            local = other
    return Continuous(spread, shape, least, local)


def _scores(
    mean: Mean,
    held_out: dict[str, Floats],
    lines: dict[str, tuple[Floats, float]],
    y: Floats,
    has_direct: bool,
) -> tuple[Score, ...]:
    """The parts as a user knows them, each with the R² of its best form."""
    weights = dict(zip(mean.names, map(float, mean.weights), strict=True))
    also = " and direct effects" * has_direct
    scores = []
    for name, forms in (("index model", ("curve", "index", "outer")), ("all factors", ("kernel",))):
        if found := [form for form in forms if form in weights]:
            best = max(r_squared(held_out[form], y) for form in found)
            scores.append(Score(name + also, best, sum(weights[form] for form in found)))
    share = weights.get("linear", 0.0) + weights.get("link", 0.0)
    for name, (values, weight) in lines.items():
        scores.append(Score(name, r_squared(values, y), share * float(weight)))
    return tuple(scores)
