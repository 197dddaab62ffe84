"""What the null model costs: on real data, with missing expression, and in a large cohort.

python benches/eqtl_null_cost.py [real] [large]
"""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from eqtl_data import chromosome_22, factorindex
from timing import print_row


def scan(*arguments: object) -> tuple[float, float]:
    """The processor's seconds and the peak megabytes of a whole scan on one thread."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    _, peak = factorindex("cis", *arguments, "--threads", 1)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def real(scratch: Path) -> None:
    genotypes, expression, covariates = chromosome_22()
    bed = pd.read_csv(expression, sep="\t")
    bed.iloc[:, 6:] = bed.iloc[:, 6:].mask(np.random.default_rng(0).random(bed.shape)[:, 6:] < 0.02)
    bed.to_csv(scratch / "gaps.bed", sep="\t", index=False, na_rep="NA")
    for name, phenotypes, kind in [
        ("Least squares", expression, "linear"),
        ("Learned", expression, "auto"),
        ("Learned, 2% of expression missing", scratch / "gaps.bed", "auto"),
    ]:
        inputs = [genotypes, phenotypes, scratch / "out", "--covariates", covariates]
        seconds, peak = scan(*inputs, "--null-model", kind)
        print_row(name, f"{seconds:.1f}", f"{peak:.0f}", "")


def large(scratch: Path, variants: int = 10_000, genes: int = 200) -> None:
    """Sibships of four from two ancestries, and null expression that follows both."""
    for n in (1000, 10_000):
        random, ids = np.random.default_rng(0), [f"s{i:05}" for i in range(n)]
        family, ancestry = np.arange(n) // 4, np.arange(n // 4) % 2
        with pgenlib.PgenWriter(bytes(scratch / "g.pgen"), n, variants, False) as writer:
            for frequency in random.uniform(0.1, 0.5, variants):
                own = random.beta(19 * frequency, 19 * (1 - frequency), 2)[ancestry]
                parents = random.random((4, n // 4)) < own
                passed = random.integers(2, size=(2, n)) + np.array([[0], [2]])
                writer.append_biallelic(parents[passed, family].sum(axis=0, dtype=np.int8))
        pos = 5000 * np.arange(1, variants + 1)
        sites = pd.DataFrame({"#CHROM": 1, "POS": pos, "ID": ".", "REF": "A", "ALT": "G"})
        sites.to_csv(scratch / "g.pvar", sep="\t", index=False)
        pd.DataFrame({"#IID": ids}).to_csv(scratch / "g.psam", index=False)
        shared = random.standard_normal((genes, n // 4)) + random.normal(size=(genes, 1)) * ancestry
        values = pd.DataFrame(shared[:, family] + random.standard_normal((genes, n)), columns=ids)
        start = pos[:: variants // genes]
        bed = pd.DataFrame({"#chr": 1, "start": start, "end": start + 1, "id": range(genes)})
        bed.join(values.round(3)).to_csv(scratch / "e.bed", sep="\t", index=False)
        seconds, peak = scan(scratch / "g", scratch / "e.bed", scratch / "out")
        rate = np.mean(pd.read_table(scratch / "out.genes.tsv.gz")["pval_gene"] <= 0.05)
        print_row(f"{n:,} relatives", f"{seconds:.1f}", f"{peak:.0f}", f"{rate:.3f}")


if __name__ == "__main__":
    print_row("Scan", "Processor's seconds", "Peak MB", "Null genes under 0.05", header=True)
    for study in sys.argv[1:] or ["real", "large"]:
        with tempfile.TemporaryDirectory() as folder:
            {"real": real, "large": large}[study](Path(folder))
