"""`fit` as a scikit-learn regressor and transformer."""

import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from factorindex._base.checks import check_vector
from factorindex._base.extras import needs_extra
from factorindex._base.labels import column_names, column_order, library, row_labels
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorCount
from factorindex._fit.api import fit
from factorindex._fit.bandwidths import Bandwidth
from factorindex._fit.options import IndexCount, Method, Supervision

with needs_extra("sklearn"):
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.metrics import r2_score
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data


class FactorIndexRegressor(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    RegressorMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Predicts the conditional mean of y, and transforms X to its indices.

    Parameters
    ----------
    n_factors, n_indices, method, scale, bandwidth, supervision, n_slices, n_threads
        As in `factorindex.fit`.
    covariate_columns : list of str or of int, optional
        The names or positions of the columns of X that are covariates. As part of X, they follow
        their rows through pipelines and cross-validation.

    Attributes
    ----------
    result_ : Fit
        The whole result, with effects, inference, `summary` and `save`.
    n_factors_, n_indices_ : int
    n_features_in_ : int
    feature_names_in_ : array of str
        If X had names. Both count the covariates' columns too.

    Examples
    --------
    >>> import factorindex as fi
    >>> data = fi.datasets.factor_design(link="square", rng=0)
    >>> model = fi.FactorIndexRegressor().fit(data.X[:200], data.y[:200])
    >>> model.score(data.X[200:], data.y[200:]) > 0.8
    True
    """

    def __init__(
        self,
        n_factors: FactorCount = "auto",
        *,
        n_indices: IndexCount = "auto",
        method: Method = "likelihood",
        covariate_columns: Sequence[str] | Sequence[int] | None = None,
        scale: bool = False,
        bandwidth: Bandwidth = "cv",
        supervision: Supervision = "auto",
        n_slices: int = 10,
        n_threads: int | None = None,
    ) -> None:
        self.n_factors = n_factors
        self.n_indices = n_indices
        self.method = method
        self.covariate_columns = covariate_columns
        self.scale = scale
        self.bandwidth = bandwidth
        self.supervision = supervision
        self.n_slices = n_slices
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model. The rows of a pandas X and y are matched by their labels."""
        # A fit that fails must not leave the old model under the new names.
        self.__dict__.pop("result_", None)
        X = _checked(X, self)
        validate_data(self, X, y, skip_check_array=True)
        if not _has_more_than_values(y):
            y = column_or_1d(y, warn=True)
        options = self.get_params()
        self._covariates = _places(options.pop("covariate_columns"), X)
        self._columns = column_names(X)
        X, covariates = self._split(X)
        self.result_ = fit(X, y, covariates=covariates, **options)
        self.n_factors_, self.n_indices_ = self.result_.n_factors, self.result_.n_indices
        self._n_features_out = self.n_indices_
        return self

    def predict(self, X: Any) -> Floats:
        """Return the (m,) conditional mean of y."""
        X, covariates = self._new_rows(X)
        return self.result_.predict(X, covariates=covariates, n_threads=self.n_threads)

    def transform(self, X: Any) -> Floats:
        """Return the (m, d) indices."""
        X, covariates = self._new_rows(X)
        return self.result_.transform(X, covariates=covariates, n_threads=self.n_threads)

    def predict_quantiles(self, X: Any, levels: Any) -> Floats:
        """Return the (m, k) conditional quantiles of y at k levels between 0 and 1."""
        X, z = self._new_rows(X)
        return self.result_.predict_quantiles(X, levels, covariates=z, n_threads=self.n_threads)

    def predict_density(self, X: Any, y: Any) -> Floats:
        """Return the (m,) conditional density of each y given its row."""
        X, z = self._new_rows(X)
        return self.result_.predict_density(X, y, covariates=z, n_threads=self.n_threads)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². As in `fit`, labelled rows are matched by label."""
        predicted, rows = self.predict(X), row_labels(X)
        y = check_vector(y, "y", len(predicted), rows)
        if sample_weight is not None:
            sample_weight = check_vector(sample_weight, "sample_weight", len(y), rows)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def _new_rows(self, X: Any) -> tuple[Any, Any]:
        check_is_fitted(self)
        X = _checked(X, self)
        validate_data(self, X, reset=False, skip_check_array=True)
        # scikit-learn passes over labels that are not text, but the covariates go by position.
        if (order := column_order(column_names(X), self._columns, "X")) is not None:
            X = _take(X, order.tolist())
        return self._split(X)

    def _split(self, X: Any) -> tuple[Any, Any]:
        if not self._covariates:
            return X, None
        rest = np.delete(np.arange(X.shape[1]), self._covariates).tolist()
        return _take(X, rest), _take(X, self._covariates)


def _has_more_than_values(data: Any) -> bool:
    """scikit-learn's checks would drop labels and masks, which ours honour."""
    return library(data) is not None or isinstance(data, np.ma.MaskedArray)


def _checked(X: Any, estimator: FactorIndexRegressor) -> Any:
    if _has_more_than_values(X) and len(X.shape) == 2:
        return X
    # The core finds NaN in a pass that it makes anyway.
    return check_array(X, ensure_all_finite=False, estimator=estimator, input_name="X")


def _take(X: Any, columns: list[int]) -> Any:
    return X.iloc[:, columns] if library(X) == "pandas" else X[:, columns]


def _places(columns: Any, X: Any) -> list[int]:
    if columns is None:
        return []
    if isinstance(columns, str) or np.ndim(columns) != 1:
        raise TypeError(f"covariate_columns must be a list of names or positions, not {columns!r}")
    names, p = column_names(X) or (), X.shape[1]
    places = []
    for column in columns:
        is_position = isinstance(column, numbers.Integral) and not isinstance(column, bool)
        if is_position and -p <= column < p:
            places.append(int(column) % p)
        elif isinstance(column, str) and column in names:
            places.append(names.index(column))
        else:
            raise ValueError(
                f"covariate_columns holds {column!r}, which is not a column of X; give the names "
                f"of a data frame's columns, or positions below {p}"
            )
    return places
