"""Plots of a scan. Each draws on the axes given, or on new ones, and returns them."""

from factorindex.plot import locus, qq

__all__ = ["locus", "qq"]
