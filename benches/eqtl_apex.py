"""The chromosome 22 scan beside APEX, as whole processes on one thread.

    python benches/eqtl_apex.py APEX

APEX is the path of its program. It reads the same BCF, and weights variants by distance with
--dtss-weight 5e-5, its best setting on these data. This needs plink2, bcftools and tabix.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from eqtl_data import chromosome_22, factorindex, run
from scipy import stats
from timing import print_row


def compare(apex: Path, scratch: Path) -> None:
    pgen, phenotypes, covariates = chromosome_22()
    bcf, bed = scratch / "calls.bcf", scratch / "genes.bed"
    # APEX has no filter for rare variants, so both programs get only those that we would test.
    common = ["--min-af", "0.01:minor", pgen.with_name("genotypes.chr22.vcf.gz")]
    pd.read_csv(phenotypes, sep="\t").drop(columns=["length", "strand"]).to_csv(
        bed, sep="\t", index=False
    )
    table = pd.read_csv(covariates, sep=" ", index_col=0).rename_axis("#ID")
    table.to_csv(scratch / "covariates.txt", sep="\t")
    for command in [
        ["bcftools", "view", *common, "-Ob", "-o", bcf],
        ["bcftools", "index", bcf],
        ["bgzip", bed],
        ["tabix", "-p", "bed", f"{bed}.gz"],
    ]:
        subprocess.run(command, check=True)

    options = "--bed genes.bed.gz --cov covariates.txt --rankNormal --dtss-weight 5e-5 --threads 1"
    baseline, peak = run(
        apex, "cis", "--bcf", bcf, *options.split(), "--prefix", "apex", cwd=scratch
    )
    pvalues = pd.read_csv(scratch / "apex.cis_gene_table.txt.gz", sep="\t")["egene_pval"].dropna()
    found = (stats.false_discovery_control(pvalues.clip(0, 1)) <= 0.05).sum()
    print_row("Program", "eGenes", "Seconds", "Peak MB", "APEX's time over it", header=True)
    print_row("APEX, BCF", found, f"{baseline:.1f}", f"{peak:.0f}", "")
    for scope, flags in [("gene tests", ["--no-models", "--no-finemap"]), ("default scan", [])]:
        for kind, genotypes in [("BCF", bcf), ("pgen", pgen)]:
            files = [genotypes, phenotypes, scratch / "ours", "--covariates", covariates]
            took, peak = factorindex("cis", *files, "--threads", 1, *flags)
            found = (pd.read_csv(scratch / "ours.genes.tsv.gz", sep="\t")["qval"] <= 0.05).sum()
            print_row(
                f"Our {scope}, {kind}",
                found,
                f"{took:.1f}",
                f"{peak:.0f}",
                f"{baseline / took:.1f}",
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(sys.argv[1]).absolute(), Path(folder))
