"""Credible sets, signals, fold changes and Bayes factors."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from eqtl.study import Study
from scipy import special, stats

from factorindex import eqtl
from factorindex.eqtl._commands import cli

PLAIN = {"null_model": "linear", "normalize": False}


def planted(tmp_path, slopes, n=300, p=200, seed=0, **more):
    """One gene, with these slopes by variant."""
    study = Study(tmp_path, n=n, p=p, n_genes=1, seed=seed, **more)
    noise = np.random.default_rng(seed + 1).normal(size=n)
    study.expression[0] = noise + list(slopes.values()) @ study.dosages[list(slopes)]
    return study


def places(table):
    return table["variant_id"].str[2:].astype(int).to_numpy()


def test_signals_have_the_numbers_of_a_joint_regression(tmp_path):
    study = planted(tmp_path, {20: 1.5, 100: -1.1, 170: 0.9})
    study.expression[0, :30] = np.nan
    result = study.scan(nominal=True, **PLAIN)
    signals, sets, present = result.signals, result.credible_sets, slice(30, None)
    assert sorted(places(signals)) == [20, 100, 170]
    assert signals["rank"].tolist() == signals["cs_id"].tolist() == [1, 2, 3]
    assert result.genes[["n_signals", "finemap"]].to_numpy().tolist() == [[3, "ok"]]
    for k, row in signals.iterrows():
        others = np.vstack([study.covariates, study.dosages[np.delete(places(signals), k)]])
        expected = study.oracle(0, study.dosages[places(signals)[k]], present, others, False)
        np.testing.assert_allclose([row["slope"], row["slope_se"], row["pval"]], expected, 1e-5)
    nominal = result.nominal.iloc[places(sets)]
    np.testing.assert_allclose(sets["z"], nominal["slope"] / nominal["slope_se"])
    assert signals["log2_afc"].isna().all()


def test_a_set_is_the_fewest_variants_with_95_per_cent_and_its_ld_is_adjusted(tmp_path):
    study = planted(tmp_path, {100: 0.7})
    random = np.random.default_rng(5)
    for j in range(101, 160):
        study.dosages[j] = study.dosages[100]
        study.dosages[j, random.choice(300, 8)] = random.integers(0, 3, 8)
    study.covariates.loc["pc"] += 2 * study.dosages[100] * (random.random(300) < 0.3)
    study.expression[0, ::10] = np.nan
    sets = study.scan(**PLAIN).credible_sets.query("cs_id == 1")
    assert len(sets) == sets["cs_size"][0] > 3
    assert sets["pip"].sum() >= 0.95 > sets["pip"].sum() - sets["pip"].min() - 0.01
    present = np.arange(300) % 10 > 0
    known = np.column_stack([np.ones(300), study.covariates.T])[present]
    x = study.dosages[places(sets)][:, present].T
    ld = np.corrcoef((x - known @ np.linalg.lstsq(known, x)[0]).T)
    np.testing.assert_allclose(sets["cs_min_r2"], (ld**2).min(), rtol=1e-6)


def test_copies_by_either_allele_share_their_probability(tmp_path):
    study = planted(tmp_path, {100: 2})
    study.dosages[3], study.dosages[190] = study.dosages[100], 2 - study.dosages[100]
    result = study.scan()
    assert sorted(places(result.credible_sets)) == [3, 100, 190]
    np.testing.assert_allclose(result.credible_sets["pip"], 1 / 3, atol=5e-3)
    assert result.signals["variant_id"].tolist() == ["rs100"]


def test_sets_cover_among_genes_with_up_to_three_variants(tmp_path):
    study, random = Study(tmp_path, n=250, p=500, n_genes=200), np.random.default_rng(1)
    causal = [random.choice(500, k % 4, replace=False) for k in range(200)]
    for k, own in enumerate(causal):
        slopes = random.choice([-0.45, 0.45], len(own)) / study.dosages[own].std(axis=1)
        study.expression[k] = slopes @ study.dosages[own] + random.normal(size=250)
    sets = study.scan(window=2_000_000, **PLAIN).credible_sets.groupby(["phenotype_id", "cs_id"])
    holds = [np.isin(places(own), causal[int(gene[1:])]).any() for (gene, _), own in sets]
    assert len(holds) > 200
    assert np.mean(holds) >= 0.93


def test_a_tag_of_two_variants_is_not_given_all_the_probability(tmp_path):
    study, random = Study(tmp_path, n=300, p=30, n_genes=1), np.random.default_rng(0)
    x = study.dosages = random.binomial(2, 0.2, (30, 300)).astype(float)
    x[15] = np.minimum(x[14] + x[16], 2)
    x[15, :40] = random.binomial(2, 0.4, 40)
    known = np.column_stack([np.ones(300), study.covariates.T, *x[14:17]])
    noise = random.normal(size=300)
    study.expression[0] = 0.9 * (x[14] + x[16]) + noise - known @ np.linalg.lstsq(known, noise)[0]
    result = study.scan(**PLAIN)
    assert result.genes["variant_id"][0] == "rs15"
    for _, own in result.credible_sets.groupby("cs_id"):
        assert {14, 16} & set(places(own))


def test_an_underflowing_pvalue_has_finite_bayes_factors(tmp_path):
    study = planted(tmp_path, {100: 1e6})
    result = study.scan(lbf=True, **PLAIN)
    assert result.credible_sets[["variant_id", "pip"]].to_numpy().tolist() == [["rs100", 1]]
    assert result.signals["log10_pval"][0] < -1000
    assert np.isfinite(result.lbf.filter(like="lbf_variable")).all(axis=None)


def test_a_gene_with_no_pure_set_keeps_its_row(tmp_path):
    study = planted(tmp_path, {100: 0.1})
    result = study.scan(fdr=1)
    assert result.genes[["n_signals", "finemap"]].to_numpy().tolist() == [[0, "ok"]]
    assert result.credible_sets.empty and result.signals.empty
    assert {"cs_id", "log2_afc_se"} < set(result.signals)


def test_reaching_the_cap_is_reported(tmp_path, log):
    study = planted(tmp_path, dict.fromkeys(range(5, 600, 45), 2.0), n=500, p=600, spacing=100)
    result = eqtl.map_cis(study.genotypes(), study.phenotypes(), models=False)
    assert result.signals["rank"].tolist() == list(range(1, 11))
    assert result.genes["finemap"][0] == "capped"
    assert "reached the cap of 10" in log.text


def test_only_egenes_are_mapped_and_the_flags_choose_the_files(study, capsys):
    assert cli.run([*study.command(), "--no-models", "--lbf"]) == 0
    factors = pd.read_parquet(study.folder / "out.lbf.parquet")
    assert factors.groupby("phenotype_id").size().to_dict() == {"g0": 60, "g2": 60}
    assert factors["variant"][0] == "chr1_10000_A_G"
    assert not factors["lbf_variable10"].any()
    assert factors["variant_id"][factors["lbf_variable1"][:60].argmax()] == f"rs{study.causal[0]}"
    assert cli.run([*study.command(prefix="less"), "--no-finemap"]) == 0
    assert not (study.folder / "less.signals.tsv.gz").exists()
    assert cli.run([*study.command(), "--no-finemap", "--lbf"]) == 1
    assert "lbf comes from fine-mapping" in capsys.readouterr().err


@pytest.mark.reference("Rscript", "susieR")
def test_probabilities_agree_with_susie_under_a_flat_prior(tmp_path):
    study = planted(tmp_path, {20: 0.6, 100: -0.7, 170: 0.5}, seed=3)
    study.genes[["start", "end"]] = [[0, 10**6]]
    np.savetxt(tmp_path / "data", np.column_stack([study.expression[0], study.dosages.T]))
    script = "d <- as.matrix(read.table('data')); cat(susieR::susie(d[, -1], d[, 1])$pip)"
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, check=True)
    theirs = np.array(done.stdout.split(), float)
    result = eqtl.map_cis(study.genotypes(), study.phenotypes(), lbf=True, models=False, **PLAIN)
    sets, factors = result.credible_sets, result.lbf.filter(like="lbf_variable").to_numpy()
    np.testing.assert_allclose(sets["pip"], theirs[places(sets)], atol=0.04)
    ours = 1 - (1 - special.softmax(factors[:, factors.any(axis=0)], axis=0)).prod(axis=1)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


@pytest.mark.parametrize("noise", ["log-normal", "counts"])
def test_fold_changes_are_recovered_with_intervals_that_cover(tmp_path, noise):
    study, random = Study(tmp_path, n=1000, p=200, n_genes=100), np.random.default_rng(2)
    folds, g = np.resize([2, 0.5], 100)[:, None], study.dosages[study.causal]
    means = (2 - g + folds * g) * np.exp(0.3 * study.covariates.to_numpy()[0])
    noisy = means * random.lognormal(0, 0.25, g.shape)
    study.expression = noisy if noise == "log-normal" else random.poisson(1.5 * noisy) * 1.0
    signals = study.scan(window=30_000, null_model="linear").signals.query("rank == 1")
    truth = np.log2(folds[signals["phenotype_id"].str[1:].astype(int), 0])
    errors = (signals["log2_afc"] - truth) * truth
    assert len(errors) > 90
    assert abs(errors.mean()) < np.log2(1.05)
    assert 0.88 < np.mean(errors.abs() < stats.norm.isf(0.025) * signals["log2_afc_se"]) < 1


def test_fold_changes_are_joint_capped_and_can_come_from_another_file(tmp_path):
    study = Study(tmp_path, n=300, p=200, n_genes=2)
    g, noise = study.dosages, np.random.default_rng(3).lognormal(0, 0.02, (2, 300))
    linear = noise * [(2 + 2 * g[50]) * (2 - 0.5 * g[58]), (2 + 999 * g[150])]
    study.expression = linear
    abundance = study.phenotypes()
    study.expression = np.log(linear) - 3
    signals = study.scan(abundance=abundance[::-1], normalize=False).signals
    folds = 2 ** signals.set_index(["phenotype_id", "variant_id"])["log2_afc"]
    np.testing.assert_allclose(folds["g0"][["rs50", "rs58"]], [3, 0.5], rtol=0.02)
    assert folds["g1", "rs150"] == pytest.approx(100)
