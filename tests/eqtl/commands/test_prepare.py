"""`prepare` against plain NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study
from scipy import stats

from factorindex import eqtl
from factorindex.eqtl._analyses.normalization import quantile_normalize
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
