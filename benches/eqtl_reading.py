"""Reading genotypes, beside a bare loop of cyvcf2 or bgen: python benches/eqtl_reading.py

The files are GEUVADIS chromosome 22 as calls, and a part of it with noise added as dosages. Each
loop gathers what a scan needs: the position, ID and alleles of each variant, and its dosages.
"""

import subprocess
import time
from pathlib import Path

import cyvcf2
import numpy as np
from bgen import BgenReader, BgenWriter
from eqtl_data import chromosome_22

from factorindex.eqtl._inputs.genotypes import Block, open_genotypes

IMPUTED_VARIANTS = 10_000


def ours(path: Path) -> np.ndarray:
    source = open_genotypes(path)
    n = len(source.samples)
    return Block.join(list(source.stream(np.arange(n))), n).dosages


def bare(path: Path) -> np.ndarray:
    sites, rows = [], []
    if path.suffix == ".bgen":
        for x in BgenReader(path, delay_parsing=True):
            sites.append((x.chrom, x.pos, x.rsid, x.alleles))
            rows.append(x.alt_dosage)
    else:
        has_ds = "imputed" in path.name
        for x in cyvcf2.VCF(path, gts012=True):
            sites.append((x.CHROM, x.POS, x.ID, x.REF, x.ALT))
            rows.append((x.format("DS")[:, 0] if has_ds else x.gt_types).astype(np.float32))
    return np.array(rows)


def write_files(calls: Path, folder: Path) -> None:
    folder.mkdir()
    source = open_genotypes(calls)
    block = Block.join(list(source.stream(np.arange(n := len(source.samples)))), n)
    block = block.take(np.arange(IMPUTED_VARIANTS))
    noise = np.random.default_rng(0).exponential(0.03, block.dosages.shape).clip(0, 0.4)
    dosages = (block.dosages + np.where(block.dosages < 1, noise, -noise)).round(3)
    header = [
        "##fileformat=VCFv4.2\n##contig=<ID=22>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *source.samples]),
    ]
    spelled = ["0|0", "0|1", "1|1"]
    with (
        (folder / "imputed.vcf").open("w") as text,
        BgenWriter(folder / "imputed.bgen", n, source.samples, "zlib") as packed,
    ):
        print(*header, sep="\n", file=text)
        for site, row in zip(block.variants.itertuples(), dosages, strict=True):
            cells = (f"{spelled[round(x)]}:{x:g}" for x in row.tolist())
            opening = f"22\t{site.pos}\t{site.variant_id}\t{site.ref}\t{site.alt}\t.\t.\t.\tGT:DS"
            print(opening, *cells, sep="\t", file=text)
            chances = (1 - np.abs(row[:, None] - np.arange(3))).clip(0)
            packed.add_variant("", site.variant_id, "22", site.pos, [site.ref, site.alt], chances)
    for command in [
        f"bcftools view -Ob -o calls.bcf {calls}",
        "bcftools view -Ob -o imputed.bcf imputed.vcf",
        "bcftools view -Oz -o imputed.vcf.gz imputed.vcf",
        f"plink2 --vcf {calls} --export bgen-1.3 ref-first --out calls --silent --memory 1000",
    ]:
        subprocess.run(command.split(), cwd=folder, check=True)


def main() -> None:
    calls = chromosome_22()[0].absolute().with_suffix(".chr22.vcf.gz")
    if not (folder := calls.parent / "formats").exists():
        write_files(calls, folder)
    names = ["calls.bcf", "calls.bgen", "imputed.vcf.gz", "imputed.bcf", "imputed.bgen"]
    print(f"{'CPU seconds':24} {'ours':>6} {'bare':>6} {'ratio':>6}")
    for path in [calls, *(folder / name for name in names)]:
        best, results = {}, {}
        for read in [ours, bare] * 2:
            start = time.process_time()
            results[read] = read(path)
            best[read] = min(best.get(read, np.inf), time.process_time() - start)
        np.testing.assert_allclose(results[ours][::50], results[bare][::50], atol=1e-6)
        print(f"{path.name:24} {best[ours]:6.2f} {best[bare]:6.2f} {best[bare] / best[ours]:6.1f}")


if __name__ == "__main__":
    main()
