"""Interactions on GEUVADIS's chromosome 22: error rates, and power and time beside tensorQTL.

    python benches/eqtl_interactions.py null [CASE[:SEED] ...]
    python benches/eqtl_interactions.py tensorqtl PYTHON [GENES]
    python benches/eqtl_interactions.py power PYTHON
    python benches/eqtl_interactions.py ties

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


def planted_genes(block, count, random):
    """Half have their variant within 50 kb, and half anywhere. Every other gets a main effect."""
    near, far = (plant(block, count // 2, reach, random) for reach in (50_000, 950_000))
    genes = pd.concat([near[0], far[0]], ignore_index=True)
    mains = 0.2 * (np.arange(len(genes)) % 2)
    kinds = np.where(genes.index < count // 2, "near", "anywhere")
    genes["id"] = [
        f"{a}_{'main' if b else 'none'}_{k}"
        for k, (a, b) in enumerate(zip(kinds, mains, strict=True))
    ]
    return genes, standard(np.vstack([near[1], far[1]])), mains[:, None]


def write_inputs(folder, genes, means, samples, context, random):
    values = stats.rankdata(means + random.standard_normal(means.shape), axis=1)
    scores = pd.DataFrame(stats.norm.ppf(values / (len(samples) + 1)), columns=samples)
    genes.join(scores).sort_values("start").to_csv(folder / "genes.bed", sep="\t", index=False)
    path, _, covariates = chromosome_22()
    table = pd.read_csv(covariates, sep=" ", index_col=0)[samples]
    table.to_csv(folder / "covariates.txt", sep="\t")
    pd.Series(context, samples).to_csv(folder / "context.txt", sep="\t", header=False)
    files = ["--covariates", folder / "covariates.txt", "--interaction", folder / "context.txt"]
    return [path, folder / "genes.bed"], files


def run_tensorqtl(python, start, files, folder):
    only = ["--mode", "cis_nominal", "--best_only"]
    cost = run(python, "-m", "tensorqtl", *start, "theirs", *files, *only, cwd=folder)
    return pd.read_csv(folder / "theirs.cis_qtl_top_assoc.txt.gz", sep="\t"), cost


def power(python: str) -> None:
    """tensorQTL runs once, for each gene's eigenMT count. The linear model has its p-values."""
    (block, samples), random = genotypes(), np.random.default_rng(0)
    genes, dosages, mains = planted_genes(block, 160, random)
    rounds, tests = [], None
    with tempfile.TemporaryDirectory() as name:
        for k, step in enumerate([1] * 8 + [4] * 32):
            context, chosen = (
                random.exponential(size=len(samples)),
                (genes.index // 2 + k) % step == 0,
            )
            means = dosages * (mains + 0.22 * np.outer(chosen, standard(context)))
            start, files = write_inputs(Path(name), genes, means, samples, context, random)
            if tests is None:
                tests = run_tensorqtl(python, start, files, Path(name))[0].set_index("phenotype_id")
            given = {"covariates": files[1], "interaction": files[3], **QUICK}
            ours = eqtl.map_cis(*start, **given).interactions.set_index("phenotype_id")
            # The other genes make no difference to least squares.
            bed = pd.read_csv(start[1], sep="\t")
            bed = bed[bed["id"].isin(genes["id"][chosen])]
            pairs = eqtl.map_cis(start[0], bed, null_model="linear", nominal=True, **given)
            least = pairs.interaction_nominal.groupby("phenotype_id")["pval_gi"].min()
            both = pd.DataFrame({"ours": ours["pval_gene"], "eigenMT": least * tests["tests_emt"]})
            found = both.loc[genes["id"][chosen]] < 0.05
            rounds.append(
                found.assign(share=1 / step, kind=found.index.str.rsplit("_", n=1).str[0])
            )
    print(pd.concat(rounds).groupby(["share", "kind"]).agg(["mean", "size"]).round(2))


def ties() -> None:
    """Power in 300 genes of each kind, for a variant within 50 kb and even spread."""
    (path, _, _), (block, samples) = chromosome_22(), genotypes()
    for case in ["equal", "zeros30", "zeros", "dropouts", "counts"]:
        random = np.random.default_rng(list(case.encode()))
        context = random.exponential(size=len(samples))
        genes, dosages = plant(block, 300, 50_000, random)
        mains = 0.3 * (np.arange(300) % 2)[:, None]
        values = CASES[case][2](standard(dosages) * (mains + 0.22 * standard(context)), 1, random)
        bed, table = (
            genes.join(pd.DataFrame(values, columns=samples)),
            pd.DataFrame({"c": context}, samples),
        )
        leads = eqtl.map_cis(path, bed, interaction=table, window=250_000, **QUICK).interactions
        found = leads.set_index("phenotype_id")["pval_gene"][genes["id"]].to_numpy() < 0.05
        print(f"{case}: {found[::2].mean():.2f} with no main effect, {found[1::2].mean():.2f} with")


def tensorqtl(python: str, count: str = "160") -> None:
    (block, samples), random = genotypes(), np.random.default_rng(0)
    context = random.exponential(size=len(samples))
    genes, dosages, mains = planted_genes(block, int(count), random)
    with tempfile.TemporaryDirectory() as name:
        folder, means = Path(name), dosages * (mains + 0.22 * standard(context))
        start, files = write_inputs(folder, genes, means, samples, context, random)
        seconds, peak = factorindex("cis", *start, folder / "ours", *files)
        theirs, (slow, large) = run_tensorqtl(python, start, files, folder)
        print(f"factorindex {seconds:.1f} s, {peak:.0f} MB; tensorQTL {slow:.1f} s, {large:.0f} MB")
        print(f"Ratio: {slow / seconds:.1f}")
        linear = eqtl.map_cis(
            *start, files[1], interaction=files[3], null_model="linear", nominal=True, **QUICK
        )
    both = theirs.merge(linear.interaction_nominal, on=["phenotype_id", "variant_id"])
    for name in ("b_g", "b_i", "b_gi"):
        gap = np.abs(both[f"{name}_x"] - both[f"{name}_y"]).max()
        ratio = np.abs(both[f"{name}_se_x"] / both[f"{name}_se_y"] - 1).max()
        print(f"{name} of {len(both)} leads: within {gap:.0e}, errors to a share of {ratio:.0e}")


if __name__ == "__main__":
    parts = {"null": null, "power": power, "ties": ties, "tensorqtl": tensorqtl}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
