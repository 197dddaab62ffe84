"""Runs tasks, here or on Dask, and resumes them. It knows nothing of genes."""
