"""The comparators against statsmodels and against their definitions."""

import numpy as np
import pytest
from oracles import kernel as oracle
from statsmodels.regression.dimred import PHD, SAVE, SIR

import factorindex as fi
from factorindex.datasets import factor_design, paper_design

DATA = factor_design(p=50, link="ratio", factors="skewed", rng=0)


def fitted(method, d=2):
    return fi.fit(DATA.X, DATA.y, n_factors=6, n_indices=d, method=method)


def top(matrix, d=2):
    return np.linalg.eigh(matrix)[1][:, -d:]


@pytest.mark.parametrize(
    ("method", "peer", "options"), [("sir", SIR, {"slice_n": 30}), ("phd", PHD, {})]
)
def test_sir_and_phd_match_statsmodels(method, peer, options):
    fit = fitted(method)
    expected = peer(DATA.y, np.array(fit.factors)).fit(**options).params[:, :2]
    assert oracle.subspace_error(fit.directions, np.real(expected)) < 1e-8


def test_save_matches_statsmodels_once_slices_are_large():
    # statsmodels divides a slice's covariance by one less than its size.
    data = factor_design(20_000, 6, link="product", rng=0)
    fit = fi.fit(data.X, data.y, n_indices=2, method="save")
    expected = SAVE(data.y, np.array(fit.factors)).fit(slice_n=2000).params[:, :2]
    assert oracle.subspace_error(fit.directions, np.real(expected)) < 1e-3


def test_save_and_directional_regression_match_their_definitions():
    save, directional = fitted("save"), fitted("dr")
    slices, eye = save.factors[DATA.y.argsort()].reshape(10, 30, 6), np.eye(6)
    squares = np.array([np.outer(part.mean(0), part.mean(0)) for part in slices])
    spreads = np.array([np.cov(part.T, ddof=0) for part in slices]) - eye
    sir = squares.mean(axis=0)
    assert oracle.subspace_error(save.directions, top((spreads @ spreads).mean(axis=0))) < 1e-8
    seconds = spreads + squares
    matrix = 2 * (seconds @ seconds).mean(axis=0) + 2 * sir @ sir + 2 * np.trace(sir) * sir
    assert oracle.subspace_error(directional.directions, top(matrix)) < 1e-8


def test_sfadr_minimises_its_estimating_functions():
    fit = fitted("sfadr", d=1)
    h, y = fit.factors, (DATA.y - DATA.y.mean()) / DATA.y.std()
    products = (h[:, :, None] * h[:, None, :]).reshape(300, -1)

    def smoother(values, bandwidth):
        weights = oracle.kernel(values[None] / bandwidth, values[None] / bandwidth)[0]
        return weights / weights.sum(axis=1, keepdims=True)

    def size(beta):
        rest = np.eye(300) - smoother(h @ beta / np.linalg.norm(beta), 300 ** (-1 / 5))
        first = (rest @ smoother(y, 300 ** (-1 / 3)) @ h).T @ (rest @ h)
        return np.square(first).sum() + np.square((rest @ y) @ (rest @ products)).sum()

    beta = fit.directions[:, 0]
    assert all(size(beta + step) > size(beta) for step in 0.02 * np.vstack([np.eye(6), -np.eye(6)]))


@pytest.mark.parametrize("d", [1, 2])
def test_the_likelihood_beats_the_moment_methods_on_the_authors_designs(d):
    errors = dict.fromkeys(["likelihood", "sir", "save", "phd", "dr"], 0.0)
    for seed in range(12):
        data = paper_design(p=60, n_indices=d, rng=seed)
        for method in errors:
            fit = fi.fit(data.X, data.y, n_factors=6, n_indices=d, method=method)
            errors[method] += oracle.subspace_error(fit.indices, data.indices)
    assert min(errors, key=errors.get) == "likelihood"
