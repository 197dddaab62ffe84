"""Regress one response on thousands of correlated variables, through factors and any link."""

import importlib
from typing import TYPE_CHECKING

from factorindex import datasets
from factorindex._core import __version__
from factorindex._factors.analysis import FactorAnalysis, factor_analysis
from factorindex._fit.api import ConvergenceWarning, fit
from factorindex._fit.bandwidths import BandwidthSearch
from factorindex._fit.bootstrap import Bootstrap
from factorindex._fit.index_model import Choices
from factorindex._fit.many import fit_many
from factorindex._fit.marginal import marginal_regression
from factorindex._fit.result import Fit
from factorindex._fit.search import Candidate
from factorindex._fit.storage.load import load
from factorindex._fit.summary import Summary
from factorindex._interpret.clusters import LoadingClusters, cluster_loadings
from factorindex._interpret.overlap import MethodOverlap, compare_methods, method_overlap
from factorindex._stats.regression import MarginalRegression

__all__ = [
    "BandwidthSearch",
    "Bootstrap",
    "Candidate",
    "Choices",
    "ConvergenceWarning",
    "FactorAnalysis",
    "Fit",
    "LoadingClusters",
    "MarginalRegression",
    "MethodOverlap",
    "Summary",
    "__version__",
    "cluster_loadings",
    "compare_methods",
    "datasets",
    "factor_analysis",
    "fit",
    "fit_many",
    "load",
    "marginal_regression",
    "method_overlap",
]

# These need an extra, so they load on first use and stay out of `import *`.
if TYPE_CHECKING:
    from factorindex._fit.estimator import FactorIndexClassifier as FactorIndexClassifier
    from factorindex._fit.estimator import FactorIndexRegressor as FactorIndexRegressor
else:

    def __getattr__(name: str) -> object:
        if name in ("FactorIndexClassifier", "FactorIndexRegressor"):
            return getattr(importlib.import_module("factorindex._fit.estimator"), name)
        if name in ("eqtl", "plot"):
            return importlib.import_module(f"factorindex.{name}")
        raise AttributeError(f"module 'factorindex' has no attribute {name!r}")
