"""Per-variable regression against least squares."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import factorindex as fi
from factorindex._stats.regression import from_correlations


def example(seed=0, n=50, p=7, c=3):
    random = np.random.default_rng(seed)
    z = random.standard_normal((n, c))
    X = random.integers(0, 3, (n, p)).astype(float)
    X[:2] = [[0], [2]]
    return X, X[:, 0] + z.sum(axis=1) + random.standard_normal(n), z


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(12, 90), st.integers(1, 9), st.integers(0, 4))
def test_matches_least_squares(seed, n, p, c):
    X, y, z = example(seed, n, p, c)
    found = fi.marginal_regression(X, y, z if c else None)
    fits = [sm.OLS(y, np.column_stack([x, np.ones(n), z])).fit() for x in X.T]
    np.testing.assert_allclose(found.slopes, [fit.params[0] for fit in fits], 1e-9, 1e-12)
    np.testing.assert_allclose(found.slopes_se, [fit.bse[0] for fit in fits], 1e-9)
    np.testing.assert_allclose(found.pvalues, [fit.pvalues[0] for fit in fits], 1e-8)
    np.testing.assert_allclose(10**found.log10_pvalues, found.pvalues)
    assert found.degrees_of_freedom == fits[0].df_resid


def test_a_wild_y_counts_in_full_as_in_least_squares():
    X, y, z = example()
    y[3] = -500
    fits = [sm.OLS(y, np.column_stack([x, np.ones(50), z])).fit() for x in X.T]
    found = fi.marginal_regression(X, y, z)
    np.testing.assert_allclose(found.slopes, [fit.params[0] for fit in fits], 1e-9)
    np.testing.assert_allclose(found.pvalues, [fit.pvalues[0] for fit in fits], 1e-8)


def test_type_layout_units_and_spare_covariates_change_nothing():
    X, y, z = example()
    expected = fi.marginal_regression(X, y, z)
    for same in (X.astype(np.int8), X.astype(np.float32), np.asfortranarray(X), X + 1e9):
        found = fi.marginal_regression(
            same, y, np.column_stack([z, z[:, 0] - z[:, 1], z[:, 0] * 0])
        )
        np.testing.assert_allclose(found.pvalues, expected.pvalues, 1e-8)
    scaled = fi.marginal_regression(X * 1e-20, y * 1e200, z)
    np.testing.assert_allclose(scaled.slopes, expected.slopes * 1e220)


def test_columns_with_nothing_to_say_are_nan():
    X, y, z = example()
    X[:, 1], X[:, 2] = 0.1, 3 * z[:, 0] + 1
    found = fi.marginal_regression(X, y, z)
    for values in (found.slopes, found.slopes_se, found.pvalues, found.log10_pvalues):
        assert np.flatnonzero(np.isnan(values)).tolist() == [1, 2]


@pytest.mark.parametrize(("df", "r"), [(300, 0.9999), (5000, 0.6), (10**6, 0.04), (10**6, 0.5)])
def test_log_p_is_right_where_p_underflows(df, r):
    t = r * np.sqrt(df / (1 - r * r))
    peak, rate = stats.t.logpdf(t, df), (df + 1) * t / (df + t * t)
    area = integrate.quad(lambda x: np.exp(stats.t.logpdf(t + x / rate, df) - peak), 0, 60)[0]
    found = from_correlations(np.array([r]), np.ones(1), df)
    assert found.pvalues[0] == 1e-300
    assert found.log10_pvalues[0] == pytest.approx(
        np.log10(2 * area / rate) + peak / np.log(10), abs=1e-5
    )


def test_an_exact_fit_stays_finite():
    X, _, _ = example(n=500)
    found = fi.marginal_regression(X, 2 * X[:, 0])
    assert found.slopes[0] == pytest.approx(2)
    assert -np.inf < found.log10_pvalues[0] < -1000


def test_labels_are_matched_and_the_result_is_frozen():
    X, y, _ = example()
    rows = [f"s{i}" for i in range(len(y))]
    found = fi.marginal_regression(pd.DataFrame(X, rows, list("abcdefg")), pd.Series(y, rows)[::-1])
    found = pickle.loads(pickle.dumps(found))
    assert found.feature_names == tuple("abcdefg")
    np.testing.assert_allclose(found.slopes, fi.marginal_regression(X, y).slopes)
    with pytest.raises(ValueError, match="read-only"):
        found.slopes[0] = 0


def test_bad_input_is_named():
    X, y, z = example()
    with pytest.raises(ValueError, match="y is constant"):
        fi.marginal_regression(X, 0 * y)
    with pytest.raises(ValueError, match="at least 6 are needed"):
        fi.marginal_regression(X[:5], y[:5], z[:5])
    X[4, 2] = np.nan
    with pytest.raises(ValueError, match="X contains NaN at row 4, column 2"):
        fi.marginal_regression(X, y)
