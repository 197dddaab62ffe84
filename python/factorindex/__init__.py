"""Regress one response on thousands of correlated variables, through factors and any link."""

from factorindex import datasets
from factorindex._core import __version__
from factorindex.factors import FactorAnalysis, factor_analysis
from factorindex.marginal import MarginalRegression, marginal_regression

__all__ = [
    "FactorAnalysis",
    "MarginalRegression",
    "__version__",
    "datasets",
    "factor_analysis",
    "marginal_regression",
]
