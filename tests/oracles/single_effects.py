"""The sum of single effects in plain NumPy, over all the variables at every step."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def sum_of_single_effects(x, y, covariates, prior, sizes, effects):
    """Return each effect's probabilities and log Bayes factors, and the coefficients."""
    z = np.column_stack([np.ones(len(y)), covariates])
    x, y = (a - z @ np.linalg.lstsq(z, a, rcond=None)[0] for a in (x, y))
    lengths, length = np.linalg.norm(x, axis=0), np.linalg.norm(y)
    x, y, prior = x / lengths, y / length, prior / prior.sum()
    shares, weights = (np.array(part)[:, None] for part in zip(*sizes, strict=True))
    means, probabilities, factors = np.zeros((3, effects, x.shape[1]))
    squares, noise = np.zeros(effects), 1 / (len(y) - z.shape[1])
    for sweep in range(300):
        for k in range(min(sweep + 1, effects)):
            estimate = x.T @ (y - x @ (means.sum(axis=0) - means[k]))
            each = norm.logpdf(estimate, 0, np.sqrt(shares + noise))
            each += np.log(weights) - norm.logpdf(estimate, 0, np.sqrt(noise))
            factors[k] = logsumexp(each, axis=0) - np.log(weights.sum())
            joint = each + np.log(prior)
            probabilities[k] = np.exp(joint - logsumexp(joint)).sum(axis=0)
            with np.errstate(divide="ignore"):
                none = np.log(max(1 - weights.sum(), 0))
            joint = np.exp(joint - np.logaddexp(logsumexp(joint), none))
            shrinkage = shares / (shares + noise)
            means[k] = (joint * shrinkage * estimate).sum(axis=0)
            squares[k] = (joint * ((shrinkage * estimate) ** 2 + shrinkage * noise)).sum()
        fitted = x @ means.T
        expected = np.sum((y - fitted.sum(axis=1)) ** 2) - np.sum(fitted**2) + squares.sum()
        noise = expected / (len(y) - z.shape[1])
    return probabilities, factors, means.sum(axis=0) * length / lengths
