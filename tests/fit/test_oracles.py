"""The adjusted likelihood and the standard errors, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import adjusted, errors
from oracles.kernel import gradient, log_likelihood, paper_scores
from scipy.linalg import null_space, polar

import factorindex as fi
from factorindex import _core
from factorindex._base.records import Fitted, Limits, Model, Plan, Sample
from factorindex._factors.design import make_design
from factorindex._fit.response import prepare


def solved(link, d):
    data = fi.datasets.factor_design(120, 20, n_factors=3, link=link, noise=0.2, rng=1)
    fit = fi.fit(data.X, data.y, n_factors=3, n_indices=d, supervision=0)
    assert fit.choices.density == "adjusted"
    design, model, y = make_design(data.X, None, False, 1), fit._model, fit._training.values
    start, limits = fit.directions * fit._training.signs, Limits(1e-8, 50)
    plan = Plan(model, start, limits, 0.0, limits, [])
    found = _core.estimate(design, fit.loadings, Sample(fit.factors.T, y), plan, 1)
    beta, coefficients = found["directions"], found["coefficients"]
    across = null_space(beta.T)
    angles = across.shape[1] * d

    def terms(step):
        moved = polar(beta + across @ step[:angles].reshape(d, -1).T)[0]
        curves = coefficients + step[angles:].reshape(2, -1)
        own = adjusted.terms(moved.T @ fit.factors.T, y, curves, model)
        return np.append(own, -adjusted.penalty(curves, model))

    return data, fit, found, across, terms, np.zeros(angles + coefficients.size)


@pytest.mark.parametrize(("link", "d"), [("square", 1), ("product", 2)])
def test_the_adjusted_fit_is_a_peak_of_the_likelihood(link, d):
    *_, terms, zero = solved(link, d)
    scores = gradient(terms, zero, 1e-6)
    assert (np.abs(scores.sum(axis=1)) < 1e-3 * np.linalg.norm(scores, axis=1)).all()


def test_the_influences_are_the_sandwich():
    _, fit, found, across, terms, zero = solved("square", 1)
    scores = gradient(terms, zero, 1e-6)[:, :-1]
    # Each sample's score times the inverse curvature, up to its leverage.
    curvature = -gradient(lambda at: gradient(lambda x: terms(x).sum(), at, 1e-4), zero, 1e-4)
    expected = across @ np.linalg.solve(curvature, scores)[: across.shape[1]]
    ratios = (found["influence"] * expected).sum(axis=0) / (expected**2).sum(axis=0)
    assert_allclose(found["influence"], ratios * expected, atol=0.01 * np.abs(expected).max())
    assert 1 <= np.median(ratios) < 1 + 3 * fit.n_factors / fit.n_samples


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("d", [1, 2])
def test_the_errors_of_the_effects(d, order, grouped):
    rng = np.random.default_rng(0)
    X = np.asarray(fi.datasets.factor_design(150, 300, n_factors=3, rng=1).X, order=order)
    found, directions = fi.factor_analysis(X, 3), polar(rng.normal(size=(3, d)))[0]
    influence = rng.normal(size=(150, 3, d)) / 150
    groups = rng.integers(0, 40, 150) if grouped else None
    indices = (found.factors @ directions).T
    fitted = Fitted(
        found.factors, found.loadings, directions, indices, influence.T.reshape(-1, 150)
    )
    variances = _core.effect_variances(make_design(X, None, False, 1), fitted, 146, groups, 2)
    expected = errors.of_effects(X, found.factors, directions, influence, groups)
    assert_allclose(np.sqrt(variances), expected, rtol=1e-8)


@pytest.mark.parametrize("size", [3, 60])
def test_the_likelihood_leaves_out_whole_groups(size):
    rng = np.random.default_rng(0)
    indices, y, groups = (
        rng.normal(size=(1, 200)),
        rng.normal(size=200),
        rng.permutation(200) // size,
    )
    found = _core.kernel_likelihood(Sample(indices, y, groups), indices, [0.5, 0.7], True, 1)

    def exact(v):
        return log_likelihood(v, y, [0.5, 0.7], groups=groups)

    assert found["value"] == pytest.approx(exact(indices), abs=1e-2)
    assert_allclose(found["scores"], gradient(exact, indices), atol=1e-2)


def test_the_prior_moves_the_peak_to_that_of_the_penalised_likelihood():
    data, precisions = fi.datasets.factor_design(200, 30, n_factors=4, rng=0), np.arange(4) * 90.0
    factors, scores = data.factors.T, prepare(data.y, False).scores
    sample, model = Sample(factors, scores, None, precisions), Model("ranks", (0.6, 0.6))
    top = _core.solve(sample, model, np.ones((4, 1)), Limits(1e-8, 50), 1)

    def exact(beta):
        beta = polar(beta)[0]
        return (
            log_likelihood(beta.T @ factors, scores, (0.6, 0.6)) - precisions @ beta[:, 0] ** 2 / 2
        )

    assert top["value"] == pytest.approx(exact(top["directions"]), abs=1e-2)
    assert_allclose(gradient(exact, top["directions"]), 0, atol=1e-2)


@pytest.mark.parametrize(("link", "d"), [("binary", 1), ("product", 2)])
def test_the_grid_finds_the_peak_of_the_exact_likelihood_of_ranks(link, d):
    data = fi.datasets.factor_design(600, 30, n_factors=4, link=link, rng=6)
    fit = fi.fit(data.X, data.y, n_factors=4, n_indices=d, supervision=0, bandwidth=0.6)
    scores = prepare(data.y.astype(float), False).scores

    def exact(beta):
        return log_likelihood((fit.factors @ polar(beta)[0]).T, scores, fit.choices.bandwidths)

    slopes = gradient(exact, fit.directions).T.ravel()
    # The length of a Newton step from there, in standard errors.
    assert np.sqrt(slopes @ fit.directions_cov @ slopes) < 0.01


def test_the_papers_equations_hold_to_rounding_where_the_sums_are_exact():
    # With three indices and few samples, no sum goes on the grid.
    data = fi.datasets.factor_design(150, 40, n_factors=4, link="ratio", noise=0.2, rng=2)
    fit = fi.fit(data.X, data.y, n_factors=4, n_indices=3, method="paper")
    assert fit.converged
    h, b, beta, x = fit.factors, fit.loadings, fit.directions, data.X - data.X.mean(axis=0)
    y = (data.y - data.y.mean()) / data.y.std()
    scores = paper_scores((h @ beta).T, y, fit.choices.bandwidths).T
    pull = (np.linalg.svd(x, compute_uv=False)[4:] ** 2).sum() / x.size * scores @ beta.T
    u2 = h @ b.T @ b - x @ b - pull
    assert np.abs(pull).max() > 1
    assert_allclose(u2 - u2.mean(axis=0) - h @ h.T @ u2 / 150, 0, atol=1e-6)
    assert_allclose((np.eye(4) - beta @ beta.T) @ h.T @ scores / 150, 0, atol=1e-7)
