"""The database and the covariances for S-PrediXcan."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd
from eqtl.study import Study

from factorindex import eqtl
from factorindex.eqtl._commands import cli


def exported(study, *options):
    assert cli.run([*study.command(), "--weights", "--no-models"]) == 0
    assert cli.run(["export", "predictdb", str(study.folder / "out"), *options]) == 0
    with contextlib.closing(sqlite3.connect(study.folder / "out.predictdb.db")) as database:
        tables = [pd.read_sql(f"SELECT * FROM {name}", database) for name in ("weights", "extra")]
    return *tables, pd.read_csv(study.folder / "out.predictdb.txt.gz", sep=r"\s+")


def test_the_files_give_the_association_of_predicted_expression(tmp_path, capsys):
    study = Study(tmp_path, n=200)
    weights, extra, covariances = exported(study)
    assert "--keep_non_rsid" not in capsys.readouterr().err
    assert set(zip(weights["ref_allele"], weights["eff_allele"], strict=True)) == {("A", "G")}
    assert extra["n.snps.in.model"].tolist() == weights.groupby("gene").size().tolist()
    assert (extra["pred.perf.qval"] < 1e-6).tolist() == [True, False, True, False]
    assert covariances["GENE"].is_monotonic_increasing
    predicted = eqtl.predict_expression(study.genotypes(), tmp_path / "out.weights.tsv.gz")
    for gene, own in weights.groupby("gene"):
        x, rows = study.dosages[own["rsid"].str[2:].astype(int)], covariances.query("GENE == @gene")
        first, second = np.triu_indices(len(own))
        assert rows["RSID1"].tolist() == own["rsid"].iloc[first].tolist()
        assert rows["RSID2"].tolist() == own["rsid"].iloc[second].tolist()
        np.testing.assert_allclose(rows["VALUE"], np.atleast_2d(np.cov(x))[first, second], 1e-6)
        np.testing.assert_allclose(own["weight"].to_numpy() @ x, predicted.loc[gene], atol=1e-9)


def test_phi_is_the_inflation_that_a_polygenic_trait_gives(tmp_path):
    study = Study(tmp_path, n=1500, p=100, n_genes=1)
    weights, extra, _ = exported(study, "--genome-size", str(100 * 3000))
    prediction = weights["weight"].to_numpy() @ study.dosages[weights["rsid"].str[2:].astype(int)]
    random, x = np.random.default_rng(0), study.dosages / study.dosages.std(axis=1)[:, None]
    traits = random.normal(0, 0.1, (4000, 100)) @ x
    shared = traits @ (prediction - prediction.mean()) / prediction.std() / 1500
    np.testing.assert_allclose(extra["phi"], np.mean(shared**2), rtol=0.1)


def test_names_are_made_fit_for_the_format_and_weak_genes_can_be_left_out(study, capsys):
    study.genes.loc[0, "phenotype_id"] = "my gene"
    study.sites["variant_id"] = "same"
    study.dosages[study.causal[0] + 1] = study.dosages[study.causal[0]]
    weights, extra, covariances = exported(study, "--max-pval", "1e-4")
    assert "--keep_non_rsid" in capsys.readouterr().err
    assert extra[["gene", "genename"]].to_numpy().tolist() == [["my_gene", "my gene"], ["g2", "g2"]]
    assert not weights.duplicated(["gene", "rsid"]).any()
    diagonal = covariances.query("RSID1 == RSID2")[["GENE", "RSID1"]]
    assert diagonal.to_numpy().tolist() == weights[["gene", "rsid"]].to_numpy().tolist()


def test_a_scan_without_weights_gets_a_plain_error(study, capsys):
    assert cli.run([*study.command(), "--no-models"]) == 0
    assert cli.run(["export", "predictdb", str(study.folder / "out")]) == 1
    assert "run it again with --weights" in capsys.readouterr().err
