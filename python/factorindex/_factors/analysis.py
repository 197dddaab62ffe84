"""The factor step: a few latent factors of X, and the choice of their number."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from factorindex import _core
from factorindex._base.checks import check_count, read_only
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats
from factorindex._factors.design import Design, make_design

FactorCount: TypeAlias = int | float | Literal["auto", "ic2", "ratio"]

MAX_FACTORS = 2000
# A share of the variance can call for every eigenvalue.
MAX_SIDE_FOR_SHARE = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class FactorAnalysis:
    """The leading factors of X, which is centred, and scaled and free of covariates if asked.

    Attributes
    ----------
    factors : (n, q) array
        H, with ``H.T @ H / n`` the identity.
    loadings : (p, q) array
        ``X.T @ H / n``. The largest loading of each factor is positive.
    eigenvalues : (q,) array
        The largest eigenvalues of ``X @ X.T / (n * p)``, in decreasing order.
    total_variance : float
        The sum of all the eigenvalues, which is the mean variance of a column.
    rule : str
        What chose q: "given", "ic2", "ratio", "share", or "all" where X has so few columns that
        "auto" keeps them all.
    spectrum : array
        For a scree plot: `eigenvalues` and, if a rule chose q, the next few, which may be a few
        per cent low.
    criterion : array
        The rule's criterion for 1, 2, ... factors, as far as `spectrum` goes: IC2, the ratio of an
        eigenvalue to the next, or the share of the variance. Empty for "given" and "all".
    feature_names : tuple of str, or None
        The names of X's columns, if it had any.
    """

    factors: Floats
    loadings: Floats
    eigenvalues: Floats
    total_variance: float
    rule: str
    spectrum: Floats
    criterion: Floats
    feature_names: tuple[str, ...] | None

    def __post_init__(self) -> None:
        read_only(self.factors, self.loadings, self.eigenvalues, self.spectrum, self.criterion)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @property
    def n_factors(self) -> int:
        """q, the number of factors."""
        return len(self.eigenvalues)

    @property
    def variance_shares(self) -> Floats:
        """Each factor's share of the variance of X."""
        return self.eigenvalues / self.total_variance

    def __repr__(self) -> str:
        return (
            f"<FactorAnalysis: {self.n_factors} factor{'s' * (self.n_factors != 1)} ({self.rule}) "
            f"with {self.variance_shares.sum():.1%} of the variance of {len(self.factors)} "
            f"samples and {len(self.loadings)} variables>"
        )


def factor_analysis(
    X: Any,
    n_factors: FactorCount = "auto",
    *,
    covariates: Any = None,
    scale: bool = False,
    n_threads: int | None = None,
) -> FactorAnalysis:
    """Find the leading factors of X by principal components.

    Parameters
    ----------
    X : (n, p) array or data frame
        One row for each sample. Large float64, float32 and int8 arrays are never copied.
    n_factors : int, float, "auto", "ic2" or "ratio"
        A count; or a share of the variance to keep, such as 0.9; or a rule. "ic2" minimises Bai
        and Ng's criterion, and "ratio" maximises the ratio of an eigenvalue to the next, both up
        to a cap of at most 30. "auto" is "ic2", but keeps every column if p is within the cap.
    covariates : (n,) or (n, c) array or data frame, optional
        Projected out of every column of X first.
    scale : bool
        Whether to give each column unit variance, once the covariates are removed.
    n_threads : int, optional
        By default, as many as the process may use. Every count gives the same bits.

    Examples
    --------
    >>> import factorindex as fi
    >>> fi.factor_analysis(fi.datasets.paper_design(rng=0).X).n_factors
    6
    """
    threads = thread_count(n_threads)
    return analyse(make_design(X, covariates, scale, threads), n_factors, threads)


def analyse(
    design: Design, n_factors: FactorCount, threads: int, max_factors: int | None = None
) -> FactorAnalysis:
    """`factor_analysis` of a design that is ready, cut short at `max_factors`."""
    rule, limit = _rule(design, n_factors)
    found = _core.find_factors(design, rule, limit, threads)
    factors, loadings, spectrum = found["factors"], found["loadings"], found["spectrum"]
    total, criterion = found["total"], found["criterion"]
    if factors.shape[1] == 0:
        why = "is constant" + (" or explained by the covariates" if design.basis.size else "")
        raise ValueError(f"every column of X {why}, so it has no factors; pass columns that vary")
    factors, loadings = (np.ascontiguousarray(a[:, :max_factors]) for a in (factors, loadings))
    eigenvalues = spectrum[: factors.shape[1]]
    return FactorAnalysis(
        factors, loadings, eigenvalues, total, rule, spectrum, criterion, design.names
    )


def factor_cap(n: int) -> int:
    """The most factors that a rule may choose from n samples.

    Ten samples for each factor, as a regression on them needs; but up to twelve factors on as
    few as three samples each, since smooth data holds its signal that far down.
    """
    return max(1, min(30, max(n // 10, min(12, n // 3))))


def _rule(design: Design, n_factors: object) -> tuple[str, float]:
    n, p = design.x.shape
    if isinstance(n_factors, str) and n_factors in ("auto", "ic2", "ratio"):
        cap = factor_cap(n - design.basis.shape[1])
        varying = int(np.count_nonzero(design.deviation))
        if n_factors == "auto" and varying <= cap:
            return "all", varying
        # With no variance left over, either criterion would always choose the last factor.
        return "ratio" if n_factors == "ratio" else "ic2", max(1, min(cap, varying - 1))
    if isinstance(n_factors, numbers.Integral):
        q = check_count(n_factors, "n_factors", most=MAX_FACTORS)
        return "given", q
    if not isinstance(n_factors, numbers.Real) or not 0 < float(n_factors) < 1:
        error = ValueError if isinstance(n_factors, str | numbers.Real) else TypeError
        raise error(
            'n_factors must be a whole number, a share of the variance between 0 and 1, "auto", '
            f'"ic2" or "ratio", not {n_factors!r}'
        )
    if min(n, p) > MAX_SIDE_FOR_SHARE:
        raise ValueError(
            f"a share of the variance needs at most {MAX_SIDE_FOR_SHARE:,} rows or columns, but X "
            f"has shape {(n, p)}; give n_factors as a whole number"
        )
    return "share", float(n_factors)


def for_fewer_samples(analysis: FactorAnalysis, samples: float) -> FactorAnalysis:
    """Keep the factors that IC2 would choose from rows worth this many independent samples.

    Noise that the rows of a group share would otherwise make a factor of each group.
    """
    p, values = len(analysis.loadings), analysis.eigenvalues[: factor_cap(round(samples))]
    if analysis.rule != "ic2":
        return analysis
    tails = np.maximum(analysis.total_variance - values.cumsum(), np.finfo(float).tiny)
    penalty = (samples + p) / (samples * p) * math.log(min(samples, p))
    criterion = np.log(tails) + penalty * np.arange(1, len(values) + 1)
    if (q := int(criterion.argmin()) + 1) == analysis.n_factors:
        return analysis
    factors, loadings = (a[:, :q].copy() for a in (analysis.factors, analysis.loadings))
    return replace(
        analysis, factors=factors, loadings=loadings, eigenvalues=values[:q], criterion=criterion
    )
