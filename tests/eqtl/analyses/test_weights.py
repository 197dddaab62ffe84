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
    study, plain = Study(tmp_path, n=150), {"normalize": False, "null_model": "linear"}
    reported = study.scan(weights=True, **plain).genes["cv_r2"]
    known = np.column_stack([np.ones(150), study.covariates.T])
    squares = np.zeros((2, 4))
    for fold in range(N_FOLDS):
        held = assign_folds(np.arange(150), 0) == fold
        training = study.phenotypes()[BED + np.array(study.samples)[~held].tolist()]
        weights = study.scan(None, training, weights=True, **plain).weights
        predicted = eqtl.predict_expression(study.genotypes(), weights).to_numpy()
        # Held-out residuals share the error of the covariates' slopes.
        through = known[held] @ np.linalg.pinv(known[~held])
        precision = np.linalg.inv(np.eye(held.sum()) + through @ through.T)
        for k, errors in enumerate([study.expression - predicted, study.expression]):
            left = errors.T[held] - through @ errors.T[~held]
            squares[k] += (left * (precision @ left)).sum(axis=0)
    np.testing.assert_allclose(reported, 1 - squares[0] / squares[1], atol=1e-6)


def test_folds_keep_families_whole_and_are_even():
    families = np.repeat(np.arange(40), np.resize([1, 2, 7, 1, 4], 40))
    folds = assign_folds(families, 1)
    assert pd.Series(folds).groupby(families).nunique().max() == 1
    assert np.ptp(np.bincount(folds)) <= 1


def test_repeated_donors_give_null_genes_no_credit(tmp_path):
    study, random = Study(tmp_path, n=200, p=300, n_genes=60), np.random.default_rng(1)
    study.dosages = study.dosages[:, :50].repeat(4, axis=1)
    study.expression = random.normal(size=(60, 50)).repeat(4, 1) + random.normal(0, 0.5, (60, 200))
    donors = {name: f"d{i // 4}" for i, name in enumerate(study.samples)}
    genes = study.scan(weights=True, donors=donors).genes
    assert genes["cv_r2"].mean() < 0.005
    assert (genes["cv_pval"] < 0.05).mean() < 0.15
    assert study.scan(weights=True, null_model="linear").genes["cv_r2"].mean() > 0.1


def test_a_signal_with_more_copies_than_are_kept_keeps_its_whole_effect(tmp_path):
    study = Study(tmp_path, n=300, p=200, n_genes=1)
    study.dosages[60:160] = study.dosages[100]
    study.expression[0] += study.dosages[20]
    weights = study.scan(weights=True, normalize=False).weights
    places = weights["variant_id"].str[2:].astype(int)
    assert len(weights) <= 50
    assert weights["weight"][places.between(60, 159)].sum() == pytest.approx(2, abs=0.2)
    assert weights["weight"][places == 20].sum() == pytest.approx(1, abs=0.25)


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
