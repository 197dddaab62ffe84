import _thread
import inspect
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from equality import assert_identical

import factorindex as fi
from factorindex._fit import many as _many

DATA = fi.datasets.factor_design(150, 60, n_factors=3, rng=0)
NOISE = np.random.default_rng(1).normal(size=(150, 4))
INDEX = DATA.indices[:, 0]
Y = pd.DataFrame(
    {"line": DATA.y, "bowl": INDEX**2 + NOISE[:, 0] / 3, "case": NOISE[:, 1] < INDEX, 7: INDEX**3}
)


@pytest.mark.parametrize("n_threads", [1, 2, 8])
@pytest.mark.parametrize(
    "options", [{}, {"covariates": NOISE[:, 2:], "scale": True}, {"method": "sir", "n_slices": 5}]
)
def test_the_bits_are_those_of_separate_fits(options, n_threads):
    fits = fi.fit_many(DATA.X, Y, n_threads=n_threads, **options)
    assert list(fits) == list(Y.columns)
    for name, fit in fits.items():
        assert_identical(fit, fi.fit(DATA.X, Y[name], **options))


def test_the_options_are_those_of_fit():
    ours, theirs = (list(inspect.signature(f).parameters.values()) for f in (fi.fit_many, fi.fit))
    assert ours[2:] == theirs[2:]


def test_the_factors_are_found_once(monkeypatch):
    calls, find = [], fi._core.find_factors
    monkeypatch.setattr(fi._core, "find_factors", lambda *a: calls.append(a) or find(*a))
    fi.fit_many(DATA.X, Y)
    assert len(calls) == 1


def test_labels_come_from_the_columns_and_rows_are_matched():
    expected = fi.fit(DATA.X, Y["bowl"])
    assert_identical(fi.fit_many(DATA.X, Y.to_numpy(float))[1], expected)
    assert_identical(fi.fit_many(DATA.X, pl.from_pandas(Y.rename(columns=str)))["bowl"], expected)
    X, shuffled = pd.DataFrame(DATA.X), Y.sample(frac=1, random_state=0)
    assert_identical(fi.fit_many(X, shuffled)["bowl"], fi.fit(X, Y["bowl"]))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Y.assign(flat=1.0), "column 'flat' of Y is constant"),
        (Y.assign(gap=Y["line"].mask(Y.index == 5)), r"NaN at row 5, column 4 \('gap'\)"),
        (Y.assign(age=NOISE[:, 3]), "explain all of column 'age' of Y"),
        (Y[["line", "bowl", "line"]], "2 columns named 'line'"),
        (Y[[]], "Y has no columns"),
        (Y[:100], "Y has 100 rows but X has 150"),
        (Y["line"], "Y must have 2 dimensions"),
    ],
)
def test_errors_name_the_column(bad, message):
    with pytest.raises(ValueError, match=message):
        fi.fit_many(DATA.X, bad, covariates=NOISE[:, 3])


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_failure_within_a_fit_names_the_column(monkeypatch, n_threads):
    def fail(*arguments):
        if "bowl" in arguments[-1]:
            raise ArithmeticError("no eigenvectors")

    monkeypatch.setattr(_many, "fit_response", fail)
    with pytest.raises(ArithmeticError, match="column 'bowl' of Y: no eigenvectors"):
        fi.fit_many(DATA.X, Y, n_threads=n_threads)


def test_one_warning_covers_the_fits_that_did_not_converge(monkeypatch):
    estimate = fi._core.estimate
    monkeypatch.setattr(fi._core, "estimate", lambda *a: estimate(*a) | {"converged": False})
    with pytest.warns(fi.ConvergenceWarning, match="'line' of Y .like 3 more") as caught:
        fi.fit_many(DATA.X, Y)
    assert [warning.filename for warning in caught] == [__file__]


def test_ctrl_c_returns_while_fits_run_and_starts_no_more(monkeypatch):
    started, release = [], threading.Event()

    def slow(*arguments):
        started.append(threading.current_thread())
        if arguments[-1] == "column 1 of Y":
            _thread.interrupt_main()
        release.wait(20)

    monkeypatch.setattr(_many, "fit_response", slow)
    with pytest.raises(KeyboardInterrupt):
        fi.fit_many(DATA.X, np.tile(NOISE, 10), n_threads=2)
    assert all(thread.is_alive() for thread in started)
    release.set()
    for thread in started:
        thread.join()
    assert len(started) <= 2
