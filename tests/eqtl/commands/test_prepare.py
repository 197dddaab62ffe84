"""`prepare` against plain NumPy and pandas."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study
from scipy import stats

from factorindex import eqtl
from factorindex.eqtl._analyses.normalization import quantile_normalize, tmm_factors
from factorindex.eqtl._commands import cli


def raw_study(folder, n=80):
    study = Study(folder, n=n, p=160, n_genes=80, spacing=25_000)
    study.expression = np.exp(study.expression / 2).round(6)
    return study


def test_quantile_normalisation_by_hand():
    values = np.array([[5.0, 4, 3], [2, 1, 4], [3, 4, 6], [4, 2, 8]])
    expected = np.array([[17, 15.5, 6], [6, 6, 9], [9, 15.5, 14], [14, 9, 17]]) / 3
    np.testing.assert_allclose(quantile_normalize(values), expected)


def test_each_step_matches_plain_numpy(tmp_path, log):
    study = raw_study(tmp_path)
    study.expression[0] = np.where(np.arange(80) < 9, 5, 0.09)
    study.expression[1, 10:], study.expression[1, :10] = 0, 50
    counts = study.phenotypes()
    counts[study.samples] = 6
    counts.loc[2, study.samples[9:]] = 5
    prepared = eqtl.prepare(
        study.genotypes(),
        study.phenotypes(),
        study.covariates,
        counts=counts[::-1],
        normalization="quantile",
    )
    assert "1 dropped, expression of 0.1 in fewer than 10 samples: 'g0'" in log.text
    assert "1 dropped, 6 reads in fewer than 10 samples: 'g2'" in log.text

    kept = np.delete(study.expression, [0, 2], axis=0)
    normalised = np.interp(
        stats.rankdata(kept, axis=0), np.arange(1, 79), np.sort(kept, axis=0).mean(axis=1)
    )
    scores = stats.norm.ppf(stats.rankdata(normalised, axis=1) / 81)
    np.testing.assert_allclose(prepared.phenotypes[study.samples], scores, atol=1e-12)
    common = study.dosages[study.dosages.mean(axis=1) >= 0.1]
    for name, rows, count in [("genotype_pc", common, 3), ("hidden_factor", scores, 15)]:
        expected = np.linalg.svd(stats.zscore(rows, axis=1))[2][:count]
        found = prepared.covariates.filter(like=name, axis=0).to_numpy() / np.sqrt(80)
        np.testing.assert_allclose(np.abs(found @ expected.T), np.eye(count), atol=1e-6)
    pd.testing.assert_frame_equal(
        prepared.covariates.iloc[:2], study.covariates, check_index_type=False
    )


@pytest.mark.parametrize(("n", "count"), [(149, 15), (150, 30), (249, 30), (250, 35), (30, 11)])
def test_hidden_factors_go_by_sample_size(tmp_path, n, count):
    study = raw_study(tmp_path, n)
    assert len(eqtl.prepare(study.genotypes(), study.phenotypes()).covariates) == 3 + count


def test_cis_reads_what_prepare_writes_from_any_format(tmp_path):
    study = raw_study(tmp_path)
    study.expression[3, 5] = np.nan
    study.covariates = study.covariates.astype(object)
    study.covariates.loc["sex"] = ["F", "M"] * 40
    for kind in ("vcf", "pgen"):
        assert cli.run(["prepare", *study.command(kind, kind)[1:], "--hidden-factors", "2"]) == 0
    for ending in ("bed.gz", "covariates.tsv"):
        assert (tmp_path / f"vcf.{ending}").read_bytes() == (
            tmp_path / f"pgen.{ending}"
        ).read_bytes()
    genes = study.scan(None, tmp_path / "vcf.bed.gz", tmp_path / "vcf.covariates.tsv").genes
    assert genes["n"].tolist() == [80] * 3 + [79] + [80] * 76
    assert (genes["qval"][::2] < 0.05).mean() > 0.6


def test_what_cannot_be_prepared_is_named(tmp_path, capsys):
    study = raw_study(tmp_path)
    with pytest.raises(ValueError, match="0 genes of phenotypes pass"):
        eqtl.prepare(study.genotypes(), study.phenotypes(), min_samples=81)
    with pytest.raises(ValueError, match="genotype_pcs is 3, but there are 2 usable variants"):
        eqtl.prepare(study.genotypes()[:2], study.phenotypes())
    with pytest.raises(ValueError, match="lacks the gene 'g0'"):
        eqtl.prepare(
            study.genotypes(),
            study.phenotypes(),
            counts=study.phenotypes()[BED + study.samples][1:],
        )
    own = study.save("out.bed.gz", study.bed_text())
    assert cli.run(["prepare", str(study.write("bed")), str(own), str(tmp_path / "out")]) == 1
    assert "would be overwritten" in capsys.readouterr().err
    assert own.read_text() == study.bed_text()


def read_counts(seed=0, n_genes=300, n=12, mean=2.0):
    random = np.random.default_rng(seed)
    means = random.lognormal(mean, 2, (n_genes, 1)) * random.lognormal(0, 0.5, (n_genes, n))
    means[: n_genes // 10, ::2] *= 8
    return random.poisson(means * random.uniform(0.5, 2, n)).astype(float)


@pytest.mark.reference("Rscript", "edgeR")
def test_tmm_factors_are_edgers(tmp_path):
    twins = np.tile(read_counts(3, n=2), 2)
    # Deep counts, tied counts, counts that are mostly zero, and samples that are copies.
    tables = [read_counts(0, mean=5), read_counts(1, 3000, mean=0), read_counts(2, mean=-4), twins]
    for k, counts in enumerate(tables):
        np.savetxt(tmp_path / f"{k}.txt", counts, "%d")
    code = """for (k in 0:3) {
        factors <- edgeR::calcNormFactors(as.matrix(read.table(paste0(k, ".txt"))))
        cat(sprintf("%.15g", factors), "\\n")
    }"""
    done = subprocess.run(["Rscript", "-e", code], cwd=tmp_path, capture_output=True, check=True)
    for counts, line in zip(tables, done.stdout.splitlines(), strict=True):
        np.testing.assert_allclose(tmm_factors(counts), np.array(line.split(), float), rtol=1e-9)


def test_counts_get_tmm_over_all_genes_and_keep_their_scale(tmp_path):
    study = raw_study(tmp_path, n=30)
    study.expression = counts = read_counts(n_genes=80, n=30)
    table = study.phenotypes()
    study.expression = 1e6 * counts / counts.sum(axis=0)
    per_million = study.expression / tmm_factors(counts)
    kept = (counts >= 6).sum(axis=1) >= 10
    assert 20 < kept.sum() < 70
    scores = stats.norm.ppf(stats.rankdata(per_million[kept], axis=1) / 31)
    for prepared in (
        eqtl.prepare(study.genotypes(), table),
        eqtl.prepare(study.genotypes(), study.phenotypes(), counts=table),
    ):
        np.testing.assert_allclose(prepared.tmm_factors, tmm_factors(counts))
        np.testing.assert_allclose(prepared.abundance[study.samples], per_million[kept])
        np.testing.assert_allclose(prepared.phenotypes[study.samples], scores, atol=1e-12)
    for values, clue in [(study.expression, "a million"), (study.expression / 7.1, "are whole")]:
        study.expression = values
        with pytest.raises(ValueError, match=rf"counts looks like TPM or RPKM.*{clue}"):
            eqtl.prepare(study.genotypes(), table, counts=study.phenotypes())


GTF = """#!genome-build made up
chr1\tx\tgene\t500\t900\t.\t-\t.\tgene_id "ENSG1.7"; gene_name "AA";
chr1\tx\ttranscript\t1\t999\t.\t-\t.\tgene_id "ENSG1.7"; transcript_id "T1";
chr1\tx\tgene\t600\t700\t.\t+\t.\tgene_id "ENSG2.1"; gene_name "BB";
chrX\tx\tgene\t40\t80\t.\t+\t.\tgene_id "ENSG3.2"; gene_name "CC";
chrY\tx\tgene\t40\t80\t.\t+\t.\tgene_id "ENSG3.2_PAR_Y"; gene_name "CC";
"""
GFF3 = """##gff-version 3
chr1\tx\tgene\t500\t900\t.\t-\t.\tID=gene:ENSG1;Name=AA
chr1\tx\tncRNA_gene\t600\t700\t.\t+\t.\tID=gene:ENSG2;Name=BB;gene_id=ENSG2
chrX\tx\tgene\t40\t80\t.\t+\t.\tID=ENSG3;Name=CC
"""
EXONS = """chr1\tx\texon\t800\t900\t.\t-\t.\tgene_id "ENSG1";
chr1\tx\texon\t500\t600\t.\t-\t.\tgene_id "ENSG1";
chr1\tx\texon\t600\t700\t.\t+\t.\tgene_id "ENSG2";
chrX\tx\texon\t40\t80\t.\t+\t.\tgene_id "ENSG3";
"""


@pytest.mark.parametrize(
    ("layout", "ids", "annotation"),
    [
        ("gct", ["ENSG1.7", "ENSG2.9", "ENSG3.2"], GTF),
        ("plain", ["ENSG1", "ENSG2", "ENSG3"], GTF),
        ("r", ["AA", "BB", "CC"], GTF),
        ("featureCounts", ["ENSG1.7", "ENSG2.1", "ENSG3.2"], GFF3),
        ("frame", ["ENSG1", "ENSG2", "ENSG3"], EXONS),
    ],
)
def test_genes_are_placed_at_their_start_sites(tmp_path, layout, ids, annotation, log):
    study = Study(tmp_path, n=20)
    frame = pd.DataFrame(np.exp(study.expression).round(3), [*ids, "unknown"], study.samples)

    def text(label, **columns):
        described = frame.assign(**columns)[[*columns, *study.samples]]
        return described.to_csv(sep="\t", index_label=label)

    texts = {
        "gct": "#1.2\n4\t20\n" + text("Name", Description="a gene"),
        "plain": text("geneid"),
        "r": frame.to_csv(sep=" ", index_label=False),
        "featureCounts": "# Program:featureCounts v2\n"
        + text("Geneid", Chr="1;1", Start="5;9", End="7;11", Strand="+;+", Length=5),
    }
    source = frame if layout == "frame" else study.save("genes.txt", texts[layout])
    with pytest.raises(ValueError, match=r"where its genes lie; give a GTF file with --annotation"):
        eqtl.prepare(study.genotypes(), source)
    path = study.save("genes.gtf", annotation)
    prepared = eqtl.prepare(study.genotypes(), source, annotation=path)
    placed = [["chr1", 599, 600, ids[1]], ["chr1", 899, 900, ids[0]], ["chrX", 39, 40, ids[2]]]
    assert prepared.phenotypes[BED].to_numpy().tolist() == placed
    np.testing.assert_equal(prepared.abundance[study.samples].to_numpy(), frame.iloc[[1, 0, 2]])
    assert "1 genes dropped, not in" in log.text
    if layout in ("gct", "plain", "r"):
        with pytest.raises(ValueError, match=r"run `factorindex prepare` with --annotation"):
            study.scan(None, source)


def test_a_table_with_no_samples_is_named(study):
    path = study.save("genes.gct", "Name\tDescription\nENSG1\tAA\nENSG2\tBB\n")
    with pytest.raises(ValueError, match=r"no sample is in every input.*genes\.gct"):
        eqtl.prepare(study.genotypes(), path, annotation=study.save("genes.gtf", GTF))
