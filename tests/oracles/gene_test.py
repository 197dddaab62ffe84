"""The gene test in plain NumPy, for a noise covariance that is known."""

import numpy as np
from scipy import stats


def scores(values):
    return stats.norm.ppf(stats.rankdata(values) / (len(values) + 1))


def adjuster(covariates, covariance=None):
    """The matrix that whitens rows, by the symmetric root, and removes the covariates."""
    n = len(covariates)
    values, vectors = np.linalg.eigh(np.eye(n) if covariance is None else covariance)
    root = (vectors / np.sqrt(values)) @ vectors.T
    known = root @ np.column_stack([np.ones(n), covariates])
    return root @ (np.eye(n) - known @ np.linalg.pinv(known))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def statistic(correlations, prior, dimension):
    u = -(dimension - 1.5) / 2 * np.log1p(-(correlations**2))
    return (np.expm1(u) / u) @ prior


def gene_test(expression, dosages, prior, covariates, draws=200_000):
    """The p-value, by brute force; each variant's posterior; and the null's smallest p-values."""
    matrix, dimension = adjuster(covariates), len(expression) - 1 - covariates.shape[1]
    variants, residual = unit(dosages @ matrix), unit(scores(expression) @ matrix)
    observed = statistic(variants @ unit(scores(residual) @ matrix), prior, dimension)
    noise = np.random.default_rng(0).standard_normal((draws, len(expression)))
    null = unit(noise @ matrix) @ variants.T
    posterior = statistic(variants @ residual, np.diag(prior), dimension)
    smallest = stats.beta.sf((null[:5000] ** 2).max(axis=1), 0.5, (dimension - 1) / 2)
    return (statistic(null, prior, dimension) >= observed).mean(), posterior, smallest


def generalized_least_squares(y, x, covariates, covariance):
    """The slope, its standard error and its p-value."""
    matrix = adjuster(covariates, covariance)
    x, y, free = x @ matrix, y @ matrix, round(np.linalg.matrix_rank(matrix, 1e-8)) - 1
    slope = x @ y / (x @ x)
    error = np.sqrt(((y - slope * x) ** 2).sum() / free / (x @ x))
    return slope, error, 2 * stats.t.sf(abs(slope / error), free)
