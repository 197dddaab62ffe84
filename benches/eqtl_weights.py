"""Held-out R² and time of `cis --weights` beside scikit-learn's ElasticNetCV, on the same folds.

    python benches/eqtl_weights.py [--every 8] [--first 0] [--full-path]

Both get expression from which the covariates were removed, as is usual for TWAS. By default the
elastic net runs the first 30 of scikit-learn's 100 penalties, or 55 if it chose one of the last of
those, since the smaller ones are slow and seldom chosen; --full-path runs them all.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV
from threadpoolctl import threadpool_limits

from factorindex import eqtl
from factorindex.eqtl._inputs.genotypes import Region, open_genotypes

FOLDS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=8)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--full-path", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    genotypes, phenotypes, covariates = chromosome_22()
    source = open_genotypes(genotypes)
    samples, n = np.array(source.samples), len(source.samples)
    bed = pd.read_csv(phenotypes, sep="\t")[options.first :: options.every].reset_index(drop=True)
    scores = stats.norm.ppf(stats.rankdata(bed[samples], axis=1) / (n + 1))
    known = np.column_stack([np.ones(n), pd.read_csv(covariates, sep=" ")[samples].T])
    y = scores - scores @ known @ np.linalg.pinv(known)
    bed = pd.concat([bed.iloc[:, :4], pd.DataFrame(y, columns=samples)], axis=1)
    folds = np.random.default_rng(0).permutation(n) % FOLDS

    squares, seconds = np.zeros((3, len(bed))), np.zeros(2)
    for held in folds == np.arange(FOLDS)[:, None]:
        settings = {"weights": True, "normalize": False, "models": False, "n_threads": 1}
        began = time.process_time()
        weights = eqtl.map_cis(genotypes, bed.drop(columns=samples[held]), **settings).weights
        seconds[0] += time.process_time() - began
        ours = eqtl.predict_expression(genotypes, weights).loc[bed["gene"]].to_numpy()
        mean = y[:, ~held].mean(axis=1, keepdims=True)
        ours = ours - ours[:, ~held].mean(axis=1, keepdims=True) + mean

        theirs = np.zeros_like(ours)
        for i, end in enumerate(bed["end"]):
            X = source.read(Region("22", end - 10**6, end + 10**6), np.arange(n)).dosages
            X = X[np.abs(X[:, ~held].mean(axis=1) - 1) <= 0.98].T
            X, began = X / X[~held].std(axis=0), time.process_time()
            for length in (100,) if options.full_path else (30, 55):
                net = ElasticNetCV(l1_ratio=0.5, alphas=length, eps=1e-3 ** ((length - 1) / 99))
                if net.fit(X[~held], y[i, ~held]).alpha_ > net.alphas_[-3]:
                    break
            theirs[i] = net.predict(X)
            seconds[1] += time.process_time() - began
        squares += (np.array([y - ours, y - theirs, y - mean])[:, :, held] ** 2).sum(axis=2)

    r2 = (1 - squares[:2] / squares[2]).mean(axis=1)
    print(f"{len(bed)} genes, {FOLDS} folds, one thread")
    print(f"factorindex, whole scan: mean R² {r2[0]:.4f}, {seconds[0]:.1f} s")
    print(f"ElasticNetCV: mean R² {r2[1]:.4f}, {seconds[1]:.1f} s")
    print(f"Ratios: R² {r2[0] / r2[1]:.2f}, speed {seconds[1] / seconds[0]:.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
