"""The variance of an interaction's score where samples share their genotypes.

The null model gives every pair of a donor's samples one correlation. Some cell types are more alike
than others, and a contrast between them is very sensitive to that. So its variance is measured,
from how the contrast varies between donors.
"""

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.interactions.regression import moments
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._inputs.genotypes.base import Dosages

_SPARE_FAMILIES = 10
_DRAWS = 32
_VARIANTS = 256


def family_dispersion(
    noise: Floats, space: Space, terms: Floats, dosages: Dosages, families: Integers
) -> tuple[Floats | None, float]:
    """The matrix that gives scores the model's covariance, and the variance of its log scale."""
    present, q = space.present, len(terms)
    _, labels, sizes = np.unique(families[present], return_inverse=True, return_counts=True)
    count = len(labels) ** 2 / np.square(sizes).sum()
    if sizes.max() == 1 or count < q + _SPARE_FAMILIES:
        return None, 0.0
    shared = _shared_variance(dosages[:: len(dosages) // _VARIANTS + 1, present], labels, sizes)

    # Variants that are the same throughout each family show what the model expects.
    signs = np.zeros((_DRAWS, len(present)), np.float32)
    signs[:, present] = np.random.default_rng(0).choice([-1, 1], (_DRAWS, len(sizes)))[:, labels]
    gram = moments(signs, terms, space, noise[None]).gram.mean(axis=0)
    if not gram[0, 0] > 1e-9 * np.trace(gram):
        return None, 0.0
    centres = gram[0, 1:] / gram[0, 0]
    expected = gram[1:, 1:] - np.outer(centres, gram[0, 1:])
    parts = ((terms - centres[:, None]) * space.pull_back(noise))[:, present]
    totals = np.array([np.bincount(labels, part) for part in parts])
    observed = totals @ totals.T * (space.dimension / (noise @ noise))
    try:
        root = np.linalg.cholesky(expected)
    except np.linalg.LinAlgError:
        # The covariates explain a product, so no variant can be tested.
        return None, 0.0
    inverse = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(inverse @ observed @ inverse.T)
    ratios = np.maximum(1 + shared * (ratios - 1), 0.01)
    return root @ (axes / np.sqrt(ratios)) @ axes.T @ inverse, 2 * shared**2 / count


def _shared_variance(dosages: Dosages, labels: Integers, sizes: Integers) -> float:
    """About 1 where all samples are repeats of donors, ½ among siblings, and 0 with no kin."""
    centred = dosages - dosages.mean(axis=1, keepdims=True, dtype=np.float64)
    starts = np.cumsum(sizes) - sizes
    totals = np.add.reduceat(centred[:, np.argsort(labels, kind="stable")], starts, axis=1)
    squares = np.square(centred).sum(axis=0)
    correlation = (np.square(totals).sum() - squares.sum()) / ((sizes[labels] - 1) @ squares)
    return float(np.clip(correlation, 0, 1) * np.mean(sizes[labels] > 1))
