"""Missing values, text covariates, mixed units and Arrow tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from equality import assert_identical
from numpy.testing import assert_allclose
from simulated import factor_data, r_squared

import factorindex as fi
from factorindex._factors.design import make_design

RNG, X, V = factor_data(0, 700)
Y = V + 0.5 * RNG.normal(size=700)
GAPS = RNG.random(X.shape) < 0.1
SITE, AGE = RNG.choice(["Oslo", "Lima", "Pune"], 200), RNG.normal(size=200)
BY_SITE = Y[:200] + 2 * (SITE == "Lima") - (SITE == "Pune") + AGE
FRAME = pd.DataFrame({"site": SITE, "age": AGE})


def test_a_tenth_of_x_may_be_missing():
    holed = np.where(GAPS, np.nan, X)
    whole, fit = fi.fit(X[:200], Y[:200]), fi.fit(holed[:200], Y[:200])
    best = np.mean((whole.predict(X[200:]) - Y[200:]) ** 2)
    for model in whole, fit:
        assert np.mean((model.predict(holed[200:]) - Y[200:]) ** 2) < 1.05 * best
        assert np.abs(model.transform(holed) - model.transform(X)).mean() < 0.05
        for rows in X[200:], holed[200:]:
            assert 0.01 < np.mean(model.outlier_pvalues(rows) < 0.05) < 0.12
    assert np.isnan(holed).sum() == GAPS.sum()
    assert_identical(fi.fit(np.ma.masked_array(X, GAPS)[:200], Y[:200]), fit)
    assert_identical(fi.fit(np.where(GAPS, None, X)[:200], Y[:200]), fit)


def test_wrong_guesses_do_not_confirm_themselves_in_a_few_smooth_spectra():
    errors = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        peaks = np.exp(-(((np.arange(400) - rng.uniform(0, 400, (30, 1))) / 15) ** 2))
        x = rng.normal(size=(45, 30)) * 0.8 ** np.arange(30) @ peaks
        # The detector is noisy at one end.
        x[:, -8:] += 0.3 * rng.normal(size=(45, 8))
        gaps = rng.random(x.shape) < 0.1
        filled = make_design(np.where(gaps, np.nan, x), None, False, 1, fill=True).x
        errors.append(np.sqrt(np.square(filled - x)[gaps].mean()) / x.std())
    assert np.mean(errors) < 0.25


def test_new_rows_are_filled_as_well_as_the_training_rows_were(tmp_path):
    # X has five factors, of which the fit keeps two.
    holed = np.where(GAPS, np.nan, X)
    fit = fi.fit(holed[:200], Y[:200], n_factors=2)
    poorer = fi.fit(X[:200], Y[:200], n_factors=2)
    ours, theirs = (np.std(f.predict(holed[200:]) - f.predict(X[200:])) for f in (fit, poorer))
    assert ours < 0.7 * theirs
    fit.save(tmp_path / "model")
    assert (fi.load(tmp_path / "model").predict(holed) == fit.predict(holed)).all()


def test_a_value_is_filled_with_its_normal_mean_given_the_row():
    z = np.random.default_rng(1).normal(size=700)
    x = X[:, :4] + z[:, None]
    fit, row = fi.fit(x, Y, covariates=z), x[:1].copy()
    others = np.column_stack([np.ones(700), z, x[:, 1:]])
    row[0, 0] = others[0] @ np.linalg.lstsq(others, x[:, 0])[0]
    holed = np.where([True, False, False, False], np.nan, row)
    assert_allclose(*(fit.transform(r, covariates=z[:1]) for r in (holed, row)), atol=5e-3)


def test_an_empty_column_has_no_effect_and_an_empty_row_is_the_mean():
    holed = X[:200].astype(np.float32)
    holed[:, 3] = holed[5] = np.nan
    fit = fi.fit(holed, Y[:200])
    assert (fit.effects[3, 0], fit.pvalues[3]) == (0, 1)
    assert_allclose(fit.transform(holed[[5]]), 0, atol=1e-9)
    holed[9, 9] = np.inf
    for call in fit.predict, fit.outlier_pvalues, lambda x: fi.fit(x, Y[:200]):
        with pytest.raises(ValueError, match="infinity at row 9, column 9"):
            call(holed)


@pytest.mark.parametrize(
    "covariates",
    [
        FRAME,
        FRAME.astype({"site": "category"}),
        FRAME.astype(object).to_numpy(),
        FRAME.astype(object).to_numpy().tolist(),
        FRAME.assign(site=pd.Categorical(pd.factorize(SITE)[0])),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).cast({"site": pl.Categorical}),
        pa.Table.from_pandas(FRAME),
    ],
)
def test_categories_are_their_indicators(covariates):
    plain = np.column_stack([SITE == "Lima", SITE == "Pune", AGE])
    fit, expected = (fi.fit(X[:200], BY_SITE, covariates=z) for z in (covariates, plain))
    assert fit.choices.n_covariates == 3
    assert_allclose(fit.effects, expected.effects, atol=1e-8)
    found = pickle.loads(pickle.dumps(fit)).predict(X[:2], covariates=covariates[:2])
    assert_allclose(found, expected.predict(X[:2], covariates=plain[:2]), atol=1e-6)


def test_bad_categories_are_named():
    for one in SITE, SITE.tolist(), FRAME["site"], pl.Series(SITE), pa.array(SITE):
        assert fi.fit(X[:200], BY_SITE, covariates=one, n_indices=1).choices.n_covariates == 2
    fit = fi.fit(X[:200], BY_SITE, covariates=FRAME)
    swapped = fit.predict(X[:200], covariates=FRAME[["age", "site"]])
    assert_allclose(swapped, fit.predict(X[:200], covariates=FRAME))
    with pytest.raises(ValueError, match=r"'site'.*'Rome', which the fit did not see"):
        fit.predict(X[:200], covariates=FRAME.assign(site="Rome"))
    for column, message in [
        ([None, *SITE[1:]], "missing value at row 0"),
        (AGE.astype(str), "200 categories"),
        (["NA", *AGE[1:]], "'NA' among numbers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fi.fit(X[:200], BY_SITE, covariates=FRAME.assign(site=column))


def test_mixed_units_do_not_decide_the_result():
    first, second = (10 ** np.random.default_rng(k).uniform(-2, 3, 120) for k in range(2))
    plain, one, other = (fi.fit(X[:200] * units, Y[:200]) for units in (1, first, second))
    assert (plain.choices.scale, one.choices.scale) == (False, True)
    assert_allclose(one.predict(X * first), other.predict(X * second), atol=1e-6)
    best = r_squared(plain.predict(X[200:]), Y[200:])
    assert r_squared(one.predict(X[200:] * first), Y[200:]) > best - 0.01
    assert fi.fit(X[:200] * np.r_[1000, np.ones(119)], Y[:200]).choices.scale


@pytest.mark.parametrize(
    "units",
    [
        10 ** np.linspace(0, 1, 120),
        np.r_[5, np.ones(119)],
        np.r_[np.full(12, 7), np.ones(108)],
        np.r_[np.full(60, 7), np.ones(60)],
    ],
    ids=["up to 10", "one column", "a tenth", "half"],
)
def test_mild_units_give_the_result_of_standardised_columns(units):
    fit, standardised = fi.fit(X[:200] * units, Y[:200]), fi.fit(X[:200], Y[:200], scale=True)
    assert fit.n_factors == standardised.n_factors
    assert_allclose(fit.predict(X * units), standardised.predict(X), atol=1e-6)


def test_columns_of_one_unit_stay_as_they_are_however_their_noise_or_signal_differ():
    rng = np.random.default_rng(5)
    noisy = X[:200] + rng.normal(size=(200, 120)) * 4 ** rng.random(120)
    sparse = fi.datasets.factor_design(200, 300, null_share=0.9, rng=rng).X
    genotypes = fi.datasets.genotype_design(200, rng=rng).X
    for x in noisy, sparse, genotypes:
        assert not fi.fit(x, Y[:200]).choices.scale


def test_an_arrow_tables_columns_are_matched_by_name():
    frame = pd.DataFrame(np.where(GAPS, np.nan, X)[:200, :20]).add_prefix("rs")
    table = pa.Table.from_pandas(frame)
    fit = fi.fit(table, pa.array(Y[:200]))
    assert fit.feature_names == tuple(frame.columns)
    expected = fi.fit(frame, Y[:200]).predict(frame)
    assert_allclose(fit.predict(table.select(table.column_names[::-1])), expected, atol=1e-8)
    assert list(fi.fit_many(table, pa.table({"y": Y[:200]}))) == ["y"]
    with pytest.raises(TypeError, match="column 'site'"):
        fi.fit(table.append_column("site", pa.array(SITE)), Y[:200])
    model = fi.FactorIndexRegressor(covariate_columns=["site"])
    both = table.append_column("site", pa.array(SITE))
    assert model.fit(both, BY_SITE).result_.choices.n_covariates == 2
    with pytest.raises(ValueError, match="same order"):
        model.predict(both.select(both.column_names[::-1]))
