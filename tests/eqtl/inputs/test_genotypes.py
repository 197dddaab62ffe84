"""Genotypes: every format gives the same table, and hard cases give the right numbers."""

import gzip
import os

import numpy as np
import pandas as pd
import pgenlib
import pyarrow as pa
import pytest
from eqtl.study import SITE, Study, assert_same, bgzf, pair, statistics

from factorindex import eqtl
from factorindex.eqtl._inputs.genotypes import pvar

FORMATS = ["vcf", "vcf.gz", "bcf", "indexed", "bed", "pgen", "bgen"]
EVERYTHING = {"nominal": True, "weights": True, "models": True}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_tables(study, kind):
    study.dosages[3, 5] = study.dosages[20, :2] = np.nan
    study.sites.loc[30:, "chrom"] = study.genes.loc[2:, "chr"] = "2"
    assert_same(study.scan(**EVERYTHING), study.scan(study.write(kind), **EVERYTHING))


@pytest.mark.parametrize("kind", ["vcf", "bcf", "indexed", "pgen"])
def test_dosages_give_the_same_tables(study, kind, log):
    noise = np.random.default_rng(1).uniform(-0.2, 0.2, study.dosages.shape)
    study.dosages = (study.dosages + noise).clip(0, 2).round(3)
    study.dosages[7, 0] = np.nan
    assert_same(study.scan(nominal=True), study.scan(study.write(kind, "DS"), nominal=True))
    assert kind == "pgen" or "60 from DS" in log.text


def test_single_variants_match_least_squares(study):
    for normalize in (True, False):
        result = study.scan(nominal=True, normalize=normalize)
        for j in range(0, 60, 7):
            expected = study.oracle(2, study.dosages[j], normalize=normalize)
            assert statistics(pair(result, "g2", f"rs{j}")) == pytest.approx(expected, rel=1e-9)


def test_ds_is_preferred_record_by_record(study, log):
    records = study.records()
    study.dosages[7] = (0.8 * study.dosages[7] + 0.125).round(3)
    records[7][8:] = ["GT:DS", *(f"0/0:{x}" for x in study.dosages[7])]
    records[8][8:] = ["GT:DS", *(f"{call}:." for call in records[8][9:])]
    assert_same(study.scan(), study.scan(study.vcf(records)))
    assert "59 from GT, 1 from DS" in log.text


def test_an_empty_last_line_and_windows_endings_in_a_vcf(study):
    text = study.vcf_text() + "\n"
    assert_same(study.scan(), study.scan(study.save("saved.vcf", text.replace("\n", "\r\n"))))


def test_a_bare_header_is_enough(study):
    lines = study.vcf_text(study.records("DS")).splitlines(keepends=True)
    bare = [lines[0], *(line for line in lines if not line.startswith("##"))]
    assert_same(study.scan(), study.scan(study.save("bare.vcf", "".join(bare))))


@pytest.mark.parametrize("kind", ["vcf", "bed", "pgen"])
def test_22_and_chr22_are_one_chromosome(study, kind):
    study.sites["chrom"], study.genes["chr"] = "22", "chr22"
    expected = study.scan(study.write(kind))
    assert expected.genes["num_var"].eq(60).all()
    study.sites["chrom"] = "Chr22"
    assert_same(expected, study.scan(study.write(kind)))


def test_plink_numbers_the_x_chromosome(study):
    study.sites["chrom"], study.genes["chr"] = "23", "chrX"
    assert study.scan(study.write("bed")).genes["num_var"].eq(60).all()
    study.genes.loc[0, "chr"] = "23"
    assert study.scan(study.write("bed")).genes["num_var"].tolist() == [60, 0, 0, 0]


@pytest.mark.parametrize("kind", ["vcf", "indexed", "pgen"])
def test_the_window_is_inclusive_and_goes_by_position(tmp_path, kind):
    study = Study(tmp_path, p=5, n_genes=1)
    study.sites["pos"] = [898, 899, 900, 1100, 1101]
    study.sites.loc[0, "ref"] = "ACGTACGT"
    study.genes[["start", "end"]] = 999, 1000
    nominal = study.scan(study.write(kind), window=100, nominal=True).nominal
    assert nominal["pos"].tolist() == [900, 1100]
    assert nominal["start_distance"].tolist() == [-100, 100]


def test_a_constant_variant_does_not_shift_the_lead(study):
    study.dosages[study.causal[0] - 1] = 0
    gene = study.scan(study.write("vcf")).genes.iloc[0]
    assert (gene["variant_id"], gene["num_var"]) == (f"rs{study.causal[0]}", 59)
    assert statistics(gene) == pytest.approx(study.oracle(0, study.dosages[study.causal[0]]))


def test_of_two_copies_the_nearer_is_the_lead(study):
    study.dosages[0] = study.dosages[40] = 2 - study.dosages[study.causal[0]]
    assert study.scan().genes["variant_id"][0] == f"rs{study.causal[0]}"


@pytest.mark.parametrize("kind", ["vcf", "bed", "pgen"])
def test_the_slope_is_for_alt_even_when_it_is_major(study, kind):
    study.dosages[7] = np.repeat([2, 1, 0], [52, 24, 4])
    study.expression[0] += 3 * study.dosages[7]
    gene = study.scan(study.write(kind)).genes.iloc[0]
    assert (gene["af"], gene["ma_samples"], gene["ma_count"]) == (0.8, 28, 32)
    assert gene["slope"] > 0
    assert statistics(gene) == pytest.approx(study.oracle(0, study.dosages[7]))


def test_swapping_alleles_changes_only_signs(study):
    before = study.scan().genes
    study.dosages[::2] = 2 - study.dosages[::2]
    after = study.scan().genes
    np.testing.assert_allclose(after["pval_gene"], before["pval_gene"], rtol=0.02)
    np.testing.assert_allclose(after["slope"].abs(), before["slope"].abs())


@pytest.mark.parametrize("kind", ["vcf", "bed", "pgen"])
def test_missing_ids_are_built_and_ids_are_never_parsed(study, kind):
    study.sites["variant_id"] = "."
    assert study.scan(study.write(kind)).genes["variant_id"][0] == "1:31000:A:G"
    study.sites["variant_id"] = "9_5_C_T"
    assert study.scan(study.write(kind)).genes["pos"][0] == 31_000


def test_variants_that_tell_no_genotypes_apart_are_dropped(study, log):
    study.dosages[0] = 1
    study.dosages[1] = 0.01 * (study.expression[0] > 3)
    study.dosages[2] = 1 + 0.01 * (study.expression[0] > 3)
    result = study.scan(study.write("vcf", "DS"), maf_threshold=0, nominal=True)
    assert "3 dropped, constant" in log.text
    assert result.nominal["slope"].abs().max() < 3


def test_a_variant_that_is_a_covariate_is_dropped(study, log):
    study.covariates.loc["lead"] = study.dosages[7]
    assert study.scan().genes["num_var"].eq(59).all()
    assert "1 dropped, explained by the covariates" in log.text


@pytest.mark.parametrize(
    ("field", "cell"), [("GT", "./."), ("GT", "0/."), ("GT", "."), ("DS", ".")]
)
def test_a_missing_call_alone_gets_the_mean(study, field, cell, log):
    records = study.records(field)
    records[7][9:13] = [cell] * 4
    records[8][9:14] = [cell] * 5
    result = study.scan(study.vcf(records), nominal=True)
    filled = np.r_[np.full(4, study.dosages[7, 4:].mean()), study.dosages[7, 4:]]
    assert statistics(pair(result, "g0", "rs7")) == pytest.approx(study.oracle(0, filled), rel=1e-6)
    assert "rs8" not in set(result.nominal["variant_id"])
    assert "1 dropped, call rate too low" in log.text
    assert study.scan(study.vcf(records), call_rate=0.9).genes["num_var"][0] == 60


def test_a_frequency_at_the_threshold_passes(tmp_path, log):
    study = Study(tmp_path, n=100)
    study.dosages[:3] = [np.arange(100) < 2, 2 - (np.arange(100) < 2), np.arange(100) < 1]
    assert study.scan().genes["num_var"][0] == 59
    assert "1 dropped, minor allele too rare" in log.text


def test_a_pgen_with_nothing_called_is_an_error(study):
    study.dosages[:] = np.nan
    with pytest.raises(ValueError, match=r"two\.pgen: every genotype .* is missing"):
        study.scan(study.write("pgen"))


@pytest.mark.parametrize("form", ["{}", "{0}:{0}", "{}:{}"])
def test_haploid_calls_are_coded_0_and_2(study, form):
    study.dosages[7, :40] = 2 * (study.dosages[7, :40] > 0)
    records = study.records()
    if ":" in form:
        records[7][8:] = ["GT:DS", *map("{}:{}".format, records[7][9:], study.dosages[7])]
    records[7][9:49] = [form.format(int(x / 2), x) for x in study.dosages[7, :40]]
    assert_same(study.scan(nominal=True), study.scan(study.vcf(records), nominal=True))


def test_several_alt_alleles_are_split(study):
    alleles = np.random.default_rng(2).integers(0, 3, (80, 2))
    records = study.records()
    records[7][4] = "T,G"
    records[7][9:] = [f"{a}/{b}" for a, b in alleles]
    from_vcf = study.scan(study.vcf(records), nominal=True)
    rows = from_vcf.nominal.query("phenotype_id == 'g0' and variant_id == 'rs7'").set_index("alt")
    for code, alt in [(1, "T"), (2, "G")]:
        expected = study.oracle(0, (alleles == code).sum(axis=1))
        assert statistics(rows.loc[alt]) == pytest.approx(expected)

    study.sites.loc[7, "alt"] = "T,G"
    prefix = study.write("pgen")
    with pgenlib.PgenWriter(bytes(prefix) + b".pgen", 80, 60, False, allele_ct_limit=3) as writer:
        for j, row in enumerate(study.dosages):
            if j == 7:
                writer.append_alleles(np.sort(alleles).ravel().astype(np.int32), False, allele_ct=3)
            else:
                writer.append_biallelic(row.astype(np.int8))
    assert_same(from_vcf, study.scan(prefix, nominal=True))


@pytest.mark.parametrize("kind", ["vcf", "bed", "pgen"])
def test_unsorted_files_give_the_sorted_result(study, kind, monkeypatch):
    monkeypatch.setattr(pvar, "_PIECE_BYTES", 100)
    study.sites.loc[30:, "chrom"] = study.genes.loc[2:, "chr"] = "2"
    study.sites.loc[4, ["pos", "alt"]] = study.sites["pos"][3], "C"
    expected = study.scan(**EVERYTHING)
    order = np.random.default_rng(3).permutation(60)
    study.sites, study.dosages = (
        study.sites.iloc[order].reset_index(drop=True),
        study.dosages[order],
    )
    assert_same(expected, study.scan(study.write(kind), study.phenotypes()[::-1], **EVERYTHING))


def test_the_imputation_score_filters(study, log):
    records = study.records("DS")
    records[0][7], records[1][7] = "R2=0.39", "R2=0.4"
    records[2][9:] = [f"{0.5 + 0.3 * x:g}" for x in np.arange(80) % 3]
    result = study.scan(study.vcf(records), min_info=0.4, nominal=True)
    assert result.nominal["variant_id"][:2].tolist() == ["rs1", "rs3"]
    assert "2 dropped, imputation score too low" in log.text

    prefix = study.write("pgen")
    table = study.sites.assign(info=["AF=1;DR2=0.1", "ER2=0;INFO=0.9", *"." * 58])
    header = "#CHROM\tPOS\tID\tREF\tALT\tINFO\n"
    study.save("two.pvar", header + table.to_csv(sep="\t", header=False, index=False))
    assert study.scan(prefix, min_info=0.4).genes["num_var"][0] == 59


def test_plink_text_is_read_by_heading_however_it_is_saved(study, monkeypatch):
    monkeypatch.setattr(pvar, "_PIECE_BYTES", 100)
    expected, prefix = study.scan(window=30_000), study.write("pgen")
    table = study.sites[["chrom", "alt", "ref", "variant_id", "pos"]].astype({"pos": float})
    text = "#CHROM ALT REF ID POS\r\n" + table.to_csv(sep=" ", header=False, index=False) + "\n"
    study.save("two.psam", "#FID SEX IID\r\n" + "".join(f"f 1 {s}\r\n" for s in study.samples))
    study.save("two.pvar", text).rename(study.folder / "plain")
    with pa.output_stream(f"{prefix}.pvar.zst") as file:
        file.write(text.encode())
    assert_same(expected, study.scan(f"{prefix}.pgen", window=30_000))


def test_frames_as_tensorqtl_holds_them(study):
    study.dosages[3, 3] = np.nan
    frame = study.genotypes().set_index("variant_id")
    genes = study.phenotypes().set_index("phenotype_id")
    result = eqtl.map_cis(
        frame[study.samples].fillna(-9).astype(np.int8),
        genes[study.samples],
        study.covariates.T,
        variants=frame[["chrom", "pos", "ref", "alt"]][::-1],
        phenotype_pos=pd.DataFrame({"chr": genes["chr"], "pos": genes["end"]}),
        models=False,
    )
    assert_same(study.scan(), result)


def test_values_that_are_no_dosage_are_refused(study):
    study.dosages[5, 5] = -1
    for source in (study.genotypes(), study.write("vcf", "DS")):
        with pytest.raises(ValueError, match="variant at 1:25000 has a dosage of -1"):
            study.scan(source)
    with pytest.raises(ValueError, match="chrom and pos"):
        study.scan(study.genotypes().drop(columns=SITE))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_sample_twice_is_named(study, kind):
    phenotypes = study.phenotypes()
    if kind in ("bcf", "indexed"):
        path = study.write(kind)
        path.write_bytes(
            bgzf(gzip.decompress(path.read_bytes()).replace(b"s005", b"s004")) + bgzf(b"")
        )
    else:
        study.samples[5] = "s004"
        path = study.write(kind)
    with pytest.raises(ValueError, match="sample 's004' appears more than once"):
        study.scan(path, phenotypes)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("cut", [1, 28, 150])
def test_a_truncated_file_is_named(study, kind, cut):
    source = study.write(kind)
    path = source if source.is_file() else source.with_suffix(f".{kind}")
    path.write_bytes(path.read_bytes()[:-cut])
    with pytest.raises(ValueError, match=rf"{path.name} is .*cut short"):
        study.scan(source, window=1000)


def test_a_damaged_block_under_an_index_is_noticed(study):
    path = study.write("indexed")
    data, status = bytearray(path.read_bytes()), path.stat()
    data[len(data) // 2 : len(data) // 2 + 40] = bytes(40)
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ValueError, match=r"indexed\.bcf is damaged"):
        study.scan(path, window=20_000)


def test_a_stale_index_is_not_used(study):
    path = study.write("indexed")
    os.utime(f"{path}.csi", (0, 0))
    study.write("bcf").replace(path)
    assert_same(study.scan(), study.scan(path))


def test_files_that_are_absent_or_do_not_belong_together(study):
    prefix = study.write("bed")
    study.save("one.fam", "".join(f"f {name} 0 0 0 -9\n" for name in study.samples[:70]))
    with pytest.raises(ValueError, match=r"70 samples of one\.fam"):
        study.scan(prefix)
    (study.folder / "one.bim").unlink()
    with pytest.raises(FileNotFoundError, match=r"lacks .*one\.bim"):
        study.scan(prefix)
    with pytest.raises(FileNotFoundError, match="neither a VCF"):
        study.scan(study.folder / "nothing")
    with pytest.raises(ValueError, match="is no VCF or BCF"):
        study.scan(study.save("notes.txt", "not genotypes\n"))
