"""`fit` finds the truth, solves its equations, and copes with the edges of its domain."""

import dataclasses
import gc
import pickle
import warnings
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kernel as oracle

import factorindex as fi
from factorindex._base.records import Limits
from factorindex._fit import inference
from factorindex._fit.options import METHODS
from factorindex.datasets import factor_design, paper_design


@pytest.mark.parametrize(
    ("link", "most"),
    [
        ("linear", 0.13),
        ("square", 0.1),
        ("absolute", 0.15),
        ("sine", 0.12),
        ("variance", 0.3),
        ("binary", 0.22),
        ("count", 0.2),
        ("ratio", 0.25),
        ("product", 0.2),
        ("mean_variance", 0.3),
    ],
)
@pytest.mark.parametrize("factors", ["normal", "skewed"])
def test_defaults_find_the_subspace(link, most, factors):
    errors = []
    for seed in range(5):
        data = factor_design(p=200, link=link, factors=factors, rng=seed)
        fit = fi.fit(data.X, data.y)
        assert fit.converged
        errors.append(oracle.subspace_error(fit.indices, data.indices))
    assert np.median(errors) < most


def test_the_authors_design_gets_six_factors_and_one_index():
    fits = [fi.fit(data.X, data.y) for data in (paper_design(p=200, rng=s) for s in range(20))]
    assert [(fit.n_factors, fit.n_indices) for fit in fits].count((6, 1)) >= 19


@pytest.mark.parametrize(("n", "q", "waves"), [(250, 6, 3), (300, 4, 4), (1500, 8, 4)])
def test_a_link_too_wavy_for_any_moment_is_found(n, q, waves):
    for seed in range(4):
        data = factor_design(n, 60, n_factors=q, link="none", noise=0.3, x_noise=0.1, rng=seed)
        fit = fi.fit(data.X, np.sin(waves * data.indices[:, 0]) + data.y)
        assert abs(np.corrcoef(fit.indices[:, 0], data.indices[:, 0])[0, 1]) > 0.995


def test_two_indices_are_found_where_neither_matters_alone():
    for seed in range(4):
        data = factor_design(300, 60, link="product", noise=0.2, x_noise=0.1, rng=seed)
        assert fi.fit(data.X, data.y > 0).n_indices == 2


def test_three_indices_are_found():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 5))
    fit = fi.fit(x, x[:, 0] + x[:, 1] ** 2 + 1.5 * np.sin(2 * x[:, 2]) + 0.2 * rng.normal(size=500))
    assert fit.n_indices == 3
    assert oracle.subspace_error(fit.effects, np.eye(5, 3)) < 0.15


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("d", [1, 2])
def test_the_result_keeps_its_identities(method, d):
    data = factor_design(200, 40, n_factors=4, link="ratio", rng=1)
    fit = fi.fit(data.X, data.y, n_factors=4, n_indices=d, method=method)
    h, b, beta, x = fit.factors, fit.loadings, fit.directions, data.X - data.X.mean(axis=0)
    assert_allclose(h.T @ h / 200, np.eye(4), atol=1e-10)
    assert_allclose(b, x.T @ h / 200, atol=1e-10)
    assert_allclose(b.T @ b, np.diag(np.sort((b**2).sum(axis=0))[::-1]), atol=1e-8)
    assert_allclose(beta.T @ beta, np.eye(d), atol=1e-10)
    assert_allclose(fit.effects, b @ np.linalg.solve(b.T @ b, beta), atol=1e-10)
    assert_allclose(fit.transform(data.X), x @ fit.effects, atol=1e-10)
    assert_allclose(fit.indices, x @ fit.effects, atol=1e-9)
    assert_allclose(fit.response, data.y, atol=1e-12)
    assert_array_equal(fit.paper_directions[:d], np.eye(d))
    assert oracle.subspace_error(fit.paper_directions, beta) < 1e-10
    assert (fit.indices.T @ (data.y.argsort().argsort() - 99.5) > 0).all()


@pytest.mark.parametrize("d", [1, 2])
def test_the_papers_three_equations_are_solved(d):
    data = factor_design(
        150, 40, n_factors=4, link=["exponential", "ratio"][d - 1], noise=0.2, rng=2
    )
    fit = fi.fit(data.X, data.y, n_factors=4, n_indices=d, method="paper")
    assert fit.converged
    h, b, beta, x = fit.factors, fit.loadings, fit.directions, data.X - data.X.mean(axis=0)
    y, widths = (
        (data.y - data.y.mean()) / data.y.std(),
        [150 ** (-1 / (d + 4))] * d + [150 ** (-1 / 3)],
    )
    scores = oracle.paper_scores((h @ beta).T, y, widths).T
    noise_variance = (np.linalg.svd(x, compute_uv=False)[4:] ** 2).sum() / x.size

    assert_allclose(b - x.T @ h / 150, 0, atol=1e-12)
    # U2 holds within the constraints that H is centred and whitened.
    pull = noise_variance * scores @ beta.T
    u2 = h @ b.T @ b - x @ b - pull
    # The oracle's sums are exact and the fit's are on a grid, whose error sets these tolerances.
    assert_allclose(u2 - u2.mean(axis=0) - h @ h.T @ u2 / 150, 0, atol=1e-3)
    assert np.abs(pull).max() > 1
    # U3 holds in every direction in which an orthonormal β can move.
    assert_allclose((np.eye(4) - beta @ beta.T) @ h.T @ scores / 150, 0, atol=1e-4)


def test_the_rank_likelihood_is_at_its_peak():
    from scipy.stats import norm, rankdata

    data = factor_design(120, 4, n_factors=4, link="square", rng=3)
    fit = fi.fit(data.X, data.y, n_factors=4, n_indices=1, bandwidth=(0.5, 0.4))
    scores = norm.ppf((rankdata(data.y) - 0.5) / 120)

    def value(beta):
        index = fit.factors @ beta / np.linalg.norm(beta)
        return oracle.log_likelihood(index.T, scores / scores.std(), (0.5, 0.4))

    assert np.abs(oracle.gradient(value, fit.directions)).max() < 0.02
    assert fit.choices.bandwidths == (0.5, 0.4)


def test_supervision_brings_noisy_factors_nearer_the_true_index():
    errors = np.zeros(2)
    for seed in range(8):
        data = factor_design(p=50, noise=0.1, x_noise=1.5, rng=seed)
        for k, supervision in enumerate([0, "auto"]):
            fit = fi.fit(data.X, data.y, n_factors=6, n_indices=1, supervision=supervision)
            assert fit.choices.supervision == k
            errors[k] += oracle.subspace_error(fit.factors @ fit.directions, data.indices)
    assert errors[1] < 0.9 * errors[0]


def test_a_linear_link_is_about_as_precise_as_least_squares():
    ours = least = 0
    for seed in range(30):
        data = factor_design(p=6, x_noise=0, noise=1, rng=seed)
        ours += oracle.subspace_error(fi.fit(data.X, data.y, n_indices=1).indices, data.indices)
        least += oracle.subspace_error((data.factors.T @ data.y)[:, None], data.directions)
    assert ours < 1.1 * least


def test_covariates_are_projected_out_and_taken_again():
    data, rng = factor_design(p=60, link="exponential", rng=4), np.random.default_rng(4)
    z = rng.standard_normal((300, 3))
    x, y = data.X + z @ rng.normal(0, 3, (3, 60)), data.y + z @ [5.0, -2, 1]
    design = np.column_stack([np.ones(300), z])
    rest_x, rest_y = (a - design @ np.linalg.lstsq(design, a)[0] for a in (x, y))
    fit = fi.fit(x, y, covariates=z, n_factors=6, supervision=0)
    plain = fi.fit(rest_x, rest_y, n_factors=6, supervision=0)
    assert_allclose(fit.effects, plain.effects, atol=1e-8)
    assert_allclose(fit.transform(x, covariates=z), plain.transform(rest_x), atol=1e-7)
    # The covariates' slopes are fitted again beside the link, which leaves less noise in them.
    gaps = fit.predict(x, covariates=z) - (plain.predict(rest_x) + y - rest_y)
    assert gaps.std() < 0.2 * rest_y.std()
    with pytest.raises(ValueError, match="covariates"):
        fit.predict(x)


def test_scale_makes_each_columns_unit_irrelevant():
    data = factor_design(p=40, rng=5)
    units = 10.0 ** np.random.default_rng(5).uniform(-6, 6, 40)
    one, other = (fi.fit(x, data.y, scale=True) for x in (data.X, data.X * units))
    assert_allclose(other.effects * units[:, None], one.effects, atol=1e-8)
    assert_allclose(other.pvalues, one.pvalues, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("p", "d"), [(1, 1), (2, 2), (3, 1)])
def test_as_many_factors_as_variables_or_indices(method, p, d):
    rng = np.random.default_rng(p)
    x = rng.standard_normal((150, p))
    y = x[:, 0] + 0.5 * x[:, 0] ** 2 + 0.2 * rng.standard_normal(150)
    fit = fi.fit(x, y, n_indices=d, method=method)
    assert (fit.n_factors, fit.converged, fit.choices.supervision) == (p, True, 0)
    assert np.mean((fit.predict(x) - y) ** 2) < 0.3 * y.var()
    assert np.isfinite(fit.effects_se).all()
    assert fit.pvalues[0] < 1e-3


def test_noiseless_data_give_the_exact_direction():
    data = factor_design(p=30, noise=0, x_noise=0, rng=0)
    fit = fi.fit(data.X, data.y)
    assert (fit.n_factors, fit.n_indices, fit.converged) == (6, 1, True)
    assert_allclose(fit.effects, data.effects, atol=1e-7)


def test_a_constant_column_has_no_effect():
    data = factor_design(p=40, rng=0)
    fit = fi.fit(np.column_stack([np.full(300, 7.0), data.X]), data.y, scale=True)
    assert (fit.effects[0, 0], fit.effects_se[0, 0], fit.pvalues[0]) == (0, 0, 1)


def test_the_result_shows_its_criteria():
    data = factor_design(link="product", rng=0)
    choices = fi.fit(data.X, data.y).choices
    assert choices.factor_criterion.argmin() == 5
    assert max(choices.candidates, key=lambda c: c.criterion).n_indices == 2
    assert choices.bandwidth_search.value == choices.bandwidth_search.tried[:, -1].max()


def test_the_result_is_frozen_pickles_and_lets_x_go():
    data = factor_design(p=40, rng=0)
    x = data.X.copy()
    fit, reference = fi.fit(x, data.y), weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.predict(data.X), fit.predict(data.X))
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.converged = False
    with pytest.raises(ValueError, match="read-only"):
        copy.effects[0] = 0


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    plan, data = inference._plan, factor_design(p=40, link="binary", rng=0)
    monkeypatch.setattr(
        inference, "_plan", lambda *a: dataclasses.replace(plan(*a), limits=Limits(1e-9, 1))
    )
    with pytest.warns(fi.ConvergenceWarning, match="did not converge"):
        fit = fi.fit(data.X, data.y)
    assert not fit.converged
    assert "did not converge" in str(fit.summary())


def with_value(array, place, value):
    array = array.copy()
    array[place] = value
    return array


X, Y = np.random.default_rng(0).normal(size=(40, 8)), np.arange(40.0)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (with_value(X, (3, 2), np.inf), Y, {}, "row 3.*column 2"),
        (X, with_value(Y, 5, np.inf), {}, "y .*row 5"),
        (X, np.ma.masked_less(Y, np.median(Y)), {}, "masked"),
        (X, Y[:-1], {}, "39 rows"),
        (X[:, 0], Y, {}, "reshape"),
        (X, np.ones(40), {}, "constant"),
        (X[:5], Y[:5], {}, "at least 10"),
        (X[:11], Y[:11], {"n_factors": 8}, "too few samples"),
        (np.hstack([X, X]), Y, {"n_factors": 9}, "rank"),
        (X, Y, {"n_factors": 2, "n_indices": 3}, "above the number of factors"),
        (X, Y, {"n_indices": 7}, "between 1 and 6"),
        (X, Y, {"n_indices": "two"}, "n_indices"),
        (X, Y, {"method": "mave"}, "one of 'likelihood'"),
        (X, Y, {"bandwidth": -1}, "bandwidth must be between"),
        (X, Y, {"bandwidth": "wide"}, "bandwidth must be"),
        (X, Y, {"bandwidth": [1, 1, 1], "n_indices": 1}, "needs n_indices=2"),
        (X, Y, {"supervision": np.nan}, "supervision"),
        (X, Y, {"covariates": 2 * Y}, "explain all"),
        (X, Y, {"n_threads": 0}, "n_threads"),
        (np.ones((20_001, 3)), np.arange(20_001), {"n_indices": 3}, "limited to 20,000"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        fi.fit(x, y, **options)


@pytest.mark.parametrize("seed", range(150))
def test_awkward_data_give_a_finite_fit(seed):
    rng = np.random.default_rng(seed)
    n, p = int(rng.choice([12, 20, 45, 130])), int(rng.choice([1, 2, 5, 60]))
    draws = [
        rng.standard_normal,
        rng.standard_cauchy,
        lambda size: rng.binomial(2, 0.1, size).astype(float),
        lambda size: np.exp(8 * rng.standard_normal(size)),
    ]
    x = draws[rng.integers(4)]((n, p))
    y = rng.choice([0, 1]) * x[:, 0] + rng.choice([1e-9, 1]) * draws[rng.integers(4)](n)
    x[0], x[1, 0], y[0] = x[0] + 1, x[1, 0] + 3, y[0] + 1
    z = rng.integers(0, 2, n) if rng.random() < 0.3 else None
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", fi.ConvergenceWarning)
        fit = fi.fit(x, y, covariates=z, method=METHODS[seed % 14 * (seed % 14 < 7)])
        new = x * rng.choice([1, 1e6], (n, 1))
        results = fit.predict(new, covariates=z), fit.predict_density(new, y, covariates=z)
        results += fit.predict_quantiles(new, [0.1, 0.9], covariates=z), *fit.conf_int()
    assert all(np.isfinite(result).all() for result in results)
    assert ((fit.association_pvalue <= fit.pvalues) & (fit.pvalues <= 1)).all()
