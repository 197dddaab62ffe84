"""The one adjustment, against least squares."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import factorindex as fi
from factorindex._stats.adjustment import adjust, on_rows


def with_ones(z):
    return np.column_stack([np.ones(len(z)), z])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.lists(st.sampled_from(["new", "sum", "constant"]), max_size=9))
def test_rank_spare_columns_and_residuals_are_those_of_least_squares(seed, kinds):
    rng = np.random.default_rng(seed)
    z = np.ones((30, len(kinds)))
    for j, kind in enumerate(kinds):
        if kind != "constant":
            z[:, j] = rng.normal(size=30) if kind == "new" else z[:, :j] @ rng.normal(size=j) + 1
    given = z * 10.0 ** rng.integers(-100, 100, len(kinds))
    found, y = adjust(given), rng.normal(size=30)
    assert found.spare == [j for j, kind in enumerate(kinds) if kind != "new"]
    assert_allclose(found.rows @ found.rows.T, np.eye(1 + kinds.count("new")), atol=1e-12)
    assert_allclose(found.extend(given), found.basis, atol=1e-9)
    free = with_ones(z[:, [kind == "new" for kind in kinds]])
    assert_allclose(found.residuals(y), y - free @ np.linalg.lstsq(free, y)[0], atol=1e-9)


def test_two_dummies_are_one_covariate_in_two_million_rows():
    dummy = np.random.default_rng(0).random(2_000_000) < 0.3
    found = adjust(np.column_stack([dummy, ~dummy]))
    assert (found.rank, found.spare) == (1, [1])


@pytest.mark.parametrize("widened", [False, True])
def test_the_tolerance_follows_the_precision(widened):
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 200)
    single = shares.astype(np.float32)
    assert adjust(single.astype(float) if widened else single).spare == [3]
    shares[:, 3] += 1e-8 * np.sin(np.arange(200))
    assert adjust(shares).rank == 4


def test_a_small_real_difference_is_found_among_exact_dependences():
    rng = np.random.default_rng(1)
    z = rng.normal(size=(400, 6))
    z = np.column_stack([z, z @ rng.normal(size=(6, 20)), z[:, 0] + 1e-9 * rng.normal(size=400)])
    assert adjust(z).rank == 7


def test_some_rows_lose_a_level_and_extend_to_the_others():
    rng = np.random.default_rng(0)
    z = np.column_stack([rng.normal(size=(40, 2)), np.arange(40) == 39])
    basis, y = adjust(z).basis, rng.normal(size=30)
    part = on_rows(basis, np.arange(40) < 30)
    slopes = np.linalg.lstsq(with_ones(z[:30, :2]), y)[0]
    assert part.rank == 2
    predicted = y.mean() + part.extend(basis[30:39]) @ part.basis.T @ y
    assert_allclose(predicted, with_ones(z[30:39, :2]) @ slopes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_is_one_but_for_rounding_has_no_effect(dtype):
    data = fi.datasets.factor_design(200, 40, rng=0)
    ones = np.random.default_rng(0).dirichlet(np.ones(7), 200).astype(np.float32).sum(axis=1)
    assert np.ptp(ones) > 0
    X = np.column_stack([data.X, ones]).astype(dtype)
    fit = fi.fit(X, data.y, scale=True)
    assert (fit.effects[-1] == 0).all()
    assert fit.pvalues[-1] == 1
    moved = X.copy()
    moved[:, -1] = 1.001
    assert_allclose(fit.predict(moved), fit.predict(X))
