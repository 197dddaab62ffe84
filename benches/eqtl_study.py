"""A whole study, from `prepare` to `export` and `report`.

    python benches/eqtl_study.py FOLDER [STEP ...]

It has 22 chromosomes, 20,000 genes, 500 samples and 5.6 million variants. Each chromosome is three
stretches, and in each the samples are fresh mosaics of GEUVADIS's haplotypes of chromosome 22. Half
of the genes have one to three causal variants. The inputs (1 GB) stay in FOLDER for the next run.
CHROMOSOMES=2 makes a smaller study of the same density.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from eqtl_data import chromosome_22, factorindex
from numpy.typing import NDArray
from timing import print_row

CHROMOSOMES = int(os.environ.get("CHROMOSOMES", "22"))
SAMPLES, STRETCHES, GENES_IN_A_STRETCH, HIDDEN_FACTORS = 500, 3, 303, 20
# A haplotype copies one of the real ones for about 1 Mb.
SEGMENT_VARIANTS = 2500


def real_haplotypes() -> tuple[NDArray[np.int8], pd.DataFrame, NDArray[np.int64]]:
    """One row a variant; the variants' sites; and the genes' start sites."""
    prefix, phenotypes, _ = chromosome_22()
    reader = pgenlib.PgenReader(bytes(prefix.with_suffix(".pgen")))
    alleles = np.empty((reader.get_variant_ct(), 2 * reader.get_raw_sample_ct()), np.int32)
    reader.read_alleles_range(0, len(alleles), alleles)
    columns = {"usecols": [1, 3, 4], "names": ["POS", "REF", "ALT"]}
    sites = pd.read_csv(prefix.with_suffix(".pvar"), sep="\t", comment="#", **columns)
    return alleles.astype(np.int8), sites, pd.read_csv(phenotypes, sep="\t")["end"].to_numpy()


def mosaics(haplotypes: NDArray[np.int8], random: np.random.Generator) -> NDArray[np.int8]:
    dosages = np.empty((len(haplotypes), SAMPLES), np.int8)
    donors = random.integers(haplotypes.shape[1], size=2 * SAMPLES)
    for start in range(0, len(haplotypes), 100):
        switches = random.random(len(donors)) < 100 / SEGMENT_VARIANTS
        donors[switches] = random.integers(haplotypes.shape[1], size=switches.sum())
        copied = haplotypes[start : start + 100].take(donors, axis=1)
        dosages[start : start + 100] = copied[:, :SAMPLES] + copied[:, SAMPLES:]
    return dosages


def cis_effect(
    dosages: NDArray[np.int8], distances: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.float64]:
    count, weights = random.integers(1, 4), (1 + distances / 10_000) ** -1.5 * (distances < 10**6)
    causal = random.choice(len(weights), count, p=weights / weights.sum())
    return random.normal(0, 0.2, count) @ dosages[causal]


def simulate(folder: Path) -> None:
    random = np.random.default_rng(0)
    haplotypes, sites, real_starts = real_haplotypes()
    pos, samples = sites["POS"].to_numpy(), [f"S{i}" for i in range(SAMPLES)]
    real_starts = real_starts[(real_starts > pos[0]) & (real_starts < pos[-1])]
    length, genes, logs = pos[-1] - pos[0] + 1, [], []
    total = CHROMOSOMES * STRETCHES * len(pos)
    with (
        pgenlib.PgenWriter(bytes(folder / "calls.pgen"), SAMPLES, total, False) as writer,
        (folder / "calls.pvar").open("w") as pvar,
    ):
        pvar.write("#CHROM\tPOS\tID\tREF\tALT\n")
        for chrom, stretch in np.ndindex(CHROMOSOMES, STRETCHES):
            dosages, shift = mosaics(haplotypes, random), stretch * length
            writer.append_biallelic_batch(dosages)
            ids = "rs" + (sites.index + (chrom * STRETCHES + stretch) * len(pos)).astype(str)
            placed = sites.assign(CHROM=chrom + 1, POS=pos + shift, ID=ids)
            placed[["CHROM", "POS", "ID", "REF", "ALT"]].to_csv(
                pvar, sep="\t", header=False, index=False
            )
            for start in np.sort(random.choice(real_starts, GENES_IN_A_STRETCH, replace=False)):
                is_egene = random.random() < 0.5
                genes.append((chrom + 1, start + shift, f"gene{len(genes)}", is_egene))
                logs.append(
                    cis_effect(dosages, np.abs(pos - start), random)
                    if is_egene
                    else np.zeros(SAMPLES)
                )
    (folder / "calls.psam").write_text("\n".join(["#IID", *samples, ""]))

    table = pd.DataFrame(genes, columns=["chrom", "start", "gene_id", "is_egene"])
    hidden = random.normal(0, 0.07, (len(table), HIDDEN_FACTORS)) @ random.normal(
        size=(HIDDEN_FACTORS, SAMPLES)
    )
    levels = random.normal(5, 1.5, (len(table), 1)) + random.normal(0, 0.3, SAMPLES)
    counts = random.poisson(np.exp(levels + hidden + logs + random.normal(0, 0.35, hidden.shape)))
    pd.DataFrame(counts, table["gene_id"], samples).to_csv(folder / "counts.tsv", sep="\t")
    line = '{}\tsimulated\tgene\t{}\t{}\t.\t+\t.\tgene_id "{}";\n'
    lines = (line.format(chrom, start, start + 9999, name) for chrom, start, name, _ in genes)
    (folder / "genes.gtf").write_text("".join(lines))
    table.to_csv(folder / "truth.tsv", sep="\t", index=False)


def steps(folder: Path) -> dict[str, list[object]]:
    calls, ready, out = folder / "calls", folder / "ready", folder / "out"
    cis = ["cis", calls, f"{ready}.bed.gz", out, "--covariates", f"{ready}.covariates.tsv"]
    return {
        "prepare": [
            "prepare",
            calls,
            folder / "counts.tsv",
            ready,
            "--annotation",
            folder / "genes.gtf",
        ],
        "cis-one-thread": [*cis, "--threads", 1],
        "cis": [*cis, "--threads", 2],
        "cis-weights": [*cis, "--threads", 2, "--weights"],
        "export": ["export", "predictdb", out],
        "report": ["report", out],
    }


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "truth.tsv").exists():
        simulate(folder)
    commands = steps(folder)
    print_row("Step", "Seconds", "Peak MB", header=True)
    for name in names or commands:
        print_row(name, *(f"{figure:,.0f}" for figure in factorindex(*commands[name])))
    if (path := folder / "out.genes.tsv.gz").exists():
        truth = pd.read_csv(folder / "truth.tsv", sep="\t", index_col="gene_id")["is_egene"]
        found = truth[pd.read_csv(path, sep="\t").query("qval <= 0.05")["phenotype_id"]]
        print(f"\n{len(found):,} eGenes at 5% FDR; {1 - found.mean():.1%} have no causal variant")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
