"""The gene test in plain NumPy."""

import numpy as np
from scipy import stats


def scores(values):
    return stats.norm.ppf(stats.rankdata(values) / (len(values) + 1))


def parts(expression, dosages, distance, covariates):
    """The p-values of the three windows, by simulation, and that of the single variants."""
    n = len(expression)
    known = np.linalg.qr(np.column_stack([np.ones(n), covariates]))[0]

    def adjusted(rows):
        rows = rows - rows @ known @ known.T
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)

    r = adjusted(scores(adjusted(scores(expression))))
    null = adjusted(np.random.default_rng(0).standard_normal((100_000, n)))
    for width in (2e4, 1e5, 1e6):
        _, roots, factors = np.linalg.svd(adjusted(dosages[distance <= width]), False)
        yield ((null @ factors.T) ** 2 @ roots >= (factors @ r) ** 2 @ roots).mean()
    single = stats.beta.sf((adjusted(dosages) @ r) ** 2, 0.5, (n - known.shape[1] - 1) / 2)
    total = np.average(stats.cauchy.isf(single.clip(max=0.99)), weights=1 / (1 + distance / 2e4))
    yield stats.cauchy.sf(total)
