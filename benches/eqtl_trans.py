"""The trans scan on GEUVADIS's chromosome 22, with simulated genes on the other chromosomes.

    python benches/eqtl_trans.py null [CASE ...]
    python benches/eqtl_trans.py broad
    python benches/eqtl_trans.py memory
    python benches/eqtl_trans.py tensorqtl PYTHON

PYTHON is that of an environment with tensorQTL, as for eqtl_peers.py.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from eqtl_data import chromosome_22, factorindex, run
from eqtl_interactions import genotypes, standard
from scipy import stats

from factorindex import eqtl

GENES = 3000


def bed(values, samples):
    count = len(values)
    starts = 1_000_000 * (1 + np.arange(count) // 21)
    genes = pd.DataFrame({"#chr": 1 + np.arange(count) % 21, "start": starts, "end": starts + 1})
    genes = genes.assign(id=[f"g{k}" for k in range(count)]).join(
        pd.DataFrame(values, columns=samples)
    )
    return genes.sort_values(["#chr", "start"]).assign(
        **{"#chr": lambda x: "chr" + x["#chr"].astype(str)}
    )


def expression(n, random):
    """Ten factors hold half of the variance."""
    factors = random.standard_normal((GENES, 10)) @ random.standard_normal((10, n)) / 10**0.5
    return factors + random.standard_normal((GENES, n))


def siblings(random, n=400, count=40_000):
    """Sibships of four, with unlinked variants, and heritabilities from 0 to 0.8."""
    parents = random.random((count, n // 4, 2, 2)) < random.uniform(0.05, 0.5, (count, 1, 1, 1))
    passed = np.take_along_axis(parents, random.integers(2, size=(count, n // 4, 2, 4)), 3)
    dosages = passed.sum(axis=2).reshape(count, n).astype(np.float32)
    shares = random.uniform(0, 0.8, (GENES + 10, 1))
    family, own, noise = random.standard_normal((3, GENES + 10, n))
    genetic = (np.repeat(family[:, : n // 4], 4, axis=1) + own) / 2**0.5
    values = shares**0.5 * genetic + (1 - shares) ** 0.5 * noise
    sites = pd.DataFrame({"chrom": 1 + np.arange(count) % 22, "pos": 3000 * (1 + np.arange(count))})
    factors = random.standard_normal((GENES, 10)) @ values[:10] / 10**0.5
    return sites, dosages, values[10:] + factors


def null(*cases: str) -> None:
    (path, real, covariates), (block, samples) = chromosome_22(), genotypes()
    for case in cases or ["factors", "zeros", "rare", "siblings", "real"]:
        random = np.random.default_rng(list(case.encode()))
        calls, given, names, values = path, None, samples, expression(len(samples), random)
        if case == "zeros":
            values = np.maximum(values, 0) ** 2
        elif case == "rare":
            values += random.standard_t(3, values.shape)
            dosages = random.binomial(2, 0.015, (60_000, len(samples))).astype(np.float32)
            calls = block.variants[["chrom", "pos"]][:60_000].join(
                pd.DataFrame(dosages, columns=samples)
            )
        elif case == "siblings":
            sites, dosages, values = siblings(random)
            names = [f"s{i}" for i in range(dosages.shape[1])]
            calls = sites.join(pd.DataFrame(dosages, columns=names))
        elif case == "real":
            values = pd.read_csv(real, sep="\t")[samples].to_numpy()
            given = pd.read_csv(covariates, sep=" ", index_col=0)[samples][:3]
            names = given.columns = list(random.permutation(samples))
        result = eqtl.map_trans(calls, bed(values, names), given, pval_threshold=1e-3)
        genes, pairs = result.trans_genes, result.trans["pval_nominal"]
        p, hits = genes["pval_gene"].dropna(), result.trans_factors["pval_nominal"]
        rate = (pairs < 1e-5).sum() / genes["num_var"].sum()
        print(
            f"{case}: pairs pass 1e-5 at {rate / 1e-5:.2f} "
            f"times that rate; of {len(p):,} genes {(p < 0.05).mean():.3f} at 0.05 and "
            f"{(p < 0.01).mean():.3f} at 0.01; against the factors, "
            f"{len(hits) / genes['num_var'].max() / 1e-3:.2f} times 1e-3"
        )


def broad() -> None:
    path, (block, samples) = chromosome_22()[0], genotypes()
    common = np.flatnonzero(np.abs(block.dosages.mean(axis=1) - 1) < 0.5)
    for count, z in [(600, 5.7), (100, 2.5)]:
        random = np.random.default_rng(count)
        causal, values = random.choice(common), expression(len(samples), random)
        values[:count] += z / len(samples) ** 0.5 * standard(block.dosages[causal])
        result = eqtl.map_trans(path, bed(values, samples))
        name, targets = block.variants["variant_id"][causal], [f"g{k}" for k in range(count)]
        pairs, hits = (x[x["variant_id"] == name] for x in (result.trans, result.trans_factors))
        is_true = pairs["phenotype_id"].isin(targets)
        lead = result.trans_factors.nsmallest(1, "pval_nominal")["variant_id"].item()
        listed = result.trans_loadings.query(f"variant_id == '{lead}'")["phenotype_id"].isin(
            targets
        )
        print(
            f"{count} genes at z = {z}: {is_true.sum()} true pairs and {(~is_true).sum()} false; "
            f"p over the genome {hits['pval_genome'].min():.0e}; the lead lists {listed.sum()} "
            f"true genes and {(~listed).sum()} others"
        )


def write(folder: Path, samples: list[str]) -> list[object]:
    values = expression(len(samples), np.random.default_rng(0))
    values = stats.norm.ppf(stats.rankdata(values, axis=1) / (len(samples) + 1))
    bed(values, samples).to_csv(folder / "genes.bed", sep="\t", index=False, float_format="%.7g")
    table = pd.read_csv(chromosome_22()[2], sep=" ", index_col=0)[samples]
    table.to_csv(folder / "covariates.txt", sep="\t")
    return ["--covariates", folder / "covariates.txt", "--maf_threshold", "0.01"]


def memory() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, samples = Path(name), [f"per{i}" for i in range(400)]
        values = expression(400, np.random.default_rng(0))[:500]
        bed(values, samples).iloc[30:].to_csv(folder / "genes.bed", sep="\t", index=False)
        for count in (100_000, 1_000_000):
            run("plink2", "--dummy", 400, count, "--make-pgen", "--out", folder / "calls")
            seconds, peak = factorindex(
                "trans", folder / "calls", folder / "genes.bed", folder / "out"
            )
            print(f"{count:,} variants: {seconds:.1f} s, {peak:.0f} MB")


def tensorqtl(python: str) -> None:
    path, (_, samples) = chromosome_22()[0], genotypes()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options, start = write(folder, samples), [path, folder / "genes.bed"]
        seconds, peak = factorindex("trans", *start, folder / "ours", *options)
        mode = ["--mode", "trans", "--output_text"]
        slow, large = run(python, "-m", "tensorqtl", *start, "theirs", *mode, *options, cwd=folder)
        print(f"factorindex {seconds:.1f} s, {peak:.0f} MB; tensorQTL {slow:.1f} s, {large:.0f} MB")
        print(f"Ratio: {slow / seconds:.1f}")
        theirs = pd.read_csv(folder / "theirs.trans_qtl_pairs.txt.gz", sep="\t")
        ours = eqtl.map_trans(*start, options[1], null_model="linear").trans
    both = ours.merge(theirs, on=["phenotype_id", "variant_id"])
    gap = max(
        np.abs(both[a] / both[b] - 1).max() for a, b in [("slope", "b"), ("slope_se", "b_se")]
    )
    print(f"Least squares: {len(ours):,} pairs, tensorQTL {len(theirs):,}, both {len(both):,}")
    print(f"Their slopes and errors differ by a share of at most {gap:.0e}")


if __name__ == "__main__":
    parts = {"null": null, "broad": broad, "memory": memory, "tensorqtl": tensorqtl}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
