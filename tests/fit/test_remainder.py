"""What y owes to X beyond the factors: its test, its dense part and its direct effects."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from simulated import factor_data, r_squared

import factorindex as fi
from factorindex import _core
from factorindex._factors.design import make_design
from factorindex._fit.prediction.folds import Folds
from factorindex._fit.prediction.stacking import Leaning, weigh
from factorindex._fit.prediction.surface import Inputs, Prior, fit_surface


def test_a_variables_own_effect_is_found_and_predicts():
    rng, X, v = factor_data(0, 1200)
    y = v + 0.5 * X[:, 7] + 0.5 * rng.normal(size=1200)
    fit = fi.fit(X[:200] * 10, 3 * y[:200])
    assert fit.remainder_pvalue < 1e-10
    assert np.flatnonzero(fit.inclusion > 0.5).tolist() == [7]
    assert fit.direct_effects[7] == pytest.approx(0.5 * 3 / 10, rel=0.2)
    best = 1 - 0.25 / y.var()
    assert r_squared(fit.predict(X[200:] * 10) / 3, y[200:]) > best - 0.03
    assert "sparse part" in str(fit.summary())
    assert "1 direct effect with" in str(fit.summary())


def test_many_small_effects_go_to_the_dense_part():
    rng, X, v = factor_data(1, 1300)
    y = v + X @ rng.normal(0, 0.1, 120) + 0.5 * rng.normal(size=1300)
    fit, factors = fi.fit(X[:300], y[:300]), fi.factor_analysis(X, 5).factors
    assert fit.remainder_pvalue < 1e-6
    by_factors = np.square(factors.T @ y / 1300).sum() / y.var()
    assert r_squared(fit.predict(X[300:]), y[300:]) > by_factors + 0.1


@pytest.mark.parametrize("visits", [1, 4])
def test_with_no_remainder_the_pvalue_is_uniform(visits):
    pvalues, groups = [], np.arange(120) // visits
    for seed in range(150):
        rng, X, v = factor_data(seed, 120 // visits, p=40, q=2)
        y = (v + rng.standard_t(4, len(v)))[groups] + 0.1 * rng.normal(size=120)
        X = X[groups] + 0.1 * rng.normal(size=(120, 40))
        fit = fi.fit(X, y, groups=groups, n_factors=2, n_indices=1, bandwidth="rule", n_threads=1)
        pvalues.append(fit.remainder_pvalue)
        assert fit.inclusion.max() < 0.99 or fit.remainder_pvalue < 0.05
    assert np.mean(np.less(pvalues, 0.05)) < 0.1
    assert 0.3 < np.mean(np.less(pvalues, 0.5)) < 0.62


def test_factors_that_hold_all_of_x_leave_no_remainder():
    rng, X, v = factor_data(0, 100, p=4)
    fit = fi.fit(X, v + rng.normal(size=100))
    assert (fit.remainder_pvalue, fit.inclusion.any(), fit.direct_effects.any()) == (
        1,
        False,
        False,
    )


@pytest.mark.parametrize("shape", [(40, 90), (90, 15)])
def test_ridge_and_its_held_out_errors_are_those_of_least_squares(shape):
    rng, X, v = factor_data(2, *shape)
    n, folds = len(X), np.arange(len(X)) % 7
    z, y = rng.normal(size=(n, 2)), v + X[:, 0] / 4 + 0.3 * rng.normal(size=n)
    design = make_design(X, z, False, 1)
    # With so many independent samples, the best penalty takes all the weight.
    found = _core.fit_ridge(design, design.basis, y, folds.tolist(), 1e9, 1)
    known = np.column_stack([np.ones(n), z])
    both = np.hstack([known, X - known @ np.linalg.lstsq(known, X)[0]])

    def solve(rows, penalty):
        system = both[rows].T @ both[rows] + np.diag([0] * 3 + [penalty] * shape[1])
        return np.linalg.solve(system, both[rows].T @ y[rows])

    def errors(penalty):
        return y - np.array([both @ solve(folds != k, penalty) for k in range(7)])[folds, range(n)]

    penalties = np.square(both[:, 3:]).sum() * 10 ** (2 - np.arange(30) / 3)
    best = min(penalties, key=lambda penalty: np.square(errors(penalty)).sum())
    assert_allclose(found["errors"], errors(best), atol=5e-3)
    assert_allclose(found["coefficients"], solve(folds >= 0, best)[3:], atol=1e-3)


def test_a_plane_and_its_held_out_values_are_least_squares():
    rng, folds = np.random.default_rng(0), Folds(np.arange(50) // 2)
    inputs, y = Inputs(rng.normal(size=(50, 2)), rng.normal(size=(50, 3))), rng.normal(size=50)
    plane, held_out = fit_surface(inputs, inputs, y, "normal", Prior(knots=0), folds, 1)
    both = np.column_stack([np.ones(50), *inputs])
    assert_allclose(plane(inputs, 1), both @ np.linalg.lstsq(both, y)[0], atol=1e-8)
    for fold, rows in enumerate(folds.trainings):
        own = folds.labels == fold
        assert_allclose(
            held_out[own], both[own] @ np.linalg.lstsq(both[rows], y[rows])[0], atol=1e-8
        )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), count=st.integers(1, 7))
def test_the_weights_are_the_least_squares_ones_that_sum_to_one(seed, count):
    rng = np.random.default_rng(seed)
    errors = (
        rng.normal(1, 1, (count, 9)) @ rng.normal(size=(9, 60)) * rng.uniform(0.2, 3, (count, 1))
    )
    weights, _ = weigh(
        errors, np.zeros(60), Folds(np.arange(60)), Leaning(np.ones(count, dtype=bool))
    )
    expected = nnls(np.vstack([errors.T, np.ones(count)]), np.r_[np.zeros(60), 1])[0]
    assert_allclose(weights, expected / expected.sum(), atol=1e-6)
