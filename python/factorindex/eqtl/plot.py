"""Plots of a scan. Each draws on the axes given, or on new ones, and returns them."""

from factorindex.plot import locus, qq
from factorindex.plot._egene import association, by_genotype
from factorindex.plot._interactions import interaction
from factorindex.plot._scan import distances, prior, signals
from factorindex.plot._trans import trans_factors, trans_loadings, trans_pairs

__all__ = [
    "association",
    "by_genotype",
    "distances",
    "interaction",
    "locus",
    "prior",
    "qq",
    "signals",
    "trans_factors",
    "trans_loadings",
    "trans_pairs",
]
