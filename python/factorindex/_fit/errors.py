"""From each sample's influence to standard errors and p-values that tell one story."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from factorindex import _core
from factorindex._base.records import Fitted
from factorindex._base.types import Floats, Integers
from factorindex._factors.design import Design
from factorindex._fit.dependence import Dependence
from factorindex._stats.groups import group_sums
from factorindex._stats.pvalues import sidak

# No sample or group is taken to pull a fit further towards itself than this.
MOST_LEVERAGE = 0.7


@dataclass(frozen=True, eq=False)
class Errors:
    """Of the directions, (d * q, d * q), and of the effects, (p, d) in the design's units."""

    covariance: Floats
    variances: Floats
    df: float


def standard_errors(
    design: Design, fitted: Fitted, inflation: float, dependence: Dependence, threads: int
) -> Errors:
    """`inflation` is the ratio of the samples to those that the link and covariates leave free."""
    (n, q), labels, count = fitted.factors.shape, dependence.labels, dependence.count
    influence = fitted.influence - fitted.influence.mean(axis=1, keepdims=True)
    parts, scale = influence, np.full(n, math.sqrt(inflation))
    if labels is not None:
        parts = group_sums(influence, labels)
        scale = scale[0] * _for_group_leverage(fitted.factors, parts, labels)
    parts = parts * scale
    influence = influence * (scale if labels is None else scale[labels])
    covariance = np.einsum("kg,lg->kl", parts, parts)
    # A factor that the rows of a group share uses up a whole group's worth of them.
    free = n - design.basis.shape[1] - q - 1
    left = max(free - q * (dependence.x_design_effect - 1), free / 4)
    fitted = replace(fitted, influence=influence)
    variances = _core.effect_variances(design, fitted, left, labels, threads)
    if not np.isfinite(variances).all():
        raise RuntimeError(
            "internal error in factorindex, please report it: a variance is not finite"
        )
    # Satterthwaite's degrees of freedom. With no directions to estimate there is no such term.
    fourth = float(np.square(parts * parts).sum())
    df = 3 * float(np.square(covariance.diagonal()).sum()) / fourth if fourth > 0 else math.inf
    df = min(max(min(df, free), 3.0), (count or n) - 1)
    whole = dependence.inflation * (1.0 if count is None else count / (count - 1))
    return Errors(covariance * whole, variances * whole, df)


def _for_group_leverage(factors: Floats, parts: Floats, labels: Integers) -> Floats:
    """A group pulls the fit towards itself further than its rows do one by one."""
    n, q = factors.shape
    along = np.einsum("nq,aqn->an", factors, parts[:, labels].reshape(-1, q, n))
    together = np.bincount(labels, np.square(along).sum(axis=0))
    together = together / (n * np.square(parts).sum(axis=0) + 1e-300)
    alone = np.bincount(labels, np.einsum("nq,nq->n", factors, factors)) / np.bincount(labels) / n
    return np.asarray(np.maximum((1 - alone) / (1 - np.minimum(together, MOST_LEVERAGE)), 1.0))


def tested(effects: Floats, errors: Errors, association_pvalue: float) -> tuple[Floats, Floats]:
    """The effects' standard errors, and each variable's p-value, by its largest t statistic."""
    d, df, se = effects.shape[1], errors.df, np.sqrt(errors.variances)
    t = np.abs(effects) / np.where(se > 0, se, np.inf)
    # Without association the directions are arbitrary, so no effect can be surer than that is. A
    # smooth minimum keeps the variables in order.
    most = -stdtrit(df, sidak(min(max(association_pvalue, 1e-100), 1 - 1e-9), 1 / d) / 2)
    widening = (1 + np.minimum(t / most, 1e15) ** 16) ** (1 / 16)
    pvalues = sidak(2 * stdtr(df, -(t / widening).max(axis=1)), d)
    return se * widening, np.maximum(pvalues, association_pvalue)
