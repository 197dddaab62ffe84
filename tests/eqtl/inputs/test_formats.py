"""Files as the field's programs write them, their indexes, and the names of chromosomes."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from bgen import BgenWriter
from eqtl.inputs.reading import read_all
from eqtl.study import SITE, Study, assert_same, bgzf

from factorindex.eqtl._inputs.genotypes import Region, open_genotypes, pvar
from factorindex.eqtl._inputs.genotypes.thinning import thin_variants

KINDS = ["frame", "vcf", "indexed", "bed", "pgen", "bgen"]


def run(study, command):
    options = ["--silent", "--memory", "700", "--threads", "1"] * command.startswith("plink2")
    subprocess.run([*command.split(), *options], cwd=study.folder, check=True, capture_output=True)


def written(study, kind):
    return study.genotypes() if kind == "frame" else study.write(kind)


@pytest.mark.reference("plink2")
@pytest.mark.parametrize(
    ("export", "name", "options", "rounding"),
    [
        ("vcf vcf-dosage=DS", "x.vcf", {}, 1e-4),
        ("vcf vcf-dosage=GP", "x.vcf", {}, 1e-4),
        ("bcf vcf-dosage=HDS", "x.bcf", {}, 1e-4),
        ("bgen-1.2 bits=8 ref-first", "x.bgen", {}, 1 / 255),
        ("bgen-1.3", "x", {"bgen_ref": "last"}, 1e-4),
    ],
)
def test_what_plink2_exports_is_what_it_holds(study, export, name, options, rounding):
    random = np.random.default_rng(0)
    study.sites.loc[30:, "chrom"] = "X"
    noise = random.uniform(-0.5, 0.5, study.dosages.shape) * (random.random(80) < 0.5)
    study.dosages[30:, :40] = 2 * (study.dosages[30:, :40] > 0)
    study.dosages = (study.dosages + noise).clip(0, 2).round(3)
    study.dosages[3, 5] = np.nan
    study.write("pgen")
    lines = (f"fam{i}\t{x}\t{1 + (i >= 40)}\n" for i, x in enumerate(study.samples))
    study.save("two.psam", "#FID\tIID\tSEX\n" + "".join(lines))
    run(study, f"plink2 --pfile two --export {export} --out x")
    block = read_all(study.folder / name, **options)
    pd.testing.assert_frame_equal(block.variants[SITE], study.sites, check_dtype=False)
    np.testing.assert_allclose(block.dosages, study.dosages, atol=2 * rounding)
    # The IDs that it embeds are FID_IID.
    (study.folder / "x.sample").unlink(missing_ok=True)
    assert study.scan(study.folder / name, **options).genes["n"].eq(80).all()


@pytest.mark.reference("bcftools")
@pytest.mark.parametrize(("kind", "index"), [("z", "--tbi"), ("z", "--csi"), ("b", "--csi")])
def test_regions_under_htslibs_indexes(tmp_path, kind, index):
    study = Study(tmp_path, n=300, p=700, spacing=900)
    study.dosages = (
        (study.dosages + np.random.default_rng(0).random((700, 300))).clip(0, 2).round(3)
    )
    study.sites.loc[400:, "chrom"] = "2"
    study.sites.loc[5, "ref"] = "A" * 40_000
    study.write("vcf", "DS")
    run(study, f"bcftools view -O{kind}1 -o named.data calls.vcf")
    run(study, f"bcftools index {index} named.data")
    genotypes, whole = open_genotypes(tmp_path / "named.data"), read_all(tmp_path / "calls.vcf")
    assert genotypes.is_seekable()
    assert [(x.chrom, x.end) for x in genotypes.extents()] == [("1", 369_100), ("2", 639_100)]
    for chrom in "123":
        for start in [1, 16_385, 32_500, *range(98_304, 700_000, 65_536)]:
            region = Region(chrom, start, start + 20_000)
            found = genotypes.read(region, np.array([7, 2])).dosages
            np.testing.assert_equal(found, whole.dosages[region.holds(whole.variants)][:, [7, 2]])

    # Damage to the last block of a contig must not look like the end of that contig.
    data = bytearray((tmp_path / "named.data").read_bytes())
    for share in (0.55, 0.98):
        damaged, at = data.copy(), int(share * len(data))
        damaged[at : at + 50] = bytes(50)
        study.save("named.data", bytes(damaged))
        with pytest.raises(ValueError, match=r"named\.data is damaged"):
            genotypes = open_genotypes(tmp_path / "named.data")
            for chrom in "12":
                genotypes.read(Region(chrom, 1, 10**6), np.arange(3))


@pytest.mark.parametrize("kind", ["indexed", "bgen"])
@pytest.mark.parametrize("fault", ["empty", "garbled", "of a shorter file"])
def test_an_index_that_is_not_the_files_own_is_passed_over(study, kind, fault, log):
    (study.folder / "short").mkdir()
    ending = ".csi" if kind == "indexed" else ".bgi"
    other = Path(f"{Study(study.folder / 'short', p=20).write(kind)}{ending}").read_bytes()
    path = study.write(kind)
    content = {"empty": b"", "garbled": bgzf(b"CSI\1" + b"\xff" * 40)}.get(fault, other)
    Path(f"{path}{ending}").write_bytes(content)
    assert_same(study.scan(), study.scan(path))
    assert f"{ending} is damaged, or is not the index" in log.text


def test_an_empty_tabix_index_and_an_uncompressed_bcf(study):
    study.save("calls.vcf.gz.tbi", b"")
    packed = study.save("calls.vcf.gz", bgzf(study.vcf_text().encode()) + bgzf(b""))
    plain = study.save("plain.bcf", gzip.decompress(study.write("bcf").read_bytes()))
    for path in (packed, plain):
        np.testing.assert_equal(read_all(path).dosages, study.dosages)


def test_the_plink_file_that_is_named_is_the_one_read(study):
    prefix = study.write("pgen")
    with pa.output_stream(f"{prefix}.pvar.zst") as file:
        file.write(Path(f"{prefix}.pvar").read_bytes().replace(b"rs", b"new"))
    assert read_all(f"{prefix}.pvar.zst").variants["variant_id"][0] == "new0"
    assert read_all(prefix).variants["variant_id"][0] == "rs0"


@pytest.mark.parametrize("ending", ["\textra\n", "\t\t\n", " \r\n"])
def test_a_bim_is_read_as_plink2_reads_it(study, ending):
    prefix = study.write("bed")
    expected, bim = read_all(prefix), Path(f"{prefix}.bim")
    with pa.output_stream(f"{bim}.zst") as file:
        file.write(bim.read_bytes().replace(b"\n", ending.encode(), 40))
    bim.unlink()
    pd.testing.assert_frame_equal(read_all(prefix).variants, expected.variants)


def test_one_iid_in_two_families(study):
    prefix = study.write("bed")
    ids = [("a", "twin"), ("b", "twin"), *(("0", name) for name in study.samples[2:])]
    study.save("one.fam", "".join(f"{fid} {iid} 0 0 0 -9\n" for fid, iid in ids))
    assert study.scan(prefix).genes["n"].eq(78).all()
    joined = study.phenotypes().rename(columns={"s000": "a_twin", "s001": "b_twin"})
    table = study.covariates.T.set_axis(pd.MultiIndex.from_tuples(ids, names=["FID", "IID"]))
    np.testing.assert_allclose(
        study.scan(prefix, joined, table).genes["slope"], study.scan().genes["slope"]
    )
    with pytest.raises(ValueError, match=r"'twin', and .* has it in two families"):
        study.scan(prefix, study.phenotypes().rename(columns={"s000": "twin"}))


@pytest.mark.parametrize("kind", ["frame", "vcf", "bed", "bgen"])
@pytest.mark.parametrize(
    ("genotyped", "genes", "counts"),
    [
        (["23", "23"], ["X", "X"], [60, 60]),
        (["X", "X"], ["23", "23"], [60, 60]),
        (["23", "25"], ["X", "X"], [60, 60]),
        (["23", "30"], ["X", "X"], [0, 0]),
        (["23", "23"], ["29", "X"], [0, 0]),
        (["23", "X"], ["X", "X"], [20, 20]),
    ],
)
def test_a_number_becomes_a_letter_only_on_evidence(tmp_path, kind, genotyped, genes, counts):
    study = Study(tmp_path, n=30, n_genes=2)
    study.dosages = np.random.default_rng(0).binomial(2, 0.5, (60, 30)).astype(float)
    study.sites["chrom"], study.genes["chr"] = np.repeat(genotyped, [40, 20]), genes
    source = open_genotypes(written(study, kind), chromosomes=genes)
    assert [len(source.read(Region(x, 1, 10**6), np.arange(30))) for x in genes] == counts


def test_a_species_that_plink2_has_recorded_is_evidence(study):
    study.sites["chrom"] = "23"
    path = Path(f"{study.write('pgen')}.pvar")
    path.write_text("##chrSet=<autosomePairCt=29,X,Y,M>\n" + path.read_text())
    assert not open_genotypes(path, chromosomes=["X"]).renamed


def test_bgen_ploidy_phase_and_alleles(tmp_path):
    path = tmp_path / "x.bgen"
    with BgenWriter(path, 2, ["a", "b"], compression="zlib") as writer:

        def add(chrom, alleles, chances, **options):
            writer.add_variant(
                "v", ".", chrom, 5, list(alleles), np.array(chances), bit_depth=20, **options
            )

        add("1", "AG", [[0.2, 0.8, 0.5, 0.5], [np.nan] * 4], phased=True)
        add("1", "AGT", [[0, 0.5, 0, 0, 0.25, 0.25], [0, 0, 0, 1, 0, 0]])
        add("1", "AGT", [[0, 1, 0, 0.5, 0, 0.5], [1, 0, 0, 1, 0, 0]], phased=True)
        add("X", "AG", [[0, 0, 1], [0, 1, 0]])
        add("1", "AG", [[0.25, 0.75, np.nan], [0.25, 0.75, 0]], ploidy=np.array([1, 2], np.uint8))
    block = read_all(path)
    expected = [[1.3, np.nan], [0.75, 0], [0.75, 1], [1, 0], [0.5, 0], [2, 1], [1.5, 0.75]]
    np.testing.assert_allclose(block.dosages, expected, atol=1e-5)
    assert "".join(block.variants["alt"]) == "GGTGTGG" and set(block.variants["variant_id"]) == {
        "v"
    }
    turned = read_all(path, bgen_ref="last")
    assert "".join(turned.variants["ref"] + turned.variants["alt"]) == "GATATGTATGGAGA"
    np.testing.assert_allclose(turned.dosages[[0, -1]], 2 - block.dosages[[0, -1]], atol=1e-5)


def test_bgen_sample_ids_are_never_made_up(study):
    path = study.folder / "x.bgen"
    with BgenWriter(path, 2) as writer:
        writer.add_variant("v", "v", "1", 5, ["A", "G"], np.eye(3)[:2])
    with pytest.raises(ValueError, match=r"no sample IDs; put its \.sample file"):
        open_genotypes(path)
    study.save("x.sample", "ID_1 ID_2 missing\n0 0 0\nfam a 0\nfam b 0\n")
    assert open_genotypes(path).samples == ["a", "b"]
    study.save("x.sample", "ID\n0\nc\nd\ne\n")
    with pytest.raises(ValueError, match="each of the 2 samples; it has 3"):
        open_genotypes(path)
    shutil.copy(study.write("bgen"), path)
    study.save("x.sample", "ID\n0\n" + "\n".join(study.samples[::-1]))
    with pytest.raises(ValueError, match="in different places"):
        open_genotypes(path)


@pytest.mark.parametrize("kind", KINDS)
def test_thinning_takes_the_first_common_variant_of_each_interval(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(pvar, "_PIECE_BYTES", 2000)
    study = Study(tmp_path, n=60, p=400, spacing=1500)
    study.sites.loc[250:, "chrom"] = "2"
    study.dosages[np.random.default_rng(0).random(400) < 0.5] = np.arange(60) == 0
    study.dosages[::3, 9] = np.nan
    frequencies = np.nanmean(study.dosages, axis=1) / 2
    common = study.sites[np.minimum(frequencies, 1 - frequencies) >= 0.05]
    genotypes = open_genotypes(written(study, kind))
    for count in (9, 30, 1000):
        firsts = [
            common.groupby(["chrom", common["pos"] // 2**k]).head(1) for k in range(20, -1, -1)
        ]
        rows = next((x for x in firsts if len(x) >= count), common).index
        rows = rows[np.arange(min(count, len(rows))) * len(rows) // min(count, len(rows))]
        block = thin_variants(genotypes, np.arange(60), count)
        assert list(block.variants["variant_id"]) == list(study.sites["variant_id"][rows])
        filled = np.where(np.isnan(study.dosages), 2 * frequencies[:, None], study.dosages)
        np.testing.assert_allclose(block.dosages, filled[rows], rtol=1e-6)
