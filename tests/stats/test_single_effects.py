from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.single_effects import sum_of_single_effects

from factorindex._factors.design import make_design
from factorindex._stats.adjustment import adjust
from factorindex._stats.single_effects import (
    Problem,
    Settings,
    detectable_sizes,
    single_effects,
    solve,
)


def chain(rng, n, p, step=0.9):
    """Columns that are each correlated with the last."""
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] = step * x[:, j - 1] + np.sqrt(1 - step**2) * x[:, j]
    return x


def design_of(x, covariates=None, scale=False):
    return make_design(x, covariates, scale, 1)


def problem_of(x, y, z, prior):
    adjustment = adjust(z)
    lengths = np.linalg.norm(adjustment.residuals(x.T.astype(float)), axis=1)
    space = SimpleNamespace(adjust=adjustment.residuals, pull_back=lambda rows: rows)
    rows, free = np.ascontiguousarray(x.T), len(y) - 1 - adjustment.rank
    return Problem(rows, space, free, adjustment.residuals(y), lengths, prior)


@pytest.mark.parametrize("chance", [0.5, 1.0])
@pytest.mark.parametrize(("p", "entry", "error"), [(60, 0.0, 1e-5), (900, 2e-3, 0.02)])
def test_the_posterior_is_that_of_plain_sweeps(p, entry, error, chance):
    rng = np.random.default_rng(p)
    x, z = chain(rng, 200, p).astype(np.float32), rng.normal(size=(200, 3))
    y = x[:, [5, 30, 50]] @ [0.7, -0.6, 0.5] + z[:, 0] + rng.normal(size=200)
    prior, sizes = rng.uniform(0.2, 1, p), detectable_sizes(196, chance)
    tight = Settings(sizes, 3, entry=entry, sweeps=500, tolerance=1e-13)
    found = solve(problem_of(x, y, z, prior), tight)
    where, factors, slopes = sum_of_single_effects(x.astype(float), y, z, prior, sizes, 3)
    ours, theirs = np.argsort(found.probabilities.argmax(1)), np.argsort(where.argmax(1))
    np.testing.assert_allclose(found.probabilities[ours], where[theirs], atol=error)
    np.testing.assert_allclose(found.log_bayes_factors[ours], factors[theirs], atol=20 * error)
    np.testing.assert_allclose(found.coefficients, slopes, atol=error)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([np.float64, np.float32]), st.sampled_from("CF"))
def test_units_layout_and_threads_change_nothing(seed, dtype, order):
    rng = np.random.default_rng(seed)
    x = chain(rng, 80, 300).astype(np.float32).astype(float)
    y = 2 * x[:, 7] - x[:, 200] + rng.normal(size=80)
    units = np.exp2(rng.integers(-20, 20, 300))
    plain = single_effects(design_of(x), y)
    design = design_of(np.asarray(x * units, dtype, order))
    other = single_effects(design, 1e150 * y + 1e155, threads=2)
    np.testing.assert_allclose(other.inclusion, plain.inclusion, atol=1e-6)
    np.testing.assert_allclose(other.coefficients * units / 1e150, plain.coefficients, atol=1e-6)
    np.testing.assert_allclose(plain.fitted, (x - x.mean(0)) @ plain.coefficients, atol=1e-10)


def test_a_fold_learns_from_its_own_rows_alone():
    rng = np.random.default_rng(1)
    x, z = chain(rng, 150, 400), rng.normal(size=(150, 2))
    y = x[:, 3] - x[:, 300] + 3 * z[:, 0] + rng.normal(size=150)
    rows = np.sort(rng.permutation(150)[:110])
    hidden = np.where(np.isin(np.arange(150), rows), y, np.nan)
    fold = single_effects(design_of(x, z), hidden, rows=rows)
    alone = single_effects(design_of(x[rows], z[rows]), y[rows])
    np.testing.assert_allclose(fold.coefficients, alone.coefficients, atol=5e-3)
    assert len(fold.fitted) == 150


def test_removed_columns_act_as_covariates():
    rng = np.random.default_rng(2)
    factors = rng.normal(size=(120, 3))
    x = 10 * factors @ rng.normal(size=(3, 500)) + rng.normal(size=(120, 500))
    x[:, 0], x[:, 1] = 4.0, factors[:, 0]
    y = x[:, 77] + 30 * factors[:, 1] + rng.normal(size=120)
    found = single_effects(design_of(x), y, remove=factors)
    expected = single_effects(design_of(x, factors), y)
    np.testing.assert_allclose(found.inclusion, expected.inclusion, atol=1e-6)
    assert found.inclusion[77] > 0.99
    assert not found.inclusion[:2].any()


def test_inclusion_is_calibrated():
    rng = np.random.default_rng(3)
    design = design_of(x := chain(rng, 150, 300))
    chances, truths = [], []
    for k in range(300):
        slopes = np.zeros(300)
        slopes[rng.choice(300, k % 4, replace=False)] = rng.normal(0, 0.6, k % 4)
        chances.append(single_effects(design, x @ slopes + rng.normal(size=150)).inclusion)
        truths.append(slopes != 0)
    chances, truths = np.array(chances), np.array(truths)
    for low, high in [(0.1, 0.5), (0.5, 0.9), (0.9, 1.0)]:
        chosen = (chances > low) & (chances <= high)
        assert truths[chosen].mean() == pytest.approx(chances[chosen].mean(), abs=0.1)
    assert truths[chances > 0.9].mean() > 0.95


def test_an_exact_fit_is_finite_and_copies_share_it():
    x = chain(np.random.default_rng(4), 100, 400)
    x[:, 390] = x[:, 10]
    found = single_effects(design_of(x), 3 * x[:, 10])
    np.testing.assert_allclose(found.inclusion[[10, 390]], 0.5, atol=1e-3)
    np.testing.assert_allclose(found.fitted, 3 * (x[:, 10] - x[:, 10].mean()), atol=1e-4)
    assert np.isfinite(found.log_bayes_factors).all()


def test_many_effects_are_found_up_to_the_cap():
    rng = np.random.default_rng(5)
    design = design_of(x := chain(rng, 500, 3000, 0.7))
    y = x[:, ::200].sum(axis=1) + rng.normal(size=500)
    assert len(single_effects(design, y).log_bayes_factors) == 10
    assert (single_effects(design, y, max_effects=20).inclusion[::200] > 0.9).all()


def test_nothing_to_explain_gives_no_effect_and_bad_parts_an_error():
    rng = np.random.default_rng(6)
    x, z = chain(rng, 30, 20).astype(np.float32), rng.normal(size=(30, 1))
    found = single_effects(design_of(x, z), 2 * z[:, 0])
    assert found.inclusion.tolist() == found.coefficients.tolist() == [0] * 20
    problem, usual = problem_of(x, rng.normal(size=30), z, np.ones(20)), Settings([(0.1, 1.0)])
    with pytest.raises(ZeroDivisionError):
        solve(replace(problem, space=SimpleNamespace(pull_back=lambda rows: 1 / 0)), usual)
    for cause, part in [
        ("shapes", {"prior": np.ones(3)}),
        ("negative", {"prior": -np.ones(20)}),
        ("not finite", {"response": np.full(30, np.nan)}),
    ]:
        with pytest.raises(ValueError, match=cause):
            solve(replace(problem, **part), usual)
