"""The variance of an interaction's score where samples share their genotypes.

The null model gives every pair of a donor's samples one correlation. Some cell types are more alike
than others, and a contrast between them is very sensitive to that. So its variance is measured,
from how the contrast varies between donors.
"""

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.groups import group_sums
from factorindex.eqtl._analyses.interactions.regression import moments
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._inputs.genotypes.base import Dosages

_SPARE_FAMILIES = 10
_DRAWS = 32
_VARIANTS = 256


def family_dispersion(
    noise: Floats,
    variance: float,
    space: Space,
    terms: Floats,
    dosages: Dosages,
    families: Integers,
) -> tuple[Floats | None, float]:
    """The matrix that gives scores the model's covariance, and the variance of its log scale.

    `variance` is that of the noise under the model.
    """
    present, q = space.present, len(terms)
    _, labels, sizes = np.unique(families[present], return_inverse=True, return_counts=True)
    count = len(labels) ** 2 / np.square(sizes).sum()
    if sizes.max() == 1 or count < q + _SPARE_FAMILIES:
        return None, 0.0
    shared = _likeness(dosages[:: len(dosages) // _VARIANTS + 1, present], labels, sizes)

    # Made-up variants that are as alike within each family show what the model expects.
    random, signs = np.random.default_rng(0), np.zeros((_DRAWS, len(present)), np.float32)
    signs[:, present] = np.sqrt(shared) * random.choice([-1, 1], (_DRAWS, len(sizes)))[:, labels]
    signs[:, present] += np.sqrt(1 - shared) * random.choice([-1, 1], (_DRAWS, len(labels)))
    gram = moments(signs, terms, space, noise[None]).gram.mean(axis=0)
    if not gram[0, 0] > 1e-9 * np.trace(gram):
        return None, 0.0
    centres = gram[0, 1:] / gram[0, 0]
    expected = gram[1:, 1:] - np.outer(centres, gram[0, 1:])
    parts = ((terms - centres[:, None]) * space.pull_back(noise))[:, present]
    totals = group_sums(parts, labels)
    observed = shared * totals @ totals.T + (1 - shared) * parts @ parts.T
    observed /= variance
    try:
        root = np.linalg.cholesky(expected)
    except np.linalg.LinAlgError:
        # The covariates explain a product, so no variant can be tested.
        return None, 0.0
    inverse = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(inverse @ observed @ inverse.T)
    # With few relatives the model is the better guide, as this estimate is noisy.
    related = np.mean(sizes[labels] > 1)
    ratios = np.maximum(1 + related * (ratios - 1), 0.01)
    return root @ (axes / np.sqrt(ratios)) @ axes.T @ inverse, float(
        2 * (shared * related) ** 2 / count
    )


def _likeness(dosages: Dosages, labels: Integers, sizes: Integers) -> float:
    """The correlation of a family's dosages: 1 for a donor's samples, and ½ among siblings."""
    centred = dosages - dosages.mean(axis=1, keepdims=True, dtype=np.float64)
    starts = np.cumsum(sizes) - sizes
    totals = np.add.reduceat(centred[:, np.argsort(labels, kind="stable")], starts, axis=1)
    squares = np.square(centred).sum(axis=0)
    correlation = (np.square(totals).sum() - squares.sum()) / ((sizes[labels] - 1) @ squares)
    return float(np.clip(correlation, 0, 1))
