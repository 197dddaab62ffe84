"""The adjusted likelihood of y = m(v) + exp(g(v)) e, in plain NumPy."""

import numpy as np
from scipy.interpolate import BSpline


def splines(index, ends, segments):
    """(n, segments + 3) cubic B-splines on even knots, carried on as lines past the ends."""
    knots = ends[0] + (ends[1] - ends[0]) / segments * np.arange(-3, segments + 4)
    basis, inside = BSpline(knots, np.eye(segments + 3), 3), index.clip(*ends)
    return basis(inside) + (index - inside)[:, None] * basis(inside, 1)


def modes(size):
    """The eigenvectors of the second-difference penalty, smoothest first."""
    differences = np.diff(np.eye(size), 2, axis=0)
    vectors = np.linalg.eigh(differences.T @ differences)[1]
    vectors[:, 0], vectors[:, 1] = 1, np.linspace(-1, 1, size)
    return vectors / np.linalg.norm(vectors, axis=0) * np.sign(vectors[-1])


def design(indices, curves):
    """Each mode at each column of the (d, n) indices."""
    size = curves.segments + 3
    along = [
        splines(index, ends, curves.segments) @ modes(size)
        for index, ends in zip(indices, curves.ends, strict=True)
    ]
    if len(along) == 1:
        return along[0]
    pairs = [(i, j) for i in range(size) for j in range(size - i)]
    return np.column_stack([along[0][:, i] * along[1][:, j] for i, j in pairs])


def log_density(errors, anchors, bandwidth):
    """Up to a constant: a kernel at each other sample's anchor, and a Student tail."""
    n, near = len(anchors), np.abs(anchors) < 12
    kernels = np.exp(-0.5 * ((errors[:, None] - anchors) / bandwidth) ** 2) * near
    np.fill_diagonal(kernels, 0)
    tail = (n - near.sum() + 1 + np.sqrt(n) / 4) * bandwidth * np.sqrt(2 * np.pi)
    return np.log(kernels.sum(axis=1) + tail * (2 + errors**2) ** -1.5)


def terms(indices, y, coefficients, model):
    """Each sample's log likelihood."""
    (anchors, mean_variances), (bandwidth,) = model.residuals, model.bandwidths
    # The power that makes the errors' own scale the best one.
    up, down = (log_density(anchors * (1 + h), anchors, bandwidth) for h in (1e-4, -1e-4))
    power = 2e-4 / (down - up).mean()
    mean, log_spread = coefficients @ design(indices, model.curves).T
    errors, floor = (y - mean) * np.exp(-log_spread), mean_variances * np.exp(-2 * log_spread)
    return power * log_density(errors, anchors, bandwidth) - log_spread - floor / 2


def penalty(coefficients, model):
    return (model.curves.penalties * coefficients**2).sum() / 2
