"""`fit` as a scikit-learn regressor and classifier, which are also transformers."""

import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from factorindex._base.extras import needs_extra
from factorindex._base.labels import column_names, column_order, library
from factorindex._base.types import Floats
from factorindex._factors.analysis import FactorCount
from factorindex._factors.design import Scale
from factorindex._fit.api import fit
from factorindex._fit.bandwidths import Bandwidth
from factorindex._fit.options import IndexCount, Method, Supervision

with needs_extra("sklearn"):
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data


class _Estimator(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    def __init__(
        self,
        n_factors: FactorCount = "auto",
        *,
        n_indices: IndexCount = "auto",
        method: Method = "likelihood",
        covariate_columns: Sequence[str] | Sequence[int] | None = None,
        scale: Scale = "auto",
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

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model. As everywhere in scikit-learn, rows are matched by position."""
        # A fit that fails must not leave the old model under the new names.
        self.__dict__.pop("result_", None)
        X = self._checked(X)
        validate_data(self, X, y, skip_check_array=True)
        y, options = self._response(y), self.get_params()
        self._covariates = _places(options.pop("covariate_columns"), X)
        self._columns = column_names(X)
        X, covariates = self._split(X)
        self.result_ = fit(X, y, covariates=covariates, groups=_unlabelled(groups), **options)
        self.n_factors_, self.n_indices_ = self.result_.n_factors, self.result_.n_indices
        self._n_features_out = self.n_indices_
        return self

    def transform(self, X: Any) -> Floats:
        """Return the (m, d) indices."""
        X, options = self._new_rows(X)
        return self.result_.transform(X, **options)

    def outlier_pvalues(self, X: Any) -> Floats:
        """Return the (m,) chance that a row like the training rows would lie as far out."""
        X, options = self._new_rows(X)
        return self.result_.outlier_pvalues(X, **options)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _response(self, y: Any) -> Any:
        # scikit-learn's check would drop a mask, which ours refuses.
        return y if isinstance(y, np.ma.MaskedArray) else column_or_1d(y, warn=True)

    def _mean(self, X: Any) -> Floats:
        X, options = self._new_rows(X)
        return self.result_.predict(X, **options)

    def _checked(self, X: Any) -> Any:
        """scikit-learn's check would drop names and masks, and refuse text covariates."""
        if (library(X) or isinstance(X, np.ma.MaskedArray)) and len(X.shape) == 2:
            return X
        kind = "numeric" if self.covariate_columns is None else None
        # The core finds infinity in a pass that it makes anyway.
        return check_array(X, dtype=kind, ensure_all_finite=False, estimator=self, input_name="X")

    def _new_rows(self, X: Any) -> tuple[Any, dict[str, Any]]:
        check_is_fitted(self)
        X = self._checked(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        # scikit-learn passes over labels that are not text, but the covariates go by position.
        if (order := column_order(column_names(X), self._columns, "X")) is not None:
            X = _take(X, order.tolist())
        X, covariates = self._split(X)
        return X, {"covariates": covariates, "n_threads": self.n_threads}

    def _split(self, X: Any) -> tuple[Any, Any]:
        if not self._covariates:
            return X, None
        rest = np.delete(np.arange(X.shape[1]), self._covariates).tolist()
        return _take(X, rest), _take(X, self._covariates)


class FactorIndexRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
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

    def predict(self, X: Any) -> Floats:
        """Return the (m,) conditional mean of y."""
        return self._mean(X)

    def predict_quantiles(self, X: Any, levels: Any) -> Floats:
        """Return the (m, k) conditional quantiles of y at k levels between 0 and 1."""
        X, options = self._new_rows(X)
        return self.result_.predict_quantiles(X, levels, **options)

    def predict_density(self, X: Any, y: Any) -> Floats:
        """Return the (m,) conditional density of each y given its row."""
        X, options = self._new_rows(X)
        return self.result_.predict_density(X, _unlabelled(y), **options)


class FactorIndexClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts one of two labels, with probabilities that are calibrated on held-out rows.

    Its parameters and attributes are those of `FactorIndexRegressor`. It also has `classes_`, the
    two labels in order; `result_` is the fit of y = 1 for the second.

    Examples
    --------
    >>> import numpy as np
    >>> import factorindex as fi
    >>> data = fi.datasets.factor_design(link="square", rng=0)
    >>> labels = np.where(data.y > 0.5, "high", "low")
    >>> model = fi.FactorIndexClassifier().fit(data.X[:200], labels[:200])
    >>> model.score(data.X[200:], labels[200:]) > 0.7
    True
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the (m,) likelier labels."""
        is_second = self._mean(X) > 0.5
        labels: NDArray[Any] = self.classes_[is_second.astype(np.intp)]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Return the (m, 2) probabilities of `classes_`."""
        second = self._mean(X)
        return np.column_stack([1 - second, second])

    def predict_log_proba(self, X: Any) -> Floats:
        """Return their logarithms."""
        return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the (m,) log odds of the second class."""
        return np.asarray(logit(self._mean(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _response(self, y: Any) -> Any:
        labels = super()._response(y)
        if any(x is None or type(x).__name__ == "NAType" or x != x for x in set(labels.tolist())):
            raise ValueError("y has a missing label, such as NaN; drop those rows")
        # Two numbers are labels even if they are not whole.
        if len(set(labels.tolist())) > 2:
            check_classification_targets(labels)
        self.classes_, codes = np.unique(np.asarray(labels), return_inverse=True)
        if (count := len(self.classes_)) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {count} class{'es' * (count != 1)}"
                + "; wrap the model in sklearn.multiclass.OneVsRestClassifier" * (count > 2)
            )
        return codes


def _unlabelled(data: Any) -> Any:
    return data.to_numpy() if library(data) == "pandas" else data


def _take(X: Any, columns: list[int]) -> Any:
    if library(X) == "pyarrow":
        return X.select(columns)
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
