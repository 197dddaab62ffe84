"""The standard errors of the effects, from every sample's influence on every effect."""

import numpy as np


def of_effects(X, factors, directions, influence, groups=None):
    """`influence` is (n, q, d), on the directions. Returns (p, d)."""
    (n, q), d, X = factors.shape, directions.shape[1], X - X.mean(axis=0)
    loadings = X.T @ factors / n
    inverse, indices = np.linalg.inv(loadings.T @ loadings), factors @ directions
    weights, residuals = loadings @ inverse, (X - factors @ loadings.T) * np.sqrt(n / (n - q - 1))
    moments = indices[:, :, None] * indices[:, None, :] - np.eye(d)
    parts = weights @ (influence - directions @ moments / (2 * n))
    parts += residuals[:, :, None] * (factors @ inverse @ directions)[:, None, :] / n
    if groups is not None:
        members = np.unique(groups)[:, None] == groups
        parts, influence = (np.tensordot(members, each, 1) for each in (parts, influence))
    covariances = np.einsum("ika,ila->akl", influence, influence)
    shortfall = np.array([np.trace(c) ** 2 / 4 + (c**2).sum() / 2 for c in covariances])
    return np.sqrt((parts**2).sum(axis=0) + shortfall * (weights @ directions) ** 2)
