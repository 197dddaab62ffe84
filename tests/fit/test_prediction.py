"""Means, quantiles and densities against the known conditional distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import factorindex as fi
from factorindex.datasets import factor_design


def split(link, n=600, seed=0, method="likelihood", **options):
    data = factor_design(n + 1000, 60, link=link, **{"x_noise": 0.2, "rng": seed, **options})
    return (
        fi.fit(data.X[:n], data.y[:n], method=method),
        data.X[n:],
        data.y[n:],
        data.indices[n:, 0],
    )


@pytest.mark.parametrize("method", ["likelihood", "dr"])
def test_the_mean_follows_a_curved_link(method):
    fit, x, _, index = split("square", method=method)
    assert np.mean((fit.predict(x) - index**2) ** 2) < (0.02 if method == "likelihood" else 0.15)


@pytest.mark.parametrize("method", ["likelihood", "sir"])
def test_quantiles_and_density_follow_the_spread(method):
    fit, x, y, index = split("variance", n=2000, method=method, noise=1)
    levels, spread = np.array([0.1, 0.5, 0.9]), np.exp(index / 2)
    errors = fit.predict_quantiles(x, levels) / spread[:, None] - norm.ppf(levels)
    assert np.abs(errors).mean() < 0.15
    assert np.mean(norm.logpdf(y, scale=spread) - np.log(fit.predict_density(x, y))) < 0.06


@pytest.mark.parametrize(
    ("link", "method"), [("linear", "likelihood"), ("ratio", "likelihood"), ("exponential", "sir")]
)
def test_intervals_cover_and_densities_integrate_to_one(link, method):
    fit, x, y, _ = split(link, method=method)
    lower, upper = fit.predict_quantiles(x, [0.05, 0.95]).T
    assert 0.85 < np.mean((lower < y) & (y < upper)) < 0.94
    grid = np.linspace(-30, 30, 6001)
    for row in x[:3]:
        density = fit.predict_density(np.tile(row, (len(grid), 1)), grid)
        assert np.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)
        assert (density > 0).all()


def test_the_noisiest_rows_do_not_decide_the_mean_of_the_precise_ones():
    errors = []
    for seed in range(8):
        data = factor_design(1300, 60, link="none", noise=1, x_noise=0.2, rng=seed)
        x, v = data.X, data.indices[:, 0]
        fit = fi.fit(x[:300], (v + np.exp(v) * data.y)[:300])
        errors.append(np.abs((fit.predict(x) - v) / np.exp(v))[300:].mean())
    assert np.median(errors) < 0.14


def test_the_robust_curve_is_moved_to_the_mean_of_skewed_errors():
    data = factor_design(3000, 60, link="none", noise=1, x_noise=0.2, rng=0)
    x, v = data.X, data.indices[:, 0]
    fit = fi.fit(x[:2000], (np.sin(2 * v) + np.exp(data.y) / 2)[:2000])
    assert np.mean(fit.predict(x) - np.sin(2 * v)) == pytest.approx(np.exp(0.5) / 2, abs=0.06)


def test_a_response_with_two_branches_gets_both(tmp_path):
    data, rng = factor_design(2000, 60, link="none", x_noise=0.2, rng=1), np.random.default_rng(1)
    x, v = data.X, data.indices[:, 0] + 1
    y = np.where(rng.random(2000) < 0.7, v, -v) + data.y / 2
    fit = fi.fit(x[:600], y[:600])
    true = 0.7 * norm.pdf(y, v, 0.25) + 0.3 * norm.pdf(y, -v, 0.25)
    assert np.mean(np.log(true / fit.predict_density(x, y))[600:]) < 0.25
    lower, upper = fit.predict_quantiles(x[600:], [0.05, 0.95]).T
    assert 0.87 < np.mean((lower < y[600:]) & (y[600:] < upper)) < 0.95

    row, grid = x[[np.abs(v - 2).argmin()]], np.linspace(-12, 12, 9601)
    density = fit.predict_density(np.tile(row, (len(grid), 1)), grid)
    low, middle, high = np.interp([-2, 0, 2], grid, density)
    assert 20 * middle < low < high
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=3e-3)
    assert np.trapezoid(density * grid, grid) == pytest.approx(fit.predict(row)[0], abs=0.01)
    levels = np.array([0.05, 0.2, 0.6, 0.95])
    below = np.interp(fit.predict_quantiles(row, levels)[0], grid, density.cumsum() / 400)
    assert_allclose(below, levels, atol=5e-3)
    fit.save(tmp_path / "model")
    assert_allclose(fi.load(tmp_path / "model").predict_density(x, y), fit.predict_density(x, y))


def test_a_binary_response_gets_probabilities():
    fit, x, _, index = split("binary", noise=1)
    chance, ones = fit.predict(x), np.ones(len(x))
    assert ((chance >= 0) & (chance <= 1)).all()
    assert np.abs(chance - norm.cdf(index)).mean() < 0.06
    assert_allclose(fit.predict_density(x, ones) + fit.predict_density(x, 0 * ones), 1)
    assert np.abs(fit.predict_density(x, ones) - norm.cdf(index)).mean() < 0.07
    assert set(fit.predict_quantiles(x, [0.2, 0.8]).ravel()) == {0, 1}


def test_counts_get_whole_quantiles_and_probabilities():
    fit, x, _, _ = split("count")
    quantiles = fit.predict_quantiles(x, [0.1, 0.5, 0.9])
    assert_allclose(quantiles, quantiles.round(), atol=1e-12)
    assert (np.diff(quantiles, axis=1) >= 0).all()
    total = sum(fit.predict_density(x, np.full(len(x), k)) for k in range(40))
    assert_allclose(total, 1, atol=0.02)
    assert (fit.predict(x) >= -1e-12).all()


@pytest.mark.parametrize(("n", "q"), [(40, 4), (100, 10), (300, 6)])
def test_without_signal_the_prediction_is_about_the_mean(n, q):
    ratios = []
    for seed in range(25):
        fit, x, y, _ = split("none", n=n, seed=seed, n_factors=q)
        ratios.append(np.mean((fit.predict(x) - y) ** 2) / np.mean((fit.response.mean() - y) ** 2))
    assert np.mean(ratios) < 1.03


@pytest.mark.parametrize("link", ["square", "binary", "mean_variance"])
def test_predictions_stay_bounded_far_from_the_data(link):
    fit, x, y, _ = split(link, n=300)
    far = x[:50] * 1e100
    assert np.abs(fit.predict(far)).max() < 20 * np.ptp(y)
    assert np.isfinite(fit.predict_quantiles(far, [0.01, 0.99])).all()
    assert np.isfinite(fit.predict_density(far, np.full(50, 1e300))).all()


def test_a_prediction_does_not_depend_on_the_other_rows():
    fit, x, y, _ = split("sine", n=2000, method="sir")
    assert_allclose(fit.predict(x[:1]), fit.predict(x)[:1], atol=1e-4)
    assert_allclose(fit.predict_density(x[:1], y[:1]), fit.predict_density(x, y)[:1], rtol=1e-4)
    assert fit.predict(x[:0]).shape == fit.predict_density(x[:0], y[:0]).shape == (0,)
    assert fit.predict_quantiles(x[:0], [0.5]).shape == (0, 1)


def test_bad_requests_name_their_cause():
    fit, x, y, _ = split("linear", n=100)
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.predict_quantiles(x, [5, 95])
    with pytest.raises(ValueError, match="59 columns"):
        fit.predict(x[:, 1:])
    with pytest.raises(ValueError, match="999 rows"):
        fit.predict_density(x, y[1:])
