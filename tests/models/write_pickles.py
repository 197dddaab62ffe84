"""Pickle every public result with the installed version, beside what each one holds or answers.

    python tests/models/write_pickles.py LABEL

Run it with each release's own Python. The files of earlier releases stay, as tests.
"""

import dataclasses
import json
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import factorindex as fi

FOLDER = Path(__file__).with_name("pickles")


def rows():
    """Needs no generator, whose streams may change."""
    waves = np.sin(np.arange(1.0, 61.0)[:, None] ** 2 * np.sqrt(np.arange(2.0, 15.0)))
    h, age = waves[:, :2], waves[:, 2]
    X = pd.DataFrame(h @ waves[:2, :8] + 0.1 * waves[:, 3:11]).add_prefix("rs")
    return X, np.exp(h[:, 0] + h[:, 1]) + age + 0.1 * waves[:, 11], pd.Series(age, name="age")


def contents(value):
    """The public fields, as JSON can hold them."""
    if isinstance(value, fi.eqtl.CisResult):
        return contents(vars(value))
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
        return {name: contents(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {str(key): contents(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [contents(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def answers(value):
    X, y, age = (each[:4] for each in rows())
    if isinstance(value, fi.FactorIndexRegressor):
        X = X.join(age)
        return {"predict": value.predict(X), "transform": value.transform(X), "fit": value.result_}
    if isinstance(value, fi.Fit):
        z = {"covariates": age if value.choices.n_covariates else None}
        return {
            "fields": value,
            "predict": value.predict(X, **z),
            "quantiles": value.predict_quantiles(X, [0.1, 0.9], **z),
            "density": value.predict_density(X, y, **z),
            "transform": value.transform(X, **z),
            "interval": value.conf_int(),
            "training": (value.indices, value.response),
        }
    return value


def results():
    from factorindex import eqtl

    X, y, age = rows()
    fit = fi.fit(X, y, covariates=age, n_factors=2, scale=True)
    empty = None  # Data frames are pandas' own to unpickle.
    return {
        "fit": fit,
        "binary": fi.fit(X, y > 1, n_factors=2),
        "sir": fi.fit(X, y, n_factors=3, n_indices=2, method="sir"),
        "regressor": fi.FactorIndexRegressor(2, covariate_columns=["age"]).fit(X.join(age), y),
        "choices": fit.choices,
        "summary": fit.summary(2),
        "bootstrap": fit.bootstrap(X, y, covariates=age, n_resamples=3, rng=0),
        "analysis": fi.factor_analysis(X, 2),
        "marginal": fi.marginal_regression(X, y),
        "clusters": fi.cluster_loadings(fit, 2),
        "overlap": fi.method_overlap({"a": fit, "b": fi.marginal_regression(X, y)}),
        "simulation": fi.datasets.factor_design(12, 3, n_factors=2, rng=0),
        "genotypes": fi.datasets.genotype_design(22, 8, rng=0),
        "options": eqtl.Options(window=5000),
        "cis": eqtl.CisResult(empty),
        "prepared": eqtl.Prepared(empty, empty),
        "cohort": eqtl.SimulatedCohort(empty, empty, empty, ["gene"]),
    }


if __name__ == "__main__":
    made = results()
    # Answering first leaves each fit's caches in its pickle, as a user's would have them.
    expected = contents({name: answers(value) for name, value in made.items()})
    (FOLDER / f"{sys.argv[1]}.json").write_text(json.dumps(expected) + "\n")
    (FOLDER / f"{sys.argv[1]}.pickle").write_bytes(pickle.dumps(made))
    joblib.dump(made, FOLDER / f"{sys.argv[1]}.joblib")
