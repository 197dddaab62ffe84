"""The fitted index model: its estimates and their errors, with nothing to predict y."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from factorindex._base.records import Model
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Integers
from factorindex._factors.projection import Projection
from factorindex._fit.bandwidths import BandwidthSearch
from factorindex._fit.search import Candidate
from factorindex._stats.pvalues import check_level, significant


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
        return self._training.indices.T * self._training.signs

    @property
    def response(self) -> Floats:
        """The training y, less the covariates' part."""
        return self._training.centre + self._training.unit * self._training.values

    @property
    def _centre(self) -> Floats:
        return self.effects * math.sqrt(1 - self.choices.n_covariates / self.n_samples)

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

        Removing c covariates from n samples shrinks the spread of an index, which is the unit of
        its effects. So the intervals are centred on ``effects * sqrt(1 - c / n)``.
        """
        half = stdtrit(self.df, (1 + check_level(level, "level")) / 2) * self.effects_se
        return self._centre - half, self._centre + half

    def select(
        self, alpha: float = 0.05, correction: Literal["bonferroni", "bh"] = "bonferroni"
    ) -> Integers:
        """Return the columns of the significant variables, in increasing order.

        "bonferroni" holds the family-wise error at `alpha`, and "bh" (Benjamini and Hochberg) the
        false discovery rate.
        """
        return significant(self.pvalues, alpha, correction)


def _freeze(value: object) -> None:
    for field in vars(value).values():
        if isinstance(field, np.ndarray):
            field.setflags(write=False)
        elif dataclasses.is_dataclass(field):
            _freeze(field)
