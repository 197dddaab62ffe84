"""The null model: what it finds, that it keeps the level, and what it gains."""

import json

import numpy as np
import pandas as pd
import pytest
from eqtl.cohorts import add_factors, assert_level, cohort, plant, scan
from eqtl.study import assert_same

from factorindex import eqtl


@pytest.mark.parametrize(
    ("kind", "finding"),
    [
        ("twice", "160 samples in 80 families, of which 80 repeat"),
        ("siblings", "160 samples in 40 families;"),
        ("ancestries", "Ancestry: 1 principal"),
    ],
)
def test_relatives_make_no_false_egenes(tmp_path, log, kind, finding):
    study = cohort(tmp_path, kind)
    genes = scan(study).genes
    assert finding in log.text
    assert_level(genes["pval_gene"], least=0.5)
    assert_level(genes["pval_spread"], least=0.4)
    study.genes, study.expression = study.genes[::4].reset_index(drop=True), study.expression[::4]
    assert (scan(study, null_model="linear").genes["pval_gene"] <= 0.05).mean() > 0.15


def test_a_noisier_ancestry_makes_no_false_egenes(tmp_path, log):
    study = cohort(tmp_path, "ancestries")
    study.covariates.loc["ancestry"] = study.groups
    study.expression = np.random.default_rng(0).normal(0, 1 + 2 * study.groups, (600, 160))
    assert_level(scan(study).genes["pval_gene"], least=0.5)
    assert "Spread: the noisiest" in log.text and "Ancestry" not in log.text


def test_the_ld_of_one_locus_is_no_ancestry(log):
    random, samples = np.random.default_rng(2), [f"s{i}" for i in range(300)]
    # Ten blocks of LD, in each of which thirty variants copy one, but for a few alleles.
    alleles = (random.random((10, 2, 300)) < 0.4).repeat(30, axis=0)
    dosages = (alleles ^ (random.random(alleles.shape) < 0.03)).sum(axis=1)
    genotypes = pd.DataFrame({"chrom": "1", "pos": 100 * np.arange(1, 301)})
    genes = pd.DataFrame({"chr": "1", "start": 0, "end": 1, "id": [f"g{k}" for k in range(100)]})
    values = 0.4 * dosages[::3] + random.standard_normal((100, 300))
    inputs = [
        table.join(pd.DataFrame(rows, columns=samples))
        for table, rows in [(genotypes, dosages), (genes, values)]
    ]
    found = eqtl.map_cis(*inputs, models=False, finemap=False).genes
    assert "Ancestry" not in log.text
    assert (found["qval"] <= 0.05).sum() > 85


def test_a_web_of_distant_relatives_gets_the_whole_kinship(tmp_path, log):
    study, random = cohort(tmp_path, "strangers", n_genes=400), np.random.default_rng(1)
    # Each sample mixes sixty founders in its own shares, so no pair and no axis stands out.
    founders, shares = study.dosages[:, :60] / 2, random.dirichlet(np.full(60, 0.07), 160)
    study.dosages = random.binomial(2, (founders @ shares.T).clip(0, 1)).astype(float)
    shared = random.standard_normal((400, 60)) @ shares.T
    study.expression = 3 * shared + random.standard_normal((400, 160))
    assert_level(scan(study).genes["pval_gene"], least=0.2)
    assert "Kinship: of every pair" in log.text


def test_terms_that_the_genes_do_not_support_are_dropped(tmp_path, log):
    study = cohort(tmp_path, "siblings", n_genes=60)
    study.expression = np.random.default_rng(0).standard_normal((60, 160))
    assert_same(scan(study, nominal=True), scan(study, nominal=True, null_model="linear"))
    assert "look related, but not in their expression" in log.text


def test_a_few_genes_get_least_squares(tmp_path, log):
    study = cohort(tmp_path, "twice", n_genes=10)
    assert_same(scan(study), scan(study, null_model="linear"))
    assert "Too few genes" in log.text


def test_hidden_factors_gain_power_and_keep_the_slopes(tmp_path, log):
    study = cohort(tmp_path, "strangers")
    plant(study, 0.6, slice(0, None, 6))
    add_factors(study, 4, 1.0)
    result = scan(study, normalize=False, nominal=True)
    assert "Hidden factors: about 4," in log.text
    planted = result.nominal.query("start_distance == 0")["slope"][::6]
    assert planted.mean() == pytest.approx(0.6, abs=0.04)
    assert (result.genes["pval_gene"][::6] < 0.01).mean() > 0.8
    study.genes, study.expression = study.genes[::6].reset_index(drop=True), study.expression[::6]
    assert (scan(study, null_model="linear").genes["pval_gene"] < 0.01).mean() < 0.6


def test_a_neighbour_lends_no_eqtl_through_the_factors(tmp_path):
    study = cohort(tmp_path, "strangers", n_genes=300)
    add_factors(study, 3, 1.0)
    study.expression[1::2] = study.expression[::2]
    plant(study, 3.0, slice(1, None, 2))
    assert_level(scan(study).genes["pval_gene"][::2], least=0)


def test_weak_factors_among_the_covariates_cost_little_and_leave_the_slopes(tmp_path, log):
    study = cohort(tmp_path, "strangers", n=100)
    plant(study, 0.5, slice(0, 300))
    for k, factor in enumerate(add_factors(study, 40, 0.13)):
        study.covariates.loc[f"factor{k}"] = factor
    learned, linear = (scan(study, null_model=kind).genes for kind in ("auto", "linear"))
    assert "Covariates that are factors of expression" in log.text
    assert_level(learned["pval_gene"][300:], least=0.3)
    found = [np.sum(each["pval_gene"][:300] < 0.01) for each in (learned, linear)]
    assert found[0] > 1.15 * found[1]
    same = learned["variant_id"] == linear["variant_id"]
    np.testing.assert_allclose(learned["slope"][same], linear["slope"][same], 1e-9)


def test_a_covariate_that_follows_a_variant_is_removed_outright(tmp_path, log):
    study, random = cohort(tmp_path, "strangers", n_genes=100), np.random.default_rng(0)
    study.covariates.loc["cells"] = cells = study.dosages[600] + random.normal(0, 0.5, 160)
    study.expression += random.normal(0, 0.15, (100, 1)) * cells
    assert_same(scan(study), scan(study, null_model="linear"))


def test_the_prior_follows_the_other_genes(tmp_path):
    study, found = cohort(tmp_path, "strangers", n_genes=200), []
    options = {"models": False, "finemap": False, "n_threads": 1}
    for step in (0, 30):
        study.expression = np.random.default_rng(0).standard_normal((200, 160))
        study.expression += study.dosages[study.causal // 60 * 60 + (study.causal + step) % 60]
        eqtl.write_cis(study.genotypes(), study.phenotypes(), tmp_path / "out", **options)
        prior = json.loads((tmp_path / "out.run.json").read_text())["null_model"]["prior"]
        found.append(np.interp(3e5, prior["distance"], prior["weight"]))
    assert found[1] > 100 * found[0]


def test_threads_and_chunks_give_one_table_under_every_term(tmp_path):
    study = cohort(tmp_path, "siblings", n_genes=120)
    plant(study, 0.8, slice(0, None, 5))
    study.covariates.loc["pc"] = add_factors(study, 3, 0.4)[0]
    study.expression[:, :20] *= 2
    study.expression[::7, 5:9] = study.expression[3, :100] = np.nan
    study.dosages[1::10] = study.dosages[::10]
    inputs, options = (study.genotypes(), study.phenotypes()), {"nominal": True, "window": 50_000}
    eqtl.write_cis(*inputs, tmp_path / "one", study.covariates, n_threads=2, **options)
    for i in (1, 2, 3):
        own = options | {"chunk": (i, 3), "n_threads": 1}
        eqtl.write_cis(*inputs, tmp_path / "many", study.covariates, **own)
    eqtl.merge_chunks(tmp_path / "many")
    for name in ("genes.tsv.gz", "signals.tsv.gz", "nominal.parquet", "effects.parquet"):
        read = pd.read_parquet if name.endswith("parquet") else pd.read_table
        tables = (read(tmp_path / f"{prefix}.{name}") for prefix in ("one", "many"))
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    found = json.loads((tmp_path / "many.run.json").read_text())["null_model"]
    assert (found["families"], found["largest_family"], found["hidden_factors"]) == (40, 4, 2)
    assert found["spread_ratio"] > 1.3


def test_storeys_qvalues_allow_for_the_share_of_true_nulls(tmp_path):
    study = cohort(tmp_path, "strangers", n_genes=80)
    plant(study, 1.5, slice(0, 60))
    genes = scan(study).genes
    share = (np.sum(genes["pval_gene"] > 0.5) + 1) / 40
    assert share < 0.5
    np.testing.assert_allclose(genes["qval_storey"], share * genes["qval"])
