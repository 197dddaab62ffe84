"""How often the gene and spread tests reject, with null expression on real genotypes.

python benches/eqtl_null.py [CASE ...] [--samples N ...] [--seeds N ...] [--null-model linear]
"""

import argparse
from collections.abc import Iterator

import eqtl_cohorts as cohorts
import numpy as np
import pandas as pd
from eqtl_cohorts import standardize

GENES = 5000  # for each seed
LEVELS = (0.05, 0.01, 0.001)
# From standard normal noise e, a combination c of the covariates, and a variant's effect g.
NULLS = {
    "normal": lambda e, c, g: e + c,
    "skewed": lambda e, c, g: np.exp(e + c),
    "heavy": lambda e, c, g: np.sinh(1.2 * e) + 4 * c,
    "zeros90": lambda e, c, g: zeros(e, 0.9),
    "zeros90-covariates": lambda e, c, g: zeros(e + c, 0.9),
    "zeros50": lambda e, c, g: zeros(e + c, 0.5),
    "zeros9": lambda e, c, g: zeros(e, 0.09),
}
SHIFTS = {
    "shift": lambda e, c, g: e + c + g,
    "shift-skewed": lambda e, c, g: np.exp(0.7 * e) + g,
    "shift-log": lambda e, c, g: np.exp(e + c + g),
    "spread": lambda e, c, g: e * np.exp(0.25 * np.sign(g)) + c,
}
COHORTS = {
    "twice": cohorts.twice,
    "sibships": cohorts.sibships,
    "ancestries": cohorts.ancestries,
    "ancestry-spread": cohorts.ancestries,
    "mice": cohorts.mice,
}
# Real expression against shuffled genotypes, with so many of the real covariates.
SHUFFLES = {"shuffled-53": 53, "shuffled-3": 3, "shuffled-0": 0}


def zeros(values: np.ndarray, share: float) -> np.ndarray:
    return np.exp(values) * (values > np.quantile(values, share, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*NULLS, *SHIFTS, *COHORTS, *SHUFFLES])
    parser.add_argument("--samples", nargs="*", type=int, default=[100, 358])
    parser.add_argument("--seeds", nargs="*", type=int, default=[1])
    parser.add_argument("--null-model", default="auto")
    options = parser.parse_args()
    print("| Case | n | Gene test | Spread test |\n|---|---|---|---|")
    for case in options.cases:
        scans = related if case in COHORTS else shuffled if case in SHUFFLES else simulated
        for n in options.samples if scans is simulated else [0]:
            randoms = (np.random.default_rng([seed, n, *case.encode()]) for seed in options.seeds)
            genes = pd.concat(
                x for each in randoms for x in scans(case, n, each, options.null_model)
            )
            gene_test = "" if case in SHIFTS else rates(genes["pval_gene"])
            cells = [case, genes["n"].max(), gene_test, rates(genes["pval_spread"])]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def simulated(case: str, n: int, random: np.random.Generator, kind: str) -> Iterator[pd.DataFrame]:
    """Genes in n random samples, each some 30 kb from a variant that may shift it."""
    used = random.permutation(358)[:n]
    cohort, known = cohorts.geuvadis().of(used), cohorts.real_study()[2][:, used]
    causal = random.choice(np.flatnonzero(cohort.dosages.var(axis=1) > 0.02), GENES)
    effects = standardize(cohort.dosages[causal]) * random.uniform(0, 1.2, (GENES, 1))
    mixed = standardize(random.standard_normal((GENES, len(known))) @ standardize(known))
    values = (NULLS | SHIFTS)[case](random.standard_normal(effects.shape), mixed, effects)
    shifts = random.laplace(0, 3e4, GENES).astype(int)
    yield cohort.scan(values, causal, shifts, known, null_model=kind).genes


def related(case: str, _: int, random: np.random.Generator, kind: str) -> Iterator[pd.DataFrame]:
    cohort, known = COHORTS[case](random), None
    places = random.integers(len(cohort.variants), size=GENES)
    values = cohorts.background(cohort, places, random)
    if case == "ancestry-spread":
        known = cohort.groups[None]
        values = random.standard_normal(values.shape) * (1 + known)
    yield cohort.scan(values, places, 0, known, null_model=kind).genes


def shuffled(case: str, _: int, random: np.random.Generator, kind: str) -> Iterator[pd.DataFrame]:
    (values, starts, known), whole = cohorts.real_study(), cohorts.geuvadis()
    known = known[: SHUFFLES[case]] if SHUFFLES[case] else None
    places, shifts = np.zeros(len(starts), int), starts - whole.variants["pos"][0]
    for _ in range(GENES // len(values)):
        cohort = whole.of(random.permutation(whole.n))
        yield cohort.scan(values, places, shifts, known, null_model=kind).genes


def rates(pvalues: pd.Series) -> str:
    pvalues = pvalues.dropna()
    return ", ".join(f"{(pvalues <= level).mean():.4f}" for level in LEVELS) if len(pvalues) else ""


if __name__ == "__main__":
    main()
