"""Significant pairs, and one test for each group of phenotypes."""

import numpy as np
import pandas as pd
import pytest
from eqtl.study import Study
from scipy import stats

from factorindex import eqtl
from factorindex.eqtl._commands import cli


def graded(tmp_path):
    """Effects from none to strong, so that genes lie on both sides of the cut."""
    study = Study(tmp_path, n=120, p=300, n_genes=40)
    noise = np.random.default_rng(1).normal(size=(40, 120))
    study.expression = noise + np.linspace(0, 1, 40)[:, None] * study.dosages[study.causal]
    return study


def test_pairs_are_the_nominal_rows_under_the_threshold_and_the_lead(tmp_path):
    result = graded(tmp_path).scan(nominal=True)
    genes = result.genes.set_index("phenotype_id")
    own = genes.loc[result.nominal["phenotype_id"]].reset_index()
    passes = result.nominal["pval_nominal"] <= own["pval_nominal_threshold"]
    is_lead = result.nominal["variant_id"] == own["variant_id"]
    expected = result.nominal[(own["qval"] <= 0.05) & (passes | is_lead)]
    pd.testing.assert_frame_equal(result.pairs, expected.reset_index(drop=True))
    is_egene, pvalues = genes["qval"] <= 0.05, genes["pval_gene"]
    assert set(result.pairs["phenotype_id"]) == set(genes.index[is_egene])
    level = min((pvalues[is_egene].max() + pvalues[~is_egene].min()) / 2, 0.05)
    null = stats.beta(genes["beta_shape1"], genes["beta_shape2"])
    np.testing.assert_allclose(null.cdf(genes["pval_nominal_threshold"]), level)


def test_with_no_egene_the_tables_have_their_columns(study):
    full, empty = study.scan(lbf=True), study.scan(lbf=True, fdr=0)
    for name in ("pairs", "credible_sets", "signals", "lbf", "loci", "by_genotype"):
        assert getattr(empty, name).empty and len(getattr(full, name))
        assert list(getattr(empty, name)) == list(getattr(full, name))


def test_chunks_merge_to_the_whole_scan(tmp_path):
    study = graded(tmp_path)
    groups = study.save("groups.txt", "".join(f"g{k} G{k // 14}.{k % 3}\n" for k in range(40)))
    options = ["--no-models", "--lbf", "--weights", "--groups", str(groups)]
    assert cli.run([*study.command(prefix="whole"), *options]) == 0
    for chunk in ("1/3", "2/3", "3/3"):
        assert cli.run([*study.command(), *options, "--chunk", chunk]) == 0
    eqtl.merge_chunks(tmp_path / "out")
    for name in ("genes", "credible_sets", "signals", "groups"):
        merged, whole = (tmp_path / f"{prefix}.{name}.tsv.gz" for prefix in ("out", "whole"))
        assert merged.read_bytes() == whole.read_bytes()
    for name in ("pairs", "lbf", "loci", "by_genotype", "covariances"):
        merged, whole = (tmp_path / f"{prefix}.{name}.parquet" for prefix in ("out", "whole"))
        pd.testing.assert_frame_equal(pd.read_parquet(merged), pd.read_parquet(whole))


@pytest.mark.parametrize("correlation", [0, 0.95])
def test_null_groups_hold_their_level(tmp_path, correlation):
    study, random = Study(tmp_path, n=60, p=40, n_genes=2400), np.random.default_rng(2)
    shared = random.normal(size=(600, 60)).repeat(4, axis=0)
    own = random.normal(size=(2400, 60))
    study.expression = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    groups = {f"g{k}": f"G{k // 4}" for k in range(2400)}
    found = study.scan(groups=groups, null_model="linear", fdr=0).groups
    assert found["group_size"].tolist() == [4] * 600
    assert 0.14 < np.mean(found["pval_group"] < 0.2) < 0.25
    assert np.mean(found["pval_group"] < 0.05) < 0.075
    np.testing.assert_allclose(found["qval"], stats.false_discovery_control(found["pval_group"]))


def test_a_group_has_its_best_member_in_any_order_and_pairs_have_every_member(tmp_path):
    study = Study(tmp_path, n=120, n_genes=6)
    groups = {"g0": "A", "g2": "A", "g5": "A", "g1": "B", "g3": "B"}
    result = study.scan(groups=groups, window=40_000)
    found, genes = result.groups.set_index("group_id"), result.genes.set_index("phenotype_id")
    assert found["group_size"].to_dict() == {"A": 3, "B": 2, "g4": 1}
    best = genes.loc[["g0", "g2"], "pval_gene"].idxmin()
    assert found.loc["A", "phenotype_id"] == best
    assert found.loc["A", "slope"] == genes.loc[best, "slope"]
    assert found.loc["g4", "pval_group"] == genes.loc["g4", "pval_gene"]
    assert genes["group_id"].tolist() == ["A", "B", "A", "B", "g4", "A"]
    assert {"g0", "g2"} <= set(result.pairs["phenotype_id"])
    shuffled = study.scan(None, study.phenotypes()[::-1], groups=groups, window=40_000)
    pd.testing.assert_frame_equal(shuffled.groups, result.groups)


def test_members_with_other_samples_or_no_test_still_make_one_row(tmp_path):
    study = Study(tmp_path, n=150)
    study.expression[1, :70] = np.nan
    study.expression[3] = 1
    result = study.scan(groups=dict.fromkeys(["g0", "g1", "g3"], "A"))
    row = result.groups.query("group_id == 'A'").squeeze()
    assert (row["group_size"], row["phenotype_id"]) == (2, "g0")
    assert row["pval_gene"] <= row["pval_group"] <= 2.5 * row["pval_gene"]


def test_leafcutters_clusters_are_groups_as_they_come(study):
    assert study.scan().groups is None
    study.genes["phenotype_id"] = [f"1:{k}00:{k}90:clu_{k // 2}_+" for k in range(4)]
    assert study.scan().groups["group_size"].tolist() == [2, 2]


def test_a_column_of_notes_is_not_taken_for_groups(study, log):
    phenotypes = study.phenotypes().assign(chr=["1", "1", "1", "2"])
    phenotypes.insert(4, "gid", "protein_coding")
    phenotypes.insert(5, "strand", "+")
    assert study.scan(None, phenotypes).groups is None
    assert "'protein_coding' has phenotypes far apart" in log.text
