"""What the gene test finds, and how well its lead points, with effects planted on real genotypes.

python benches/eqtl_power.py [real] [leads] [distant] [polygenic] [zeros] [counts]
"""

import sys

import eqtl_cohorts as cohorts
import numpy as np
import pandas as pd
from eqtl_cohorts import standardize
from scipy import stats

GENES = 600


def near(cohort: cohorts.Cohort, share: float, random: np.random.Generator):
    """A variant for each gene with this share of its variance, and that part of its expression."""
    causal = random.choice(np.flatnonzero(cohort.dosages.var(axis=1) > 0.05), GENES)
    return causal, np.sqrt(share / (1 - share)) * standardize(cohort.dosages[causal])


def found(genes: pd.DataFrame) -> str:
    """Beside the smallest p-value of each window, under its own null."""
    smallest = stats.beta.cdf(genes["min_pval_nominal"], genes["beta_shape1"], genes["beta_shape2"])
    return f"{np.mean(genes['pval_gene'] <= 0.01):.1%} at 0.01 ({np.mean(smallest <= 0.01):.1%})"


def real(_: np.random.Generator) -> None:
    (values, starts, known), cohort = cohorts.real_study(), cohorts.geuvadis()
    places, shifts = np.zeros(len(starts), int), starts - cohort.variants["pos"][0]
    for count in (53, 3):
        for kind in ("auto", "linear"):
            genes = cohort.scan(values, places, shifts, known[:count], null_model=kind).genes
            counts = (genes[["qval", "qval_storey", "qval_spread"]] <= 0.05).sum().to_dict()
            print(f"{count} covariates, {kind}: {counts}")


def leads(random: np.random.Generator) -> None:
    cohort = cohorts.geuvadis()
    rows = {pos: j for j, pos in enumerate(cohort.variants["pos"])}
    for reach in (10, 30):
        causal, effects = near(cohort, 0.035, random)
        values = effects + random.standard_normal(effects.shape)
        genes = cohort.scan(values, causal, random.laplace(0, 1e3 * reach, GENES).astype(int)).genes
        genes = genes[genes["qval"] <= 0.05]
        planted = standardize(cohort.dosages[causal[genes.index]])
        led = standardize(cohort.dosages[genes["pos"].map(rows)])
        tagged = np.mean((planted * led).mean(axis=1) ** 2 > 0.5)
        print(f"Planted some {reach} kb away: {tagged:.1%} of {len(genes)} leads tag it")


def distant(random: np.random.Generator) -> None:
    cohort = cohorts.geuvadis()
    causal, effects = near(cohort, 0.06, random)
    shifts = random.integers(200_000, 900_000, GENES) * random.choice([-1, 1], GENES)
    values = effects + random.standard_normal(effects.shape)
    print("200 to 900 kb away:", found(cohort.scan(values, causal, shifts).genes))


def polygenic(random: np.random.Generator) -> None:
    cohort = cohorts.geuvadis()
    for count, reach in [(5, 100), (30, 100), (30, 300)]:
        places = random.integers(reach, len(cohort.variants) - reach, GENES)
        causal = places[:, None] + random.integers(-reach, reach, (GENES, count))
        sizes = random.standard_normal((GENES, 1, count))
        effects = standardize((sizes @ standardize(cohort.dosages[causal]))[:, 0])
        values = np.sqrt(0.04 / 0.96) * effects + random.standard_normal(effects.shape)
        print(f"{count} of {2 * reach} variants:", found(cohort.scan(values, places).genes))


def zeros(random: np.random.Generator) -> None:
    cohort = cohorts.geuvadis()
    for share in (0.2, 0.35, 0.6):
        causal, effects = near(cohort, share, random)
        values = np.exp(effects + random.standard_normal(effects.shape))
        values *= values > np.quantile(values, 0.2, axis=1, keepdims=True)
        genes = cohort.scan(values, causal, random.laplace(0, 3e4, GENES).astype(int)).genes
        kept = np.log10(genes["pval_gene"]) / genes["log10_pval_nominal"]
        lead, (least, middle) = genes["log10_pval_nominal"].median(), kept.quantile([0.05, 0.5])
        print(f"Leads near 1e{lead:.0f}: the gene keeps {middle:.2f}; 95% keep {least:.2f}")


def counts(random: np.random.Generator) -> None:
    """Pseudobulk of 100 donors, whose depths differ tenfold."""
    cohort = cohorts.geuvadis().of(np.arange(100))
    causal, effects = near(cohort, 0.2, random)
    depths, is_null = random.lognormal(0, 0.8, cohort.n), np.arange(GENES) % 2 == 0
    hidden = random.standard_normal((GENES, 5)) @ random.standard_normal((5, cohort.n)) / 2
    logs = effects * ~is_null[:, None] + hidden + random.standard_normal(effects.shape)
    values = (
        random.poisson(depths * np.exp(random.normal(3, 1.5, (GENES, 1)) + 0.3 * logs)) / depths
    )
    shifts = random.laplace(0, 3e4, GENES).astype(int)
    for kind in ("auto", "linear"):
        is_egene = cohort.scan(values, causal, shifts, null_model=kind).genes["qval"] <= 0.05
        print(f"Counts, {kind}: {is_egene[~is_null].sum()} true, {is_egene[is_null].sum()} false")


if __name__ == "__main__":
    studies = {each.__name__: each for each in (real, leads, distant, polygenic, zeros, counts)}
    for name in sys.argv[1:] or studies:
        studies[name](np.random.default_rng(list(name.encode())))
