"""A simulated cohort, for the demo and for trying things out."""

import gzip
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from factorindex._base.checks import check_count
from factorindex._base.files import whole_files
from factorindex.datasets import genotype_design
from factorindex.eqtl._outputs import files as outputs

_GENE_SPACING = 250_000
_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class SimulatedCohort:
    """Data frames as `map_cis` takes them, and the IDs of the genes that have an eQTL."""

    genotypes: pd.DataFrame
    phenotypes: pd.DataFrame
    covariates: pd.DataFrame
    egenes: list[str]

    def write(self, prefix: str | os.PathLike[str]) -> list[Path]:
        """Write PREFIX.vcf.gz, PREFIX.bed.gz and PREFIX.covariates.tsv, and return their paths."""
        prefix = outputs.check_prefix(prefix)
        paths = [Path(f"{prefix}.{end}") for end in ("vcf.gz", "bed.gz", "covariates.tsv")]
        with whole_files(paths) as (vcf, bed, covariates):
            self._write_vcf(vcf)
            outputs.write_text_table(bed, [self.phenotypes.rename(columns={"chr": "#chr"})])
            outputs.write_text_table(covariates, [self.covariates.reset_index()], compress=False)
        return paths

    def _write_vcf(self, path: Path) -> None:
        sites, calls = self.genotypes.iloc[:, :5], self.genotypes.iloc[:, 5:]
        header = [
            "##fileformat=VCFv4.2",
            *(f"##contig=<ID={chrom}>" for chrom in sites["chrom"].unique()),
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *calls.columns]),
        ]
        spelled = np.array([b"\t0/0", b"\t0/1", b"\t1/1"])
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.write("\n".join([*header, ""]).encode())
            for site, row in zip(sites.astype(str).to_numpy(), calls.to_numpy(), strict=True):
                opening = "\t".join([*site, ".", "PASS", ".", "GT"]).encode()
                file.write(opening + spelled[row].tobytes() + b"\n")


def simulate_cohort(
    n_samples: int = 200,
    n_genes: int = 40,
    *,
    variants_per_gene: int = 200,
    rng: int | np.random.Generator | None = None,
) -> SimulatedCohort:
    """Simulate genes 250 kb apart on two chromosomes, among variants in linkage blocks.

    Every other gene depends on the haplotype of one block, and lies in that block. Expression is
    log-normal, and also depends on age and sex.
    """
    n = check_count(n_samples, "n_samples", 30)
    n_genes = check_count(n_genes, "n_genes", 1)
    p = check_count(variants_per_gene, "variants_per_gene", _BLOCKS, _GENE_SPACING)
    random = np.random.default_rng(rng)
    samples = [f"S{i + 1:0{len(str(n))}}" for i in range(n)]
    age, sex = random.integers(20, 70, n), random.integers(0, 2, n)
    sites, calls, genes, expression = [], [], [], []
    for i in range(n_genes):
        second, place = divmod(i, (n_genes + 1) // 2)
        locus = genotype_design(n, p, n_blocks=_BLOCKS, noise=random.uniform(1, 3), rng=random)
        pos = 1 + place * _GENE_SPACING + np.sort(random.choice(_GENE_SPACING, p, replace=False))
        names = [f"v{i * p + j + 1}" for j in range(p)]
        site = {
            "chrom": f"chr{second + 1}",
            "pos": pos,
            "variant_id": names,
            "ref": "A",
            "alt": "G",
        }
        sites.append(pd.DataFrame(site))
        calls.append(locus.X.T)
        start = pos[np.abs(locus.effects[:, 0]).argmax()]
        genes.append((site["chrom"], start - 1, start, f"gene{i + 1}"))
        own = random.standard_normal(n) if i % 2 else locus.y / locus.y.std()
        expression.append(np.exp(random.normal(2, 1) + 0.5 * own + 0.01 * age + 0.3 * sex).round(4))

    def beside(leading: pd.DataFrame, values: list[np.typing.NDArray[np.generic]]) -> pd.DataFrame:
        return pd.concat([leading, pd.DataFrame(np.vstack(values), columns=samples)], axis=1)

    covariates = pd.DataFrame([age, np.array(["female", "male"])[sex]], ["age", "sex"], samples)
    return SimulatedCohort(
        beside(pd.concat(sites, ignore_index=True), calls),
        beside(pd.DataFrame(genes, columns=["chr", "start", "end", "phenotype_id"]), expression),
        covariates.rename_axis("id"),
        [gene[3] for gene in genes[::2]],
    )
