"""The fitted index model: its estimates and their errors, with nothing to predict y."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from factorindex._base.records import Model
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Integers
from factorindex._factors.projection import Projection
from factorindex._fit.bandwidths import BandwidthSearch
from factorindex._fit.search import Candidate
from factorindex._stats.pvalues import check_level, sidak, significant


@dataclass(frozen=True, eq=False)
class Choices:
    """What a fit chose, and the criteria behind each choice.

    Attributes
    ----------
    factor_rule, spectrum, total_variance, factor_criterion
        `FactorAnalysis.rule`, `.spectrum`, `.total_variance` and `.criterion`, which chose q.
    candidates : tuple of Candidate
        The numbers of indices and the densities compared, with their criteria.
    density : str
        "ranks" or "adjusted"; see `Candidate`.
    bandwidths : tuple of float
        Those that the directions were solved with: one for each index and then the response's, or
        that of the errors alone for "adjusted". The moment methods have none.
    bandwidth_search : BandwidthSearch or None
        The cross-validation of the density, if there was one.
    supervision : float
        The strength of the supervised step; 0 if there was none.
    scale : bool
    n_covariates : int
        The rank of the covariates.
    dependence : tuple of str
        Why rows were grouped: any of "given", "copies" and "serial".
    n_groups : int or None
    outliers : tuple of int
        The rows of X that were pulled in, since each would have set a factor.
    shrinkage : (q,) array or None
        The share of each factor that the directions keep, if some factors are weak.
    """

    factor_rule: str
    spectrum: Floats
    total_variance: float
    factor_criterion: Floats
    candidates: tuple[Candidate, ...]
    density: str
    bandwidths: tuple[float, ...]
    bandwidth_search: BandwidthSearch | None
    supervision: float
    scale: bool
    n_covariates: int
    dependence: tuple[str, ...] = ()
    n_groups: int | None = None
    outliers: tuple[int, ...] = ()
    shrinkage: Floats | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """Each training sample's indices and y."""

    # (d, n), signed as the solver found them; `signs` takes the fit's indices to these.
    indices: Floats
    signs: Floats
    # y, less the covariates' part, is ``centre + unit * values``.
    centre: float
    unit: float
    values: Floats
    # Each row's group, and the prior on the directions; see `Sample`.
    groups: Integers | None = None
    precisions: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False)
class IndexModel:
    """What `estimate` gives. `Fit` describes the fields, and adds prediction."""

    method: str
    factors: Floats
    loadings: Floats
    directions: Floats
    directions_cov: Floats
    effects: Floats
    effects_se: Floats
    pvalues: Floats
    df: float
    association_pvalue: float
    log_likelihood: float
    converged: bool
    n_iterations: int
    choices: Choices
    feature_names: tuple[str, ...] | None
    _training: Training
    _projection: Projection
    _model: Model
    # A version 1 file keeps the intervals that it was saved with.
    _version_1_intervals: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        _freeze(self)

    @property
    def n_samples(self) -> int:
        return len(self.factors)

    @property
    def n_factors(self) -> int:
        return int(self.directions.shape[0])

    @property
    def n_indices(self) -> int:
        return int(self.directions.shape[1])

    @property
    def indices(self) -> Floats:
        """The (n, d) indices of the training samples, as `transform` gives them."""
        if self.choices.shrinkage is not None:
            return np.asarray(np.einsum("nq,qd->nd", self.factors, self.directions))
        return self._training.indices.T * self._training.signs

    @property
    def response(self) -> Floats:
        """The training y, less the covariates' part."""
        return self._training.centre + self._training.unit * self._training.values

    @property
    def paper_directions(self) -> Floats:
        """The same subspace in the paper's form: the identity above a free (q - d, d) block.

        Its entries are huge where the first d factors have almost no effect.
        """
        d = self.n_indices
        try:
            free = np.linalg.solve(self.directions[:d].T, self.directions[d:].T).T
        except np.linalg.LinAlgError:
            raise ValueError(
                f"the first {d} factors do not span the indices, so the paper's form does not "
                "exist; use directions"
            ) from None
        return np.vstack([np.eye(d), free])

    def transform(self, X: Any, *, covariates: Any = None, n_threads: int | None = None) -> Floats:
        """Return the (m, d) indices of new rows."""
        return self._projection.apply(X, covariates, thread_count(n_threads))[0]

    def conf_int(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of each effect's interval, both (p, d).

        A variable has an interval that excludes zero exactly when its p-value is under
        ``1 - level``. So with several indices, a variable's intervals hold all at once.

        Removing c covariates from n samples shrinks the spread of an index, which is the unit of
        its effects. So an interval leans towards zero, by the factor ``sqrt(1 - c / n)``.
        """
        alpha, sizes = 1 - check_level(level, "level"), np.abs(self.effects)
        lean = math.sqrt(1 - self.choices.n_covariates / self.n_samples)
        if self._version_1_intervals:
            half = stdtrit(self.df, (1 + level) / 2) * self.effects_se
            return lean * self.effects - half, lean * self.effects + half
        half = -stdtrit(self.df, sidak(alpha, 1 / self.n_indices) / 2) * self.effects_se
        near, far = lean * (sizes - half), np.maximum(lean * sizes + half, sizes)
        return np.where(self.effects < 0, -far, near), np.where(self.effects < 0, -near, far)

    def select(
        self, alpha: float = 0.05, correction: Literal["bonferroni", "bh"] = "bonferroni"
    ) -> Integers:
        """Return the columns of the significant variables, in increasing order.

        "bonferroni" holds the family-wise error at `alpha`, and "bh" (Benjamini and Hochberg) the
        false discovery rate.
        """
        return significant(self.pvalues, alpha, correction)


def _freeze(value: object) -> None:
    for each in vars(value).values():
        if isinstance(each, np.ndarray):
            each.setflags(write=False)
        elif hasattr(each, "__dataclass_fields__"):
            _freeze(each)
