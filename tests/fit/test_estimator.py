import inspect
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from equality import assert_identical
from scipy import sparse
from scipy.special import expit
from simulated import factor_data
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import factorindex as fi

DATA = fi.datasets.factor_design(200, 40, n_factors=3, link="square", noise=0.3, rng=0)
X = pd.DataFrame(DATA.X).add_prefix("rs").rename("s{}".format)
Y = pd.Series(DATA.y, X.index)
AGE = np.random.default_rng(1).normal(size=200)


@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_check_estimator_passes_and_skips_nothing(kind):
    code = (
        "import factorindex as fi\n"
        "from sklearn.utils.estimator_checks import check_estimator\n"
        f"print(*{{check['status'] for check in check_estimator(fi.FactorIndex{kind}())}})"
    )
    # scikit-learn skips one check unless this is set before SciPy is imported.
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [
        b"passed"
    ]


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_the_checks_of_names_that_scikit_learn_keeps_for_its_own(check):
    getattr(estimator_checks, check)("FactorIndexRegressor", fi.FactorIndexRegressor())


def test_the_defaults_are_those_of_fit():
    theirs = {name: p.default for name, p in inspect.signature(fi.fit).parameters.items()}
    del theirs["X"], theirs["y"], theirs["groups"]
    theirs["covariate_columns"] = theirs.pop("covariates")
    assert fi.FactorIndexRegressor().get_params() == theirs


def test_it_gives_what_fit_gives():
    options = {"n_factors": 4, "n_indices": 2, "scale": True, "method": "dr", "n_slices": 5}
    model, fit = fi.FactorIndexRegressor(**options).fit(X, Y), fi.fit(X, Y, **options)
    assert_identical(model.result_, fit)
    assert (model.n_factors_, model.n_indices_) == (4, 2)
    assert_identical(model.predict(X), fit.predict(X))
    assert_identical(model.transform(X), fit.transform(X))
    assert_identical(model.predict_quantiles(X, [0.1]), fit.predict_quantiles(X, [0.1]))
    assert_identical(model.predict_density(X, Y), fit.predict_density(X, Y))


@pytest.mark.parametrize(
    ("convert", "columns"),
    [(pd.DataFrame, ["age"]), (pl.from_pandas, ["age"]), (np.array, [-1]), (pd.DataFrame, [40])],
)
def test_covariates_are_columns_of_x(convert, columns):
    both, y = convert(X.assign(age=AGE)), DATA.y + 3 * AGE
    model = fi.FactorIndexRegressor(covariate_columns=columns).fit(both, y)
    fit = fi.fit(X, y, covariates=AGE)
    np.testing.assert_allclose(model.predict(both), fit.predict(X, covariates=AGE), atol=1e-8)
    assert (model.n_features_in_, len(model.result_.effects)) == (41, 40)
    assert cross_val_score(model, both, y, cv=3).min() > 0.9


@pytest.mark.parametrize("columns", [["sex"], [40], [True], "rs1", 3])
def test_unknown_covariates_are_refused(columns):
    with pytest.raises((ValueError, TypeError), match="covariate_columns"):
        fi.FactorIndexRegressor(covariate_columns=columns).fit(X, Y)


def test_rows_are_matched_by_position_as_in_scikit_learn():
    groups = np.arange(200) // 4
    y, labelled = (pd.Series(values, X.index[::-1]) for values in (DATA.y, groups[::-1]))
    model = fi.FactorIndexRegressor().fit(X, y, groups=labelled)
    assert_identical(model.result_, fi.fit(X, Y, groups=groups[::-1]))
    assert model.score(X, y) == model.score(X, Y) > 0.8
    assert_identical(model.predict_density(X, y), model.predict_density(X, Y))


def test_columns_are_never_taken_by_position():
    with pytest.raises(ValueError, match="same order"):
        fi.FactorIndexRegressor().fit(X, Y).predict(X.iloc[:, ::-1])
    numbered = pd.DataFrame(np.column_stack([AGE, DATA.X]))
    model = fi.FactorIndexRegressor(covariate_columns=[0]).fit(numbered, DATA.y)
    np.testing.assert_allclose(model.predict(numbered.iloc[:, ::-1]), model.predict(numbered))


def test_masked_and_sparse_input_is_refused():
    model = fi.FactorIndexRegressor().fit(X, Y)
    with pytest.raises(ValueError, match="masked value"):
        model.fit(DATA.X, np.ma.masked_greater(DATA.y, 3))
    with pytest.raises(NotFittedError):
        model.predict(DATA.X)
    with pytest.raises(TypeError, match="toarray"):
        model.fit(sparse.csr_array(DATA.X), DATA.y)


def test_pipelines_pass_frames_along():
    steps = StandardScaler(), fi.FactorIndexRegressor(n_indices=1), LinearRegression()
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(X, DATA.indices[:, 0])
    assert pipeline[1].result_.feature_names == tuple(X.columns)
    assert list(pipeline[:2].transform(X).index) == list(X.index)
    assert list(pipeline[2].feature_names_in_) == ["factorindexregressor0"]
    assert pipeline.score(X, DATA.indices[:, 0]) > 0.9


def test_two_jobs_give_what_one_gives():
    model, grid = fi.FactorIndexRegressor(), {"n_factors": [1, 3]}
    # Large enough that joblib hands its workers a read-only memory map.
    data = fi.datasets.factor_design(200, 800, n_factors=3, link="square", rng=0)
    one, two = (GridSearchCV(model, grid, n_jobs=jobs).fit(data.X, data.y) for jobs in (1, 2))
    assert two.best_params_ == {"n_factors": 3}
    assert_identical(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
    assert_identical(cross_val_score(model, X, Y), cross_val_score(model, X, Y, n_jobs=2))


@pytest.mark.parametrize("classes", [["case", "control"], [-1.5, 2.5], [False, True]])
def test_the_classifier_gives_calibrated_chances_of_any_two_labels(classes):
    rng, x, index = factor_data(0, 2400, p=40)
    chance = expit(2 * index)
    labels = np.array(classes)[(rng.random(2400) < chance).astype(int)]
    model = fi.FactorIndexClassifier().fit(x[:400], labels[:400])
    found = model.predict_proba(x[400:])
    assert model.classes_.tolist() == classes
    assert np.abs(found[:, 1] - chance[400:]).mean() < 0.06
    np.testing.assert_allclose(expit(model.decision_function(x[400:])), found[:, 1])
    assert (model.predict(x[400:]) == model.classes_[found.argmax(axis=1)]).all()
    with pytest.raises(ValueError, match=r"3 classes.*OneVsRest"):
        model.fit(x, np.arange(2400) % 3)
