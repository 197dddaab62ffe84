"""The result of a fit."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from factorindex._base.checks import check_groups, check_vector
from factorindex._base.labels import row_labels
from factorindex._base.threads import thread_count
from factorindex._base.types import Floats, Seed
from factorindex._fit.bootstrap import Bootstrap, resample
from factorindex._fit.index_model import IndexModel
from factorindex._fit.prediction.evidence import Evidence
from factorindex._fit.prediction.predictor import Predictor
from factorindex._fit.prediction.training import train
from factorindex._fit.prediction.version1 import Version1Link
from factorindex._fit.storage.convert import from_record, to_record
from factorindex._fit.storage.file import PathLike, write
from factorindex._fit.storage.layout import Record
from factorindex._fit.storage.migrations import from_pickle, to_pickle
from factorindex._fit.summary import Summary, prediction_facts, summarize
from factorindex._fit.table import Columns, effects_table
from factorindex._stats.pvalues import check_level


@dataclass(frozen=True, eq=False, repr=False)
class Fit(IndexModel):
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
    cv_r2 : float
        The R² of `predict` on held-out samples.
    remainder_pvalue : float
        That y does not depend on X beyond the factors.
    direct_effects, inclusion : (p,) arrays
        The change in y for one unit of each variable with the factors held fixed, and the chance
        that there is any. Both are 0 where nothing suggests a remainder.
    converged : bool
    n_iterations : int
        Newton steps in the last stage.
    choices : Choices
    feature_names : tuple of str, or None
    """

    remainder_pvalue: float
    direct_effects: Floats
    inclusion: Floats
    # The evidence stands for the predictor until that is first needed.
    _source: Evidence | Predictor | Version1Link

    def __getstate__(self) -> dict[str, Any]:
        return to_pickle(self._record())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_record(from_pickle(state)))
        self.__post_init__()

    @cached_property
    def _predictor(self) -> Predictor | Version1Link:
        return train(self._source) if isinstance(self._source, Evidence) else self._source

    def _record(self) -> Record:
        return to_record(self, self._predictor)

    @property
    def cv_r2(self) -> float:
        """The R² of `predict` on held-out rows, or groups of rows."""
        return self._predictor.cv_r2

    def predict(self, X: Any, *, covariates: Any = None, n_threads: int | None = None) -> Floats:
        """Return the (m,) conditional mean of y."""
        threads = thread_count(n_threads)
        return self._predictor.predict(self._rows(X, covariates, False, threads), threads)

    def predict_quantiles(
        self, X: Any, levels: Any, *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the (m, k) conditional quantiles of y at k levels between 0 and 1."""
        given = [levels] if isinstance(levels, numbers.Real | str) else np.ravel(levels).tolist()
        checked = np.array([check_level(level, "each of levels") for level in given])
        threads = thread_count(n_threads)
        return self._predictor.quantiles(self._rows(X, covariates, True, threads), checked, threads)

    def predict_density(
        self, X: Any, y: Any, *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the (m,) conditional density of each y given its row.

        For a binary response, or small counts, this is the probability of the value.
        """
        threads = thread_count(n_threads)
        rows = self._rows(X, covariates, True, threads)
        values = check_vector(y, "y", rows.size, row_labels(X))
        return self._predictor.density(rows, values, threads)

    def outlier_pvalues(
        self, X: Any, *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the (m,) chance that a row like the training rows would lie as far out.

        It looks along the factors and covariates, and away from them. Predictions for a row with a
        tiny p-value are extrapolations.
        """
        return self._predictor.outlier_pvalues(
            self._rows(X, covariates, True, thread_count(n_threads))
        )

    def _rows(self, X: Any, covariates: Any, whole: bool, threads: int) -> Any:
        """New rows, in whichever form the predictor takes them."""
        return self._predictor.read(self._projection, X, covariates, whole, threads)

    def bootstrap(
        self,
        X: Any,
        y: Any,
        *,
        n_resamples: int = 500,
        rng: Seed = None,
        covariates: Any = None,
        groups: Any = None,
        n_threads: int | None = None,
    ) -> Bootstrap:
        """Refit on random subsets of the samples, with the factor step redone each time.

        `X`, `y` and `covariates` are those of the fit. The same `rng` gives the same numbers for
        any number of threads. Subsets take whole `groups`, which by default are the fit's.
        """
        codes = check_groups(groups, self.n_samples, row_labels(X))
        return resample(self, X, y, covariates, n_resamples, rng, thread_count(n_threads), codes)

    def summary(self, top: int = 10) -> Summary:
        """Return the model's facts and its `top` variables, as a table to print or display."""
        facts = prediction_facts(self.remainder_pvalue, self.inclusion, self._predictor)
        return summarize(self, facts, top)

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
        write(self._record(), path)

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        return (
            f"<Fit by {self.method}: n = {self.n_samples}, p = {len(self.effects)}, "
            f"q = {self.n_factors}, d = {self.n_indices}, "
            f"association p = {self.association_pvalue:.2g}{state}>"
        )
