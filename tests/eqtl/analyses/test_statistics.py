"""The gene tests and the eGene models: right against NumPy, level under the null, and power."""

import numpy as np
import pytest
from eqtl.cohorts import assert_level
from eqtl.study import Study, linked_genotypes
from oracles.gene_test import gene_test
from scipy import stats

import factorindex as fi
from factorindex import _core
from factorindex.eqtl._analyses.null.prior import DistancePrior


def many_genes(folder, n_genes, n=120, covariates=10):
    """Genes among rare and common variants; the caller fills in their expression."""
    random = np.random.default_rng(5)
    study = Study(folder, n=n, p=1500, n_genes=n_genes, spacing=2000)
    study.dosages = linked_genotypes(random, n, 1500, rarest=0.01)
    for k in range(covariates - 2):
        study.covariates.loc[f"c{k}"] = random.standard_normal(n)
    return study, random.standard_normal((n_genes, n))


def test_the_gene_test_matches_plain_numpy(tmp_path):
    study = Study(tmp_path, p=45, n_genes=6, spacing=6000)
    study.expression[::2] -= [[1.6], [1.4], [1.2]] * study.dosages[study.causal[::2]]
    for k, gene in study.scan().genes.iterrows():
        distance = np.abs(study.sites["pos"] - gene["phenotype_end"]).to_numpy()
        prior = DistancePrior().weights("1", gene["phenotype_start"], distance)
        inputs = (study.expression[k], study.dosages, prior / prior.sum(), study.covariates.T)
        pvalue, posterior, smallest = gene_test(*inputs, draws=30_000)
        # The draws give a tail to about a sixth of itself.
        error = np.sqrt(pvalue * (1 - pvalue) / 1500) if pvalue > 0.02 else pvalue / 5 + 2e-5
        assert gene["pval_gene"] == pytest.approx(pvalue, abs=3 * error)
        assert gene["variant_id"] == f"rs{posterior.argmax()}"
        threshold = stats.beta.ppf(0.05, gene["beta_shape1"], gene["beta_shape2"])
        assert threshold == pytest.approx(np.quantile(smallest, 0.05), rel=0.4)


@pytest.mark.parametrize("shape", ["normal", "skewed", "zeros", "binary"])
def test_the_gene_test_holds_its_level(tmp_path, shape):
    study, noise = many_genes(tmp_path, 1200)
    values = noise + 0.5 * study.covariates.loc["age"].to_numpy()
    shapes = {"normal": values, "skewed": np.exp(values), "binary": 1.0 * (noise > 1)}
    study.expression = shapes.get(shape, np.exp(noise) * (noise > 1.28))
    genes = study.scan(window=150_000, finemap=False).genes
    is_tied = shape in ("zeros", "binary")
    assert genes["calibration"].eq("permutation" if is_tied else "analytic").all()
    assert genes["pval_spread"].isna().all() == is_tied
    assert_level(genes["pval_gene"])


@pytest.mark.parametrize("scale", ["normal", "skewed", "log"])
def test_a_shift_of_the_mean_is_no_change_of_spread(tmp_path, scale):
    study, noise = many_genes(tmp_path, 800, n=200)
    shift = 1.5 * study.dosages[study.causal]
    scales = {"normal": noise + shift, "skewed": np.exp(0.7 * noise) + shift}
    study.expression = scales.get(scale, np.exp(noise + shift))
    assert_level(study.scan(window=150_000, finemap=False).genes["pval_spread"], least=0.5)


def test_a_change_of_spread_is_found(tmp_path):
    study = Study(tmp_path, n=400, n_genes=6)
    noise = np.random.default_rng(1).standard_normal((6, 400))
    study.expression = noise * np.exp(0.6 * study.dosages[study.causal])
    assert (study.scan().genes["qval_spread"] < 0.01).all()


def test_a_strong_signal_in_a_tied_gene_passes_the_reach_of_counting(tmp_path):
    study = Study(tmp_path, n=300)
    study.expression = study.expression.clip(np.quantile(study.expression, 0.7, axis=1)[:, None])
    genes = study.scan().genes
    assert (genes["pval_gene"][::2] < 1e-5).all() and (genes["pval_gene"][1::2] > 1e-3).all()


def test_zeros_cost_a_strong_gene_little_of_its_evidence(tmp_path):
    study = Study(tmp_path, n=300)
    study.expression = study.expression.clip(np.quantile(study.expression, 0.2, axis=1)[:, None])
    genes = study.scan().genes[::2]
    assert (genes["log10_pval_nominal"] < -20).all()
    assert (np.log10(genes["pval_gene"]) / genes["log10_pval_nominal"]).between(0.85, 1).all()


@pytest.mark.parametrize("frequency", [0.02, 0.3])
def test_the_tail_under_ties_is_that_of_permutation(frequency):
    random = np.random.default_rng(0)
    y = random.standard_normal(200).clip(1.0)
    y = (y - y.mean()) / np.linalg.norm(y - y.mean())
    # The genotypes' counts are those of Hardy and Weinberg.
    x = stats.binom.ppf((np.arange(200) + 0.5) / 200, 2, frequency)
    null = random.permuted(np.tile(x - x.mean(), (60_000, 1)), axis=1) @ y / (x.std() * 200**0.5)
    levels, dosages = np.array([0.05, 0.01, 0.001]), np.tile(x, (3, 1)).astype(np.float32)
    skewness, kurtosis = _core.dosage_shapes(dosages)
    np.testing.assert_allclose(skewness, stats.skew(x), atol=1e-6)
    np.testing.assert_allclose(kurtosis, stats.kurtosis(x, fisher=False))
    r = _core.normal_equivalents(skewness, np.quantile(null, 1 - levels), y, 199)
    np.testing.assert_allclose(stats.beta.sf(r**2, 0.5, 99) / 2, levels, 0.3)


def test_the_lead_is_the_likeliest_variant_and_the_smallest_pvalue_is_kept(tmp_path):
    study = Study(tmp_path, n=300, p=300, n_genes=1)
    study.dosages[290] = study.dosages[150]
    study.dosages[290, study.expression[0].argmin()] = 0
    study.dosages[150, study.expression[0].argmin()] = 0.2
    gene = study.scan().genes.iloc[0]
    assert (gene["variant_id"], gene["min_pval_variant_id"]) == ("rs150", "rs290")
    assert gene["min_pval_nominal"] == pytest.approx(study.oracle(0, study.dosages[290])[2])
    assert gene["min_pval_nominal"] < gene["pval_nominal"]


def test_a_lone_distant_signal_is_found_and_fitted_where_it_is(tmp_path):
    study = Study(tmp_path, n=300, p=300, n_genes=1)
    study.expression[0] += 1.5 * study.dosages[280] - 2 * study.dosages[150]
    result = study.scan(models=True)
    gene = result.genes.iloc[0]
    assert gene["variant_id"] == "rs280" and gene["pval_gene"] < 1e-6
    assert (gene["model_start"], gene["model_end"]) == (830_000, 870_000)
    assert result.effects["pos"].between(830_000, 870_000).all()


def test_an_egenes_model_is_that_of_fit(tmp_path):
    study = Study(tmp_path, n=200)
    result = study.scan(models=True)
    assert result.genes["model"].notna().tolist() == (result.genes["qval"] <= 0.05).tolist()
    gene, effects = result.genes.iloc[0], result.effects.query("phenotype_id == 'g0'")
    inside = study.sites["pos"].between(gene["model_start"], gene["model_end"])
    y = stats.norm.ppf(stats.rankdata(study.expression[0]) / 201)
    sizes = {"n_factors": gene["n_factors"], "n_indices": gene["n_indices"]}
    fit = fi.fit(study.dosages[inside].T, y, covariates=study.covariates.T, scale=True, **sizes)
    assert effects["variant_id"].tolist() == study.sites["variant_id"][inside].tolist()
    np.testing.assert_allclose(effects["effect"], fit.effects[:, 0], 1e-4, 1e-6)
    np.testing.assert_allclose(effects["effect_se"], fit.effects_se[:, 0], 1e-4)
    expected = np.clip(2 * fit.pvalues, gene["pval_gene"], 1)
    np.testing.assert_allclose(np.log(effects["pval"]), np.log(expected), 1e-3, 1e-3)


def test_copies_share_their_effect_as_they_do_in_fit(tmp_path):
    study = Study(tmp_path, n=200, n_genes=1, spacing=500)
    study.dosages[1::3] = study.dosages[::3]
    result = study.scan(models=True)
    y = stats.norm.ppf(stats.rankdata(study.expression[0]) / 201)
    sizes = {"n_factors": result.genes["n_factors"][0], "n_indices": 1}
    fit = fi.fit(study.dosages.T, y, covariates=study.covariates.T, scale=True, **sizes)
    gaps = (result.effects["effect"] - fit.effects[:, 0]) / fit.effects_se[:, 0]
    assert gaps.abs().max() < 1e-3
    np.testing.assert_allclose(result.effects["effect_se"], fit.effects_se[:, 0], 1e-3)


def test_variants_of_null_genes_are_not_found_by_the_choice_of_window(tmp_path):
    study, study.expression = many_genes(tmp_path, 200)
    effects = study.scan(window=150_000, fdr=1, models=True, n_threads=2).effects
    assert (effects.groupby("phenotype_id")["pval"].min() <= 0.05).mean() <= 0.06


def test_a_fit_that_fails_does_not_end_the_run(study, monkeypatch, log):
    def fail(*_, **__):
        raise ArithmeticError("no solution")

    monkeypatch.setattr("factorindex._fit.estimate.estimate", fail)
    result = study.scan(models=True)
    assert result.genes["model"][0] == "failed: no solution" and result.effects.empty
    assert result.genes["status"].eq("ok").all() and "2 models are not ok" in log.text


def test_a_broken_invariant_is_no_failed_model(study, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("internal error")

    monkeypatch.setattr("factorindex._fit.estimate.estimate", fail)
    with pytest.raises(RuntimeError, match="internal error"):
        study.scan(models=True)
