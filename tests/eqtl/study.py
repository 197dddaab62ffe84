"""A small study that tests change at will and write in any format, and a least-squares oracle."""

import gzip
import struct
import zlib
from pathlib import Path

import cyvcf2
import numpy as np
import pandas as pd
import pgenlib
from bgen import BgenWriter
from scipy import stats

from factorindex import eqtl

SITE = ["chrom", "pos", "variant_id", "ref", "alt"]
BED = ["chr", "start", "end", "phenotype_id"]
HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=2>
##INFO=<ID=R2,Number=1,Type=Float,Description="Imputation score">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
##FORMAT=<ID=HDS,Number=2,Type=Float,Description="Dosage of each haplotype">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probability of each genotype">
"""


def linked_genotypes(random, n, p, rarest=0.1):
    """Variants by samples, with LD that decays along the rows."""
    z = random.standard_normal((p, 2, n))
    for j in range(1, p):
        z[j] = 0.9 * z[j - 1] + np.sqrt(0.19) * z[j]
    frequencies = np.exp(random.uniform(np.log(rarest), np.log(0.5), p))
    return (z < stats.norm.ppf(frequencies)[:, None, None]).sum(axis=1).astype(float)


class Study:
    """Gene k lies at variant `causal[k]`, which acts on it if k is even."""

    def __init__(self, folder, n=80, p=60, n_genes=4, spacing=3000, seed=0):
        random = np.random.default_rng(seed)
        self.folder = Path(folder)
        self.samples = [f"s{i:03}" for i in range(n)]
        self.dosages = linked_genotypes(random, n, p)
        pos, names = 10_000 + spacing * np.arange(p), [f"rs{j}" for j in range(p)]
        self.sites = pd.DataFrame(dict(zip(SITE, ["1", pos, names, "A", "G"], strict=True)))
        self.causal = (np.arange(n_genes) * 2 + 1) * p // (2 * n_genes)
        bed = ["1", pos[self.causal] - 1, pos[self.causal], [f"g{k}" for k in range(n_genes)]]
        self.genes = pd.DataFrame(dict(zip(BED, bed, strict=True)))
        values = random.standard_normal((2, n)).round(4)
        self.covariates = pd.DataFrame(values, ["age", "pc"], self.samples).rename_axis("id")
        expression = random.standard_normal((n_genes, n)) + 0.5 * values[0]
        expression[::2] += 2 * self.dosages[self.causal[::2]]
        self.expression = expression.round(6)

    def genotypes(self):
        return pd.concat([self.sites, pd.DataFrame(self.dosages, columns=self.samples)], axis=1)

    def phenotypes(self):
        return pd.concat([self.genes, pd.DataFrame(self.expression, columns=self.samples)], axis=1)

    def scan(self, genotypes=None, phenotypes=None, covariates=None, **options):
        return eqtl.map_cis(
            self.genotypes() if genotypes is None else genotypes,
            self.phenotypes() if phenotypes is None else phenotypes,
            self.covariates if covariates is None else covariates,
            **{"models": False, "n_threads": 1, **options},
        )

    def oracle(self, gene, dosages, samples=slice(None), covariates=None, normalize=True):
        """The slope, its standard error and its p-value."""
        y = self.expression[gene, samples]
        y = stats.norm.ppf(stats.rankdata(y) / (len(y) + 1)) if normalize else y
        covariates = self.covariates.to_numpy() if covariates is None else covariates
        design = np.column_stack([dosages[samples], np.ones(len(y)), covariates.T[samples]])
        inverse, free = np.linalg.pinv(design), len(y) - np.linalg.matrix_rank(design)
        slopes = inverse @ y
        se = np.sqrt(((y - design @ slopes) ** 2).sum() / free * (inverse[0] ** 2).sum())
        return slopes[0], se, 2 * stats.t.sf(abs(slopes[0] / se), free)

    def save(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def bed_text(self):
        return "#" + self.phenotypes().to_csv(sep="\t", index=False, na_rep="NA")

    def covariate_text(self):
        return self.covariates.to_csv(sep="\t", na_rep="NA")

    def records(self, field="GT"):
        """The cells of each line of the VCF."""
        calls = {0: "0/0", 1: "0|1", 2: "1/1"}

        def spell(x):
            return calls.get(x, "./.") if field == "GT" else "." if np.isnan(x) else f"{x:g}"

        rows = zip(self.sites.astype(str).to_numpy(), self.dosages, strict=True)
        return [[*site, ".", "PASS", ".", field, *map(spell, row)] for site, row in rows]

    def vcf_text(self, records=None):
        names = ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *self.samples]
        return HEADER + "".join(
            "\t".join(row) + "\n" for row in [names, *(records or self.records())]
        )

    def vcf(self, records=None):
        return self.save("calls.vcf", self.vcf_text(records))

    def write(self, kind, field="GT"):
        """The genotypes as vcf, vcf.gz, bcf, indexed (a BCF), bed, pgen or bgen."""
        if kind in ("bed", "pgen", "bgen"):
            return getattr(self, f"_{kind}")()
        text = self.vcf_text(self.records(field))
        if kind in ("vcf", "vcf.gz"):
            return self.save(
                f"calls.{kind}", text if kind == "vcf" else gzip.compress(text.encode())
            )
        return self.bcf(text, kind)

    def bcf(self, text, kind="bcf"):
        """The text of a VCF, as htslib converts it."""
        path, source = self.folder / f"{kind}.bcf", cyvcf2.VCF(self.save("calls.vcf", text))
        writer = cyvcf2.Writer(str(path), source, "wb")
        for record in source:
            writer.write_record(record)
        writer.close()
        if kind == "indexed":
            _index_bcf(path)
        return path

    def _bgen(self):
        path = self.folder / "three.bgen"
        with BgenWriter(path, len(self.samples), self.samples) as writer:
            for (chrom, pos, name, *alleles), row in zip(
                self.sites.to_numpy(), self.dosages, strict=True
            ):
                chances = (1 - np.abs(row[:, None] - np.arange(3))).clip(0)
                writer.add_variant("", name, chrom, pos, alleles, chances, bit_depth=16)
        return path

    def _bed(self):
        codes = np.select([self.dosages == x for x in (2, 1, 0)], [0, 2, 3], 1)
        codes = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)]).reshape(len(codes), -1, 4)
        self.save("one.bed", b"\x6c\x1b\x01" + (codes @ [1, 4, 16, 64]).astype(np.uint8).tobytes())
        bim = self.sites.assign(cm=0)[["chrom", "variant_id", "cm", "pos", "alt", "ref"]]
        self.save("one.bim", bim.to_csv(sep="\t", header=False, index=False))
        self.save("one.fam", "".join(f"family {name} 0 0 0 -9\n" for name in self.samples))
        return self.folder / "one"

    def _pgen(self):
        p, n = self.dosages.shape
        path = bytes(self.folder / "two.pgen")
        with pgenlib.PgenWriter(path, n, p, nonref_flags=False, dosage_present=True) as writer:
            writer.append_dosages_batch(
                np.nan_to_num(self.dosages, nan=-9).astype(np.float32, order="C")
            )
        lines = self.sites.to_csv(sep="\t", header=False, index=False)
        self.save("two.pvar", "##source=test\n#CHROM\tPOS\tID\tREF\tALT\n" + lines)
        self.save("two.psam", "#IID\tSEX\n" + "".join(f"{name}\tNA\n" for name in self.samples))
        return self.folder / "two"

    def command(self, kind="pgen", prefix="out"):
        """The arguments of `factorindex cis`."""
        paths = [self.write(kind), self.save("genes.bed", self.bed_text()), self.folder / prefix]
        covariates = self.save("covariates.txt", self.covariate_text())
        return ["cis", *map(str, paths), "--covariates", str(covariates)]


def bgzf(data):
    """One BGZF block. That of no data ends a file."""
    packer = zlib.compressobj(wbits=-15)
    packed = packer.compress(data) + packer.flush()
    head = bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(packed) + 25)
    return head + packed + struct.pack("<II", zlib.crc32(data), len(data))


def _index_bcf(path):
    """Put each record in a block of its own, and write a CSI index with bins of 16 kb."""
    data = gzip.decompress(path.read_bytes())
    at = 9 + struct.unpack_from("<I", data, 5)[0]
    out, chromosomes = bytearray(bgzf(data[:at])), [{}, {}]
    while at < len(data):
        shared, own, chrom, pos = struct.unpack_from("<IIii", data, at)
        first = len(out) << 16
        out += bgzf(data[at : at + 8 + shared + own])
        chromosomes[chrom].setdefault(4681 + (pos >> 14), [first, 0])[1] = len(out) << 16
        at += 8 + shared + own
    path.write_bytes(out + bgzf(b""))
    index = b"CSI\1" + struct.pack("<4i", 14, 5, 0, len(chromosomes))
    for bins in chromosomes:
        index += struct.pack("<i", len(bins))
        index += b"".join(struct.pack("<IQiQQ", k, a, 1, a, b) for k, (a, b) in bins.items())
    Path(f"{path}.csi").write_bytes(bgzf(index) + bgzf(b""))


def statistics(row):
    return row["slope"], row["slope_se"], row["pval_nominal"]


def pair(result, gene, variant):
    """One row of the nominal table."""
    rows = result.nominal.query("phenotype_id == @gene and variant_id == @variant")
    assert len(rows) == 1
    return rows.iloc[0]


def assert_same(first, second):
    """Every table, to the last bit."""
    for name, table in vars(first).items():
        if table is not None:
            pd.testing.assert_frame_equal(table, getattr(second, name), check_exact=True)
