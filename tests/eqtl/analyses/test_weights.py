"""Weights for prediction: an honest R², and a file that plink2 can score."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study

from factorindex import eqtl
from factorindex.eqtl._analyses.weights import N_FOLDS, assign_folds
from factorindex.eqtl._commands import cli


def test_the_r2_is_what_separate_scans_of_the_folds_give(tmp_path):
    study = Study(tmp_path, n=150)
    reported = study.scan(weights=True, normalize=False).genes["cv_r2"]
    known = np.column_stack([np.ones(150), study.covariates.T])
    squares = np.zeros((2, 4))
    for fold in range(N_FOLDS):
        held = assign_folds(150, 0) == fold
        training = study.phenotypes()[BED + np.array(study.samples)[~held].tolist()]
        weights = study.scan(None, training, weights=True, normalize=False).weights
        predicted = eqtl.predict_expression(study.genotypes(), weights).to_numpy()
        for k, errors in enumerate([study.expression - predicted, study.expression]):
            slopes = np.linalg.lstsq(known[~held], errors.T[~held])[0]
            squares[k] += ((errors.T[held] - known[held] @ slopes) ** 2).sum(axis=0)
    np.testing.assert_allclose(reported, 1 - squares[0] / squares[1], atol=1e-6)


def test_null_genes_get_no_credit_and_true_effects_are_recovered(tmp_path):
    study = Study(tmp_path, n=200, p=400, n_genes=100)
    result = study.scan(weights=True, normalize=False, n_threads=2)
    assert -0.03 < result.genes["cv_r2"][1::2].mean() < 0
    predicted = eqtl.predict_expression(study.genotypes(), result.weights).to_numpy()
    errors = predicted[::2] - 2 * study.dosages[study.causal[::2]]
    assert errors.var(axis=1).mean() < 0.05


def test_prediction_matches_variants_by_place_and_alleles(study, log):
    weights = study.scan(weights=True).weights
    table = weights.pivot(index="phenotype_id", columns="variant_id", values="weight")
    matrix = table.reindex(columns=study.sites["variant_id"]).fillna(0).to_numpy()
    study.dosages[7, 0] = study.dosages[7, 1:].mean()
    expected = matrix @ study.dosages
    study.dosages[7, 0] = np.nan
    study.dosages[::2] = 2 - study.dosages[::2]
    study.sites.loc[::2, ["ref", "alt"]] = ["G", "A"]
    study.sites["variant_id"] = "."
    for kind in ("vcf", "pgen"):
        np.testing.assert_allclose(eqtl.predict_expression(study.write(kind), weights), expected)
    eqtl.predict_expression(study.genotypes()[:30], weights)
    assert "weights have no variant in genotypes" in log.text
    with pytest.raises(ValueError, match="check the genome build"):
        eqtl.predict_expression(study.genotypes().assign(pos=5), weights)


@pytest.mark.reference("plink2")
def test_plink2_reproduces_the_predictions(study):
    study.dosages[7, :2] = np.nan
    assert cli.run([*study.command("bed"), "--weights"]) == 0
    path = study.folder / "out.weights.tsv.gz"
    predicted = eqtl.predict_expression(study.folder / "one", path)
    for gene, own in pd.read_csv(path, sep="\t").groupby("phenotype_id"):
        study.save("gene.txt", own.to_csv(sep="\t", index=False))
        command = "plink2 --bfile one --score gene.txt 2 6 7 header cols=scoresums --silent"
        subprocess.run([*command.split(), "--memory", "1000"], cwd=study.folder, check=True)
        scores = pd.read_csv(study.folder / "plink2.sscore", sep="\t")["SCORE1_SUM"]
        np.testing.assert_allclose(scores, predicted.loc[gene], rtol=1e-5, atol=1e-6)
