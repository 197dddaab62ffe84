"""From the smallest of many p-values to one for them all.

The chance that any of M linked variants passes p is M p E[1 / S], where S counts those that pass
when one of them, picked at random, is made to. So a few draws measure it as well far in the tail as
near 5%, where permutations would have to extrapolate. Under the null a gene's residual is uniform
on a sphere, so the same draws serve every gene.
"""

import numpy as np
from scipy import special

from factorindex._base.types import Floats
from factorindex.eqtl._analyses.noise import normalized
from factorindex.eqtl._analyses.null.space import Singles, Space

#: The −log₁₀ p at which the effective number of tests is measured.
DEPTHS = (1, 2, 3, 4, 6, 9, 20)


def effective_tests(
    dosages: Singles, space: Space, draws: int, random: np.random.Generator
) -> Floats:
    """At each of `DEPTHS`, how many independent tests would pass as often as these variants."""
    count, free = len(dosages), space.dimension - 1
    picked = ((np.arange(draws) + random.random(draws)) * count / draws).astype(np.int64)
    own = space.adjust(dosages[picked])
    noise = space.project(random.standard_normal(own.shape))
    noise = normalized(noise - own * np.einsum("dn,dn->d", noise, own)[:, None])
    linked, chance = np.split(
        space.pull_back(np.vstack([own, noise])).astype(np.float32) @ dosages.T, 2
    )
    beyond = (random.permutation(draws) + 0.5) / draws
    tests = np.empty(len(DEPTHS))
    for k, level in enumerate(10.0 ** -np.array(DEPTHS)):
        left = special.betaincinv(free / 2, 0.5, level * np.r_[1, beyond])
        ratios = np.sqrt(left[1:] / (1 - left[1:])).astype(np.float32)
        limits = np.sqrt((1 - left[0]) / (1 - left[1:])).astype(np.float32) - 1e-5
        passes = np.abs(linked + ratios[:, None] * chance) >= limits[:, None]
        union = count * level * np.mean(1 / np.maximum(np.count_nonzero(passes, axis=1), 1))
        tests[k] = np.log1p(-min(union, 0.999)) / np.log1p(-level)
    # Linked variants part ways further out, so the number never falls.
    return np.maximum.accumulate(tests.clip(1, count))


def overall_pvalues(smallest: Floats, tests: Floats) -> Floats:
    """`tests` has a row of effective numbers for each p-value, or one for all."""
    place = np.interp(-np.log10(smallest), DEPTHS, np.arange(len(DEPTHS)))
    nearness = np.maximum(1 - np.abs(place[:, None] - np.arange(len(DEPTHS))), 0)
    count = np.maximum((nearness * tests).sum(axis=1), 1)
    with np.errstate(divide="ignore"):
        return np.asarray(-np.expm1(count * np.log1p(-smallest)))
