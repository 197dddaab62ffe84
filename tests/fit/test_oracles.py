"""The adjusted likelihood and the standard errors, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import adjusted, errors
from oracles.kernel import gradient, log_likelihood
from scipy.linalg import null_space, polar

import factorindex as fi
from factorindex import _core
from factorindex._base.records import Limits, Plan, Sample
from factorindex._factors.design import make_design
from factorindex._fit.response import prepare


def solved(link, d):
    data = fi.datasets.factor_design(120, 20, n_factors=3, link=link, noise=0.2, rng=1)
    fit = fi.fit(data.X, data.y, n_factors=3, n_indices=d, supervision=0)
    assert fit.choices.density == "adjusted"
    design, model, y = make_design(data.X, None, False, 1), fit._model, fit._training.values
    start, limits = fit.directions * fit._training.signs, Limits(1e-8, 50)
    plan = Plan(model, start, limits, 0.0, limits, [], 1.0)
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


@pytest.mark.parametrize(("link", "d"), [("square", 1), ("product", 2)])
def test_the_errors_of_the_effects(link, d):
    data, fit, found, *_ = solved(link, d)
    influence = found["influence"].reshape(d, 3, -1).T
    expected = errors.of_effects(data.X, fit.factors, found["directions"], influence)
    assert_allclose(found["errors"], expected, rtol=1e-8)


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
