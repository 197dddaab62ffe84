"""Accepted and refused input, labels, and the projection of new rows."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import factorindex as fi
from factorindex._factors.design import make_design

RNG = np.random.default_rng(0)
X = RNG.integers(0, 2, size=(40, 9)).astype(float)
Z = RNG.normal(size=(40, 2))
Y = RNG.normal(size=40)
WEIGHTS = RNG.normal(size=(9, 2))
ROWS = [f"s{i}" for i in range(40)]
FRAME = pd.DataFrame(X, index=ROWS, columns=list("abcdefghi"))
COVARIATES = pd.DataFrame(Z, index=ROWS, columns=["age", "dose"])


def design(x=X, covariates=None):
    return make_design(x, covariates, False, 1)


def projection(x=X, covariates=None):
    made = design(x, covariates)
    return made.projection(WEIGHTS, made.remove_covariates(Y)[1])


def changed(array, at, value, dtype=None):
    array = np.array(array, dtype=dtype)
    array[at] = value
    return array


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), dtype=x.dtype, offset=1).reshape(x.shape)


FORMS = {
    **{t: X.astype(t) for t in ["?", "u1", "i1", "i2", "i8", "u8", "f2", "f4", "g", ">f8", "O"]},
    "list": X.tolist(),
    "unaligned": unaligned(X),
    "record field": np.rec.fromarrays([X, X.astype("i1")])["f0"],
    "nothing masked": np.ma.masked_invalid(X),
    "decimal": [[Decimal(v) for v in row] for row in X],
    "pandas": FRAME,
    "mixed": FRAME.astype({"a": bool, "b": "Int64", "c": "float32", "d": "boolean"}),
    "arrow": FRAME.astype("float64[pyarrow]"),
    "polars": pl.DataFrame(X),
    "mixed polars": pl.DataFrame(X).cast({"column_0": pl.Boolean, "column_1": pl.Int8}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer(form):
    expected = fi.factor_analysis(X, 3).factors
    assert_allclose(fi.factor_analysis(FORMS[form], 3).factors, expected, atol=1e-11)
    indices, _ = projection().apply(FORMS[form], None, 1)
    assert_allclose(indices, (X - X.mean(axis=0)) @ WEIGHTS, atol=1e-13)


def test_large_bytes_are_not_taken_as_negative():
    assert_allclose(design((200 * X).astype("u1")).mean, 200 * X.mean(axis=0))


def test_nothing_is_copied_needlessly(tmp_path):
    np.save(tmp_path / "x.npy", X.astype("f4"))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for x in X, X[::-2, ::2], X.astype("?"), X.astype("u1"), mapped, FRAME, FRAME.astype("i1"):
        assert np.shares_memory(design(x).x, np.asarray(x))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (changed(X, (7, 3), np.nan), ValueError, "X contains NaN at row 7, column 3"),
        (changed(X, (0, 8), -np.inf, "f4"), ValueError, "infinity at row 0, column 8"),
        (FRAME.mask(changed(X * 0, (2, 1), 1) > 0), ValueError, r"2 \('s2'\), column 1 \('b'\)"),
        (pd.DataFrame({"a": [1, None, 2]}, dtype="Int64"), ValueError, "NaN at row 1"),
        (pl.DataFrame({"a": [1, None, 2]}), ValueError, "NaN at row 1"),
        (pl.DataFrame({"a": [True, None, False]}), ValueError, "at row 1"),
        (np.ma.masked_equal(changed(X, (5, 2), 9), 9), ValueError, "masked value at row 5"),
        (list(np.ma.masked_equal(changed(X, (5, 2), 9), 9)), ValueError, "masked value at row 5"),
        (changed(X, (1, 2), None, "O"), ValueError, "missing value at row 1, column 2"),
        (changed(X, (1, 2), "3", "O"), TypeError, "'3' at row 1, column 2"),
        (X.astype(str), TypeError, "text"),
        (X + 1j, ValueError, "complex"),
        (FRAME.assign(sex="f"), TypeError, r"column (9 \()?'sex'"),
        (FRAME.astype({"c": "category"}), TypeError, "column 'c'"),
        (pl.DataFrame(X).cast({"column_2": pl.Date}), TypeError, "column 'column_2'"),
        (pl.DataFrame(X).lazy(), TypeError, "collect"),
        (scipy.sparse.csr_array(X), TypeError, "sparse.*toarray"),
        ([[1, 2], [3]], ValueError, "same length"),
        (None, TypeError, "None"),
        (X[0], ValueError, "reshape"),
        (X[None], ValueError, "2 dimensions"),
        (X[:1], ValueError, "1 sample "),
        (X[:, :0], ValueError, "no columns"),
        (X * 0 + 3, ValueError, "constant"),
        (X * 1e200, ValueError, "too large"),
        (X * 1e-200, ValueError, "too small"),
        (np.broadcast_to(0.0, (10**6, 10**6)), ValueError, "limits"),
    ],
)
def test_bad_x_is_refused(x, error, message):
    with pytest.raises(error, match=message):
        fi.factor_analysis(x)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        *[({"n_factors": q}, ValueError, "n_factors") for q in (0, 1.0, np.nan, "six", 10**30)],
        *[({"n_factors": q}, TypeError, "n_factors") for q in (True, None, [2])],
        ({"scale": "yes"}, TypeError, "scale"),
        ({"covariates": Z[1:]}, ValueError, "covariates has 39 rows but X has 40"),
        ({"covariates": changed(Z, (4, 1), np.nan)}, ValueError, "covariates .* row 4, column 1"),
        ({"covariates": np.eye(40)}, ValueError, "drop covariates"),
        ({"covariates": X}, ValueError, "explained by the covariates"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fi.factor_analysis(X, **options)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y[1:], "y has 39 rows but X has 40"),
        (Z, "one value for each sample"),
        (changed(Y, 6, np.inf), "y contains infinity at row 6;"),
        (np.ones(40), "constant"),
        (pd.Series(Y), "no row labelled 's0'"),
        (pd.Series(Y, index=["s0", *ROWS[:-1]]), "repeats 's0'"),
        (pd.Series([*Y, 0], index=[*ROWS, "more"]), "'more'"),
    ],
)
def test_bad_y_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        design(FRAME).response(y)


def test_rows_are_matched_by_label():
    made = design(FRAME, COVARIATES.iloc[::-1])
    assert_allclose(made.basis, design(X, Z).basis, atol=1e-13)
    for y in pd.Series(Y, index=ROWS).sort_values(), pl.Series(Y), Y[:, None], list(Y):
        assert_array_equal(made.response(y), Y)
    assert fi.factor_analysis(FRAME).feature_names == tuple("abcdefghi")


def test_new_rows_match_least_squares():
    messy = np.column_stack([Z * [1e-7, 1e7], Z[:, 0] + Z[:, 1], np.ones(40)])
    made = design(X[:30] + 1e9, messy[:30])
    free, part = made.remove_covariates(Y[:30])
    saved = pickle.loads(pickle.dumps(made.projection(WEIGHTS, part)))
    indices, offset = saved.apply(X + 1e9, messy, 1)
    z = Z - Z[:30].mean(axis=0)
    x = X - X[:30].mean(axis=0) - z @ np.linalg.lstsq(z[:30], X[:30])[0]
    assert_allclose(indices, x @ WEIGHTS, atol=1e-12)
    assert_allclose(offset, z @ np.linalg.lstsq(z[:30], Y[:30])[0], atol=1e-12)
    assert_allclose(free + offset[:30], Y[:30], atol=1e-12)
    assert saved.apply(X[:0], messy[:0], 1)[0].shape == (0, 2)


def test_a_response_among_the_covariates_is_refused():
    with pytest.raises(ValueError, match="explain all of y"):
        design(X, Z).remove_covariates(3 * Z[:, 0] + 1)


def test_new_columns_are_matched_by_name():
    made = projection(FRAME, COVARIATES)
    shuffled = FRAME.iloc[:, ::-1].assign(unused=np.nan)
    for x, z in (shuffled, COVARIATES.iloc[::-1, ::-1]), (pl.from_pandas(shuffled), Z):
        for got, expected in zip(made.apply(x, z, 1), made.apply(X, Z, 1), strict=True):
            assert_allclose(got, expected, atol=1e-13)


@pytest.mark.parametrize(
    ("x", "z", "message"),
    [
        (FRAME.drop(columns="c"), Z, "X lacks .* 'c'"),
        (FRAME[[*"abcdefghi", "a"]], Z, "'a' is repeated"),
        (FRAME, COVARIATES.rename(columns={"age": "year"}), "covariates lacks .* 'age'"),
        (X[:, 1:], Z, "8 columns, but the fit used 9"),
        (X, None, "pass those of the new rows"),
        (X, Z[1:], "39 rows"),
        (changed(X, (3, 4), np.nan), Z, "X contains NaN at row 3, column 4"),
        (FRAME.iloc[:, ::-1].assign(a=np.inf), Z, r"infinity .* \('a'\)"),
    ],
)
def test_bad_new_rows_are_refused(x, z, message):
    with pytest.raises(ValueError, match=message):
        projection(FRAME, COVARIATES).apply(x, z, 1)
