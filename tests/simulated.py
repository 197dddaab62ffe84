"""Plain data from a factor model, for tests that make their own response."""

import numpy as np


def factor_data(seed, n, p=120, q=5):
    """A generator, X with unit noise, and one index of its factors."""
    rng = np.random.default_rng([seed, n, p])
    h, direction = rng.normal(size=(n, q)), rng.normal(size=q)
    X = h @ rng.normal(size=(q, p)) + rng.normal(size=(n, p))
    return rng, X, h @ direction / np.linalg.norm(direction)


def r_squared(predicted, y):
    return 1 - np.mean((predicted - y) ** 2) / y.var()
