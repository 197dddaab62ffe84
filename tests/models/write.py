"""Write the files that stand for the current format version, with what they predict.

    python tests/models/write.py

Run it after raising the version. The files of earlier versions stay, as tests.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import factorindex as fi
from factorindex._fit.storage.layout import VERSION


def answers(fit, X, y, covariates):
    return {
        "transform": fit.transform(X, covariates=covariates),
        "predict": fit.predict(X, covariates=covariates),
        "quantiles": fit.predict_quantiles(X, [0.1, 0.9], covariates=covariates),
        "density": fit.predict_density(X, y, covariates=covariates),
        "upper": fit.conf_int()[1],
    }


def write(name, link, density, named, **options):
    data = fi.datasets.factor_design(120, 8, n_factors=2, link=link, noise=0.2, x_noise=0.1, rng=1)
    X, y, z = data.X, data.y, None
    if named:
        X = pd.DataFrame(X).add_prefix("rs")
        z = pd.DataFrame(np.random.default_rng(2).normal(size=(120, 2)), columns=["âge", "sex"])
        y = y + z["âge"].to_numpy()
    fit = fi.fit(X, y, covariates=z, n_factors=2, **options)
    assert fit.choices.density == density, f"{name} no longer stands for the {density} density"
    path = Path(__file__).with_name(f"v{VERSION}-{name}.fi")
    fit.save(path)
    rows = {"X": np.asarray(X)[:3], "y": y[:3], "covariates": z.to_numpy()[:3] if named else None}
    record = {"names": fit.feature_names, "rows": rows, "answers": answers(fit, **rows)}
    path.with_suffix(".json").write_text(json.dumps(record, default=np.ndarray.tolist) + "\n")


if __name__ == "__main__":
    write("ranks", "binary", "ranks", named=False, n_indices=1)
    write("adjusted", "square", "adjusted", named=True, n_indices=1, scale=True)
    write("two-indices", "product", "adjusted", named=False, n_indices=2)
