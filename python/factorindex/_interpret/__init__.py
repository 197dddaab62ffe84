"""Clusters of variables, and the overlap of methods."""
