"""Expression and covariates: hard cases, and tables as people and programs save them."""

import csv
import gzip
import re

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study, assert_same, pair, statistics
from hypothesis import given, settings
from hypothesis import strategies as st

from factorindex.eqtl._inputs.covariates import read_covariates
from factorindex.eqtl._inputs.phenotypes import read_phenotypes


def lines(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "commas": lambda text: text.replace("\t", ","),
    "spaces": lambda text: text.replace("\t", "  "),
    "comma and space": lambda text: text.replace("\t", ", "),
    "continental": lambda text: text.replace("\t", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(".", ","),
    "tabs then spaces": lines(
        lambda x: x if "s001" in x else x.replace("\t", " ").replace(" ", "\t", 1)
    ),
    "quoted": lines(lambda line: " ".join(f'"{cell}"' for cell in line.split("\t"))),
    "empty columns": lines(lambda line: line + "\t\t"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\t\t\n", 2) + "\n\n",
    "title": lambda text: "Table 1, as sent in May\n\n" + text,
    "padded title": lambda text: "Table 1" + "," * 83 + "\n" + text.replace("\t", ","),
    "comments": lambda text: "## made by hand\n" + text + "# end of table\n",
    "upper case": lambda text: text.replace("s0", "S0"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_tables_give_the_same_result(study, way):
    phenotypes = study.save("genes.txt", SAVED[way](study.bed_text()))
    covariates = study.save("covariates.txt", SAVED[way](study.covariate_text()))
    assert_same(study.scan(), study.scan(None, phenotypes, covariates))


def test_tables_as_r_writes_them(study):
    study.genes.loc[0, ["start", "end"]] = 99_999, 100_000
    bed = study.phenotypes().rename(columns={"chr": "X.chr"})
    for options in ({"sep": " ", "index_label": False}, {"sep": ",", "index_label": ""}):
        options |= {"quoting": csv.QUOTE_NONNUMERIC}
        phenotypes = study.save("genes.txt", bed.to_csv(**options).replace("100000", "1e+05"))
        covariates = study.save("covariates.txt", study.covariates.to_csv(**options))
        assert_same(study.scan(), study.scan(None, phenotypes, covariates))


def test_both_bed_layouts_and_parquet(study):
    six = study.phenotypes()
    six.insert(4, "length", 1049)
    six.insert(5, "sense", list("+-+-"))
    six.to_parquet(study.folder / "six.bed.parquet")
    study.phenotypes().set_index("phenotype_id").to_parquet(study.folder / "four.parquet")
    text = study.save("six.bed", six.to_csv(sep="\t", index=False))
    for source in (six, text, study.folder / "six.bed.parquet", study.folder / "four.parquet"):
        assert_same(study.scan(), study.scan(None, source))


def test_named_columns_may_stand_anywhere_among_others(study):
    bed = study.phenotypes().assign(remarks="checked")
    bed = bed[bed.columns[::-1]]
    for source in (bed, study.save("genes.csv", bed.to_csv(index=False))):
        assert_same(study.scan(), study.scan(None, source))
    with pytest.raises(ValueError, match="row 0: 'checked' under 's001' is not a number"):
        study.scan(None, bed.assign(s001="checked"))


def test_covariate_labels_may_stand_anywhere(study):
    down = study.covariates.T.assign(donor=study.samples).reset_index(drop=True)
    across = study.covariates.assign(remarks="checked").reset_index().iloc[:, ::-1]
    for text in (down.to_csv(), across.to_csv(index=False), study.covariates.to_csv(index=False)):
        assert_same(study.scan(), study.scan(None, None, study.save("c.csv", text)))


def test_covariates_with_the_samples_down_the_side(study):
    table = study.covariates.T.rename_axis("IID").reset_index()
    plink = study.save(
        "plink.txt", "#" + table.assign(FID=0)[["FID", *table]].to_csv(sep=" ", index=False)
    )
    for source in (
        study.covariates.T,
        table,
        plink,
        study.save("c.csv", table.to_csv(index=False)),
    ):
        assert_same(study.scan(), study.scan(None, None, source))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: re.sub(r"\d\.\d+", "1,234", text, count=1), "line 2: the comma in '.?1,234'"),
        (lambda text: re.sub(r"-?\d\.\d+", "#DIV/0!", text, count=1), "'#DIV/0!' under 's000'"),
        (lambda text: text[:-200], "line 5: .* cells, where the header has 84"),
        (lambda text: gzip.compress(text.encode())[:-9], r"genes\.txt is damaged or cut short"),
        (lambda text: text.replace("g2", "g\xe9").encode("cp1252"), "line 4: this is not UTF-8"),
        (lambda text: text.replace("g2", "g1"), "gene 'g1' appears more than once"),
        (lambda text: text.replace("s002", "s001"), "sample 's001' appears more than once"),
        (lambda text: text.replace("30999", "31001"), "line 2: start '31001' and end '31000'"),
        (lambda text: text.partition("\n")[2], "has no header"),
        (lambda text: "", "found no table"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(study, change, message):
    with pytest.raises(ValueError, match=message):
        study.scan(None, study.save("genes.txt", change(study.bed_text())))


@pytest.mark.parametrize("kind", ["vcf", "pgen"])
def test_samples_are_matched_by_id_as_text(tmp_path, kind, log):
    study = Study(tmp_path)
    study.samples = [f"{i:03}" for i in range(80)]
    study.covariates.columns = study.samples
    shared = study.samples[5:70]
    expected = study.scan(None, study.phenotypes()[BED + shared])
    assert statistics(expected.genes.iloc[0]) == pytest.approx(
        study.oracle(0, study.dosages[7], slice(5, 70))
    )
    bed = study.phenotypes()[BED + study.samples[:4:-1]].to_csv(sep="\t", index=False)
    covariates = study.covariates[study.samples[:70]].sample(frac=1, axis=1, random_state=0)
    order = np.random.default_rng(0).permutation(80)
    study.samples, study.dosages = [study.samples[i] for i in order], study.dosages[:, order]
    files = study.write(kind), study.save("b.bed", bed), study.save("c.csv", covariates.to_csv())
    assert_same(expected, study.scan(*files))
    assert re.search(r"b\.bed: 75\n.* 10 dropped, not in every input: '070'", log.text)
    assert "Samples used: 65" in log.text


def test_no_shared_sample_shows_ids_from_each_side(study):
    bed = study.phenotypes().rename(columns=lambda name: name.replace("s0", "donor"))
    with pytest.raises(ValueError, match=r"genotypes has 's000'.*phenotypes has 'donor00'"):
        study.scan(None, bed)


@pytest.mark.parametrize(("own", "changed"), [("007", "7"), ("7", "X7"), ("GTEX-1", "GTEX.1")])
def test_an_id_that_r_or_a_spreadsheet_changed_is_not_dropped(study, own, changed):
    genotypes = study.genotypes().rename(columns={"s000": own})
    with pytest.raises(ValueError, match=f"'{changed}' where genotypes has '{own}'"):
        study.scan(genotypes, study.phenotypes().rename(columns={"s000": changed}))


def test_genes_that_cannot_be_tested_say_so_and_stay_out_of_the_fdr(tmp_path, log):
    study = Study(tmp_path, n_genes=8)
    study.expression[2] = 3
    study.expression[3, 0] = np.inf
    study.expression[4, 6:] = np.nan
    study.expression[5] = 2 * study.covariates.loc["age"] + 1
    study.genes.loc[6, ["start", "end"]] = 9_000_000
    study.genes.loc[7, "chr"] = "Y"
    genes = study.scan(normalize=False, nominal=True, weights=True, models=True).genes
    assert genes["status"].tolist() == [
        *["ok", "ok", "constant expression", "infinite expression", "too few samples"],
        *["explained by the covariates", "no variants", "no variants"],
    ]
    assert genes["qval"][:2].tolist() == [2 * genes["pval_gene"][0], genes["pval_gene"][1]]
    assert genes["qval"][2:].isna().all()
    assert "Genes tested: 2 of 8" in log.text
    assert "No gene on chromosome 'Y' has a variant" in log.text


def test_a_gene_with_one_variant_is_tested(study):
    genes = study.scan(window=0, models=True, weights=True).genes
    assert genes["num_var"].eq(1).all()
    assert genes["model"][0] == "ok"
    np.testing.assert_allclose(np.log(genes["pval_gene"]), np.log(genes["pval_nominal"]), 0.15, 0.2)


def test_a_gene_with_na_uses_its_other_samples(study):
    study.expression[0, :9] = np.nan
    study.dosages[0] = np.arange(80) < 9
    result = study.scan(None, study.save("genes.bed", study.bed_text()), nominal=True)
    assert result.genes["n"].tolist() == [71, 80, 80, 80]
    assert result.genes["num_var"].tolist() == [59, 60, 60, 60]
    assert result.nominal["phenotype_id"].is_monotonic_increasing
    expected = study.oracle(0, study.dosages[9], slice(9, None))
    assert statistics(pair(result, "g0", "rs9")) == pytest.approx(expected)


def test_an_almost_exact_fit_has_a_finite_log_p(tmp_path):
    study = Study(tmp_path, n=400)
    study.expression[0] = study.dosages[7] + 1e-9 * study.expression[1]
    gene = study.scan(normalize=False, models=True, weights=True).genes.iloc[0]
    assert -np.inf < gene["log10_pval_nominal"] < -1000
    assert 0 < gene["pval_nominal"] <= gene["pval_gene"] < 1e-50
    assert gene["slope"] == pytest.approx(1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_units_of_expression_scale_only_slopes_and_weights(study, unit):
    before = study.scan(normalize=False, weights=True)
    study.expression *= unit
    after = study.scan(normalize=False, weights=True)
    np.testing.assert_allclose(after.genes["slope"], unit * before.genes["slope"])
    np.testing.assert_allclose(after.weights["weight"], unit * before.weights["weight"], 1e-4)
    np.testing.assert_allclose(after.genes["pval_gene"], before.genes["pval_gene"])


def test_redundant_and_text_covariates_count_by_rank(study, log):
    site = np.arange(80) % 3
    dummies = 1.0 * (site == np.arange(3)[:, None])
    expected = study.oracle(0, study.dosages[7], covariates=np.r_[study.covariates, dummies[1:]])
    text = study.covariates.astype(object)
    text.loc["site"] = np.array(["2_1", "Oslo", "New York"])[site]
    full = pd.concat([study.covariates] * 2 + [pd.DataFrame(dummies, list("abc"), study.samples)])
    full.loc["one"] = 1
    declared = study.covariates.T.assign(site=pd.Categorical(site))
    for source in (text, study.save("c.txt", text.to_csv(sep="\t")), full, declared):
        assert statistics(study.scan(None, None, source).genes.iloc[0]) == pytest.approx(expected)
    assert "implied by the others: 'age', 'c', 'one', 'pc'" in log.text
    assert_same(study.scan(None, None, full), study.scan(None, None, full[::-1]))


@pytest.mark.parametrize("cell", ["NA", "nan", "", ".", "#N/A"])
def test_a_missing_covariate_drops_the_sample_not_the_covariate(study, cell, log):
    text = re.sub(r"age\t[^\t]+", f"age\t{cell}", study.covariate_text())
    gene = study.scan(None, None, study.save("c.txt", text)).genes.iloc[0]
    assert statistics(gene) == pytest.approx(study.oracle(0, study.dosages[7], slice(1, None)))
    assert "missing value of the covariate 'age': 1 ('s000')" in log.text


def test_covariates_that_cannot_be_used_are_named(study):
    for value, message in [
        ("4O", "'age' holds numbers, but '4O' for sample 's000'"),
        ("inf", "inf"),
    ]:
        text = re.sub(r"age\t[^\t]+", f"age\t{value}", study.covariate_text())
        with pytest.raises(ValueError, match=message):
            study.scan(None, None, study.save("c.txt", text))
    many = pd.DataFrame(np.random.default_rng(0).random((78, 80)), columns=study.samples)
    with pytest.raises(ValueError, match="78 independent covariates need at least 84"):
        study.scan(None, None, many)
    with pytest.raises(ValueError, match="2,028 columns once text is dummy-coded, above the limit"):
        study.scan(None, None, pd.concat([many] * 26))
    study.covariates.loc["age"] = np.nan
    with pytest.raises(ValueError, match="'age' is missing in every sample"):
        study.scan()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.floats(-1e300, 1e300), min_size=4, max_size=4), min_size=1, max_size=6),
    st.sampled_from("\t,; "),
    st.booleans(),
)
def test_any_numbers_survive_saving(tmp_path_factory, rows, separator, transposed):
    frame = pd.DataFrame(rows, [f"c{i}" for i in range(len(rows))], list("abcd"))
    path = tmp_path_factory.mktemp("table") / "covariates.txt"
    (frame.T if transposed else frame).to_csv(path, sep=separator, index_label="id")
    table = read_covariates(path, list("abcd"))
    assert table.samples == list("abcd")
    assert [covariate.values.tolist() for covariate in table.covariates] == rows


def test_a_sample_is_not_taken_for_a_missing_id_column(tmp_path):
    (path := tmp_path / "genes.bed").write_text("#chr start end s1 s2 s3\n1 9 10 5.25 1.5 2.5\n")
    with pytest.raises(ValueError, match=r"'s1', holds 5\.25 where a gene's ID"):
        read_phenotypes(path)
    path.write_text("#chr from end s1 id s2\n1 9 10 5.25 g 2.5\n")
    with pytest.raises(ValueError, match=r"'s1', holds 5\.25 where a gene's ID"):
        read_phenotypes(path)
