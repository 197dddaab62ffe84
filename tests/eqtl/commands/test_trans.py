"""`factorindex trans`: least squares' numbers, error rates, broad effects, and its runs."""

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study, assert_same, linked_genotypes, statistics
from matplotlib.figure import Figure
from scipy import special

from factorindex import eqtl
from factorindex.eqtl._analyses.noise import normalized
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.trans import multiplicity
from factorindex.eqtl._analyses.trans.factors import standardize
from factorindex.eqtl._analyses.trans.quadratic import QuadraticTail
from factorindex.eqtl._commands import trans_job
from factorindex.eqtl._commands.cli import run
from factorindex.eqtl._run.checkpoints import Store

TABLES = ["trans_genes.tsv.gz", "trans_factors.tsv.gz", "trans_loadings.tsv.gz"]


def scan(study, genotypes=None, **options):
    calls = study.genotypes() if genotypes is None else genotypes
    options = {"window": 10_000, "n_threads": 1, **options}
    return eqtl.map_trans(calls, study.phenotypes(), study.covariates, **options)


def scan_apart(dosages, values, near=0, covariates=None, **options):
    """Variants on chromosome 1, and genes on 2 but for the first `near`."""
    samples, count = [f"s{i:03}" for i in range(values.shape[1])], len(values)
    sites = pd.DataFrame({"chrom": "1", "pos": 1000 * np.arange(1, len(dosages) + 1)})
    calls = sites.assign(variant_id=sites.index.astype(str)).join(
        pd.DataFrame(dosages, columns=samples)
    )
    bed = [
        np.where(np.arange(count) < near, "1", "2"),
        999,
        1000,
        [f"g{k:04}" for k in range(count)],
    ]
    genes = pd.DataFrame(dict(zip(BED, bed, strict=True))).join(
        pd.DataFrame(values, columns=samples)
    )
    if covariates is not None:
        covariates = covariates.set_axis(samples, axis=1)
    return eqtl.map_trans(calls, genes, covariates, n_threads=1, **options)


def with_factors(random, count, n):
    factors = random.standard_normal((count, 4)) @ random.standard_normal((4, n)) / 2
    return factors + random.standard_normal((count, n))


def numbers(rows):
    return rows["phenotype_id"].str[1:].astype(int)


def standard(dosage):
    return (dosage - dosage.mean()) / dosage.std()


@pytest.mark.parametrize("normalize", [True, False])
def test_the_linear_model_gives_least_squares_outside_the_cis_region(study, normalize):
    study.expression[1, :9] = np.nan
    study.expression[2] += 1e6
    result = scan(study, null_model="linear", pval_threshold=1, normalize=normalize)
    distances = np.abs(study.sites["pos"].to_numpy() - study.genes["end"].to_numpy()[:, None])
    assert result.trans_genes["num_var"].tolist() == (distances > 10_000).sum(axis=1).tolist()
    assert len(result.trans) == (distances > 10_000).sum()
    for row in result.trans.to_dict("records"):
        gene, variant = int(row["phenotype_id"][1:]), int(row["variant_id"][2:])
        used = ~np.isnan(study.expression[gene])
        wanted = study.oracle(gene, study.dosages[variant], used, normalize=normalize)
        np.testing.assert_allclose(statistics(row), wanted, rtol=2e-5, atol=1e-7)
        assert (row["n"], row["af"]) == (
            used.sum(),
            pytest.approx(study.dosages[variant].mean() / 2),
        )
    best = result.trans.groupby("phenotype_id")["pval_nominal"].min()
    np.testing.assert_allclose(result.trans_genes["pval_nominal"], best, rtol=1e-9)
    some = scan(study, null_model="linear", pval_threshold=0.1, normalize=normalize)
    wanted = result.trans.query("pval_nominal <= 0.1").reset_index(drop=True)
    pd.testing.assert_frame_equal(some.trans, wanted, rtol=1e-9)
    pd.testing.assert_frame_equal(some.trans_genes, result.trans_genes)


def test_the_effective_number_of_tests_matches_brute_force():
    random, space = np.random.default_rng(0), Space.plain(np.zeros((60, 0)))
    dosages = linked_genotypes(random, 60, 40, 0.2).repeat(2, axis=0).astype(np.float32)
    rows = standardize(dosages, 1 / space.lengths(dosages))
    tests = multiplicity.effective_tests(rows, space, 2000, random)
    largest = np.abs(normalized(space.adjust(random.standard_normal((100_000, 60)))) @ rows.T).max(
        axis=1
    )
    overall = multiplicity.overall_pvalues(special.betaincc(0.5, 29, largest**2), tests)
    for level in (0.3, 0.05, 0.005):
        assert np.mean(overall < level) == pytest.approx(level, rel=0.12)
    assert tests[-1] == pytest.approx(40, rel=0.05)
    alone = multiplicity.effective_tests(rows[:1], space, 24, random)
    np.testing.assert_allclose(
        multiplicity.overall_pvalues(np.array([1e-250, 0.2]), alone), [1e-250, 0.2]
    )


def test_the_tail_of_equal_eigenvalues_is_a_beta():
    sums = special.betainccinv(15, 85, [1e-2, 1e-6, 1e-15])
    found = QuadraticTail.of(np.ones(30), 200).pvalues(sums)
    np.testing.assert_allclose(found, [1e-2, 1e-6, 1e-15], rtol=0.08)


@pytest.mark.parametrize("case", ["zeros and rare alleles", "donors", "missing"])
def test_null_pairs_genes_and_factors_keep_their_rates(case):
    random, options = np.random.default_rng(1), {}
    values = with_factors(random, 100 if case == "missing" else 400, 200)
    frequency = 0.03 if case.startswith("zeros") else 0.3
    dosages = random.binomial(2, frequency, (4000, 200))
    if case == "donors":
        dosages = dosages[:, :100].repeat(2, axis=1)
        values = values / 2 + random.random((400, 1)) * with_factors(random, 400, 100).repeat(
            2, axis=1
        )
        options = {"donors": {f"s{i:03}": f"d{i // 2}" for i in range(200)}}
    elif case == "missing":
        values[random.random(values.shape) < 0.1] = np.nan
    else:
        values = np.maximum(values - 0.5, 0)
    result = scan_apart(dosages, values, pval_threshold=5e-3, **options)
    genes = result.trans_genes
    assert 0.7 < (result.trans["pval_nominal"] < 3e-4).sum() / genes["num_var"].sum() / 3e-4 < 1.3
    assert 0.1 < (genes["pval_gene"] < 0.2).mean() < 0.3
    assert len(result.trans_factors) < 35
    assert not (result.trans_factors["pval_genome"] < 0.01).any()


def test_a_broad_effect_survives_the_hidden_factors_and_those_of_prepare(log):
    random = np.random.default_rng(2)
    dosages, values = random.binomial(2, 0.3, (400, 300)), with_factors(random, 1000, 300)
    values[:200] += 6 / 300**0.5 * standard(dosages[7])
    components = np.linalg.svd(values, full_matrices=False)[2][:8]
    covariates = pd.DataFrame(components, [f"hidden_factor{k}" for k in range(8)])
    result = scan_apart(dosages, values, covariates=covariates, pval_threshold=1, normalize=False)
    own = result.trans.query("variant_id == '7'")
    z, is_target = (own["slope"] / own["slope_se"]).to_numpy(), numbers(own) < 200
    assert z[is_target].mean() == pytest.approx(6, abs=0.3)
    assert own["slope"][is_target].mean() == pytest.approx(
        6 / 300**0.5 / dosages[7].std(), rel=0.05
    )
    assert abs(z[~is_target].mean()) < 0.15
    assert z[~is_target].std() < 1.1
    assert result.trans_factors.query("is_lead")["variant_id"].tolist() == ["7"]
    assert (numbers(result.trans_loadings[:200]) < 200).mean() > 0.95
    assert (result.trans_loadings["loading"][:100] > 0).all()
    assert "would erase a broad effect" in log.text


@pytest.mark.parametrize("is_mediated", [False, True])
def test_a_broad_effect_does_not_spread_through_a_factor_to_other_genes(is_mediated):
    random = np.random.default_rng(5)
    dosages, values = random.binomial(2, 0.3, (20, 300)), with_factors(random, 600, 300)
    hidden = random.standard_normal(300)
    if is_mediated:
        values[:120] += random.normal(0, 1.5, (120, 1)) * (0.6 * standard(dosages[7]) + hidden)
    else:
        values += random.normal(1, 0.5, (600, 1)) * hidden
        values[:120] += 6 / 300**0.5 * standard(dosages[7])
    own = scan_apart(dosages, values, pval_threshold=1).trans.query("variant_id == '7'")
    z = (own["slope"] / own["slope_se"]).to_numpy()
    assert np.abs(z[:120]).mean() > 5
    assert abs(z[120:].mean()) < 0.3
    assert z[120:].std() < 1.1


@pytest.mark.parametrize("null_model", ["auto", "linear"])
def test_effects_too_weak_for_any_gene_are_found_together(null_model):
    random = np.random.default_rng(3)
    dosages, values = random.binomial(2, 0.3, (400, 300)), with_factors(random, 1500, 300)
    values[:100] += 2.3 / 300**0.5 * standard(dosages[7]) * random.choice([-1, 1], (100, 1))
    result = scan_apart(dosages, values, null_model=null_model)
    assert (result.trans_genes["qval"][:100] < 0.05).sum() <= 5
    assert result.trans_factors["variant_id"].tolist() == ["7"]
    assert result.trans_factors["pval_genome"].item() < 1e-6
    assert (numbers(result.trans_loadings) < 100).mean() > 0.4


def test_neither_cis_genes_nor_one_distant_gene_make_a_broad_effect():
    random = np.random.default_rng(4)
    dosages, values = random.binomial(2, 0.3, (400, 300)), with_factors(random, 300, 300)
    # Twenty cis genes share a factor with fifty distant ones, which the variant does not move.
    values[:70] += 1.5 * random.standard_normal(300)
    values[:20] += 2 * standard(dosages[7])
    values[200] += 1.5 * standard(dosages[9])
    result = scan_apart(dosages, values, near=20, pval_threshold=1e-6)
    planted = result.trans.query("variant_id in ['7', '9']")
    assert planted[["phenotype_id", "variant_id"]].to_numpy().tolist() == [["g0200", "9"]]
    assert result.trans_factors.empty
    assert result.trans_genes["status"].tolist() == ["no variants"] * 20 + ["ok"] * 280


def test_genes_that_cannot_be_tested_say_why_and_no_pair_is_a_valid_table(study, log):
    study.expression[0], study.expression[1, 3:] = 2, np.nan
    study.dosages[0] = 1
    result = scan(study, pval_threshold=1e-30)
    assert result.trans_genes["status"].tolist() == [
        "constant expression",
        "too few samples",
        "ok",
        "ok",
    ]
    assert result.trans_genes["qval"].notna().tolist() == [False, False, True, True]
    assert result.trans.empty
    assert {"af", "slope", "slope_se", "pval_nominal"} < set(result.trans)
    assert f"Pairs tested: {result.trans_genes['num_var'].sum()}; 0 pass" in log.text
    assert "1 dropped, constant" in log.text
    assert set(scan(study, window=10**7).trans_genes["status"][2:]) == {"no variants"}


@pytest.mark.parametrize(
    ("options", "error"), [({"pval_threshold": 0}, ValueError), ({"weights": True}, TypeError)]
)
def test_bad_options_are_named(study, options, error):
    with pytest.raises(error, match=next(iter(options))):
        scan(study, **options)


@pytest.fixture
def wide(tmp_path, monkeypatch):
    """Several tasks of several tiles, and a broad effect."""
    monkeypatch.setattr(trans_job, "_TILE_VARIANTS", 16)
    study = Study(tmp_path, p=120, n_genes=60, spacing=1_000_000)
    study.expression[:40] += 2 * study.dosages[110]
    return study


def trans(study, prefix, *options, kind="pgen"):
    return run(["trans", *study.command(kind, prefix)[1:], "--pval-threshold", "0.01", *options])


def assert_same_files(study, first, second):
    for name in TABLES:
        a, b = (pd.read_csv(study.folder / f"{x}.{name}", sep="\t") for x in (first, second))
        pd.testing.assert_frame_equal(a, b, rtol=1e-12)
        assert len(a)
    a, b = (pd.read_parquet(study.folder / f"{x}.trans.parquet") for x in (first, second))
    pd.testing.assert_frame_equal(a, b, check_exact=True)


def test_formats_orders_threads_and_chunks_give_one_result(wide):
    assert trans(wide, "one", "--threads", "1") == 0
    assert trans(wide, "two", "--threads", "3", kind="vcf") == 0
    assert_same_files(wide, "one", "two")
    for index in (1, 2):
        assert trans(wide, "three", "--chunk", f"{index}/2") == 0
    assert run(["merge", str(wide.folder / "three")]) == 0
    assert_same_files(wide, "one", "three")
    assert_same(scan(wide), scan(wide, wide.genotypes()[::-1].reset_index(drop=True)))


def test_a_stopped_run_resumes_beside_cis_and_shares_its_report(wide, monkeypatch, capsys):
    assert trans(wide, "one") == 0
    save, saved = Store.save, []

    def stop(store, task, part):
        if len(saved) == 2:
            raise KeyboardInterrupt
        saved.append(save(store, task, part))

    with monkeypatch.context() as patch:
        patch.setattr(Store, "save", stop)
        assert trans(wide, "two") == 130
    assert run([*wide.command(prefix="two"), "--no-models", "--no-finemap"]) == 0
    assert trans(wide, "two") == 0
    assert "Resuming: 2 regions" in capsys.readouterr().err
    assert_same_files(wide, "one", "two")
    for prefix, has_cis in [("one", False), ("two", True)]:
        assert run(["report", str(wide.folder / prefix)]) == 0
        page = (wide.folder / f"{prefix}.report.html").read_text()
        assert "Genes of rs110" in page
        assert ("eGenes at" in page) == has_cis
    # Read back plainly, the chromosomes are numbers.
    hits = pd.read_csv(wide.folder / "one.trans_factors.tsv.gz", sep="\t")
    ax = eqtl.plot.trans_factors(hits, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), -np.log10(hits["pval_nominal"]))


def test_dask_gives_the_same_tables(study):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, processes=False, dashboard_address="127.0.0.1:0", **local
    ) as cluster:
        there = scan(study, pval_threshold=0.1, scheduler=cluster.scheduler_address)
    assert_same(there, scan(study, pval_threshold=0.1))
