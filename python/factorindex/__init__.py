"""Regress one response on thousands of correlated variables, through factors and any link."""

import importlib
from typing import TYPE_CHECKING

from factorindex import datasets
from factorindex._core import __version__
from factorindex._fit import ConvergenceWarning, fit
from factorindex._load import load
from factorindex._many import fit_many
from factorindex._search import Candidate
from factorindex.bandwidths import BandwidthSearch
from factorindex.bootstrap import Bootstrap
from factorindex.clusters import LoadingClusters, cluster_loadings
from factorindex.factors import FactorAnalysis, factor_analysis
from factorindex.marginal import MarginalRegression, marginal_regression
from factorindex.overlap import MethodOverlap, compare_methods, method_overlap
from factorindex.result import Choices, Fit
from factorindex.summary import Summary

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
    from factorindex.estimator import FactorIndexRegressor as FactorIndexRegressor
else:

    def __getattr__(name: str) -> object:
        if name == "FactorIndexRegressor":
            return importlib.import_module("factorindex.estimator").FactorIndexRegressor
        if name in ("eqtl", "plot"):
            return importlib.import_module(f"factorindex.{name}")
        raise AttributeError(f"module 'factorindex' has no attribute {name!r}")
