"""Which cells of a table are the samples, which are missing, and whose IDs they are."""

import numpy as np
import pandas as pd
import pytest
from eqtl.study import BED, Study, statistics

from factorindex.eqtl._inputs import maps
from factorindex.eqtl._inputs.batches import make_batches
from factorindex.eqtl._inputs.cohort import match_samples
from factorindex.eqtl._inputs.covariates import read_covariates
from factorindex.eqtl._inputs.genotypes import Region, open_genotypes
from factorindex.eqtl._inputs.phenotypes import read_phenotypes
from factorindex.eqtl._inputs.samples import Roster

NAMED, NUMBERED = ["a1", "b2", "c3", "d4"], ["1", "2", "3", "4"]
AGE, PC = [30, 41, 52, 63], [0.5, -1.5, 2.5, 0.25]


def read(tmp_path, text, ids, **options):
    """The values under each name, in the order of `ids`. A slash ends a line."""
    (path := tmp_path / "table.txt").write_text(text.replace("/", "\n") + "\n")
    return {
        x.name: [x.levels[int(k)] for k in x.values] if x.levels else x.values.tolist()
        for x in read_covariates(path, ids, **options).of(ids)
    }


@pytest.mark.parametrize(
    ("text", "ids", "expected"),
    [
        ('"","sample_id","age"/"1",4,63/"2",1,30/"3",3,52/"4",2,41', NUMBERED, {"age": AGE}),
        ("sample age/1 4 63/2 1 30/3 3 52/4 2 41", NUMBERED, {"age": AGE}),
        (",Unnamed: 0,IID,age/0,1,4,63/1,2,1,30/2,3,3,52/3,4,2,41", NUMBERED, {"age": AGE}),
        ("age/4 63/1 30/3 52/2 41", NUMBERED, {"age": AGE}),
        (
            "id 4 3 2 1/age 63 52 41 30/litter 2 1 1 3",
            NUMBERED,
            {"age": AGE, "litter": [3, 1, 1, 2]},
        ),
        (",0,1/a1,30,.5/b2,41,-1.5/c3,52,2.5/d4,63,.25", NAMED, {"0": AGE, "1": PC}),
        ("x9 x9 1/a1 a1 .5/b2 b2 -1.5/c3 c3 2.5/d4 d4 .25", NAMED, {"covariate1": PC}),
        ("a1 a1 .5/a1 b2 -1.5/c3 c3 2.5/c3 d4 .25", NAMED, {"covariate1": PC}),
        ("7 a1 .5/7 b2 -1.5/8 c3 2.5/8 d4 .25", NAMED, {"covariate1": PC}),
        ("#FID IID SID PC1/7 a1 0 .5/7 b2 0 -1.5/8 c3 0 2.5/8 d4 1 .25", NAMED, {"PC1": PC}),
        ("a1 30/b2 41/c3 52/d4 63", NAMED, {"covariate1": AGE}),
        ("a1 b2 c3 d4/30 41 52 63", NAMED, {"covariate1": AGE}),
        ("a1 T/b2 B/c3 T/d4 B", NAMED, {"covariate1": list("tbtb")}),
        ("who type/a1 T/b2 B/c3 T/d4 B", NAMED, {"type": list("tbtb")}),
        ("V1 V2 V3 V4/IID a1 b2 c3 d4/age 30 41 52 63", NAMED, {"age": AGE}),
        ("# id a1 b2 c3 d4/age 30 41 52 63", NAMED, {"age": AGE}),
        ("id,a1,b2,c3,d4/# cells,30,41,52,63/# checked in May", NAMED, {"# cells": AGE}),
        (
            "id,a1,b2,c3,d4/## reads,30,41,52,63/#type,T,B,T,B",
            NAMED,
            {"## reads": AGE, "#type": list("tbtb")},
        ),
        (
            "Sites of the study/id,site/a1,New York/b2,New\xa0York/c3,new  york./d4,San Jose\u200b",
            NAMED,
            {"site": ["new york"] * 3 + ["san jose"]},
        ),
        ('id,"age/in years"/a1,30/b2,41/c3,52/d4,63', NAMED, {"age in years": AGE}),
        (
            "| id | age |/|---|---|/| a1 | 30 |/| b2 | 41 |/| c3 | 52 |/| d4 | 63 |",
            NAMED,
            {"age": AGE},
        ),
        ("id day/a1 -9/b2 -3/c3 0/d4 4", NAMED, {"day": [-9, -3, 0, 4]}),
    ],
)
def test_layouts(tmp_path, text, ids, expected):
    assert read(tmp_path, text, ids) == expected


@pytest.mark.parametrize(
    ("text", "ids", "message"),
    [
        ("id,sample,age/1,4,63/2,1,30/3,3,52/4,2,41", NUMBERED, "each of 'id', 'sample' could"),
        (",mouse,age/1,4,63/2,1,30/3,3,52/4,2,41", NUMBERED, "each of 'column 1', 'mouse' could"),
        (",sample,age/1,m4,63/2,m1,30/3,m3,52/4,m2,41", NUMBERED, "lacks the sample '1'"),
        ("id a1 b2 c3 d4/a1 1 0 0 0/b2 0 1 0 0/c3 0 0 1 0/d4 0 0 0 1", NAMED, "matrix of kinship"),
        ("id age/a1 -9/b2 41/c3 52/d4 63", NAMED, "is -9 for sample 'a1'.* write NA"),
        ("id a1 b2 c3 d4/# cells 30 41 52 63/age 1 2 3 4/pc 1 2 3 4", NAMED, "line 2: 6 cells"),
        (
            "id a1 b2 d4/age 30 41 52 63/pc 1 2 3 4",
            NAMED,
            "line 2: 5 cells, where the header has 4",
        ),
        (
            "id,age/a1,30,7/b2,41,8/c3,52,9/d4,63,1",
            NAMED,
            "line 2: 3 cells, where the header has 2",
        ),
        ("age 30 41 52 63/id a1 b2 c3 d4/pc 1 2 3 4", NAMED, "line 1: this row stands above"),
        ("id age/a1 30/b2/c3 52/d4 63", NAMED, "line 3: 1 cells"),
        ("id age/e5 30/f6 41", NAMED, "genotypes have 'a1'.* 'id', 'e5', 'f6' in its first column"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, ids, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, ids)


def test_a_name_in_place_of_a_file_says_what_was_wanted():
    with pytest.raises(FileNotFoundError, match=r"no file 'age'; .* values of each context"):
        read_covariates("age", NAMED, "context")


def test_a_series_is_one_variable():
    (context,) = read_covariates(pd.Series(PC[::-1], NAMED[::-1]), NAMED, "context").of(NAMED)
    assert (context.name, context.values.tolist()) == ("context", PC)


def test_quantities_with_a_unit_are_not_levels(study):
    table = study.covariates.T.assign(age=[f"{20 + i % 30} y" for i in range(80)])
    with pytest.raises(ValueError, match="'age' is text with 30 different values, such as '20 y'"):
        read_covariates(table, study.samples)


@pytest.mark.parametrize("header", ["FID IID age pc\n", "#FID IID age pc\n", ""])
def test_minus_9_is_missing_in_plinks_tables(study, header):
    table = study.covariates.T.copy()
    table.iloc[:2, 0] = -9
    text = table.set_index([table.index, table.index]).to_csv(sep=" ", header=False)
    gene = study.scan(None, None, study.save("c.eigenvec", header + text)).genes.iloc[0]
    assert gene["n"] == 78
    assert statistics(gene) == pytest.approx(study.oracle(0, study.dosages[7], slice(2, None)))


def test_a_covariate_that_looks_like_a_comment_is_adjusted_for(study):
    study.covariates.index = ["# cells", "pc"]
    gene = study.scan(None, None, study.save("c.txt", study.covariate_text())).genes.iloc[0]
    assert statistics(gene) == pytest.approx(study.oracle(0, study.dosages[7]))


@pytest.mark.parametrize(
    ("genotyped", "ids"),
    [
        (["a1", "b2"], ["B2", "A1"]),
        (["0_a1", "b2_b2"], ["b2", "a1"]),
        (["a1", "b2"], ["b2_b2", "0_a1"]),
        (["fam_a1", "kin_b2"], ["b2", "a1"]),
        (["a1", "b2"], ["/data/b2.sorted.bam", "a1.Aligned.out.bam"]),
        (["a1", "Zoe\u0308"], ["Zoë", "a1"]),
    ],
)
def test_ids_that_are_surely_the_same_are_matched(genotyped, ids):
    assert Roster(genotyped).find(ids, "table").tolist() == [1, 0]


@pytest.mark.parametrize(
    ("own", "changed"),
    [
        ("1.10", "1.1"),
        ("12", "12.0"),
        ("3E5", "300000"),
        ("123456789012", "1.23457E+11"),
        ("MAR1", "1-Mar"),
        ("3-1", "01/03/2024"),
        ("GTEX-1", "gtex_1"),
        ("007", "'007"),
        ("HG01", "HG01_rep1"),
        ("other", "kept.1"),
    ],
)
def test_an_id_that_a_tool_has_rewritten_is_never_just_dropped(own, changed):
    with pytest.raises(ValueError, match=r"table has the sample") as raised:
        Roster(["kept", own]).find(["kept", changed], "table")
    assert repr(changed) in str(raised.value)


def test_losing_most_samples_of_every_input_is_an_error(study, log):
    renamed = {name: f"rna-{i}" for i, name in enumerate(study.samples[20:])}
    with pytest.raises(ValueError, match=r"only 20 samples are in every input.* 60 of phenotypes"):
        study.scan(None, study.phenotypes().rename(columns=renamed))
    assert study.scan(None, study.phenotypes()[BED + study.samples[:20]]).genes["n"][0] == 20


def test_any_list_of_ids_is_matched_to_the_cohort(study):
    cohort = match_samples([("genotypes", study.samples[::-1]), ("genes", study.samples[:10])])
    assert cohort.places([f"0_{x}" for x in study.samples[::-1]]).tolist() == [*range(79, 69, -1)]
    with pytest.raises(ValueError, match="kin lacks 1 of the 10 samples: 's000'"):
        cohort.places(study.samples[1:], "kin")


@pytest.mark.parametrize("header", ["", "phenotype\tgroup\n", "Exons, by gene\n"])
def test_groups_with_or_without_a_header(study, header):
    path = study.save("groups.txt", header + "e9\tZ\ne1\tA\ne2\tA\ne3\tNA\n")
    assert maps.read_groups(path, ["e1", "e2", "e3"]) == {"e1": "A", "e2": "A"}


def test_maps_in_other_forms(study):
    pairs = {"e1": "A", "e2": "A"}
    frame = pd.DataFrame({"gene": ["A", "A"], "exon": ["e1", "e2"]})
    for source in (pairs, pd.Series(pairs), frame, study.save("r.csv", frame.to_csv())):
        assert maps.read_groups(source, list(pairs)) == pairs
    for text, message in [("e1 A\ne1 B\n", "two groups"), ("e1 A x\ne2 A y\n", "3 columns")]:
        with pytest.raises(ValueError, match=message):
            maps.read_groups(study.save("groups.txt", text), list(pairs))


def test_donors_may_be_named_after_samples(study):
    cohort = match_samples([("genotypes", study.samples), ("genes", study.samples[:6])])
    path = study.save("donors.txt", "s001 s000\ns002 D\ns004 d\n")
    assert maps.read_donors(path, cohort).tolist() == [0, 0, 1, 2, 1, 3]


def test_samples_take_the_genotypes_of_their_donors(study):
    donors = {"liver": "s007", "skin": "s007", "blood": "s002", "lost": "nobody"}
    genotypes = maps.by_sample(open_genotypes(study.write("pgen")), donors, list(donors))
    columns = genotypes.samples.find(["liver", "blood", "skin"], "genes")
    block = genotypes.read(Region("1", 1, 10**6), columns)
    np.testing.assert_equal(block.dosages, study.dosages[:, [7, 2, 7]])


@pytest.mark.parametrize(
    ("ids", "groups"),
    [
        (
            ["1:5:9:clu_1_+", "1:5:12:clu_1_+", "1:50:90:clu_2_NA"],
            ["1:clu_1_+"] * 2 + ["1:clu_2_NA"],
        ),
        (["chr1:5:9:clu_1:ENSG1.2", "chr1:5:12:clu_2:ENSG1.2"], ["ENSG1.2"] * 2),
    ],
)
def test_leafcutters_bed_as_it_comes(study, ids, groups):
    rows = [f"1\t{x.split(':')[1]}\t{x.split(':')[2]}\t{x}\t0.5\t-1\n" for x in ids]
    header = "#Chr\tstart\tend\tID\ta.bam\tb.bam\n"
    # Its files, one a chromosome, are often joined end to end.
    table = read_phenotypes(study.save("introns.bed", "".join(header + row for row in rows)))
    assert table.groups == dict(zip(ids, groups, strict=True))


def test_groups_of_qtltools_stay_whole_in_batches_and_chunks(tmp_path):
    bed = Study(tmp_path, n_genes=6).phenotypes()
    bed.insert(4, "gid", list("ABABCC"))
    bed.insert(5, "strand", "+")
    table = read_phenotypes(bed)
    assert read_phenotypes(bed.assign(gid=1049)).groups is None
    chunks = [make_batches(table, 1, (i, 3), table.groups) for i in (1, 2, 3)]
    found = [["".join(gene.group for gene in x.genes) for x in chunk] for chunk in chunks]
    assert found == [["ABAB"], [], ["CC"]]
