"""The kernel sums and likelihoods in plain NumPy, slow and obvious. Points are columns."""

import numpy as np


def kernel(targets, sources):
    """Return K (m, n), and the gaps t - s (axes, m, n)."""
    gaps = targets[:, :, None] - sources[:, None, :]
    return np.exp(-0.5 * (gaps**2).sum(axis=0)), gaps


def sums(sources, targets, weights, axes):
    """Each row of weights' sum, gradient and lower Hessian in the first `axes` coordinates."""
    k, gaps = kernel(targets, sources)
    terms = [k, *(-gaps[a] * k for a in range(axes))]
    terms += [(gaps[a] * gaps[b] - (a == b)) * k for a in range(axes) for b in range(a + 1)]
    return np.einsum("tmn,cn->ctm", terms, weights)


def log_likelihood(indices, y, bandwidths, weights=None, groups=None):
    """The leave-one-out log likelihood over that of no dependence, with weighted samples."""
    n, scaled = len(y), np.vstack([indices, y]) / np.array(bandwidths)[:, None]
    weights = np.ones(n) if weights is None else weights
    of_index, of_y = kernel(scaled[:-1], scaled[:-1])[0], kernel(scaled[-1:], scaled[-1:])[0]
    apart = ~np.eye(n, dtype=bool) if groups is None else groups[:, None] != groups
    marginal = ((of_y * apart).sum(axis=1) + 0.1) / (apart.sum(axis=1) + 0.1)
    of_index = of_index * apart
    density = ((of_index * of_y) @ weights + marginal) / (of_index @ weights + 1)
    return weights @ np.log(density / marginal)


def paper_scores(indices, y, bandwidths):
    """The derivative of log f(y_i | v) in v at each v_i, own point included: (d, n)."""
    widths = np.array(bandwidths)[:, None]
    scaled = np.vstack([indices, y]) / widths
    (joint, gaps), alone = kernel(scaled, scaled), kernel(scaled[:-1], scaled[:-1])[0]
    pull = joint / joint.sum(axis=1)[:, None] - alone / alone.sum(axis=1)[:, None]
    return -(gaps[:-1] * pull).sum(axis=2) / widths[:-1]


def subspace_error(a, b):
    """The sine of the largest angle between two column spaces."""
    a, b = np.linalg.qr(a)[0], np.linalg.qr(b)[0]
    return np.linalg.norm(b - a @ (a.T @ b), 2)


def gradient(function, point, step=1e-5):
    """Central differences, with the shape of `point` followed by that of the function."""
    nudges = step * np.eye(point.size).reshape(-1, *point.shape)
    slopes = np.array([(function(point + x) - function(point - x)) / (2 * step) for x in nudges])
    return slopes.reshape(point.shape + slopes.shape[1:])
