"""Quick, seeded versions of the inference study, with bounds wide enough for their size."""

import io
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kernel as oracle
from scipy import stats

import factorindex as fi
from factorindex._fit.association import association_pvalue
from factorindex._fit.options import METHODS
from factorindex._fit.response import prepare
from factorindex.datasets import factor_design

N, P, Q = 300, 80, 4
LOADINGS = np.zeros((P, Q))
LOADINGS[: P // 2] = np.linalg.qr(np.random.default_rng(0).normal(size=(P // 2, Q)))[0] * [
    9,
    8,
    7,
    6,
]
DIRECTIONS = np.array([[1, 1, 1, 1], [1, -1, 1, -1]]).T / 2
EFFECTS = LOADINGS / (LOADINGS**2).sum(axis=0) @ DIRECTIONS

LINKS = {
    "strong": lambda a, b, e: a + 0.2 * e,
    "weak": lambda a, b, e: 0.5 * a + e,
    "heteroscedastic": lambda a, b, e: a + np.exp(a / 2) * e,
    "binary": lambda a, b, e: a + e > 0,
    "two": lambda a, b, e: a + b**2 + 0.5 * e,
}


def draw(link, rng, covariates=0):
    h, z = rng.standard_normal((N, Q)), rng.standard_normal((N, covariates))
    x = h @ LOADINGS.T + 0.5 * rng.standard_normal((N, P)) + z.sum(axis=1, keepdims=True)
    return x, LINKS[link](*(h @ DIRECTIONS).T, rng.standard_normal(N)) + z.sum(axis=1), z


@pytest.mark.parametrize(
    ("link", "covariates", "method"),
    [
        ("strong", 0, "likelihood"),
        ("weak", 0, "likelihood"),
        ("heteroscedastic", 0, "likelihood"),
        ("binary", 0, "likelihood"),
        ("strong", 40, "likelihood"),
        ("weak", 0, "sir"),
    ],
)
def test_intervals_cover(link, covariates, method):
    rng, fits = np.random.default_rng(1), []
    for _ in range(150):
        x, y, z = draw(link, rng, covariates)
        fits.append(fi.fit(x, y, covariates=z, n_factors=Q, n_indices=1, method=method))
    lower, upper = np.array([fit.conf_int() for fit in fits]).transpose(1, 0, 2, 3)
    covered = (lower <= EFFECTS[:, :1]) & (EFFECTS[:, :1] <= upper)
    ratios = np.mean([fit.effects_se for fit in fits], 0) / np.std([fit.effects for fit in fits], 0)
    for half in (slice(P // 2), slice(P // 2, P)):
        assert 0.92 < covered[:, half].mean() < 0.98
        assert 0.88 < ratios[half].mean() < 1.18


def test_the_joint_test_holds_its_level():
    rng = np.random.default_rng(2)
    pvalues = np.array([fi.fit(*draw("two", rng)[:2], n_indices=2).pvalues for _ in range(60)])
    assert 0.03 < (pvalues[:, P // 2 :] < 0.05).mean() < 0.065
    assert (pvalues[:, : P // 2] < 0.05).mean() > 0.9


def test_standard_errors_of_a_linear_link_are_those_of_least_squares():
    data = factor_design(5000, 5, n_factors=5, x_noise=0, noise=1, rng=0)
    fit = fi.fit(data.X, data.y, n_indices=1)
    assert_allclose(
        fit.directions_cov * 5000, np.eye(5) - fit.directions @ fit.directions.T, atol=0.15
    )


def test_the_papers_covariance_is_theorem_two():
    data = factor_design(200, 4, n_factors=4, rng=0)
    fit = fi.fit(data.X, data.y, n_indices=1, method="paper")
    y = (data.y - data.y.mean()) / data.y.std()
    scores = oracle.paper_scores(fit.indices.T, y, fit.choices.bandwidths).T
    terms = scores * (fit.factors - fit.indices @ fit.directions.T)
    assert_allclose(fit.directions_cov, np.linalg.pinv(terms.T @ terms, rcond=1e-9), atol=1e-6)


@pytest.mark.parametrize("covariates", [0, 20])
@pytest.mark.parametrize("kind", ["normal", "cauchy", "rare", "zeros"])
def test_the_association_test_holds_its_level(kind, covariates):
    rng = np.random.default_rng(3)
    columns = np.ones(N), rng.random((N, covariates)) < 0.1, rng.lognormal(size=(N, 6))
    basis = np.linalg.qr(np.column_stack(columns))[0][:, 1:]
    basis, factors = basis[:, :covariates].copy(), basis[:, covariates:].T * N**0.5
    values = {
        "normal": rng.standard_normal(N),
        "cauchy": rng.standard_cauchy(N),
        "rare": 1.0 * (np.arange(N) < 20),
        "zeros": rng.exponential(size=N) * (np.arange(N) < 30),
    }[kind]
    pvalues = []
    for _ in range(1500):
        y = rng.permutation(values)
        response = prepare(y - basis @ (basis.T @ y), covariates > 0)
        pvalues.append(association_pvalue(factors, basis, y, response, 1))
    assert 0.025 < np.mean(np.array(pvalues) < 0.05) < 0.068
    assert np.mean(np.array(pvalues) < 0.01) < 0.019


def test_far_in_the_tail_the_association_test_is_the_f_test_of_the_scores():
    data = factor_design(p=6, x_noise=0, noise=1, rng=0)
    scores = stats.norm.ppf((stats.rankdata(data.y) - 0.5) / N)
    share = np.square(data.factors.T @ scores).sum() / N / np.square(scores).sum()
    expected = stats.f.sf(share / 6 / ((1 - share) / (N - 7)), 6, N - 7)
    assert expected < 1e-30
    assert fi.fit(data.X, data.y).association_pvalue == pytest.approx(
        expected / 0.4, rel=1e-6, abs=0
    )


@pytest.mark.parametrize("link", ["absolute", "variance"])
def test_the_association_test_sees_more_than_the_mean(link):
    sets = (factor_design(p=60, link=link, rng=seed) for seed in range(20))
    assert max(fi.fit(data.X, data.y).association_pvalue for data in sets) < 0.05


def test_without_association_nothing_is_selected():
    sets = (factor_design(p=60, link="none", rng=seed) for seed in range(100))
    fits = [fi.fit(data.X, data.y) for data in sets]
    assert sum(len(fit.select()) > 0 for fit in fits) <= 2
    assert "no evidence of association" in str(
        max(fits, key=lambda f: f.association_pvalue).summary()
    )


def test_selection_matches_scipy():
    fit = fi.fit(*draw("weak", np.random.default_rng(4))[:2])
    assert_array_equal(fit.select(0.01), np.flatnonzero(fit.pvalues <= 0.01 / P))
    expected = np.flatnonzero(stats.false_discovery_control(fit.pvalues) <= 0.1)
    assert_array_equal(fit.select(0.1, "bh"), expected)
    assert 0 < len(fit.select(0.01)) < len(expected)
    with pytest.raises(ValueError, match="level"):
        fit.conf_int(95)


@pytest.mark.parametrize(
    ("link", "d", "covariates"), [("strong", 1, 10), ("binary", 1, 0), ("two", 2, 0)]
)
def test_the_bootstrap_agrees_with_the_analytic_errors(link, d, covariates):
    x, y, z = draw(link, np.random.default_rng(5), covariates)
    fit = fi.fit(x, y, covariates=z, n_indices=d, scale=True)
    result = fit.bootstrap(x, y, covariates=z, n_resamples=150, rng=0)
    assert result.n_failed <= 3
    assert 0.8 < np.median(result.effects_se / fit.effects_se) < 1.2
    lower, upper = result.conf_int()
    assert ((lower < fit.effects) & (fit.effects < upper)).all()


@pytest.mark.parametrize("method", METHODS)
def test_the_bootstrap_is_seeded_for_any_thread_count(method):
    x, y, _ = draw("heteroscedastic", np.random.default_rng(6))
    fit = fi.fit(x, y, method=method, n_indices=1)
    one, two, other = (
        fit.bootstrap(x, y, n_resamples=70, rng=rng, n_threads=threads)
        for rng, threads in [(1, 1), (1, 3), (2, 1)]
    )
    assert_array_equal(one.replicates, two.replicates)
    assert not np.array_equal(one.effects_se, other.effects_se)


def test_the_bootstrap_counts_failures_and_shows_progress(monkeypatch):
    rng = np.random.default_rng(7)
    # A replicate without the first sample has too low a rank.
    x = np.column_stack([rng.standard_normal((100, 2)), np.arange(100) == 0])
    y = x[:, 0] + rng.standard_normal(100)
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    result = fi.fit(x, y, n_indices=1).bootstrap(x, y, n_resamples=100, rng=0)
    assert 8 < result.n_failed < 35
    assert len(result.replicates) == 100 - result.n_failed
    assert "100/100" in terminal.getvalue()


def test_the_bootstrap_refuses_other_data():
    x, y, _ = draw("strong", np.random.default_rng(8))
    fit = fi.fit(x, y)
    for other in [(x[::-1], y[::-1]), (x, y[::-1]), (x[1:], y[1:])]:
        with pytest.raises(ValueError, match="not those of the fit"):
            fit.bootstrap(*other)


def test_the_summary_lists_the_strongest_variables_and_escapes_their_names():
    import pandas as pd

    x, y, _ = draw("strong", np.random.default_rng(9))
    fit = fi.fit(pd.DataFrame(x, columns=[f"<b>{j}</b>" for j in range(P)]), y)
    summary, best = fit.summary(top=3), np.abs(fit.effects / fit.effects_se).argmax()
    assert len(summary.rows) == 3
    assert summary.rows[0][:2] == (f"<b>{best}</b>", f"{fit.effects[best, 0]:.3g}")
    assert f"<b>{best}</b>" in str(summary)
    assert f"&lt;b&gt;{best}&lt;/b&gt;" in summary._repr_html_()
    assert "no evidence" not in str(summary)


def test_a_replicate_with_a_constant_response_fails():
    x = np.random.default_rng(10).standard_normal((60, 3))
    y = x[:, 0] >= x[:, 0].max()
    assert 8 < fi.fit(x, y, n_indices=1).bootstrap(x, y, n_resamples=100, rng=0).n_failed < 45


def test_the_bootstrap_knows_a_wide_x_with_gaps_for_the_fits_own():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 30)) * 0.8 ** np.arange(30) @ rng.normal(size=(30, 300))
    y, x = x[:, 0] + rng.normal(size=50), np.where(rng.random(x.shape) < 0.2, np.nan, x)
    fit = fi.fit(x, y)
    assert np.isfinite(fit.bootstrap(x, y, n_resamples=10, rng=0).effects_se).all()
    with pytest.raises(ValueError, match="not those of the fit"):
        fit.bootstrap(x[::-1], y, n_resamples=10)


def test_a_log_normal_y_gets_the_precision_and_the_errors_of_its_logarithm():
    squares, variances, best = [], [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 8))
        log_y = x[:, 0] + 0.8 * rng.normal(size=400)
        fit = fi.fit(x, np.exp(log_y), n_indices=1)
        slopes = np.linalg.lstsq(x - x.mean(axis=0), log_y)[0]
        squares.append(fit.effects[1:, 0] ** 2)
        variances.append(fit.effects_se[1:, 0] ** 2)
        best.append((slopes[1:] / slopes[0]) ** 2)
    assert 0.7 < np.mean(squares) / np.mean(variances) < 1.25
    assert np.mean(squares) < 1.25 * np.mean(best)
    resampled = fit.bootstrap(x, np.exp(log_y), n_resamples=100, rng=0).effects_se
    assert 0.7 < np.median(resampled[1:] / fit.effects_se[1:]) < 1.4


def test_the_bootstrap_takes_missing_values():
    x, y, _ = draw("strong", np.random.default_rng(11))
    x[np.random.default_rng(0).random(x.shape) < 0.05] = np.nan
    fit = fi.fit(x, y, n_indices=1)
    result = fit.bootstrap(x, y, n_resamples=60, rng=0)
    assert 0.8 < np.median(result.effects_se / fit.effects_se) < 1.2
