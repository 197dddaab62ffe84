"""Held-out R² and time of `cis --weights` beside scikit-learn's ElasticNetCV, on the same folds.

    python benches/eqtl_weights.py [--every 8] [--first 0] [--full-path]

By default the elastic net's path stops at 4.5% of its largest penalty, which leaves out the slow
half of scikit-learn's own grid; --full-path runs all of it.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22
from factorindex import eqtl
from factorindex.eqtl.genotypes import Region, open_genotypes
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV
from threadpoolctl import threadpool_limits

FOLDS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=8)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--full-path", action="store_true")
    options = parser.parse_args()
    path = {} if options.full_path else {"alphas": 45, "eps": 1e-3 ** (44 / 99)}
    warnings.simplefilter("ignore", ConvergenceWarning)

    genotypes, phenotypes, covariates = chromosome_22()
    source = open_genotypes(genotypes)
    samples, n = np.array(source.samples), len(source.samples)
    bed = pd.read_csv(phenotypes, sep="\t")[options.first :: options.every].reset_index(drop=True)
    scores = stats.norm.ppf(stats.rankdata(bed[samples], axis=1) / (n + 1))
    bed = pd.concat([bed.iloc[:, :4], pd.DataFrame(scores, columns=samples)], axis=1)
    known = np.column_stack([np.ones(n), pd.read_csv(covariates, sep=" ")[samples].T])
    folds = np.random.default_rng(0).permutation(n) % FOLDS

    squares, seconds = np.zeros((3, len(bed))), np.zeros(2)
    for held in folds == np.arange(FOLDS)[:, None]:
        inverse = np.linalg.pinv(known[~held])

        def adjusted(rows: np.ndarray, held=held, inverse=inverse) -> np.ndarray:
            return rows - rows[..., ~held] @ inverse.T @ known.T

        y, began = adjusted(scores), time.process_time()
        training = bed.drop(columns=samples[held])
        settings = {"weights": True, "models": False, "n_threads": 1}
        weights = eqtl.map_cis(genotypes, training, covariates, **settings).weights
        seconds[0] += time.process_time() - began
        ours = adjusted(eqtl.predict_expression(genotypes, weights).loc[bed["gene"]].to_numpy())

        theirs = np.zeros_like(ours)
        for i, end in enumerate(bed["end"]):
            X = source.read(Region("22", end - 10**6, end + 10**6), np.arange(n)).dosages
            X = adjusted(X[np.abs(X[:, ~held].mean(axis=1) - 1) <= 0.98]).T
            X, began = X / X[~held].std(axis=0), time.process_time()
            theirs[i] = ElasticNetCV(l1_ratio=0.5, **path).fit(X[~held], y[i, ~held]).predict(X)
            seconds[1] += time.process_time() - began
        squares += (np.array([y - ours, y - theirs, y])[:, :, held] ** 2).sum(axis=2)

    r2 = (1 - squares[:2] / squares[2]).mean(axis=1)
    print(f"{len(bed)} genes, {FOLDS} folds, one thread")
    print(f"factorindex, whole scan: mean R² {r2[0]:.4f}, {seconds[0]:.1f} s")
    print(f"ElasticNetCV: mean R² {r2[1]:.4f}, {seconds[1]:.1f} s")
    print(f"Ratios: R² {r2[0] / r2[1]:.2f}, speed {seconds[1] / seconds[0]:.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
