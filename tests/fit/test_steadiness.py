"""One story in each row, and findings that neither one row nor a weak factor decides."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import factorindex as fi
from factorindex.datasets import factor_design


@pytest.mark.filterwarnings("ignore::factorindex.ConvergenceWarning")
@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    link=st.sampled_from(["none", "linear", "binary", "product"]),
    noise=st.sampled_from([0.3, 3.0]),
    d=st.integers(1, 2),
    covariates=st.sampled_from([0, 15]),
    grouped=st.booleans(),
    method=st.sampled_from(["likelihood", "sir"]),
    alpha=st.floats(1e-6, 0.9),
)
def test_an_interval_excludes_zero_exactly_when_its_pvalue_is_under_the_level(
    seed, link, noise, d, covariates, grouped, method, alpha
):
    data = factor_design(100, 40, n_factors=4, link=link, noise=noise, rng=seed)
    z = np.random.default_rng(seed + 1).normal(size=(100, covariates))
    groups = np.arange(100) // 2 if grouped else None
    fit = fi.fit(data.X, data.y, n_indices=d, covariates=z, groups=groups, method=method)
    lower, upper = fit.conf_int(1 - alpha)
    assert_array_equal(((lower > 0) | (upper < 0)).any(axis=1), fit.pvalues < alpha)
    assert ((lower <= fit.effects) & (fit.effects <= upper)).all()
    smallest = 2 * stats.t.sf(np.abs(fit.effects / fit.effects_se).max(axis=1), fit.df)
    assert_allclose(fit.pvalues, -np.expm1(d * np.log1p(-smallest)), rtol=1e-6)
    assert fit.pvalues.min() >= fit.association_pvalue


SPOILED = {
    "a row in other units": lambda X, rng: X[7].__imul__(1000),
    "a row of loud noise": lambda X, rng: X[7].__iadd__(8 * rng.normal(size=120)),
    "one cell": lambda X, rng: X[7, 3:4].fill(9999),
    "three rows of a code for missing": lambda X, rng: X[7:10].fill(-999),
}


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("kind", SPOILED)
def test_no_row_sets_a_factor_or_an_error(kind, scale):
    rng = np.random.default_rng(0)
    h = rng.normal(size=(200, 5))
    X = h @ rng.normal(size=(5, 120)) + rng.normal(size=(200, 120))
    y, spoiled = h.sum(axis=1) + rng.normal(size=200), X.copy()
    SPOILED[kind](spoiled, rng)
    before = spoiled.copy()
    clean, fit = (fi.fit(x, y, scale=scale, n_indices=1) for x in (X, spoiled))
    assert_array_equal(spoiled, before)
    assert (clean.choices.outliers, fit.n_factors) == ((), 5)
    assert 7 in fit.choices.outliers or (scale and kind == "one cell")
    assert np.linalg.norm(fit.effects - clean.effects) < 0.15 * np.linalg.norm(clean.effects)
    assert 0.9 < np.median(fit.effects_se / clean.effects_se) < 1.1
    resampled = fit.bootstrap(spoiled, y, n_resamples=40, rng=0)
    assert 0.7 < np.median(resampled.effects_se / clean.effects_se) < 1.3


def test_the_only_row_of_a_category_is_no_outlier():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(200, 4)), np.arange(200) == 0])
    assert fi.fit(X, X[:, 0] + rng.normal(size=200), scale=True).choices.outliers == ()


def spectra(rng, n=150, link=lambda v: v):
    """Smooth curves, whose eigenvalues fall with no gap; y depends on the first four modes."""
    h = rng.normal(size=(n, 40))
    modes = np.cos(np.pi * np.arange(40)[:, None] * np.linspace(0, 1, 100))
    return h * 0.6 ** np.arange(40) @ modes, link(h[:, :4].sum(axis=1) / 2) + rng.normal(size=n) / 3


@pytest.mark.parametrize("link", [lambda v: v, np.square])
def test_small_factors_do_not_swamp_the_effects(link):
    X, y = spectra(np.random.default_rng(0), 200, link)
    fit = fi.fit(X, y, n_indices=1)
    assert len(fi.fit(X, y, n_factors=fit.n_factors, n_indices=1).select(0.05, "bh")) < 10
    assert len(fit.select(0.05, "bh")) > 50
    assert fit.choices.shrinkage[0] > 0.99
    assert fit.choices.shrinkage[-1] < 0.01
    # The effects keep their meaning.
    b = fit.loadings
    assert_allclose(fit.effects, b @ (fit.directions.T / (b**2).sum(axis=0)).T, atol=1e-10)
    assert_allclose(fit.transform(X), fit.indices, atol=1e-8)
    resampled = fit.bootstrap(X, y, n_resamples=60, rng=0)
    assert 0.6 < np.median(resampled.effects_se / fit.effects_se) < 1.5


@pytest.mark.parametrize("share", [0.0, 0.5])
def test_a_tiny_but_clear_factor_is_kept_only_if_it_matters(share):
    rng = np.random.default_rng(1)
    h, b = rng.normal(size=(300, 4)), rng.normal(size=(80, 4)) * [1, 1, 1, 0.01]
    X = h @ b.T + 1e-3 * rng.normal(size=(300, 80))
    fit = fi.fit(X, h[:, 0] + share * h[:, 3] + rng.normal(size=300) / 3, n_indices=1)
    assert fit.choices.shrinkage[-1] == 1 if share else fit.choices.shrinkage[-1] < 0.05
    assert len(fit.select(0.05, "bh")) > 55


@pytest.mark.parametrize("seed", [2, 3])
def test_one_row_does_not_decide_the_findings(seed):
    X, y = spectra(np.random.default_rng(seed), 60)
    counts = [
        len(fi.fit(np.delete(X, i, 0), np.delete(y, i)).select(0.05, "bh")) for i in range(20)
    ]
    assert min(counts) > max(20, max(counts) / 2)


def test_with_weak_factors_variables_of_pure_noise_hold_their_level():
    rng, pvalues = np.random.default_rng(3), []
    for _ in range(40):
        h = rng.normal(size=(100, 30))
        X = rng.normal(size=(100, 300))
        X[:, :200] += h * 0.85 ** np.arange(30) @ rng.normal(size=(30, 200))
        fit = fi.fit(X, h[:, :5].sum(axis=1) + rng.normal(size=100))
        if fit.choices.shrinkage is not None:
            pvalues.append(fit.pvalues[200:])
    assert len(pvalues) > 20
    assert 0.03 < (np.array(pvalues) < 0.05).mean() < 0.065
