"""Fit one real gene of the GEUVADIS study, and print its top variants.

    python examples/fit_geuvadis.py [GENE]

This needs the `eqtl` extra, and `apt-get` to fetch Debian's qtltools-example (14 MB) into ./data.
Genotypes: the 1000 Genomes Project. Expression: Lappalainen et al. (2013).
"""

import gzip
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import pandas as pd
from scipy.special import ndtri

import factorindex as fi
from factorindex._base.threads import thread_count
from factorindex._core import instruction_set

GENE = "ENSG00000172404.4"
WINDOW = 100_000


def fetch(package: str) -> Path:
    """Unpack the example files of a Debian package into data/PACKAGE. This installs nothing."""
    folder = Path("data", package).absolute()
    if folder.exists():
        return folder
    if not shutil.which("apt-get"):
        sys.exit(
            f"There is no apt-get here. Unpack examples.tar.xz of Debian's {package} in {folder}"
        )
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch = Path(name)
        if subprocess.run(["apt-get", "-qq", "download", package], cwd=scratch).returncode:
            sys.exit(f"{package} could not be fetched; run `apt-get update` and try again")
        subprocess.run(["dpkg", "-x", next(scratch.glob("*.deb")), scratch], check=True)
        with tarfile.open(next(scratch.rglob("examples.tar.xz"))) as archive:
            archive.extractall(scratch / "files", filter="data")
        (scratch / "files").rename(folder)
    return folder


def read_window(path: Path, start: int, end: int) -> pd.DataFrame:
    """Counts of the ALT allele, one row a sample. This file has only phased calls, as in 0|1."""
    counts = {}
    with gzip.open(path, "rt") as file:
        samples = next(line for line in file if line.startswith("#CHROM")).split()[9:]
        for line in file:
            _, pos, name, rest = line.split("\t", 3)
            if start <= int(pos) <= end:
                counts[name] = [call.count("1") for call in rest.split()[6:]]
    return pd.DataFrame(counts, samples, dtype="int8")


def main(gene: str = GENE) -> None:
    folder = fetch("qtltools-example")
    genes = pd.read_csv(folder / "genes.50percent.chr22.bed.gz", sep="\t", index_col="gene")
    if gene not in genes.index:
        sys.exit(f"{gene} is not among the genes, which begin with {', '.join(genes.index[:3])}")
    covariates = pd.read_csv(folder / "genes.covariates.pc50.txt.gz", sep=" ", index_col=0).T

    start = genes["end"][gene]
    X = read_window(folder / "genotypes.chr22.vcf.gz", start - WINDOW, start + WINDOW)
    X = X.loc[:, X.mean().between(0.02, 1.98)]
    ranks = genes.loc[gene, X.index].astype(float).rank()
    y = ndtri(ranks / (len(ranks) + 1))

    threads, began = thread_count(None), time.perf_counter()
    # A window has a long tail of factors from rare variants, so keep a share of the variance.
    fit = fi.fit(X, y, n_factors=0.8, covariates=covariates, scale=True, n_threads=threads)
    took = 1000 * (time.perf_counter() - began)

    print(f"{gene}: {X.shape[0]} samples, {X.shape[1]} variants within {WINDOW // 1000} kb")
    print(f"Fitted in {took:.0f} ms, with {instruction_set()} on {threads} threads")
    print(f"Factors: {fit.n_factors}. Indices: {fit.n_indices}. Converged: {fit.converged}.")
    print(f"Association p-value: {fit.association_pvalue:.2g}\n")
    columns = {"effect": fit.effects[:, 0], "se": fit.effects_se[:, 0], "pvalue": fit.pvalues}
    table = pd.DataFrame(columns, index=X.columns)
    table["z"] = table["effect"] / table["se"]
    top = table.loc[table["z"].abs().nlargest(10).index]
    print(top.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main(*sys.argv[1:2])
