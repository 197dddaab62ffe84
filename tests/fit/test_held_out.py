"""Bands, scores and links that rest on held-out errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated import factor_data, r_squared

import factorindex as fi
from factorindex._fit.prediction.left_out import left_out_indices


@pytest.mark.parametrize(("n", "c"), [(90, 25), (30, 1)])
def test_bands_cover_and_cv_r2_holds_with_few_rows_for_the_covariates(n, c):
    results = []
    for seed in range(40):
        rng, X, v = factor_data(seed, n + 200)
        z = rng.normal(size=(n + 200, c))
        y = v + z.sum(axis=1) / np.sqrt(c) + 0.5 * rng.normal(size=n + 200)
        fit = fi.fit(X[:n], y[:n], covariates=z[:n])
        lower, upper = fit.predict_quantiles(X[n:], [0.05, 0.95], covariates=z[n:]).T
        true = r_squared(fit.predict(X[n:], covariates=z[n:]), y[n:])
        results.append((np.mean((lower <= y[n:]) & (y[n:] <= upper)), fit.cv_r2 - true))
    coverage, bias = np.mean(results, axis=0)
    assert 0.88 < coverage < 0.935
    assert abs(bias) < 0.045


def test_cv_r2_is_not_above_zero_for_noise():
    fits = (fi.fit(X, rng.normal(size=80)) for rng, X, _ in (factor_data(s, 80) for s in range(60)))
    assert -0.05 < np.mean([fit.cv_r2 for fit in fits]) <= 0


def test_cv_r2_leaves_whole_groups_out():
    rng, X, _ = factor_data(0, 50)
    groups = np.repeat([f"person {k}" for k in range(50)], 4)
    X = X.repeat(4, axis=0) + 0.2 * rng.normal(size=(200, 120))
    y, order = rng.normal(size=50).repeat(4) + 0.2 * rng.normal(size=200), rng.permutation(200)
    assert fi.fit(X[order], y[order]).cv_r2 > 0.7
    assert fi.fit(X[order], y[order], groups=groups[order]).cv_r2 < 0.1
    assert fi.fit_many(X, y[:, None], groups=groups.tolist())[0].choices.n_groups == 50
    for bad, message in (
        (groups[1:], "199 rows"),
        ([None, *groups[1:]], "missing"),
        (X, "one label"),
    ):
        with pytest.raises(ValueError, match=message):
            fi.fit(X, y, groups=bad)


def test_covariates_act_inside_a_probability_and_a_count():
    rng, X, v = factor_data(0, 1300)
    z = rng.normal(size=1300)
    chance, rate = expit(2 * v + 2 * z), np.exp(0.6 * v + 0.6 * z)
    binary, count, large = (
        fi.fit(X[:300], y[:300], covariates=z[:300]).predict(X[300:], covariates=z[300:])
        for y in (rng.random(1300) < chance, rng.poisson(rate), rng.poisson(10 * rate))
    )
    assert ((binary > 0) & (binary < 1)).all()
    assert np.abs(binary - chance[300:]).mean() < 0.06
    assert min(count.min(), large.min()) > 0
    assert r_squared(count, rate[300:]) > 0.8
    assert np.abs(np.log(large / 10 / rate[300:])).mean() < 0.13


def test_one_wild_y_does_not_spoil_the_covariates_slopes():
    rng, X, v = factor_data(0, 1200)
    z = rng.normal(size=(1200, 2))
    y = v + z.sum(axis=1) + 0.5 * rng.normal(size=1200)
    fit = fi.fit(X[:200], np.r_[-500, y[1:200]], covariates=z[:200])
    assert np.mean((fit.predict(X[200:], covariates=z[200:]) - y[200:]) ** 2) < 0.3


def test_a_pile_of_zeros_does_not_cap_the_mean():
    X = factor_data(0, 300, p=4, q=4)[1]
    y = np.maximum(X[:, 0], 0)
    low = y < np.quantile(y, 0.97)
    predicted = fi.fit(X[low], y[low]).predict(X)
    assert predicted.min() >= 0
    assert predicted.max() > 1.1 * y[low].max()


@pytest.mark.parametrize("shape", ["skewed", "count", "binary"])
def test_the_mean_quantiles_and_density_are_one_distribution(shape):
    rng, X, v = factor_data(3, 300)
    z = rng.normal(size=300)
    y = {
        "skewed": np.exp((v + z) / 2 + 0.4 * rng.normal(size=300)),
        "count": rng.poisson(np.exp((v + z) / 2)),
        "binary": v + z > rng.normal(size=300),
    }[shape]
    fit, levels = fi.fit(X, y, covariates=z), np.array([0.05, 0.3, 0.8, 0.95])
    step = 0.005 if shape == "skewed" else 1
    grid = np.arange(-10, 60, step)
    for i in range(3):
        row, many = {"covariates": z[[i]]}, {"covariates": np.full(len(grid), z[i])}
        masses = step * fit.predict_density(np.tile(X[i], (len(grid), 1)), grid, **many)
        assert masses.sum() == pytest.approx(1, abs=0.01)
        slack = 0.05 if shape == "count" else 0.005
        assert masses @ grid == pytest.approx(fit.predict(X[[i]], **row)[0], abs=slack)
        expected = grid[masses.cumsum().searchsorted(levels * masses.sum())]
        assert_allclose(fit.predict_quantiles(X[[i]], levels, **row)[0], expected, atol=0.02)


def test_far_rows_are_flagged_and_get_wide_bands():
    rng, X, v = factor_data(0, 2200)
    y = v + 0.5 * rng.normal(size=2200)
    fit, new = fi.fit(X[:200], y[:200]), X[200:]
    usual = fit.outlier_pvalues(new)
    assert 0.02 < np.mean(usual < 0.05) < 0.09
    assert 0.4 < np.mean(usual < 0.5) < 0.6
    assert fit.outlier_pvalues(50 * new).max() < 1e-10
    lower, upper = fit.predict_quantiles(50 * new, [0.05, 0.95]).T
    assert np.mean((lower < 50 * v[200:]) & (50 * v[200:] < upper)) > 0.8
    # These have ordinary factors, but twice the noise.
    assert np.median(fit.outlier_pvalues(new + 1.7 * rng.normal(size=new.shape))) < 1e-6


def test_one_slip_in_a_new_row_does_not_decide_its_prediction():
    rng, X, v = factor_data(0, 220)
    fit, slipped = fi.fit(X[:200], v[:200] + 0.5 * rng.normal(size=200)), X[200:].copy()
    slipped[:, np.abs(fit.effects[:, 0]).argmax()] = -9999
    # The slip counts as √n standard deviations, though it is thousands.
    assert np.abs(fit.predict(slipped) - fit.predict(X[200:])).max() < 2.5
    assert fit.outlier_pvalues(slipped).max() < 1e-10


@pytest.mark.parametrize(("binary", "visits"), [(False, 1), (True, 1), (False, 3)])
def test_influences_move_a_rows_index_as_leaving_it_out_does(binary, visits):
    rng, X, v = factor_data(2, 240, p=6)
    y, groups = v + 0.7 * rng.normal(size=240), np.arange(240) // visits
    y, options = y > 0 if binary else y, {"n_indices": 1, "n_factors": 6}
    fit = fi.fit(X, y, groups=groups, **options)
    index, folds = fit._source.index, fit._source.folds
    ours = left_out_indices(index.pulls, index.plain_indices, folds)[0] * index.signs
    ours, refits = ours[:40] - fit.indices[:40, 0], []
    for i in range(40):
        kept = groups != groups[i]
        values = fi.fit(X[kept], y[kept], groups=groups[kept], **options).transform(X)[:, 0]
        refits.append(((values - values.mean()) / values.std())[i] - fit.indices[i, 0])
    assert np.corrcoef(ours, refits)[0, 1] > 0.9
    assert np.dot(ours, refits) / np.dot(ours, ours) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", ["likelihood", "sir", "paper"])
def test_cv_r2_allows_for_directions_among_many_factors(method):
    gaps = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1100, 15))
        y = np.tanh(X[:, 0] + X[:, 1]) + 0.5 * rng.normal(size=1100)
        fit = fi.fit(X[:100], y[:100], n_factors=15, n_indices=1, method=method)
        gaps.append(fit.cv_r2 - r_squared(fit.predict(X[100:]), y[100:]))
    assert abs(np.mean(gaps)) < 0.04
