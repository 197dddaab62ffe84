"""Regress one response on thousands of correlated variables, through factors and any link."""

from factorindex import datasets
from factorindex._core import __version__
from factorindex._fit import ConvergenceWarning, fit
from factorindex._search import Candidate
from factorindex.bandwidths import BandwidthSearch
from factorindex.bootstrap import Bootstrap
from factorindex.factors import FactorAnalysis, factor_analysis
from factorindex.marginal import MarginalRegression, marginal_regression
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
    "MarginalRegression",
    "Summary",
    "__version__",
    "datasets",
    "factor_analysis",
    "fit",
    "marginal_regression",
]
