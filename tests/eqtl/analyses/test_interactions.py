"""`cis --interaction`: least squares' numbers, error rates, power, and hard inputs."""

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study, assert_same
from scipy import stats

from factorindex import eqtl
from factorindex.eqtl._analyses.interactions.ordinal import OrdinalModel
from factorindex.eqtl._commands.cli import run

COEFFICIENTS = ["b_g", "b_i", "b_gi", "b_g_se", "b_i_se", "b_gi_se", "pval_gi"]


def contexts(study, **columns):
    return pd.DataFrame(columns, study.samples)


def least_squares(y, dosage, terms, covariates):
    """Each term's coefficients and errors, as in COEFFICIENTS, and the joint p-value."""
    y, q = stats.norm.ppf(stats.rankdata(y) / (len(y) + 1)), len(terms)
    design = np.column_stack([dosage, *terms, *(dosage * terms), np.ones(len(y)), *covariates])
    inverse, free = np.linalg.pinv(design), len(y) - design.shape[1]
    b, products = inverse @ y, slice(1 + q, 1 + 2 * q)
    covariance = inverse @ inverse.T * np.sum((y - design @ b) ** 2) / free
    p = stats.f.sf(
        b[products] @ np.linalg.solve(covariance[products, products], b[products]) / q, q, free
    )
    places = [[0, 1 + k, 1 + q + k] for k in range(q)]
    return [[*b[each], *np.sqrt(np.diag(covariance))[each], p] for each in places]


def separate_genes(random, n, count, repeats=1):
    """Genes far apart, each with ten variants of its own. The first of those is returned too."""
    frequencies = random.uniform(0.1, 0.5, (10 * count, 1))
    dosages = random.binomial(2, frequencies, (10 * count, n // repeats)).repeat(repeats, axis=1)
    samples, starts = [f"s{i:03}" for i in range(n)], 3000 * np.arange(1, count + 1)
    pos = (starts[:, None] + np.arange(10)).ravel()
    genotypes = pd.DataFrame({"chrom": "1", "pos": pos}).join(
        pd.DataFrame(dosages, columns=samples)
    )
    genes = pd.DataFrame(dict(zip(BED, ["1", starts - 1, starts, starts.astype(str)], strict=True)))

    def scan(values, context, **options):
        return eqtl.map_cis(
            genotypes,
            genes.join(pd.DataFrame(values, columns=samples)),
            interaction=pd.DataFrame({"c": context}, samples),
            **{"window": 1000, "models": False, "finemap": False, "n_threads": 1, **options},
        )

    first = dosages[::10]
    return (first - first.mean(axis=1, keepdims=True)) / first.std(axis=1, keepdims=True), scan


@pytest.mark.parametrize("is_text", [False, True])
def test_the_linear_model_gives_least_squares(study, is_text):
    random = np.random.default_rng(1)
    context = (
        random.choice(["a", "b", "c"], 80) if is_text else 2000 + 9 * random.exponential(size=80)
    )
    terms = np.array([context == "b", context == "c"], float) if is_text else context[None]
    study.expression[1, :7] = np.nan
    result = study.scan(interaction=contexts(study, c=context), null_model="linear", nominal=True)
    pairs = result.interaction_nominal
    assert pairs.groupby("phenotype_id").size().min() > 30
    for row in pairs[::7].to_dict("records"):
        y, dosage = (
            study.expression[int(row["phenotype_id"][1:])],
            study.dosages[int(row["variant_id"][2:])],
        )
        used = ~np.isnan(y)
        wanted = least_squares(
            y[used], dosage[used], terms[:, used], study.covariates.to_numpy()[:, used]
        )
        place = "bc".index(row["level"]) if is_text else 0
        np.testing.assert_allclose([row[name] for name in COEFFICIENTS], wanted[place], rtol=1e-5)
        assert row["n"] == used.sum()
    leads = study.scan(interaction=contexts(study, c=context), null_model="linear").interactions
    pd.testing.assert_frame_equal(leads, result.interactions)
    both = leads.merge(pairs, on=["phenotype_id", "variant_id"])
    assert len(both) == 4
    np.testing.assert_allclose(both["b_gi_x"], both["b_gi_y"], rtol=1e-12)


@pytest.mark.parametrize("spread", ["context", "genotype"])
def test_a_main_effect_and_unequal_spread_make_no_interaction(spread):
    random = np.random.default_rng(2)
    causal, scan = separate_genes(random, 300, 200)
    context = random.exponential(size=300)
    deviations = np.sqrt(context) if spread == "context" else np.exp(0.4 * causal)
    values = 0.65 * causal + 0.5 * context + deviations * random.standard_normal(causal.shape)
    result = scan(np.exp(values), context, nominal=True)
    pairs = result.interaction_nominal
    z, is_causal = pairs["b_gi"] / pairs["b_gi_se"], pairs["start_distance"] == 0
    assert abs(z[is_causal].mean()) < 0.3
    assert z[is_causal].std() < 1.2
    assert 0.9 < z[~is_causal].std() < 1.07
    assert (result.interactions["pval_gene"] < 0.05).mean() < 0.09
    plain = scan(np.exp(values), context, nominal=True, null_model="linear").interaction_nominal
    assert (plain["pval_gi"][is_causal] < 0.05).mean() > 0.12


def test_a_floor_of_zeros_makes_no_interaction():
    random = np.random.default_rng(9)
    causal, scan = separate_genes(random, 300, 60)
    context = random.exponential(size=300)
    values = np.maximum(0.65 * causal + 0.6 * context + random.standard_normal(causal.shape), 0.8)
    assert (scan(values, context).interactions["pval_gene"] < 0.05).mean() < 0.1
    plain = scan(values, context, nominal=True, null_model="linear").interaction_nominal
    assert (plain.query("start_distance == 0")["pval_gi"] < 0.05).mean() > 0.15


@pytest.mark.parametrize("kind", ["floor", "dropouts", "counts", "skewed"])
def test_strong_main_effects_make_no_interaction_on_any_scale(kind):
    random = np.random.default_rng(10)
    causal, scan = separate_genes(random, 300, 100)
    context, noise = random.exponential(size=300), random.standard_normal(causal.shape)
    means = 0.65 * causal + 0.45 * context
    uneven = means + np.sqrt(context) * noise
    values = {
        "floor": np.maximum(uneven, np.quantile(uneven, 0.7)),
        "dropouts": np.exp(means + noise) * (random.random(causal.shape) < 0.5),
        "counts": random.poisson(np.exp(means + 0.3 * noise)),
        "skewed": means + 0.7 * random.gamma(2, size=causal.shape),
    }[kind]
    pairs = scan(values, context, nominal=True).interaction_nominal
    z, is_causal = pairs["b_gi"] / pairs["b_gi_se"], pairs["start_distance"] == 0
    assert np.mean(z[is_causal] ** 2) < 1.4
    assert 0.85 < z[~is_causal].std() < 1.07


def test_an_interaction_under_a_floor_is_found_with_its_size():
    random = np.random.default_rng(11)
    causal, scan = separate_genes(random, 400, 20)
    context = random.standard_normal(400)
    unseen = 0.35 * causal * context + random.standard_normal(causal.shape)
    values = np.maximum(unseen, 0.5)
    values[:, :9] = np.nan
    leads = scan(values, context).interactions
    assert (leads["qval"] < 0.05).sum() >= 17
    per_allele = 0.35 * np.ptp(causal, axis=1) / 2 / unseen.std()
    # One step from the null falls short of an effect as large as this.
    assert 0.7 < np.median(leads["b_gi"] / per_allele) < 1.1
    own = scan(1e200 * values, context, normalize=False).interactions
    np.testing.assert_allclose(own["pval_gi"], leads["pval_gi"], rtol=1e-6)
    np.testing.assert_allclose(own["b_gi"] / 1e200, leads["b_gi"] * np.nanstd(values, axis=1))


def test_the_ordinal_model_has_the_derivatives_of_its_chances():
    random = np.random.default_rng(12)
    model = OrdinalModel(random.integers(0, 4, 50), *random.standard_normal((2, 2, 50)))
    point = np.array([0.5, -0.3, 0.4, 0.2, -0.6, 0.1, 0.9, 0.3, 0.2])
    state, steps = model.at(point), 1e-6 * np.eye(len(point))
    ends = [(model.at(point + step), model.at(point - step)) for step in steps]
    moves = np.array([up.chances - down.chances for up, down in ends]) / 2e-6
    scores, information, _ = model.derivatives(state)
    np.testing.assert_allclose(state.chances.sum(axis=0), 1)
    slopes = [(up.likelihood - down.likelihood) / 2e-6 for up, down in ends]
    np.testing.assert_allclose(scores, slopes, atol=1e-5)
    wanted = np.einsum("aki,bki->ab", moves, moves / state.chances)
    np.testing.assert_allclose(information, wanted, atol=1e-5)


def test_a_planted_interaction_is_found_with_its_size():
    random = np.random.default_rng(3)
    causal, scan = separate_genes(random, 300, 20)
    context = random.standard_normal(300)
    values = 0.5 * causal + random.standard_normal(causal.shape)
    values[::2] += 0.4 * causal[::2] * context
    result = scan(values, context, normalize=False)
    found, plain = result.interactions, scan(values, context, normalize=False, null_model="linear")
    assert (found["qval"][::2] < 0.01).all()
    assert (found["start_distance"][::2] == 0).all()
    assert (found["qval"][1::2] < 0.05).sum() <= 1
    np.testing.assert_allclose(
        found[COEFFICIENTS[:6]][::2], plain.interactions[COEFFICIENTS[:6]][::2], atol=0.12
    )
    slopes = result.interaction_slopes.query("phenotype_id == '3000'")
    assert slopes["n"].tolist() == [75] * 4
    assert slopes["slope"].iloc[-1] > slopes["slope"].iloc[0] + 0.5
    assert (scan(values, context).interactions["qval"][::2] < 0.01).all()


@pytest.mark.parametrize(("floor", "found"), [(-np.inf, 9), (-0.3, 4)])
def test_cell_types_of_the_same_donors_get_one_calibrated_test(floor, found):
    random = np.random.default_rng(4)
    causal, scan = separate_genes(random, 300, 120, repeats=3)
    # The first two types are much more alike than the third.
    root = np.linalg.cholesky([[1, 0.9, 0.3], [0.9, 1, 0.3], [0.3, 0.3, 1]])
    values = (random.standard_normal((120, 100, 3)) @ root.T).reshape(120, 300) + 0.6 * causal
    values[:10] += 0.8 * causal[:10] * np.tile([0, 0, 1], 100)
    donors = {f"s{i:03}": f"d{i // 3}" for i in range(300)}
    types = np.tile(["CD4", "CD8", "Mono"], 100)
    result = scan(np.maximum(values, floor), types, donors=donors, nominal=True)
    leads, pairs = result.interactions, result.interaction_nominal
    assert (leads["qval"][:10] < 0.05).sum() >= found
    assert set(leads["reference_level"]) == {"cd4"}
    null = pairs["pval_gi"][pairs["phenotype_id"].isin(leads["phenotype_id"][10:])]
    assert 0.025 < (null < 0.05).mean() < 0.07
    assert (null < 0.005).mean() < 0.012


def test_one_outlier_with_a_rare_allele_makes_no_interaction(tmp_path):
    study = Study(tmp_path, n=200)
    context = np.random.default_rng(5).lognormal(size=200)
    order = np.argsort(context)
    study.dosages[20:22] = 0
    study.dosages[20, order[-3:]] = 1
    study.dosages[21, order[::-9]] = 1
    study.expression[1, order[-1]] = 50
    pairs = study.scan(interaction=contexts(study, c=context), nominal=True).interaction_nominal
    pairs = pairs.query("phenotype_id == 'g1'").set_index("variant_id")
    assert "rs20" not in pairs.index
    assert pairs["pval_gi"]["rs21"] > 1e-3


def test_a_variant_that_is_constant_in_a_level_is_skipped_and_counted(study, log):
    context = np.repeat(["x", "y"], 40)
    study.dosages[10, :40], study.dosages[11, 40:] = 0, 1
    study.expression[3] = 1
    result = study.scan(interaction=contexts(study, c=context), nominal=True)
    assert not result.interaction_nominal["variant_id"].isin(["rs10", "rs11"]).any()
    assert result.interactions["status"].tolist() == ["ok"] * 3 + ["constant expression"]
    assert f"{180 - len(result.interaction_nominal)} pairs skipped" in log.text


def test_a_level_that_a_gene_lacks_is_left_out_of_its_test(study):
    study.expression[0, :20] = np.nan
    context = np.repeat(["a", "b", "c"], [20, 30, 30])
    leads = study.scan(interaction=contexts(study, c=context)).interactions
    assert leads["reference_level"].tolist() == ["b", "a", "a", "a"]
    assert leads["pval_gene"].notna().all()


@pytest.mark.parametrize("null_model", ["auto", "linear"])
def test_a_context_that_repeats_a_covariate_is_fitted_once(study, null_model):
    age = study.covariates.loc["age"]
    options = {"interaction": contexts(study, months=12 * age + 600), "null_model": null_model}
    apart = study.scan(covariates=study.covariates.drop("age"), **options).interactions
    pd.testing.assert_frame_equal(study.scan(**options).interactions, apart, rtol=1e-5)


@pytest.mark.parametrize("null_model", ["auto", "linear"])
def test_units_change_only_the_coefficients(study, null_model):
    context = contexts(study, c=np.random.default_rng(8).random(80))
    usual = study.scan(interaction=context, normalize=False, null_model=null_model).interactions
    study.expression *= 1e200
    large = study.scan(interaction=context * 1e100, normalize=False, null_model=null_model)
    ratios = (
        large.interactions[["b_g", "b_gi_se", "pval_gene"]] / usual[["b_g", "b_gi_se", "pval_gene"]]
    )
    np.testing.assert_allclose(ratios, np.tile([1e200, 1e100, 1], (4, 1)), rtol=1e-5)


def test_a_sample_with_no_context_is_dropped(study, log):
    context = contexts(study, c=np.random.default_rng(6).standard_normal(80))
    fewer = study.scan(interaction=context[5:])
    context.iloc[:5] = np.nan
    assert_same(study.scan(interaction=context), fewer)
    assert "missing value of the context 'c': 5" in log.text


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5] * 80, "the same in every sample"),
        (["a"] * 80, "the same in every sample"),
        ([0] * 78 + [1] * 2, "only 2 of the samples apart"),
        (["a", "b"] * 39 + ["c"] * 2, "2 samples at the level 'c'"),
        ([np.nan] * 80, "contexts is empty"),
    ],
)
def test_a_context_that_cannot_be_tested_gets_a_message(study, values, message):
    with pytest.raises(ValueError, match=message):
        study.scan(interaction=contexts(study, c=values))


def test_a_name_or_a_square_matrix_is_no_context(study):
    with pytest.raises(FileNotFoundError, match="values of each context"):
        study.scan(interaction="age")
    square = pd.DataFrame(np.eye(80), study.samples, study.samples)
    with pytest.raises(ValueError, match="both"):
        study.scan(interaction=study.save("square.txt", square.to_csv(sep="\t")))


def test_layouts_threads_and_chunks_give_one_table(study):
    random = np.random.default_rng(7)
    table = contexts(study, dose=random.random(80).round(3), NA=random.choice(["x", "<y>"], 80))
    table = table.rename(columns={"NA": "$kind"})
    across = study.save("across.txt", table[::-1].T.to_csv(sep="\t", index_label="id"))
    down = study.save("down.txt", table.to_csv(index_label="id"))
    start = ["--nominal", "--quiet", "--interaction"]
    assert run([*study.command(prefix="one"), *start, str(across), "--threads", "1"]) == 0
    for chunk in ("1/2", "2/2"):
        assert run([*study.command(prefix="two"), *start, str(down), "--chunk", chunk]) == 0
    assert run(["merge", str(study.folder / "two")]) == 0
    for name in ("interactions.tsv.gz", "interaction_slopes.tsv.gz"):
        assert (study.folder / f"one.{name}").read_bytes() == (
            study.folder / f"two.{name}"
        ).read_bytes()
    assert run(["report", str(study.folder / "two")]) == 0
    assert "Interactions with $kind" in (study.folder / "two.report.html").read_text()

    bare = study.save("bare.txt", table["dose"].to_csv(sep="\t", header=False))
    first, second = (study.scan(interaction=x).interactions for x in (bare, table[["dose"]]))
    pd.testing.assert_frame_equal(
        first.drop(columns="context"), second.drop(columns="context"), rtol=1e-6
    )
