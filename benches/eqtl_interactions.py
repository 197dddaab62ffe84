"""Interactions on GEUVADIS's chromosome 22: error rates, and power and time beside tensorQTL.

    python benches/eqtl_interactions.py null [CASE[:SEED] ...]
    python benches/eqtl_interactions.py tensorqtl PYTHON [GENES]

PYTHON is that of an environment with tensorQTL, as for eqtl_peers.py.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22, factorindex, run
from scipy import stats

from factorindex import eqtl
from factorindex.eqtl._inputs.genotypes import Block, open_genotypes


def normal(means, deviations, random):
    return means + 0.7**0.5 * standard(deviations * random.standard_normal(means.shape))


def skewed(means, deviations, random):
    return means + 0.7**0.5 * standard(deviations * (random.gamma(2, size=means.shape) - 2))


def zeros(share):
    def floored(*given):
        values = normal(*given)
        return np.maximum(values - np.quantile(values, share, axis=1, keepdims=True), 0)

    return floored


def dropouts(means, deviations, random):
    return np.exp(normal(means, deviations, random)) * (random.random(means.shape) < 0.5)


def counts(means, deviations, random):
    return 1.0 * random.poisson(np.exp(normal(means, deviations, random) / 2 + means / 2))


# The context; the noise's standard deviation, from it and the causal dosage; and the values.
CASES = {
    "equal": ("lognormal", lambda c, g: 1, normal),
    "variance": ("exponential", lambda c, g: np.sqrt(c), normal),
    "lognormal": ("lognormal", lambda c, g: np.sqrt(c), normal),
    "deviation": ("exponential", lambda c, g: 0.5 + c, normal),
    "genotype": ("exponential", lambda c, g: 1 + 0.5 * g, normal),
    "skewed": ("exponential", lambda c, g: 1, skewed),
    "zeros30": ("exponential", lambda c, g: np.sqrt(c), zeros(0.3)),
    "zeros": ("exponential", lambda c, g: np.sqrt(c), zeros(0.7)),
    "zeros90": ("exponential", lambda c, g: np.sqrt(c), zeros(0.9)),
    "dropouts": ("exponential", lambda c, g: np.sqrt(c), dropouts),
    "counts": ("exponential", lambda c, g: np.sqrt(c), counts),
}
QUICK = {"models": False, "finemap": False, "n_threads": 1}


def genotypes():
    source = open_genotypes(chromosome_22()[0])
    n = len(source.samples)
    return Block.join(list(source.stream(np.arange(n))), n), list(source.samples)


def standard(rows):
    return (rows - rows.mean(-1, keepdims=True)) / rows.std(-1, keepdims=True)


def plant(block, count, reach, random):
    """Genes, and for each a variant with a frequency of at least 10% within `reach` bases."""
    pos, frequency = block.variants["pos"].to_numpy(), block.dosages.mean(axis=1) / 2
    causal = np.sort(random.choice(np.flatnonzero(np.abs(frequency - 0.5) < 0.4), count, False))
    starts = pos[causal] + random.integers(-reach, reach, count)
    genes = pd.DataFrame({"#chr": "chr22", "start": starts, "end": starts + 1})
    return genes.assign(id=[f"g{k}" for k in range(count)]), block.dosages[causal].astype(float)


def null(*cases: str) -> None:
    (path, real, covariates), (block, samples) = chromosome_22(), genotypes()
    for name in cases or [*CASES, "real"]:
        case, random = name.partition(":")[0], np.random.default_rng(list(name.encode()))
        if case == "real":
            context, inputs = random.exponential(size=len(samples)), (real, covariates)
        else:
            kind, deviation, draw = CASES[case]
            context = getattr(random, kind)(size=len(samples))
            genes, dosages = plant(block, 1500, 50_000, random)
            means = 0.3**0.5 * standard(dosages) + 0.3 * standard(context)
            values = draw(means, deviation(context, dosages), random)
            inputs = (genes.join(pd.DataFrame(values, columns=samples)),)
        table = pd.DataFrame({"context": context}, samples)
        result = eqtl.map_cis(
            path, *inputs, interaction=table, window=250_000, nominal=True, **QUICK
        )
        p, pairs = result.interactions["pval_gene"].dropna(), result.interaction_nominal["pval_gi"]
        print(
            f"{name}: of {len(p):,} genes {(p < 0.05).mean():.3f} at 0.05 and "
            f"{(p < 0.01).mean():.3f} at 0.01; pairs pass 1e-4 at "
            f"{(pairs < 1e-4).mean() / 1e-4:.2f} times that rate"
        )


def tensorqtl(python: str, count: str = "300") -> None:
    """Interactions lie within 50 kb of the gene or anywhere, with a main effect or with none."""
    (path, _, covariates), (block, samples) = chromosome_22(), genotypes()
    random = np.random.default_rng(0)
    context = random.exponential(size=len(samples))
    (near, a), (far, b) = (
        plant(block, int(count) // 2, reach, random) for reach in (50_000, 950_000)
    )
    genes = pd.concat(
        [near.assign(id="near" + near["id"]), far.assign(id="anywhere" + far["id"])],
        ignore_index=True,
    )
    dosages = standard(np.vstack([a, b]))
    genes["main"] = 0.2 * (np.arange(len(genes)) % 2)
    genes["id"] += np.where(genes["main"], "_main", "_none")
    values = dosages * (
        genes.pop("main").to_numpy()[:, None] + 0.22 * standard(context)
    ) + random.standard_normal(dosages.shape)
    values = stats.norm.ppf(stats.rankdata(values, axis=1) / (len(samples) + 1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bed = genes.join(pd.DataFrame(values, columns=samples)).sort_values("start")
        bed.to_csv(folder / "genes.bed", sep="\t", index=False)
        table = pd.read_csv(covariates, sep=" ", index_col=0)[samples]
        table.to_csv(folder / "covariates.txt", sep="\t")
        pd.Series(context, samples).to_csv(folder / "context.txt", sep="\t", header=False)
        files = ["--covariates", folder / "covariates.txt", "--interaction", folder / "context.txt"]
        start = [path, folder / "genes.bed"]
        seconds, peak = factorindex("cis", *start, folder / "ours", *files)
        only = ["--mode", "cis_nominal", "--best_only"]
        slow, large = run(python, "-m", "tensorqtl", *start, "theirs", *files, *only, cwd=folder)
        print(f"factorindex {seconds:.1f} s, {peak:.0f} MB; tensorQTL {slow:.1f} s, {large:.0f} MB")
        print(f"Ratio: {slow / seconds:.1f}")
        ours = pd.read_csv(folder / "ours.interactions.tsv.gz", sep="\t")
        theirs = pd.read_csv(folder / "theirs.cis_qtl_top_assoc.txt.gz", sep="\t")
        both = ours.merge(theirs[["phenotype_id", "pval_emt"]])
        for kind, own in both.groupby(both["phenotype_id"].str.replace(r"g\d+", "", regex=True)):
            power = (own[["pval_gene", "pval_emt"]] < 0.05).mean()
            print("{}: power {:.2f}, eigenMT {:.2f}".format(kind, *power))
        linear = eqtl.map_cis(
            *start, files[1], interaction=files[3], null_model="linear", nominal=True, **QUICK
        )
    both = theirs.merge(linear.interaction_nominal, on=["phenotype_id", "variant_id"])
    for name in ("b_g", "b_i", "b_gi"):
        gap = np.abs(both[f"{name}_x"] - both[f"{name}_y"]).max()
        ratio = np.abs(both[f"{name}_se_x"] / both[f"{name}_se_y"] - 1).max()
        print(f"{name} of {len(both)} leads: within {gap:.0e}, errors to a share of {ratio:.0e}")


if __name__ == "__main__":
    parts = {"null": null, "tensorqtl": tensorqtl}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
