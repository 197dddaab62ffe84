"""pandas and Polars, from the fit to its tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import factorindex as fi

DATA = fi.datasets.factor_design(150, 30, n_factors=3, link="exponential", noise=0.3, rng=0)
X = pd.DataFrame(DATA.X).add_prefix("rs").rename("s{}".format)
Z = pd.DataFrame(np.random.default_rng(1).normal(size=(150, 2)), X.index, ["age", "sex"])
Y = DATA.y + Z["age"]
PLAIN = fi.fit(DATA.X, Y.to_numpy(), covariates=Z.to_numpy())
EXPECTED = PLAIN.predict(DATA.X, covariates=Z.to_numpy())

libraries = pytest.mark.parametrize("convert", [lambda x: x, pl.from_pandas], ids=["pd", "pl"])


def close(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-7, atol=1e-10)


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)


@libraries
def test_names_carry_through(convert):
    x, y, z = map(convert, (X, Y, Z))
    fit = fi.fit(x, y, covariates=z)
    close(fit.effects, PLAIN.effects)
    assert fit.feature_names == tuple(X.columns) == tuple(fit.table()["variable"])
    assert [row[0] for row in fit.summary().rows] == [
        row[0].replace("x", "rs") for row in PLAIN.summary().rows
    ]
    ours = fit.bootstrap(x, y, covariates=z, n_resamples=8, rng=0)
    plain = PLAIN.bootstrap(DATA.X, Y.to_numpy(), covariates=Z.to_numpy(), n_resamples=8, rng=0)
    close(ours.effects_se, plain.effects_se)


@libraries
def test_columns_are_matched_by_name_or_refused(convert):
    fit = fi.fit(convert(X), convert(Y), covariates=convert(Z))
    x, z = convert(X.iloc[:, ::-1].assign(unused=np.nan)), convert(Z[["sex", "age"]])
    close(fit.predict(x, covariates=z), EXPECTED)
    close(fit.transform(x, covariates=z), fit.indices)
    close(
        fit.predict_quantiles(x, [0.2], covariates=z),
        PLAIN.predict_quantiles(DATA.X, [0.2], covariates=Z.to_numpy()),
    )
    with pytest.raises(ValueError, match=r"X lacks columns.*'rs3'"):
        fit.predict(convert(X.rename(columns={"rs3": "rs99"})), covariates=z)
    with pytest.raises(ValueError, match=r"covariates lacks columns.*'sex'"):
        fit.predict(x, covariates=convert(Z.rename(columns={"sex": "Sex"})))
    with pytest.raises(ValueError, match="same order"):
        fit.bootstrap(convert(X.iloc[:, ::-1]), convert(Y), covariates=z)


def test_rows_are_matched_by_label_or_refused():
    fit = fi.fit(X, shuffled(Y), covariates=shuffled(Z, 1))
    close(fit.effects, PLAIN.effects)
    close(fit.predict(X, covariates=shuffled(Z)), EXPECTED)
    close(
        fit.predict_density(X, shuffled(Y), covariates=Z), fit.predict_density(X, Y, covariates=Z)
    )
    close(
        fit.bootstrap(X, shuffled(Y), covariates=shuffled(Z, 2), n_resamples=4, rng=0).effects_se,
        fit.bootstrap(X, Y, covariates=Z, n_resamples=4, rng=0).effects_se,
    )
    with pytest.raises(ValueError, match="y has no row labelled 's0'"):
        fi.fit(X, Y.reset_index(drop=True))
    with pytest.raises(ValueError, match="covariates has no row labelled 's7'"):
        fit.predict(X, covariates=Z.rename({"s7": "t7"}))
    with pytest.raises(ValueError, match="repeats 's1'"):
        fi.fit(X, Y.rename({"s0": "s1"}))


@libraries
def test_infinity_and_text_are_named(convert):
    with pytest.raises(ValueError, match=r"row 4.*column 2 \('rs2'\)"):
        fi.fit(convert(X.assign(rs2=X["rs2"].mask(X.index == "s4", np.inf))), DATA.y)
    with pytest.raises(TypeError, match=r"column.*'id'"):
        fi.fit(convert(X.assign(id="a")), DATA.y)


def test_sparse_and_lazy_input_is_refused_with_the_mend():
    with pytest.raises(TypeError, match=r"X\.toarray\(\)"):
        fi.fit(sparse.csr_array(DATA.X), DATA.y)
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        fi.fit(pl.from_pandas(X).lazy(), DATA.y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_table_makes_a_frame(frame):
    table = frame(PLAIN.table(level=0.9))
    assert " ".join(table.columns) == "variable effect effect_se lower upper pvalue qvalue"
    assert table["variable"][2] == "x2"
    close(table["effect"], PLAIN.effects[:, 0])
    close(np.c_[table["lower"], table["upper"]], np.hstack(PLAIN.conf_int(0.9)))
    close(table["effect_se"], PLAIN.effects_se[:, 0])
    close(table["qvalue"], stats.false_discovery_control(PLAIN.pvalues))
    fit = fi.fit(X, DATA.y, n_indices=2)
    close(frame(fit.table())["effect_se_2"], fit.effects_se[:, 1])
