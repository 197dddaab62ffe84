"""Rows that are grouped, copied, in a series, or unequal in spread."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import factorindex as fi
from factorindex._factors.design import make_design
from factorindex._fit.association import association_pvalue
from factorindex._fit.dependence import find_dependence
from factorindex._fit.response import prepare
from factorindex._stats.serial import blocks, innovations

N = 300
LOADINGS = np.random.default_rng(0).normal(size=(60, 4))
DIRECTION = np.full(4, 0.5)
EFFECTS = LOADINGS @ np.linalg.solve(LOADINGS.T @ LOADINGS, DIRECTION)
PEOPLE, BATCH = np.arange(N) // 5, np.arange(N) % 2


def series(rng, k):
    return lfilter([0.51**0.5], [1, -0.7], rng.normal(size=(N + 30, k)), axis=0)[30:]


# Each draws k columns of unit variance, and comes with the options of its fit.
ROWS = {
    "batch": (
        lambda rng, k: rng.normal(size=(N, k)) * (1 + BATCH[:, None]) / 2.5**0.5,
        {"covariates": BATCH},
    ),
    "some copies": (lambda rng, k: rng.normal(size=(N, k))[np.arange(N) % 273], {}),
    "all copies": (lambda rng, k: rng.normal(size=(N, k))[np.arange(N) // 2], {}),
    "visits": (
        lambda rng, k: 0.8 * rng.normal(size=(60, k))[PEOPLE] + 0.6 * rng.normal(size=(N, k)),
        {"groups": PEOPLE},
    ),
    "series": (series, {}),
}


def draw(kind, rng):
    rows, options = ROWS[kind]
    h = rows(rng, 4)
    return h @ LOADINGS.T + 0.7 * rows(rng, 60), h @ DIRECTION + 0.6 * rows(rng, 1)[:, 0], options


def associate(X, y, covariates=None, groups=None):
    design = make_design(X, covariates, False, 1)
    factors = fi.factor_analysis(X, X.shape[1], covariates=covariates, n_threads=1).factors.T.copy()
    response = prepare(design.remove_covariates(y)[0], covariates is not None)
    dependence = find_dependence(design, factors, response, groups)
    return association_pvalue(factors, design.basis, y, response, 1, dependence), dependence


@pytest.mark.parametrize("kind", ROWS)
def test_the_association_test_holds_its_level(kind):
    rng, (rows, options) = np.random.default_rng(1), ROWS[kind]
    found = np.array(
        [associate(rows(rng, 5), rows(rng, 1)[:, 0], **options)[0] for _ in range(800)]
    )
    assert 0.025 < (found < 0.05).mean() < 0.07
    assert (found < 0.01).mean() < 0.02


@pytest.mark.parametrize("kind", ROWS)
def test_intervals_cover(kind):
    rng, covered = np.random.default_rng(2), []
    for _ in range(80):
        X, y, options = draw(kind, rng)
        lower, upper = fi.fit(X, y, n_indices=1, n_threads=1, **options).conf_int()
        covered.append((lower[:, 0] <= EFFECTS) & (upper[:, 0] >= EFFECTS))
    assert 0.92 < np.mean(covered) < 0.98


def test_an_equal_spread_costs_no_power():
    rng, found = np.random.default_rng(3), []
    for _ in range(400):
        X = rng.normal(size=(N, 5))
        y = 0.2 * X[:, 0] + rng.normal(size=N)
        found.append([associate(X, y, z)[0] < 0.05 for z in (None, BATCH)])
    plain, adjusted = np.mean(found, axis=0)
    assert plain > 0.5
    assert adjusted > plain - 0.03


def test_an_unequal_spread_is_no_second_index():
    rng = np.random.default_rng(4)
    fits = [fi.fit(X, y, **options) for X, y, options in (draw("batch", rng) for _ in range(25))]
    assert sum(fit.n_indices > 1 for fit in fits) <= 3


def test_entering_every_row_twice_adds_nothing():
    data = fi.datasets.factor_design(150, 60, rng=0)
    once, twice = fi.fit(data.X, data.y), fi.fit(np.tile(data.X, (2, 1)), np.tile(data.y, 2))
    assert (twice.choices.dependence, twice.choices.n_groups) == (("copies",), 150)
    assert twice.association_pvalue == pytest.approx(once.association_pvalue, rel=1e-6, abs=0)
    assert 0.85 < np.median(twice.effects_se / once.effects_se) < 1.15


def test_rows_of_a_few_categories_that_match_by_chance_are_no_copies():
    rng = np.random.default_rng(5)
    X = rng.integers(0, 3, (N, 4))
    for y in X[:, 0] + rng.normal(size=N) > 1, rng.random(N) < 0.04, rng.poisson(1 + X[:, 0]):
        assert associate(X, y.astype(float))[1].labels is None


def test_copies_join_the_groups_that_they_span():
    X, y, _ = draw("visits", np.random.default_rng(6))
    X[5], y[5] = X[0], y[0]
    choices = fi.fit(X, y, groups=PEOPLE).choices
    assert (choices.dependence, choices.n_groups) == (("given", "copies"), 59)


@pytest.mark.parametrize("link", ["linear", "square", "binary"])
def test_sorted_rows_are_no_series(link):
    data = fi.datasets.factor_design(N, 60, link=link, rng=0)
    order = data.y.argsort(kind="stable")
    fit = fi.fit(data.X[order], data.y[order])
    assert fit.choices.dependence == ()
    assert_allclose(fit.effects_se, fi.fit(data.X, data.y).effects_se, rtol=1e-4)


def test_noise_that_a_group_shares_makes_no_factors():
    rng, groups = np.random.default_rng(7), np.arange(N) // 15
    h, noise = (rng.normal(size=(20, k))[groups] + rng.normal(size=(N, k)) / 2 for k in (4, 60))
    X = h @ LOADINGS.T + noise
    assert fi.factor_analysis(X).n_factors > 10
    assert fi.fit(X, h[:, 0] + rng.normal(size=N), groups=groups).n_factors == 4


@pytest.mark.parametrize("method", ["likelihood", "sir"])
def test_the_bootstrap_draws_whole_groups(method):
    X, y, options = draw("visits", np.random.default_rng(8))
    fit = fi.fit(X, y, n_indices=1, method=method, **options)
    resampled = fit.bootstrap(X, y, n_resamples=100, rng=0)
    assert 0.75 < np.median(resampled.effects_se / fit.effects_se) < 1.25
    by_row = fit.bootstrap(X, y, n_resamples=100, rng=0, groups=np.arange(N))
    assert np.median(by_row.effects_se / resampled.effects_se) < 0.75


def test_few_groups_bound_the_pvalues():
    X, y, _ = draw("some copies", np.random.default_rng(9))
    fit = fi.fit(X[:270], y[:270], groups=np.arange(270) % 6)
    assert fit.pvalues.min() >= fit.association_pvalue >= 2**-5
    assert fit.df <= 5
    assert "6 (as given)" in str(fit.summary())
    with pytest.raises(ValueError, match="groups"):
        fi.fit(X, y, groups=np.zeros(N))


def test_groups_of_one_row_change_nothing():
    data = fi.datasets.factor_design(100, 30, rng=0)
    alone = fi.fit(data.X, data.y, groups=np.arange(100))
    assert_array_equal(alone.pvalues, fi.fit(data.X, data.y).pvalues)


def test_innovations_undo_an_autoregression():
    noise = np.random.default_rng(0).normal(size=5000)
    values = lfilter([1], [1, -0.5, -0.3], noise)
    assert np.corrcoef(innovations(values - values.mean()), noise)[0, 1] > 0.998


def test_blocks_end_where_the_rows_jump():
    rows = np.random.default_rng(0).normal(size=(3, 60))[:, PEOPLE]
    labels = blocks(rows, 20)
    assert labels.max() == 19
    assert (np.ptp(labels.reshape(60, 5), axis=1) == 0).all()
