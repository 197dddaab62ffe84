"""The result of a fit."""

import dataclasses
import math
import numbers
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from factorindex._base.checks import check_vector
from factorindex._base.labels import row_labels
from factorindex._base.records import Model
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Integers, Seed
from factorindex._factors.projection import Projection
from factorindex._fit.bandwidths import BandwidthSearch
from factorindex._fit.bootstrap import Bootstrap, resample
from factorindex._fit.prediction.link import Link
from factorindex._fit.search import Candidate
from factorindex._fit.storage.file import PathLike, write
from factorindex._fit.summary import Summary, summarize
from factorindex._fit.table import Columns, effects_table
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


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. It keeps no reference to X.

    Attributes
    ----------
    method : str
    factors : (n, q) array
        H, with ``H.T @ H / n`` the identity.
    loadings : (p, q) array
        B, of X as it was centred, and scaled if asked; ``B.T @ B`` is diagonal and decreasing.
    directions : (q, d) array
        β, orthonormal. Each index rises with the ranks of y.
    directions_cov : (d * q, d * q) array
        The covariance of ``directions.T.ravel()``.
    effects, effects_se : (p, d) arrays
        The change in each index, in standard deviations, for one unit of each variable.
    pvalues : (p,) array
        For each variable, that all its d effects are zero; never below `association_pvalue`.
    df : float
        The degrees of freedom behind `pvalues` and `conf_int`.
    association_pvalue : float
        That y does not depend on the factors in any way.
    log_likelihood : float
        The leave-one-out log likelihood of the chosen model, less that of no dependence.
    converged : bool
    n_iterations : int
        Newton steps in the last stage.
    choices : Choices
    feature_names : tuple of str, or None
    """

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
    _projection: Projection
    _link: Link
    _model: Model

    def __post_init__(self) -> None:
        _freeze(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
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
        return self._link.indices.T * self._link.signs

    @property
    def response(self) -> Floats:
        """The training y, less the covariates' part."""
        return self._link.centre + self._link.unit * self._link.values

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

    def predict(self, X: Any, *, covariates: Any = None, n_threads: int | None = None) -> Floats:
        """Return the (m,) conditional mean of y, by local-linear regression on the indices."""
        threads = thread_count(n_threads)
        indices, offset = self._projection.apply(X, covariates, threads)
        return self._link.mean(indices, threads) + offset

    def predict_quantiles(
        self, X: Any, levels: Any, *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the (m, k) conditional quantiles of y at k levels between 0 and 1."""
        given = [levels] if isinstance(levels, numbers.Real | str) else np.ravel(levels).tolist()
        checked = np.array([check_level(level, "each of levels") for level in given])
        threads = thread_count(n_threads)
        indices, offset = self._projection.apply(X, covariates, threads)
        return self._link.quantiles(indices, checked, threads) + offset[:, None]

    def predict_density(
        self, X: Any, y: Any, *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the (m,) conditional density of each y given its row.

        For a binary response, or small counts, this is the probability of the value.
        """
        threads = thread_count(n_threads)
        indices, offset = self._projection.apply(X, covariates, threads)
        values = check_vector(y, "y", len(indices), row_labels(X))
        return self._link.density(indices, values - offset, threads)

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

    def bootstrap(
        self,
        X: Any,
        y: Any,
        *,
        n_resamples: int = 500,
        rng: Seed = None,
        covariates: Any = None,
        n_threads: int | None = None,
    ) -> Bootstrap:
        """Refit on random subsets of the samples, with the factor step redone each time.

        `X`, `y` and `covariates` are those of the fit. The same `rng` gives the same numbers for
        any number of threads.
        """
        return resample(self, X, y, covariates, n_resamples, rng, thread_count(n_threads))

    def summary(self, top: int = 10) -> Summary:
        """Return the model's facts and its `top` variables, as a table to print or display."""
        return summarize(self, top)

    def table(self, level: float = 0.95) -> Columns:
        """Return each variable's results as columns for `pandas.DataFrame` or `polars.DataFrame`.

        They are variable, effect, effect_se, lower and upper (the interval at `level`), pvalue and
        qvalue (Benjamini and Hochberg). With several indices, the middle four end in _1, _2, ...
        """
        return effects_table(self, level)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, whole or not at all, for `factorindex.load`.

        The file holds each training sample's factors, indices and y, but not X.
        """
        write(self, path)

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        return (
            f"<Fit by {self.method}: n = {self.n_samples}, p = {len(self.effects)}, "
            f"q = {self.n_factors}, d = {self.n_indices}, "
            f"association p = {self.association_pvalue:.2g}{state}>"
        )


def _freeze(value: object) -> None:
    for field in vars(value).values():
        if isinstance(field, np.ndarray):
            field.setflags(write=False)
        elif dataclasses.is_dataclass(field):
            _freeze(field)
