"""Regress one response on thousands of correlated variables, through factors and any link."""

from factorindex._core import __version__

__all__ = ["__version__"]
