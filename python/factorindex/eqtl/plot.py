"""Plots of a scan. Each draws on the axes given, or on new ones, and returns them."""

from factorindex.plot import locus, qq
from factorindex.plot._egene import association, by_genotype
from factorindex.plot._scan import distances, prior, signals

__all__ = ["association", "by_genotype", "distances", "locus", "prior", "qq", "signals"]
