"""The chromosome 22 scan beside tensorQTL, and its single-variant numbers beside others'.

    python benches/eqtl_peers.py tensorqtl PYTHON [WINDOW]
    python benches/eqtl_peers.py fastqtl
    python benches/eqtl_peers.py gemma

PYTHON is that of an environment with: tensorqtl torch==2.13.0 pgenlib pandas-plink 'pandas<3'.
plink2, fastQTL and gemma come from Debian.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import eqtl_cohorts as cohorts
import numpy as np
import pandas as pd
from eqtl_data import chromosome_22, factorindex, fetch, run
from scipy import stats

from factorindex import eqtl


def tensorqtl(scratch: Path, python: str, window: str = "1000000") -> None:
    genotypes, phenotypes, covariates = chromosome_22()
    # tensorQTL wants four leading columns, tabs, and expression that is already normalised.
    bed = pd.read_csv(phenotypes, sep="\t").drop(columns=["length", "strand"])
    scores = stats.norm.ppf(bed.iloc[:, 4:].rank(axis=1) / (bed.shape[1] - 3))
    bed[bed.columns[4:]] = scores
    bed.to_csv(scratch / "genes.bed.gz", sep="\t", index=False)
    pd.read_csv(covariates, sep=" ").to_csv(scratch / "covariates.txt", sep="\t", index=False)

    ours = [genotypes, phenotypes, scratch / "ours", "--covariates", covariates, "--window", window]
    seconds, peak = sorted(factorindex("cis", *ours) for _ in range(3))[1]
    found = (pd.read_csv(scratch / "ours.genes.tsv.gz", sep="\t")["qval"] <= 0.05).sum()
    print(f"factorindex: {found} eGenes, {seconds:.2f} s (median of 3), {peak:.0f} MB")

    theirs = [
        genotypes,
        "genes.bed.gz",
        "theirs",
        "--covariates",
        "covariates.txt",
        "--window",
        window,
    ]
    theirs += ["--maf_threshold", "0.01", "--permutations", "1000", "--seed", "0"]
    their_seconds, peak = run(python, "-m", "tensorqtl", *theirs, cwd=scratch)
    pvalues = pd.read_csv(scratch / "theirs.cis_qtl.txt.gz", sep="\t")["pval_beta"].dropna()
    found = (stats.false_discovery_control(pvalues) <= 0.05).sum()
    print(f"tensorQTL: {found} eGenes, {their_seconds:.1f} s, {peak:.0f} MB")
    print(f"Ratio: {their_seconds / seconds:.1f}")


def fastqtl(scratch: Path) -> None:
    folder = fetch("fastqtl-doc")
    files = [
        folder / f"{name}.gz" for name in ("genotypes.vcf", "phenotypes.bed", "covariates.txt")
    ]
    command = [shutil.which("fastQTL") or "fastqtl", "-V", files[0], "-B", files[1], "-C", files[2]]
    command += ["--region", "22:17000000-24000000", "-O", scratch / "theirs.txt.gz"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    names = ["phenotype_id", "variant_id", "distance", "ma_samples", "ma_count", "maf"]
    names += ["pval_nominal", "slope", "slope_se"]
    theirs = pd.read_csv(scratch / "theirs.txt.gz", sep=r"\s+", names=names)
    ours = eqtl.map_cis(
        *files, normalize=False, nominal=True, models=False, null_model="linear"
    ).nominal
    both = ours.merge(theirs, on=names[:2], suffixes=("", "_theirs"))
    print(f"{len(both):,} pairs of {both['phenotype_id'].nunique()} genes")
    for name in names[-3:]:
        errors = np.abs(both[name] / both[f"{name}_theirs"] - 1)
        print(f"{name}: relative difference {errors.median():.0e} at the median,", end=" ")
        print(f"under 5e-4 in {(errors < 5e-4).mean():.3%}, at most {errors.max():.0e}")
    gap = np.abs(both["slope"] - both["slope_theirs"]) / both["slope_se"]
    print(f"The slopes differ by at most {gap.max():.0e} standard errors")


def gemma(scratch: Path) -> None:
    """Mice with a polygenic background, and one planted variant for each gene."""
    random = np.random.default_rng(0)
    cohort, count = cohorts.mice(random), 100
    causal, dosages = random.integers(len(cohort.variants), size=count), cohort.dosages
    values = cohorts.background(cohort, causal, random)
    values += random.uniform(0.1, 0.4, (count, 1)) * cohorts.standardize(dosages[causal])
    kinship = np.cov(dosages.T - dosages.mean(axis=1))
    np.savetxt(scratch / "kinship.txt", kinship)
    options = {"normalize": False, "nominal": True, "kinship": scratch / "kinship.txt"}
    result, pairs = cohort.scan(values, causal, **options), []
    rows = {(chrom, pos): j for j, (chrom, pos) in enumerate(cohort.variants.to_numpy().tolist())}
    for gene, own in result.nominal.groupby("phenotype_id"):
        places = [rows[site] for site in zip(own["chrom"], own["pos"], strict=True)]
        table = pd.DataFrame(dosages[places], [f"{j} A G" for j in places])
        table.to_csv(scratch / "geno.txt", header=False)
        np.savetxt(scratch / "pheno.txt", values[int(gene)])
        command = "gemma -g geno.txt -p pheno.txt -k kinship.txt -maf 0 -lmm 1 -o g"
        subprocess.run(command.split(), cwd=scratch, check=True, capture_output=True)
        theirs = pd.read_table(scratch / "output/g.assoc.txt")["p_wald"].to_numpy()
        pairs.append(own.assign(theirs=theirs, is_causal=np.equal(places, causal[int(gene)])))
    both = pd.concat(pairs)
    strong, planted = both.query("theirs < 1e-3"), both.query("is_causal")
    gaps = np.abs(strong["log10_pval_nominal"] / np.log10(strong["theirs"]) - 1)
    print(f"{len(strong):,} pairs under 1e-3: log p differs by at most {gaps.max():.2%}")
    print("Planted variants under 1e-4:", dict((planted[["pval_nominal", "theirs"]] < 1e-4).sum()))
    windows = both.groupby("phenotype_id")["theirs"].agg(["min", "size"]).prod(axis=1)
    print(f"Genes at 0.01: {np.sum(result.genes['pval_gene'] <= 0.01)};", end=" ")
    print(f"by GEMMA with Bonferroni's bound, {np.sum(windows <= 0.01)}")


if __name__ == "__main__":
    peers = {"tensorqtl": tensorqtl, "fastqtl": fastqtl, "gemma": gemma}
    if len(sys.argv) < 2 or sys.argv[1] not in peers:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        peers[sys.argv[1]](Path(folder), *sys.argv[2:])
