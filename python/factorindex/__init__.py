"""Regress one response on thousands of correlated variables, through factors and any link."""

import importlib
from typing import TYPE_CHECKING

from factorindex._core import __version__
from factorindex._fit.storage import moved as _moved

_moved.install()

# Names that need an extra stay out of this.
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

# A name loads at its first use, so that a command or a worker pays only for what it runs.
_HOMES = {
    "FactorAnalysis": "_factors.analysis",
    "factor_analysis": "_factors.analysis",
    "ConvergenceWarning": "_fit.api",
    "fit": "_fit.api",
    "BandwidthSearch": "_fit.bandwidths",
    "Bootstrap": "_fit.bootstrap",
    "FactorIndexClassifier": "_fit.estimator",
    "FactorIndexRegressor": "_fit.estimator",
    "Choices": "_fit.index_model",
    "fit_many": "_fit.many",
    "marginal_regression": "_fit.marginal",
    "Fit": "_fit.result",
    "Candidate": "_fit.search",
    "load": "_fit.storage.load",
    "Summary": "_fit.summary",
    "LoadingClusters": "_interpret.clusters",
    "cluster_loadings": "_interpret.clusters",
    "MethodOverlap": "_interpret.overlap",
    "compare_methods": "_interpret.overlap",
    "method_overlap": "_interpret.overlap",
    "MarginalRegression": "_stats.regression",
}

if TYPE_CHECKING:
    from factorindex import datasets
    from factorindex._factors.analysis import FactorAnalysis, factor_analysis
    from factorindex._fit.api import ConvergenceWarning, fit
    from factorindex._fit.bandwidths import BandwidthSearch
    from factorindex._fit.bootstrap import Bootstrap
    from factorindex._fit.estimator import FactorIndexClassifier as FactorIndexClassifier
    from factorindex._fit.estimator import FactorIndexRegressor as FactorIndexRegressor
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
else:

    def __getattr__(name: str) -> object:
        if name in ("datasets", "eqtl", "plot"):
            return importlib.import_module(f"factorindex.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'factorindex' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"factorindex.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
