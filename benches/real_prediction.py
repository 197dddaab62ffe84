"""Held-out error, coverage and time on real data, beside five tuned peers.

    OMP_NUM_THREADS=1 python benches/real_prediction.py [NAME ...]

Each peer is tuned inside the training fold, and gets standardised columns wherever the fit chose
to scale. Time is that of a fit and its first prediction, over that of the search for PLS's rank.
"""

import sys
import time
import warnings

import numpy as np
from real_sets import IN_TIME_ORDER, SETS, load
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold, TimeSeriesSplit

from factorindex import fit as fit_default

FOLDS = KFold(5, shuffle=True, random_state=0)


def pls(x, y, new):
    """One fit to each of five folds gives the errors of every rank."""
    most = min(20, x.shape[1], len(y) * 4 // 5 - 2)

    def path(x, y, new):
        model = PLSRegression(most, scale=False).fit(x, y)
        return y.mean() + np.cumsum(model.transform(new) * model.y_loadings_[0], axis=1)

    errors = [path(x[a], y[a], x[b]) - y[b, None] for a, b in FOLDS.split(x)]
    return path(x, y, new)[:, np.nanargmin(np.square(np.vstack(errors)).sum(axis=0))]


def kernel_ridge(x, y, new):
    """The width and the penalty are chosen by leave-one-out."""
    squares, trials = cdist(x, x, "sqeuclidean"), []
    for width in np.median(squares) / np.array([0.01, 0.1, 0.3, 1, 3]):
        values, vectors = np.linalg.eigh(np.exp(-squares / width))
        for inverse in 1 / (values + np.logspace(-8, 1, 19)[:, None]):
            weights = vectors @ (inverse * ((y - y.mean()) @ vectors))
            trials.append((np.mean((weights / (vectors**2 @ inverse)) ** 2), width, weights))
    _, width, weights = min(trials, key=lambda trial: trial[0])
    return y.mean() + np.exp(-cdist(new, x, "sqeuclidean") / width) @ weights


def ridge(x, y, new):
    return RidgeCV(x.var(axis=0).sum() * np.logspace(-7, 3, 31)).fit(x, y).predict(new)


def lasso(x, y, new):
    return LassoCV(cv=3, alphas=20, eps=1e-2, max_iter=300, tol=1e-3).fit(x, y).predict(new)


def extra_trees(x, y, new):
    share = 0.33 if x.shape[1] < 1000 else 0.05
    return ExtraTreesRegressor(100, max_features=share, random_state=0).fit(x, y).predict(new)


PEERS = pls, ridge, lasso, kernel_ridge, extra_trees


def compare(name):
    x, y = load(name)
    errors, covered, seconds = [], [], np.zeros(2)
    for train, test in (TimeSeriesSplit(4) if name in IN_TIME_ORDER else FOLDS).split(x):
        start = time.process_time()
        fit = fit_default(x[train], y[train], n_threads=1)
        predictions = [fit.predict(x[test])]
        seconds[0] += time.process_time() - start
        lower, upper = fit.predict_quantiles(x[test], [0.05, 0.95]).T
        covered.extend((lower <= y[test]) & (y[test] <= upper))
        plain = np.nan_to_num(x - np.nanmean(x[train], axis=0))
        if fit.choices.scale:
            plain /= np.where((spread := plain[train].std(axis=0)) > 1e-12, spread, np.inf)
        for peer in PEERS:
            start = time.process_time()
            predictions.append(peer(plain[train], y[train], plain[test]))
            seconds[1] += (time.process_time() - start) * (peer is pls)
        errors.append(np.array(predictions) - y[test])
    ours, *theirs = np.sqrt(np.square(np.hstack(errors)).mean(axis=1)) / y.std()
    best, coverage = np.argmin(theirs), f"{np.mean(covered):.2f}" * (len(set(y)) > 2)
    cells = name, f"{len(x)} × {x.shape[1]}", f"{ours:.3f}", PEERS[best].__name__.replace("_", " ")
    ratio, slower = ours / theirs[best], seconds[0] / seconds[1]
    print("|", " | ".join([*cells, f"{ratio:.2f}", coverage, f"{slower:.1f}"]), "|", flush=True)
    return ratio


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Set | Shape | RMSE / sd | Best peer | Ratio | 90% bands cover | Time / PLS |")
    ratios = list(map(compare, sys.argv[1:] or SETS))
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.3f}")
