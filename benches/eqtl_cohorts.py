"""Cohorts with relatives and ancestry, made from real genotypes, and a scan of arrays."""

import functools
import gzip
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from eqtl_data import chromosome_22

from factorindex import eqtl


@dataclass(frozen=True)
class Cohort:
    """`groups` labels what samples share beyond the genotypes: a donor, family or ancestry."""

    variants: pd.DataFrame
    dosages: np.ndarray
    groups: np.ndarray | None = None

    @property
    def n(self) -> int:
        return self.dosages.shape[1]

    def of(self, samples: np.ndarray) -> "Cohort":
        return replace(self, dosages=self.dosages[:, samples])

    def scan(self, expression, places, shifts=0, covariates=None, **options) -> eqtl.CisResult:
        """Gene k lies `shifts[k]` from variant `places[k]`. The gene table is in their order."""
        ids = [f"s{i:05}" for i in range(self.n)]
        start = np.maximum(self.variants["pos"].to_numpy()[places] + shifts, 0)
        chrom = self.variants["chrom"].to_numpy()[places]
        bed = {"chr": chrom, "start": start, "end": start + 1, "id": range(len(start))}
        result = eqtl.map_cis(
            pd.DataFrame(self.dosages.astype(np.float32), columns=ids),
            pd.concat([pd.DataFrame(bed), pd.DataFrame(expression, columns=ids)], axis=1),
            None if covariates is None else pd.DataFrame(covariates, columns=ids),
            variants=self.variants,
            **{"models": False, "finemap": False, "n_threads": 1} | options,
        )
        result.genes.index = result.genes["phenotype_id"].astype(int)
        result.genes.sort_index(inplace=True)
        return result


@functools.cache
def haplotypes() -> tuple[pd.DataFrame, np.ndarray]:
    prefix = chromosome_22()[0]
    pos = pd.read_csv(f"{prefix}.pvar", sep="\t", comment="#", header=None, usecols=[1])[1]
    with pgenlib.PgenReader(f"{prefix}.pgen".encode()) as reader:
        alleles = np.empty((len(pos), 2 * reader.get_raw_sample_ct()), np.int32)
        reader.read_alleles_range(0, len(pos), alleles)
    return pd.DataFrame({"chrom": "22", "pos": pos}), alleles.astype(np.int8)


def geuvadis(step: int = 1) -> Cohort:
    variants, alleles = haplotypes()
    return Cohort(
        variants[::step].reset_index(drop=True), alleles[::step, ::2] + alleles[::step, 1::2]
    )


def real_study() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """GEUVADIS's expression, its genes' starts and its covariates, in the genotypes' order."""
    prefix, expression, covariates = chromosome_22()
    ids = pd.read_csv(f"{prefix}.psam", sep="\t").iloc[:, 0]
    bed, known = pd.read_csv(expression, sep="\t"), pd.read_csv(covariates, sep=r"\s+", index_col=0)
    return bed[ids].to_numpy(), bed["start"].to_numpy(), known[ids].to_numpy()


def twice(random: np.random.Generator) -> Cohort:
    donors = np.repeat(random.permutation(358)[:150], 2)
    return replace(geuvadis(4).of(donors), groups=np.arange(300) // 2)


def sibships(random: np.random.Generator) -> Cohort:
    """Four children of each of 80 couples."""
    cohort, families = geuvadis(4), np.arange(320) // 4
    alleles, dosages = haplotypes()[1][::4], 0
    for parent in (4 * families, 4 * families + 2):
        crossings = random.random((len(alleles), 320), np.float32) < 0.7 / len(alleles)
        is_first = (crossings.cumsum(axis=0) + random.integers(2, size=320)) % 2 == 0
        dosages = dosages + np.where(is_first, alleles[:, parent], alleles[:, parent + 1])
    return Cohort(cohort.variants, dosages, families)


def ancestries(random: np.random.Generator) -> Cohort:
    """Two groups of 150, each of which has kept ten haplotypes in every stretch: Fst is 0.1."""
    alleles, groups, parts = haplotypes()[1][::4], np.arange(300) // 150, []
    for first in range(0, len(alleles), 100):
        kept = random.integers(alleles.shape[1], size=(2, 10))
        inherited = kept[groups, random.integers(10, size=(2, 300))]
        parts.append(alleles[first : first + 100, inherited].sum(axis=1, dtype=np.int8))
    return Cohort(geuvadis(4).variants, np.vstack(parts), groups)


def mice(random: np.random.Generator, n: int = 400) -> Cohort:
    """Some of the heterogeneous stock in Debian's gemma-doc."""
    folder = Path("data", "gemma-doc")
    if not folder.exists():
        folder.mkdir(parents=True)
        subprocess.run(["apt-get", "download", "gemma-doc"], cwd=folder, check=True)
        subprocess.run(["dpkg", "-x", next(folder.glob("*.deb")), folder], check=True)
    prefix = folder / "usr/share/doc/gemma/example/mouse_hs1940"
    bim = pd.read_csv(f"{prefix}.bim.gz", sep=r"\s+", header=None)
    packed = np.frombuffer(gzip.decompress(Path(f"{prefix}.bed.gz").read_bytes()), np.uint8)[3:]
    codes = packed.reshape(len(bim), -1, 1) >> np.arange(0, 8, 2, dtype=np.uint8) & 3
    dosages = np.array([2, 1, 1, 0], np.int8)[codes].reshape(len(bim), -1)
    dosages = dosages[:, np.sort(random.permutation(1940)[:n])]
    kept = ((dosages.std(axis=1) > 0.3) & (bim[3] > 0) & bim[0].between(1, 19)).to_numpy()
    variants = pd.DataFrame({"chrom": bim[0].astype(str), "pos": bim[3]})[kept]
    return Cohort(variants.reset_index(drop=True), dosages[kept])


def background(cohort: Cohort, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Noise of which 20% to 70% is shared by a group, or comes from the other chromosomes."""
    if cohort.groups is None:
        chrom = pd.factorize(cohort.variants["chrom"])[0]
        effects = random.standard_normal((len(places), len(chrom)), np.float32)
        effects *= chrom[places, None] != chrom
        shared = standardize(effects @ standardize(cohort.dosages.astype(np.float32)))
    else:
        shared = random.standard_normal((len(places), cohort.groups.max() + 1))[:, cohort.groups]
    share = random.uniform(0.2, 0.7, (len(places), 1))
    return np.sqrt(share) * shared + np.sqrt(1 - share) * random.standard_normal(shared.shape)


def standardize(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=-1, keepdims=True)) / rows.std(axis=-1, keepdims=True)
